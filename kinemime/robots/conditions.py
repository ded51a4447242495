"""The disturbances that a simulated robot is put through. Its controller knows only `balance`."""

import math
from dataclasses import dataclass

from kinemime.common.errors import InputError
from kinemime.robots.balance.balance_settings import DEFAULT_BALANCE, BalanceSettings

TILT_FREQUENCY = 0.2  # Hz


@dataclass(frozen=True)
class Push:
    """A constant force at a link's centre of mass."""

    time: float  # seconds, on the movement's clock
    force: tuple[float, float, float]  # newtons, in the world
    seconds: float  # how long it lasts
    link: str | None = None  # the torso by default

    def __post_init__(self) -> None:
        _check_range("A push's time", self.time, -1e12, 1e12, "s")
        _check_range("A push's force", math.hypot(*self.force), 0, 1e4, "N")
        _check_range("A push's duration", self.seconds, 1e-3, 1e6, "s")


@dataclass(frozen=True)
class Conditions:
    """The defaults are a level floor, and a robot that is just as its URDF says."""

    pushes: tuple[Push, ...] = ()
    tilt_degrees: float = 0.0  # the floor pitches this far each way, at TILT_FREQUENCY
    payload: float = 0.0  # kilograms in each hand
    mass_scale: float = 1.0  # the robot's true mass over its URDF's
    friction: float = 1.0  # the coefficient between soles and floor
    seed: int = 0  # of the sensors' noise
    balance: BalanceSettings = DEFAULT_BALANCE

    def __post_init__(self) -> None:
        _check_range("The tilt", self.tilt_degrees, -45, 45, "degrees")
        _check_range("The payload", self.payload, 0, 100, "kg")
        _check_range("The mass scale", self.mass_scale, 0.1, 10, "times the URDF's")
        _check_range("The friction", self.friction, 0, 10, "times the load")


def _check_range(what: str, value: float, low: float, high: float, unit: str) -> None:
    if not low <= value <= high:
        raise InputError(f"{what} must be from {low:g} to {high:g} {unit}, and {value:g} is not.")


NO_DISTURBANCE = Conditions()
