"""What a simulated robot is put through. Its controller is told only `balance`."""

import math
from dataclasses import dataclass

from kinemime.common.errors import InputError
from kinemime.robots.balance.balance_settings import DEFAULT_BALANCE, BalanceSettings

TILT_FREQUENCY = 0.2  # Hz


@dataclass(frozen=True)
class Push:
    time: float  # seconds, on the movement's clock
    force: tuple[float, float, float]  # newtons, in the world
    seconds: float
    link: str | None = None  # the torso by default

    def __post_init__(self) -> None:
        _check("A push's time", self.time, -1e12, 1e12, "s")
        _check("A push's force", math.hypot(*self.force), 0, 1e4, "N")
        _check("A push's duration", self.seconds, 1e-3, 1e6, "s")


@dataclass(frozen=True)
class Conditions:
    pushes: tuple[Push, ...] = ()
    tilt_degrees: float = 0.0  # the floor pitches this far each way, at TILT_FREQUENCY
    payload: float = 0.0  # kilograms in each hand
    mass_scale: float = 1.0  # the robot's true mass over its URDF's
    friction: float = 1.0  # between soles and floor
    seed: int = 0  # of the sensors' noise
    balance: BalanceSettings = DEFAULT_BALANCE

    def __post_init__(self) -> None:
        _check("The tilt", self.tilt_degrees, -45, 45, "degrees")
        _check("The payload", self.payload, 0, 100, "kg")
        _check("The mass scale", self.mass_scale, 0.1, 10, "times the URDF's")
        _check("The friction", self.friction, 0, 10, "times the load")


def _check(what: str, value: float, least: float, most: float, unit: str) -> None:
    if not least <= value <= most:
        raise InputError(f"{what} must be from {least:g} to {most:g} {unit}, and {value:g} is not.")


NO_DISTURBANCE = Conditions()
