"""A person's posture-control parameters: the file that `calibrate balance` writes, and a robot's settings from it."""

import math
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, FiniteFloat

from kinemime.common.toml_files import Table, read_toml, write_toml
from kinemime.robots.balance.balance_settings import AnkleTuning, BalanceSettings


class Person(Table):
    format: Literal["kinemime-balance"] = "kinemime-balance"
    version: Literal[1] = 1
    toppling_rate: Annotated[float, Field(ge=1, le=10)]  # 1/s: the root of their mgh over their inertia
    stiffness: Annotated[float, Field(ge=0, le=10)]  # mgh
    damping: Annotated[float, Field(ge=0, le=5)]  # mgh·s
    gravity_gain: Annotated[float, Field(ge=0, le=2)]
    rotation_gain: Annotated[float, Field(ge=0, le=2)]
    rotation_threshold: Annotated[float, Field(ge=0, le=1)]  # rad/s
    forgetting: Annotated[float, Field(ge=0, le=10)]  # 1/s
    delay: Annotated[float, Field(ge=0, le=1)]  # s
    undetermined: tuple[str, ...] = ()  # what the data did not pin down
    intervals: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}  # at 95%

    @classmethod
    def load(cls, path: Path | str) -> "Person":
        return read_toml(Path(path), cls, "Mend it, or write a new one with: kinemime calibrate balance")

    def save(self, path: Path | str) -> None:
        write_toml(self, Path(path))

    def balance(self) -> BalanceSettings:
        """For a simulated robot that is to sway like this person."""
        return BalanceSettings(self.delay, "none", self.ankles)

    def ankles(self, omega: float) -> AnkleTuning:
        """For a body whose natural frequency as an inverted pendulum is `omega`, in 1/s.

        One that topples faster needs less torque for the same acceleration, and more of its weight cancelled. That
        part comes late too, which the damping makes up for.
        """
        scale = (self.toppling_rate / omega) ** 2
        return AnkleTuning(
            stiffness=scale * self.stiffness,
            damping=(scale * self.damping + (1 - scale) * self.delay) * omega,
            rotation=(self.rotation_gain, self.rotation_threshold),
            rotation_seconds=0.02,
            translation=(0.0, 0.0),
            gravity=(scale * self.gravity_gain + 1 - scale, 0.0),
            # A tilt says nothing of this estimator. A slow one takes up a load, and leaves the sway as it is.
            contact=(0.9, 0.0),
            contact_seconds=8.0,
            forgetting=self.forgetting,
        )


# An adult with eyes closed, after Peterka and others (2018), as the balancepy package starts their model: its
# stiffness, damping and delay, and a threshold at which 53% of a 2° PRTS is followed. The rest is our choice.
TYPICAL = Person(
    toppling_rate=2.95,
    stiffness=1.35,
    damping=0.47,
    gravity_gain=0.0,
    rotation_gain=0.75,
    rotation_threshold=math.radians(0.275),
    forgetting=0.1,
    delay=0.151,
)
