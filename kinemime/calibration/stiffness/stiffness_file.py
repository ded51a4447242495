"""The file that `calibrate stiffness` writes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from kinemime.calibration.stiffness.arm import stiffness_magnitude
from kinemime.common.geometry import Array
from kinemime.common.toml_files import Table, read_toml, write_toml

if TYPE_CHECKING:
    from kinemime.calibration.stiffness.estimate import Estimate

Side = Literal["left", "right", "both"]
# Shoulder on shoulder, elbow on shoulder, shoulder on elbow, elbow on elbow.
Matrices = list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]]

_MATRICES = ("stiffness", "viscosity", "stiffness_deviation", "viscosity_deviation")
_PERIOD = 0.1  # s
_MIN_MULTIPLE = 0.25
_MAX_MULTIPLE = 4.0
_MAX_BRIDGED_GAP = 1.0  # s
_FADE_SECONDS = 0.3


class ArmStiffness(Table):
    side: Side
    time: Annotated[list[FiniteFloat], Field(min_length=2)]  # on the recording's clock
    determined: list[bool]
    stiffness: Matrices  # N·m/rad
    viscosity: Matrices  # N·m·s/rad
    stiffness_deviation: Matrices
    viscosity_deviation: Matrices

    @model_validator(mode="after")
    def _has_a_row_for_each_time(self) -> Self:
        if any(len(getattr(self, name)) != len(self.time) for name in ("determined", *_MATRICES)):
            raise ValueError("each list needs a row for each time")
        if (np.diff(self.time) <= 0).any():
            raise ValueError("its times must rise")
        return self

    @classmethod
    def from_estimate(cls, side: Side, estimate: "Estimate") -> Self:
        rows = slice(None, None, max(round(_PERIOD / (estimate.time[1] - estimate.time[0])), 1))
        matrices = {name: getattr(estimate, name)[rows].reshape(-1, 4).round(3).tolist() for name in _MATRICES}
        time = estimate.time[rows].round(4).tolist()
        determined = estimate.determined[rows].tolist()
        return cls(side=side, time=time, determined=determined, **matrices)

    def multiples(self, reference: float, time: Array) -> Array:
        """The stiffness over `reference`, in N·m/rad, at these times. It fades to 1 in long undetermined spans."""
        known = np.array(self.time)[self.determined]
        if not len(known):
            return np.ones(len(time))
        sizes = stiffness_magnitude(np.reshape(self.stiffness, (-1, 2, 2)))[self.determined]
        multiples = np.interp(time, known, (sizes / reference).clip(_MIN_MULTIPLE, _MAX_MULTIPLE))
        after = np.searchsorted(known, time)
        away = np.minimum(*(np.abs(time - known[each.clip(0, len(known) - 1)]) for each in (after - 1, after)))
        return 1 + (multiples - 1) * (1 - (away - _MAX_BRIDGED_GAP / 2) / _FADE_SECONDS).clip(0, 1)


class Stiffness(Table):
    format: Literal["kinemime-stiffness"]
    version: Literal[1]
    # N·m/rad. Where the person's arm is this stiff, a robot has its default stiffness.
    usual: Annotated[float, Field(gt=0, le=1e4)] = 20.0
    arms: Annotated[list[ArmStiffness], Field(min_length=1, max_length=2)]

    @classmethod
    def load(cls, path: Path | str) -> "Stiffness":
        return read_toml(Path(path), cls, "Write a new one with: kinemime calibrate stiffness TABLE -o stiffness.toml")

    def save(self, path: Path | str) -> None:
        write_toml(self, Path(path))
