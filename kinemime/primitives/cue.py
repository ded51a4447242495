"""One primitive, with its parameters, on one body part over a span of time."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, PARTS, SLICES

PAIRS = {
    "arms": ("left_arm", "right_arm"),
    "hands": ("left_hand", "right_hand"),
    "legs": ("left_leg", "right_leg"),
    "feet": ("left_foot", "right_foot"),
    "fingers": ("left_fingers", "right_fingers"),
}


@dataclass(frozen=True)
class Cue:
    start: float  # seconds, on the score's clock
    end: float
    part: str  # a part, a pair such as "arms", or several joined by "+"
    primitive: str
    parameters: dict[str, Any] = field(default_factory=dict)  # plain JSON; null is a channel that was not seen
    confidence: float = 1.0
    add: bool = False  # adds to whatever else the part does, instead of replacing it

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def parts(self) -> tuple[str, ...]:
        return parts_of(self.part)

    def numbers(self, values: Any) -> Array:
        """A parameter's numbers, one for each of the cue's channels. A pair takes one side's numbers for both."""
        numbers = np.array(values, np.float64)
        return np.concatenate([numbers, numbers], -1) if numbers.shape[-1] < len(channels_of(self.part)) else numbers


@cache
def parts_of(group: str) -> tuple[str, ...]:
    """The single parts in a group such as "arms+head", in order."""
    names = group.split("+")
    for name in names:
        if name not in PARTS and name not in PAIRS:
            raise UnknownNameError("part", name, (*PARTS, *PAIRS))
    parts = tuple(part for name in names for part in PAIRS.get(name, (name,)))
    if len(set(parts)) < len(parts):
        raise InputError(f"The group {group!r} names a part twice.")
    return parts


@cache
def channels_of(group: str) -> NDArray[np.int64]:
    """The indices of a group's channels, among all the channels."""
    return np.concatenate([np.arange(len(CHANNELS))[SLICES[part]] for part in parts_of(group)])


def rounded_list(numbers: Array, decimals: int) -> list[Any]:
    """Rounded numbers as JSON holds them."""
    return (np.round(numbers, decimals) + 0.0).tolist()  # adding zero turns -0.0 into 0.0


def nan_as_null(numbers: list[float]) -> list[float | None]:
    """JSON has no NaN, so a free channel is null."""
    return [None if math.isnan(number) else number for number in numbers]
