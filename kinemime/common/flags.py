"""Messages name a setting as Python takes it, as in `input_fps=`. Commands, tables and reports show its flag."""

import re
from typing import Any

_KEYWORD = re.compile(r"`([a-z_]+)=([^`]*)`")
_ENTRY = re.compile(r'\{"(\w+)": (.*)\}')  # a dict of one entry, which a flag takes as KEY=VALUE
# Where a flag is not its keyword with dashes.
_FLAGS = {
    'predictor="none"': "--no-predictor",
    "tolerance_degrees": "--tolerance",
    "mend": "--no-mend",
    "learn": "--learning",
    "names": "--name",
    "output": "-o",
    "square_mm": "--square",
    "sources": "--source",
    "arm=True": "--arm",
    "arm": "--upper-arm and --forearm",
    "tilt_degrees": "--tilt",
    "conditions": "--push, --tilt, --payload, --delay or --balance",
    "options": "--driver-option",
}


def with_flags(message: Any) -> Any:
    """Text, or JSON that holds text, with each keyword replaced by its flag."""
    if isinstance(message, dict):
        return {key: with_flags(value) for key, value in message.items()}
    if isinstance(message, list | tuple):
        return [with_flags(value) for value in message]
    return _KEYWORD.sub(_flag, message) if isinstance(message, str) else message


def _flag(keyword: re.Match[str]) -> str:
    name, value = keyword.groups()
    if exact := _FLAGS.get(f"{name}={value}"):
        return exact
    flag = _FLAGS.get(name, "--" + name.replace("_", "-"))
    if entry := _ENTRY.fullmatch(value):
        return f"{flag} {entry[1]}={entry[2].strip(chr(34)).replace('True', 'true')}"
    if value == "False":
        return f"--no-{flag[2:]}"
    unquoted = value.strip('"')
    return flag if value in ("", "True") else f"{flag} {unquoted}"
