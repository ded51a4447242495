"""The reference that a controller tracks in one period."""

import math
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.records import Record, Records
from kinemime.motion.channels import CHANNELS, PARTS
from kinemime.motion.target import Target


class TargetTables(NamedTuple):
    """A Target as compiled code reads it. `gait` is empty if the Target has none."""

    time: Array
    values: Array
    rates: Array
    presence: Array
    gait: Array


# Its fields, as Python passes them to a kernel. See `ModelArrays`.
TargetArrays = tuple[Array, Array, Array, Array, Array]


def target_arrays(target: Target) -> TargetArrays:
    gait = np.zeros(0) if target.gait is None else target.gait
    return target.time, target.values, target.rates, target.presence, gait


class Setpoint(Record):
    """A Target at one instant, in the Target's units."""

    features: Annotated[Array, len(CHANNELS)]
    feature_rates: Annotated[Array, len(CHANNELS)]
    presence: Annotated[Array, len(CHANNELS)]
    impedance: Annotated[Array, len(PARTS)]
    stiffness: Annotated[Array, len(PARTS)]
    root_wxyz: Annotated[Array, 4]  # the base link's orientation in the world, as inverse kinematics solved it


@dataclass(eq=False, slots=True)
class Reference:
    """Valid for one period: its arrays are overwritten by the next."""

    time: float  # s, on the Target's clock
    joint_pos: Array  # (joints,) rad, in the mechanism's order
    setpoint: Records[Setpoint]  # one record
    preview: TargetArrays  # the whole Target, in which balance looks ahead for steps
    is_tilt_limited: bool  # whether the Target tilts the trunk beyond `LeanLimit.max_tilt`


@dataclass(slots=True)
class LeanLimit:
    """How much of the performer's lean the waist and hips can carry. The next reference keeps to it."""

    scale: float = 1.0  # of the roll and pitch of root and trunk
    max_tilt: float = math.inf  # rad, of the trunk
