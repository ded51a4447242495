"""Lays a score's JSON out for a person to read: short lines, and a blank line where a move begins."""

import json
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any

WIDTH = 160  # characters; a cue with one goal fits

_Object = Mapping[str, Any]
_one_line = json.JSONEncoder(allow_nan=False, ensure_ascii=False).encode


def score_text(
    head: _Object, moves: Sequence[_Object], sections: Sequence[_Object], cues: Sequence[_Object], primitives: _Object
) -> str:
    fields = [_one_line(head)[1:-1]]
    for name, rows in (("moves", moves), ("sections", sections)):
        if rows:
            fields.append(f'"{name}": [\n' + ",\n".join(map(_one_line, rows)) + "\n]")
    borders = [move["start"] for move in moves[1:]]
    places = [bisect_right(borders, cue["start"]) for cue in cues]
    lines = (
        ("\n" if place != before else "") + _cue_text(cue)
        for cue, place, before in zip(cues, places, places[:1] + places, strict=False)
    )
    fields.append('"cues": [\n' + ",\n".join(lines) + "\n]")
    if primitives:
        fields.append(f'"primitives": {_block(primitives, "")}')
    return "{" + ",\n".join(fields) + "}\n"


def _cue_text(cue: _Object) -> str:
    if len(line := _one_line(cue)) < WIDTH:
        return line
    head = _one_line({name: value for name, value in cue.items() if name not in ("parameters", "cut")})
    cut = f',\n "cut": {_laid_out(cue["cut"], "")}' if "cut" in cue else ""
    return f'{head[:-1]}, "parameters": {_block(cue["parameters"], "")}{cut}}}'


def _block(value: _Object | Sequence[Any], indent: str) -> str:
    """An object with a line for each of its fields, or a list with a line for each of its rows."""
    indent += "  "
    if isinstance(value, Mapping):
        fields = (f"{_one_line(name)}: {_laid_out(field, indent)}" for name, field in value.items())
        return f"{{\n{indent}" + f",\n{indent}".join(fields) + "}"
    return f"[\n{indent}" + f",\n{indent}".join(_laid_out(row, indent) for row in value) + "]"


def _laid_out(value: Any, indent: str) -> str:
    is_table = isinstance(value, list | tuple) and len(value) > 1 and isinstance(value[0], list | tuple | dict)
    if is_table:
        return _block(value, indent)
    line = _one_line(value)
    room = WIDTH - len(indent) - 24  # for the name before it and the brackets after it
    if len(line) <= room or not isinstance(value, list | tuple | dict):
        return line
    if isinstance(value, dict) or len(value) == 1:
        return _block(value, indent)
    count = max(1, len(value) * room // len(line) - 1)
    chunks = (_one_line(value[first : first + count])[1:-1] for first in range(0, len(value), count))
    return "[" + f",\n{indent} ".join(chunks) + "]"
