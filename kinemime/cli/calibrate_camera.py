"""`kinemime calibrate camera` and `kinemime calibrate performer`"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemime.cli.console import JsonOption, print_notes, print_result, progress_bars
from kinemime.cli.options import CamerasOption, calibration_page
from kinemime.common.errors import InputError
from kinemime.common.outputs import output_file

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import RigCamera

_OUTPUT = typer.Option(
    "--output", "-o", metavar="OUT.toml", help="The calibration to write. A report goes to OUT.html."
)
SourcesOption = Annotated[
    list[str] | None,
    typer.Option("--source", metavar="0|URL", help="Use a live camera and follow the hints. Repeat it for several."),
]
HeightOption = Annotated[float | None, typer.Option(metavar="M", help="The person's height, which gives the scale.")]


def calibrate_camera(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="INPUT...",
            help="A folder of images or a video for each camera, and optionally an earlier calibration.",
        ),
    ] = None,
    output: Annotated[Path | None, _OUTPUT] = None,
    board: Annotated[
        str | None,
        typer.Option(
            metavar="9x6|charuco:7x5",
            help="A chessboard's inner corners, or a ChArUco board's squares. Without it, a person is the target.",
        ),
    ] = None,
    square: Annotated[float | None, typer.Option(metavar="MM", help="The side of the board's squares.")] = None,
    print_to: Annotated[
        Path | None,
        typer.Option("--print", metavar="BOARD.pdf", help="Only write a board to print, as a .pdf or a .png."),
    ] = None,
    sources: SourcesOption = None,
    cameras: CamerasOption = None,
    height: HeightOption = None,
    as_json: JsonOption = False,
) -> None:
    """Calibrate cameras: intrinsics from a board, tilt and floor from a person, and extrinsics from either."""
    given = [*(inputs or ()), *filter(None, [cameras])]
    if print_to:
        if given or sources or output or height:
            raise InputError(f"{print_to}: --print only writes a board. Calibrate with it in a second run.")
        _print_board(board or "charuco:7x5", square, print_to, as_json)
        return
    if output is None:
        raise InputError("Name the file to write, as in -o camera.toml. Or for a board, --print board.pdf.")
    if not (given or sources):
        raise InputError("Give a folder of images, videos or --source 0; or --print board.pdf for a board.")
    page = calibration_page(output, given)
    from kinemime.pipeline.calibrate import cameras as calibrating
    from kinemime.pipeline.calibrate.camera_page import camera_rows, camera_verdict, write_camera_page

    with progress_bars() as progress:
        result = calibrating.calibrate_camera(
            *given, board=board, square_mm=square, height=height, sources=sources or (), say=_say, progress=progress
        )
    with output_file(page) as draft:
        write_camera_page(draft, result)
    result.rig.save(output)
    print_notes(result.notes)
    each = [_camera_facts(camera, result.rig.has_floor) for camera in result.rig.cameras]
    facts = {"rms_px": result.rig.rms_px, **each[0], "doubt_degrees": result.std_degrees, "cameras": each}
    facts |= {"notes": result.notes, "output": str(output), "page": str(page)}
    ending = f"{camera_verdict(result)} Wrote {output} and {page}. Give it to track, live or convert as --cameras."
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
    page = calibration_page(output, [*(inputs or ()), *filter(None, [cameras])])
    from kinemime.pipeline.calibrate import performers
    from kinemime.pipeline.calibrate.performer_page import performer_rows, write_performer_page

    with progress_bars() as progress:
        result = performers.calibrate_performer(
            *inputs or (), cameras=cameras, height=height, sources=sources or (), say=_say, progress=progress
        )
    with output_file(page) as draft:
        write_performer_page(draft, result)
    result.performer.save(output)
    print_notes(result.notes)
    facts = result.performer.model_dump(exclude={"format", "version"})
    facts |= {"doubts": result.length_stds, "notes": result.notes, "output": str(output), "page": str(page)}
    ranges = (
        (name.replace("_", " "), f"{span.least:.0f}° to {span.most:.0f}°, neutral {span.neutral:.0f}°")
        for name, span in result.performer.degrees.items()
    )
    ending = f"Wrote {output} and {page}. Give it to track, live or convert as --performer; --stretch widens the range."
    print_result(as_json, facts, f"{_columns([*performer_rows(result), *ranges])}\n{ending}")


def _camera_facts(camera: "RigCamera", has_floor: bool) -> dict[str, object]:
    lens = camera.lens
    fx, fy = lens.focal
    cx, cy = lens.centre
    facts = {"name": camera.name, "size": lens.size, "fx": fx, "fy": fy, "cx": cx, "cy": cy}
    facts |= {"distortions": lens.distortions.tolist(), "position": camera.position.tolist()}
    if has_floor:
        facts["pitch_degrees"], facts["roll_degrees"] = camera.tilt_degrees
    return facts


def _print_board(text: str, square: float | None, path: Path, as_json: bool) -> None:
    from kinemime.calibration.camera.board_image import print_board
    from kinemime.calibration.camera.boards import Board

    board = Board.parse(text, square)
    side = print_board(board, path)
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
