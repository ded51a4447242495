"""Options that several commands take."""

from typing import Annotated

import typer

RobotOption = Annotated[
    str, typer.Option("--robot", metavar="R", help="adonis, adonis-biped, avatar, or the path of a URDF or a profile.")
]
DriverOption = Annotated[
    str | None, typer.Option("--driver", metavar="D", help="pybullet (the default where it installs) or mujoco.")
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
    float | None,
    typer.Option("--tolerance", metavar="DEG", help="The most that a cue may be off on average; 0 follows exactly."),
]
MirrorOption = Annotated[bool, typer.Option("--mirror", help="Swap left and right.")]
TrackerOption = Annotated[str, typer.Option("--tracker", metavar="NAME", help="For video: onnx or mediapipe.")]
