"""The options that put a simulated robot through something, for every command that simulates."""

from typing import Annotated

import typer

from kinemime.motion.errors import InputError
from kinemime.robots.conditions import Conditions, Push

PushOption = Annotated[
    list[str] | None,
    typer.Option("--push", metavar="T,FX,FY,SECONDS", help="Push the torso at time T, in newtons. May be repeated."),
]
TiltOption = Annotated[float, typer.Option("--tilt", metavar="DEG", help="The floor pitches ±DEG at 0.2 Hz.")]
PayloadOption = Annotated[
    float, typer.Option("--payload", metavar="KG", help="A mass in each hand, unknown to the controller.")
]


def conditions_from(pushes: list[str] | None, tilt: float, payload: float) -> Conditions:
    return Conditions(tuple(map(_push, pushes or ())), tilt_degrees=tilt, payload=payload)


def _push(text: str) -> Push:
    try:
        time, fx, fy, seconds = map(float, text.split(","))
    except ValueError:
        raise InputError(
            f"--push {text}: give four numbers, T,FX,FY,SECONDS. For example: --push 2,100,0,0.2"
        ) from None
    return Push(time, (fx, fy, 0.0), seconds)
