"""The `[safety]` table of a robot profile. Its defaults hold for every real robot."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from kinemime.common.toml_files import Table

Metres = Annotated[float, Field(ge=-100, le=100)]


class KeepOut(Table):
    """A box around the robot as it stands at rest: x forward, y left, and z up from the floor under its hips."""

    name: str = "box"
    low: tuple[Metres, Metres, Metres]
    high: tuple[Metres, Metres, Metres]

    @model_validator(mode="after")
    def _has_volume(self) -> Self:
        if not all(low < high for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("each of `low` must be less than that of `high`")
        return self


class SafetySettings(Table):
    joint_speed: Annotated[float, Field(ge=0.05, le=20)] = 2.0  # rad/s
    joint_acceleration: Annotated[float, Field(ge=1, le=200)] = 20.0  # rad/s²
    hand_speed: Annotated[float, Field(ge=0.02, le=10)] = 1.0  # m/s
    torque_share: Annotated[float, Field(ge=0.05, le=1)] = 0.8  # of each joint's effort in the URDF
    following_error: Annotated[float, Field(ge=0.02, le=1.5)] = 0.3  # rad
    clearance: Annotated[float, Field(ge=0.002, le=0.2)] = 0.02  # m, from itself and from the boxes
    temperature: Annotated[float, Field(ge=30, le=150)] | None = None  # °C; left out, it is the driver's
    ranges: dict[str, tuple[Metres, Metres]] = {}  # by joint, to narrow the URDF's
    keep_out: Annotated[list[KeepOut], Field(max_length=16)] = []
