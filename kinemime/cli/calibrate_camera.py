"""`kinemime calibrate camera` and `kinemime calibrate performer`"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import CamerasOption, calibration_page
from kinemime.common.errors import InputError
from kinemime.common.outputs import output_file

_OUTPUT = typer.Option("--output", "-o", metavar="OUT.toml", help="Its drawing goes beside it, as OUT.html.")
SourcesOption = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="0|URL", help="A live camera, which guides you. May be repeated."),
]
HeightOption = Annotated[float | None, typer.Option(metavar="M", help="The person's, in metres. It gives the scale.")]


def calibrate_camera(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT...",
            help="For each camera a folder of images or a video; and any calibration to build on.",
        ),
    ] = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    board: Annotated[
        str | None,
        typer.Option(
            metavar="9x6|charuco:7x5",
            help="A chessboard's inner corners, or a ChArUco's squares. Without it, a person.",
        ),
    ] = None,
    square: Annotated[float | None, typer.Option(metavar="MM", help="The side of the board's squares.")] = None,
    print_to: Annotated[
        Path | None, typer.Option("--print", metavar="BOARD.pdf", help="Only write a board: a .pdf, or a .png.")
    ] = None,
    sources: SourcesOption = None,
    cameras: CamerasOption = None,
    height: HeightOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure lenses from a board, tilt and floor from a person, and several cameras' places from either."""
    given = [*(inputs or ()), *filter(None, [cameras])]
    if print_to:
        if given or sources or output or height:
            raise InputError(f"{print_to}: --print only writes a board. Calibrate with it in a second run.")
        _print_board(board or "charuco:7x5", square, print_to, as_json)
        return
    if output is None:
        raise InputError("Name the file to write, as in -o camera.toml. Or for a board, --print board.pdf.")
    drawing = calibration_page(output, given)
    from kinemime.pipeline.calibrate import cameras as calibrating
    from kinemime.pipeline.calibrate.camera_page import camera_rows, camera_verdict, write_camera_page

    with progress_bars() as progress:
        result = calibrating.calibrate_camera(
            *given, board=board, square_mm=square, height=height, sources=sources or (), say=_say, progress=progress
        )
    with output_file(drawing) as draft:
        write_camera_page(draft, result)
    result.rig.save(output)
    print_notes(result.notes)
    each = [
        {"name": camera.name, "size": camera.lens.size}
        | dict(zip(("fx", "fy", "cx", "cy"), (*camera.lens.focal, *camera.lens.centre), strict=True))
        | {"distortions": camera.lens.distortions.tolist(), "position": camera.position.tolist()}
        | dict(
            zip(("pitch_degrees", "roll_degrees"), camera.tilt_degrees if result.rig.has_floor else (), strict=False)
        )
        for camera in result.rig.cameras
    ]
    facts = {"rms_px": result.rig.rms_px, **each[0], "doubt_degrees": result.doubt_degrees, "cameras": each}
    facts |= {"notes": result.notes, "output": str(output), "page": str(drawing)}
    ending = f"{camera_verdict(result)} Wrote {output} and {drawing}. Give it to track, live or convert as --cameras."
    print_result(as_json, facts, f"{_columns(camera_rows(result))}\n{ending.strip()}")


def calibrate_performer(
    output: Annotated[Path, _OUTPUT],
    inputs: Annotated[
        list[Path] | None, typer.Argument(metavar="INPUT...", help="A video or a motion file, or several views.")
    ] = None,
    sources: SourcesOption = None,
    cameras: CamerasOption = None,
    height: HeightOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure a person's bone lengths, neutral pose and range of movement, from ten seconds of moving."""
    drawing = calibration_page(output, [*(inputs or ()), *filter(None, [cameras])])
    from kinemime.pipeline.calibrate import performers
    from kinemime.pipeline.calibrate.camera_page import performer_rows, write_performer_page

    with progress_bars() as progress:
        result = performers.calibrate_performer(
            *inputs or (), cameras=cameras, height=height, sources=sources or (), say=_say, progress=progress
        )
    with output_file(drawing) as draft:
        write_performer_page(draft, result)
    result.performer.save(output)
    print_notes(result.notes)
    facts = result.performer.model_dump(exclude={"format", "version"})
    facts |= {"doubts": result.doubts, "notes": result.notes, "output": str(output), "page": str(drawing)}
    ranges = (
        (name.replace("_", " "), f"{span.least:.0f}° to {span.most:.0f}°, neutral {span.neutral:.0f}°")
        for name, span in result.performer.degrees.items()
    )
    ending = (
        f"Wrote {output} and {drawing}. Give it to track, live or convert as --performer; --stretch widens the range."
    )
    print_result(as_json, facts, f"{_columns([*performer_rows(result), *ranges])}\n{ending}")


def _print_board(text: str, square: float | None, path: Path, as_json: bool) -> None:
    from kinemime.calibration.camera.board_image import print_board
    from kinemime.calibration.camera.boards import Board

    side = print_board(board := Board.parse(text, square), path)
    on_paper = path.suffix.lower() == ".pdf"
    use = f"--board {text} --square {side:g}" if on_paper else f"--board {text}"
    advice = "Print it at 100% and glue it to something flat." if on_paper else "Show it on a flat screen."
    facts = {"output": str(path), "board": text, "square_mm": side if on_paper else None}
    print_result(as_json, facts, f"Wrote a {board} to {path}. {advice} Then calibrate with {use}.")


def _say(line: str) -> None:
    print_notes([line])


def _columns(rows: Iterable[Sequence[str]]) -> str:
    rows = list(rows)
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in rows)
