"""The options that disturb a simulated robot or have it practise, for every command that simulates."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from kinemime.common.errors import InputError
from kinemime.robots.balance.balance_settings import BalanceSettings
from kinemime.robots.conditions import Conditions, Push

PushOption = Annotated[
    list[str] | None,
    typer.Option(
        "--push", metavar="T,FX,FY,SECONDS", help="Push the torso at time T with FX, FY newtons. May be repeated."
    ),
]
TiltOption = Annotated[float, typer.Option("--tilt", metavar="DEG", help="Pitch the floor by ±DEG degrees, at 0.2 Hz.")]
PayloadOption = Annotated[
    float, typer.Option("--payload", metavar="KG", help="Put this mass in each hand, unknown to the controller.")
]
DelayOption = Annotated[
    float, typer.Option("--delay", metavar="MS", help="Delay the balance controller's sensors by MS milliseconds.")
]
NoPredictorOption = Annotated[bool, typer.Option("--no-predictor", help="Do not compensate for that delay.")]
PracticeOption = Annotated[
    int, typer.Option("--practice", metavar="N", help="First repeat the movement N times, and learn from the errors.")
]
FreshOption = Annotated[
    bool, typer.Option("--fresh", help="Neither use nor change what the robot learned in earlier practice.")
]
PolicyOption = Annotated[
    Path | None,
    typer.Option(
        "--policy", metavar="PATH", help="Simulate with this tracking policy: an .onnx, or its layout's .toml."
    ),
]
BalanceOption = Annotated[
    Path | None,
    typer.Option("--balance", metavar="FILE", help="Stand like the person in this `calibrate balance` file."),
]


def conditions_from(
    pushes: list[str] | None, tilt: float, payload: float, delay: float, no_predictor: bool, person: Path | None = None
) -> Conditions:
    """From the options as they were given: degrees, kilograms and milliseconds."""
    balance = BalanceSettings(delay / 1000, "none" if no_predictor else "learned")
    if person:
        from kinemime.robots.balance.person import Person

        personal = Person.load(person).balance()
        balance = replace(personal, delay=personal.delay + balance.delay)
        if no_predictor:
            balance = replace(balance, predictor="none")
    return Conditions(tuple(map(_parse_push, pushes or ())), tilt_degrees=tilt, payload=payload, balance=balance)


def _parse_push(text: str) -> Push:
    try:
        time, fx, fy, seconds = map(float, text.split(","))
    except ValueError:
        raise InputError(
            f"--push {text}: give four numbers, T,FX,FY,SECONDS. For example: --push 2,100,0,0.2"
        ) from None
    return Push(time, (fx, fy, 0.0), seconds)
