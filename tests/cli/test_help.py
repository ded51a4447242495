"""The help and the version, and how messages name a setting in Python and on the command line."""

import ast
import re
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import kinemime
from kinemime.cli.help_groups import GROUPS, UNGROUPED
from kinemime.cli.main import app
from kinemime.common.flags import with_flags
from kinemime.pipeline.convert.option_scopes import SCOPES
from kinemime.pipeline.formats.readers.reader_table import READING_OPTIONS

PACKAGE = Path(kinemime.__file__).parent
FLAG = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]*|-o\b)")
WHOLE_COMMAND = re.compile(r"`kinemime [^`]*`|: kinemime [a-z].*")  # which a message may tell anyone to run


def strings_in(node):
    """With their lines. An f-string counts as one string, and a docstring as none."""
    match node:
        case ast.Expr(value=ast.Constant()):
            return
        case ast.Constant(value=str(text)):
            yield node.lineno, text
        case ast.JoinedStr(values=parts):
            yield node.lineno, "".join(part.value if isinstance(part, ast.Constant) else "X" for part in parts)
            children = [part for part in parts if not isinstance(part, ast.Constant)]
            yield from (found for child in children for found in strings_in(child))
        case _:
            yield from (found for child in ast.iter_child_nodes(node) for found in strings_in(child))


def flags_of(command):
    own = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


@pytest.fixture(scope="module")
def flags():
    return {flag for flag in flags_of(get_command(app)) if flag.startswith("-")}


@pytest.fixture(scope="module")
def messages():
    """Each string outside the command line's package and the table of its flags, with its place."""
    found = []
    for file in PACKAGE.rglob("*.py"):
        if file.parent.name != "cli" and file != PACKAGE / "common" / "flags.py":
            strings = strings_in(ast.parse(file.read_text("utf-8")))
            found += [(f"{file.relative_to(PACKAGE)}:{line}", text) for line, text in strings]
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


def test_no_message_outside_the_command_line_names_a_flag(flags, messages):
    named = [(place, flag) for place, text in messages for flag in FLAG.findall(WHOLE_COMMAND.sub("", text))]
    assert [(place, flag) for place, flag in named if flag in flags] == []


def test_every_keyword_in_a_message_becomes_a_real_flag(flags, messages):
    keywords = [(place, found) for place, text in messages for found in re.findall(r"`[a-z_]+=[^`]*`", text)]
    # No command can make the last two idle.
    refusable = {*READING_OPTIONS, *SCOPES} - {"play_options", "save_practice"}
    keywords += [("a refusal", f"`{name}=`") for name in refusable]
    assert len(keywords) > len(refusable)
    assert [each for each in keywords if not set(FLAG.findall(with_flags(each[1]))) <= flags] == []
