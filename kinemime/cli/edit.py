"""`kinemime edit`"""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemime.cli.console import JsonOption, print_result
from kinemime.common.errors import InputError

if TYPE_CHECKING:
    from kinemime.primitives.score.score import Score

edit_app = typer.Typer(
    help="Trim, join, loop or rearrange scores. Each command writes a new score.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_ENDING = ".score.json"
ScoreArgument = Annotated[Path, typer.Argument(metavar="SCORE", help=f"A {_ENDING} file.")]
OutputOption = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help=f"Write this {_ENDING} file.")]


@edit_app.command()
def trim(
    score: ScoreArgument,
    output: OutputOption,
    start: Annotated[float | None, typer.Option(metavar="S", help="Drop what comes before this time.")] = None,
    end: Annotated[float | None, typer.Option(metavar="S", help="Drop what comes after this time.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Keep a span of a score. The new score starts at 0."""
    _edit([score], output, lambda own: own.trim(start, end), as_json)


@edit_app.command()
def join(
    scores: Annotated[list[Path], typer.Argument(metavar="SCORE...", help=f"Two or more {_ENDING} files.")],
    output: OutputOption,
    as_json: JsonOption = False,
) -> None:
    """Put scores end to end. Each carries on from the place and heading reached."""
    if len(scores) < 2:
        raise InputError(f"{scores[0]}: A join takes two scores or more. To repeat one, use `kinemime edit loop`.")
    _edit(scores, output, lambda first, *others: first.join(*others), as_json)


@edit_app.command()
def loop(
    score: ScoreArgument,
    output: OutputOption,
    times: Annotated[int, typer.Option(metavar="N", help="Play it N times in all.")],
    as_json: JsonOption = False,
) -> None:
    """Repeat a score. A rhythm carries on in phase."""
    _edit([score], output, lambda own: own.loop(times), as_json)


@edit_app.command()
def place(
    score: ScoreArgument,
    other: Annotated[Path, typer.Argument(metavar="OTHER", help="The score whose cues go on top.")],
    output: OutputOption,
    at: Annotated[float, typer.Option(metavar="S", help="Start OTHER at this time.")],
    as_json: JsonOption = False,
) -> None:
    """Put another score's cues over a score's own, which go on afterwards."""
    _edit([score, other], output, lambda own, above: own.place(above, at), as_json)


@edit_app.command()
def arrange(
    score: ScoreArgument,
    output: OutputOption,
    moves: Annotated[
        str, typer.Option(metavar="LIST", help="Keep these moves, counted from 1, in this order: 1,2,2,4 or 1-3,1-3.")
    ],
    as_json: JsonOption = False,
) -> None:
    """Cut, repeat and reorder a score's moves."""
    numbers = _move_numbers(moves)
    _edit([score], output, lambda own: own.arrange(numbers), as_json)


@edit_app.command()
def mirror(score: ScoreArgument, output: OutputOption, as_json: JsonOption = False) -> None:
    """Swap left and right."""
    _edit([score], output, lambda own: own.mirror(), as_json)


@edit_app.command()
def retime(
    score: ScoreArgument,
    output: OutputOption,
    speed: Annotated[float, typer.Option(metavar="X", help="Make it X times as fast.")],
    as_json: JsonOption = False,
) -> None:
    """Make a score faster or slower."""
    _edit([score], output, lambda own: own.retime(speed), as_json)


def _move_numbers(text: str) -> list[int]:
    numbers: list[int] = []
    for word in text.split(","):
        ends = [end.strip() for end in word.split("-")]
        if len(ends) > 2 or not all(end.isdecimal() and len(end) < 6 for end in ends) or int(ends[0]) > int(ends[-1]):
            raise InputError(f"--moves has {word!r}, but takes the numbers of moves, as in 1,2,2,4 or 1-3,1-3.")
        numbers += range(int(ends[0]), int(ends[-1]) + 1)
    return numbers


def _edit(inputs: list[Path], output: Path, edit: "Callable[..., Score]", as_json: bool) -> None:
    from kinemime.primitives.score.score import Score

    if not output.name.lower().endswith(_ENDING):
        raise InputError(f"{output}: An edit writes a score. End the name in {_ENDING}, and `kinemime play` that.")
    for path in inputs:
        if path.suffix.lower() != ".json":
            raise InputError(f"{path}: This is not a score. Make one with `kinemime convert {path} -o take{_ENDING}`.")
        if output.exists() and output.samefile(path):
            raise InputError(f"{output}: Writing it would overwrite an input. Choose another name.")
    scores = [Score.load(path) for path in inputs]
    try:
        edited = edit(*scores)
    except InputError as error:
        raise InputError(f"{inputs[0]}: {error}") from None
    edited.save(output)
    moves = [asdict(move) for move in edited.moves]
    facts = {"output": str(output), "duration": edited.duration, "cues": len(edited.cues), "moves": moves}
    print_result(
        as_json, facts, f"Wrote {output}: {edited.duration:.1f} s, {len(moves)} moves, {len(edited.cues)} cues."
    )
