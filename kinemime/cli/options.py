"""Options that several commands take."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from kinemime.common.errors import InputError

RobotOption = Annotated[
    str, typer.Option("--robot", metavar="R", help="adonis, adonis-biped, avatar, or the path of a URDF or a profile.")
]
DriverOption = Annotated[
    str | None, typer.Option("--driver", metavar="D", help="pybullet (the default where it installs) or mujoco.")
]
AnyDriverOption = Annotated[
    str | None,
    typer.Option(
        "--driver", metavar="D", help="pybullet or mujoco; for a real robot unitree, dynamixel, feetech or ros2."
    ),
]
AddressOption = Annotated[
    str | None, typer.Option("--address", metavar="A", help="A real robot's serial port or network interface.")
]
DriverSettingsOption = Annotated[
    list[str] | None, typer.Option("--driver-option", metavar="KEY=VALUE", help="A setting of a real robot's driver.")
]
FpsOption = Annotated[
    float | None, typer.Option("--fps", metavar="N", help="The outputs' rate; by default the input's.")
]
SimulateOption = Annotated[
    bool, typer.Option("--simulate", help="Write what the robot really does under physics, not what it plans.")
]
RetimeOption = Annotated[
    bool, typer.Option("--retime", help="Slow the passages that are too fast for the robot, instead of clipping them.")
]
ToleranceOption = Annotated[
    float,
    typer.Option("--tolerance", metavar="DEG", help="The most that a cue may be off on average; 0 follows exactly."),
]
MirrorOption = Annotated[bool, typer.Option("--mirror", help="Swap left and right.")]
TrackerOption = Annotated[str, typer.Option("--tracker", metavar="NAME", help="For video: onnx or mediapipe.")]
HandsOption = Annotated[bool, typer.Option("--hands", help="For video: track the fingers too; over twice as slow.")]
CamerasOption = Annotated[
    Path | None,
    typer.Option("--cameras", metavar="FILE", help="From `calibrate camera`, Pose2Sim, Anipose or OpenCV."),
]
PerformerOption = Annotated[
    Path | None, typer.Option("--performer", metavar="FILE", help="From `calibrate performer`.")
]
StretchOption = Annotated[
    bool, typer.Option("--stretch", help="Widen the performer's range of movement to the robot's.")
]
LibraryOption = Annotated[
    str | None, typer.Option("--library", metavar="L", help="A .kmlib file of learned primitives, or starter.")
]
StiffnessOption = Annotated[
    Path | None,
    typer.Option("--stiffness", metavar="FILE", help="From `calibrate stiffness`: be stiff where the person was."),
]
ReportOption = Annotated[
    bool, typer.Option("--report", help="Also write an HTML page that needs nothing but a browser.")
]
PageOption = Annotated[Path | None, typer.Option("--output", "-o", metavar="PAGE.html", help="Write the page, here.")]


def page_path(path: Path, inputs: Iterable[Path]) -> Path:
    if path.suffix.lower() != ".html" or path.is_dir() or any(path.resolve() == given.resolve() for given in inputs):
        raise InputError(f"{path}: The page needs a file of its own whose name ends in .html.")
    return path


def calibration_page(output: Path, inputs: Sequence[Path]) -> Path:
    """Where a calibration is drawn. Checks its output too, before the work."""
    is_input = output.exists() and any(given.exists() and output.samefile(given) for given in inputs)
    if output.suffix.lower() != ".toml" or output.is_dir() or is_input:
        raise InputError(f"{output}: The output needs a file of its own whose name ends in .toml.")
    output.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=output.parent).close()
    return page_path(output.with_suffix(".html"), inputs)
