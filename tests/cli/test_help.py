"""The help and the version, and how messages name a setting in Python and on the command line."""

import ast
import re
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import kinemime
from kinemime.cli.flags import with_flags
from kinemime.cli.help_groups import GROUPS, UNGROUPED
from kinemime.cli.main import app
from kinemime.pipeline.convert.option_scopes import SCOPES
from kinemime.pipeline.formats.readers.reader_table import READING_OPTIONS

PACKAGE = Path(kinemime.__file__).parent
FLAG = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]*|-o\b)")
WHOLE_COMMAND = re.compile(r"`kinemime [^`]*`")  # which a message may tell anyone to run


def flags_of(command):
    own = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


@pytest.fixture(scope="module")
def flags():
    return {flag for flag in flags_of(get_command(app)) if flag.startswith("-")}


@pytest.fixture(scope="module")
def messages():
    """Each string outside the command line's package, with its place. Docstrings are not messages."""
    found = []
    for file in PACKAGE.rglob("*.py"):
        if file.parent.name != "cli":
            nodes = list(ast.walk(ast.parse(file.read_text("utf-8"))))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            strings = (node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
            place = file.relative_to(PACKAGE)
            found += [(f"{place}:{node.lineno}", node.value) for node in strings if node not in docstrings]
    return found


def test_version():
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.output) == (0, f"kinemime {version('kinemime')}\n")


@pytest.mark.parametrize("name", GROUPS)
def test_a_long_help_has_every_option_in_a_group(name):
    grouped, _, others = CliRunner().invoke(app, [name, "--help"]).output.partition(f"{UNGROUPED}:")
    listed = re.findall(r"^  (?:-\w, )?(--[\w-]+)", grouped, re.MULTILINE)
    command = get_command(app).commands[name]
    assert sorted(listed) == sorted(flag for flag in flags_of(command) if flag.startswith("--"))
    assert FLAG.findall(others) == ["--help"]
    assert all(parameter.help for parameter in command.params)


def test_every_keyword_in_a_message_becomes_a_real_flag(flags, messages):
    keywords = [(place, found) for place, text in messages for found in re.findall(r"`[a-z_]+=[^`]*`", text)]
    # No command can make the last two idle.
    refusable = {*READING_OPTIONS, *SCOPES} - {"play_options", "save_practice"}
    keywords += [("a refusal", f"`{name}=`") for name in refusable]
    assert len(keywords) > len(refusable)
    assert [each for each in keywords if not set(FLAG.findall(with_flags(each[1]))) <= flags] == []
