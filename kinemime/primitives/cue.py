"""One primitive, with its parameters, on one body part over a span of time."""

import math
from dataclasses import dataclass, field, replace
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

# Cues take over from one another in the lowest layer. One that is dragged across its neighbours lies just above
# them, and so still under any that were added.
SHIFTED_LAYER = 1
FIRST_ADDED_LAYER = 2


@dataclass(frozen=True)
class Cue:
    start: float  # seconds, on the score's clock
    end: float
    part: str  # a part, a pair such as "arms", or several joined by "+"
    primitive: str
    parameters: dict[str, Any] = field(default_factory=dict)  # plain JSON; null is a channel that was not seen
    confidence: float = 1.0
    add: bool = False  # adds to whatever else the part does, instead of replacing it
    layer: int = 0  # it lies over the cues of lower layers, which go on beneath it
    # What an edit cut off: the seconds of its `head` and `tail`, and what it took from the neighbours that it had.
    cut: dict[str, Any] = field(default_factory=dict)

    @property
    def duration(self) -> float:
        return self.end - self.start

    @property
    def whole(self) -> "Cue":
        """The cue before it was cut. Its parameters describe this span."""
        if not self.cut:
            return self
        return replace(self, start=self.start - self.cut.get("head", 0), end=self.end + self.cut.get("tail", 0), cut={})

    @property
    def tempo(self) -> float:
        return self.parameters.get("tempo", 1.0)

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


def with_mirror_toggled(parameters: dict[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in parameters.items() if name != "mirror"}
    return others if parameters.get("mirror") else others | {"mirror": True}
