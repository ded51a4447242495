"""Options that several commands take."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from kinemime.common.errors import InputError

RobotOption = Annotated[
    str,
    typer.Option(
        "--robot", metavar="R", help="A name (adonis, adonis-biped, avatar, g1...), or a URDF, xacro, MJCF or profile."
    ),
]
DriverOption = Annotated[
    str | None,
    typer.Option("--driver", metavar="D", help="The simulator: pybullet (the default if installed) or mujoco."),
]
AnyDriverOption = Annotated[
    str | None,
    typer.Option(
        "--driver",
        metavar="D",
        help="A simulator (pybullet, mujoco) or a real robot's driver (unitree, dynamixel, feetech, ros2).",
    ),
]
AddressOption = Annotated[
    str | None, typer.Option("--address", metavar="A", help="The real robot's serial port or network interface.")
]
DriverSettingsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--driver-option", metavar="KEY=VALUE", help="Set an option of the real robot's driver. May be repeated."
    ),
]
FpsOption = Annotated[
    float | None,
    typer.Option(
        "--fps", metavar="N", help="Write this many frames a second. The default is the input's rate, or 50 for mjlab."
    ),
]
SimulateOption = Annotated[
    bool, typer.Option("--simulate", help="Simulate physics, and write the measured motion instead of the plan.")
]
RetimeOption = Annotated[
    bool, typer.Option("--retime", help="Slow the passages that are too fast for the robot, instead of clipping them.")
]
NoMendOption = Annotated[
    bool, typer.Option("--no-mend", help="Do not move the hips and trunk to mend a small loss of balance.")
]
ToleranceOption = Annotated[
    float,
    typer.Option(
        "--tolerance",
        metavar="DEG",
        help="Keep each cue's mean error within DEG degrees. Less gives a longer score, and 0 follows exactly.",
    ),
]
MirrorOption = Annotated[bool, typer.Option("--mirror", help="Swap left and right.")]
InputFpsOption = Annotated[
    float | None,
    typer.Option("--input-fps", metavar="N", help="Set the input's frame rate, if it states none or a wrong one."),
]
TrackerOption = Annotated[
    str, typer.Option("--tracker", metavar="NAME", help="Track people in video with onnx or mediapipe.")
]
HandsOption = Annotated[bool, typer.Option("--hands", help="Track the fingers too, which takes over twice as long.")]
PersonOption = Annotated[
    int | None,
    typer.Option("--person", metavar="N", help="Follow this one of several people. `kinemime people` numbers them."),
]
CamerasOption = Annotated[
    Path | None,
    typer.Option(
        "--cameras",
        metavar="FILE",
        help="Use this camera calibration, from `calibrate camera`, Pose2Sim, Anipose or OpenCV.",
    ),
]
PerformerOption = Annotated[
    Path | None,
    typer.Option(
        "--performer",
        metavar="FILE",
        help="Use the bone lengths and range of motion that `calibrate performer` measured.",
    ),
]
StretchOption = Annotated[
    bool, typer.Option("--stretch", help="Scale the range of motion in --performer up to the robot's.")
]
LibraryOption = Annotated[
    str | None,
    typer.Option("--library", metavar="L", help="Use the learned primitives of a .kmlib file, or of starter."),
]
StiffnessOption = Annotated[
    Path | None,
    typer.Option(
        "--stiffness", metavar="FILE", help="Give the robot's arms the stiffness that `calibrate stiffness` measured."
    ),
]
ReportOption = Annotated[bool, typer.Option("--report", help="Also write a self-contained HTML report.")]
PageOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="PAGE.html", help="Write the HTML report to this file.")
]


def page_path(path: Path, inputs: Iterable[Path]) -> Path:
    """Returns the path, or refuses it if it is not an .html file or would replace an input."""
    if path.suffix.lower() != ".html" or path.is_dir() or any(path.resolve() == given.resolve() for given in inputs):
        raise InputError(f"{path}: The page needs a file of its own whose name ends in .html.")
    return path


def calibration_page(output: Path, inputs: Sequence[Path]) -> Path:
    """The path of a calibration's HTML report. Checks before the work that the calibration can be written too."""
    is_input = output.exists() and any(given.exists() and output.samefile(given) for given in inputs)
    if output.suffix.lower() != ".toml" or output.is_dir() or is_input:
        raise InputError(f"{output}: The output needs a file of its own whose name ends in .toml.")
    output.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=output.parent).close()
    return page_path(output.with_suffix(".html"), inputs)
