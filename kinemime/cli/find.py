"""`kinemime find`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import InputFpsOption, TrackerOption

if TYPE_CHECKING:
    from kinemime.pipeline.learn.search import FoundSpan


def find(
    example: Annotated[Path, typer.Argument(metavar="EXAMPLE", help="A motion file or video of the movement.")],
    folders: Annotated[list[Path], typer.Argument(metavar="FOLDER...", help="Folders or files to search.")],
    start: Annotated[float | None, typer.Option(metavar="S", help="The example begins at this second.")] = None,
    end: Annotated[float | None, typer.Option(metavar="S", help="The example ends at this second.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write each span as a clip in this folder.")
    ] = None,
    format: Annotated[
        str | None, typer.Option(metavar="ENDING", help="The clips' format, as for convert. The default is pose.csv.")
    ] = None,
    robot: Annotated[
        str | None, typer.Option(metavar="R", help="The robot, for clips of its motion. The default is adonis.")
    ] = None,
    tracker: TrackerOption = "onnx",
    input_fps: InputFpsOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the spans of recordings that are like an example, and write them as clips."""
    from kinemime.pipeline.learn import search

    with progress_bars() as progress:
        done = search.find(
            example,
            folders,
            start=start,
            end=end,
            output=output,
            format=format,
            robot=robot,
            tracker=tracker,
            input_fps=input_fps,
            progress=progress,
        )
    print_notes(done.notes)
    among = "the one recording" if done.searched == 1 else f"{done.searched} recordings"
    count = len(done.spans)
    summary = f"{count or 'No'} {'spans' if count > 1 else 'span'} in {among} {'are' if count > 1 else 'is'} like it."
    lines = [*map(_line, done.spans), summary if count else f"Nothing was found. {summary}"]
    print_result(as_json, {"example": str(example), **asdict(done)}, "\n".join(lines))


def _line(span: "FoundSpan") -> str:
    remarks = ", mirrored" * span.mirrored + (f", written to {span.clip}" if span.clip else "")
    return f"{span.confidence:4.0%} {span.start:8.2f} to {span.end:7.2f} s  {span.input}{remarks}"
