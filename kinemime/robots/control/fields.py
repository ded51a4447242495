"""Force fields in joint space, which a user lays over whatever the robot is doing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.robots.robot import Robot


@dataclass(frozen=True)
class ForceField:
    """Springs that draw the named joints towards a posture. Fields add up, so two settle between their postures."""

    posture: Mapping[str, float]  # radians, by joint
    stiffness: float  # N·m/rad

    def __post_init__(self) -> None:
        if not (0 <= self.stiffness < math.inf and all(map(math.isfinite, self.posture.values()))):
            raise InputError("A force field needs finite angles and a stiffness of 0 or more.")


def sum_fields(robot: Robot, fields: Sequence[ForceField]) -> tuple[Array, Array]:
    """For each joint, the stiffness of all the fields together and their torque at angle 0."""
    stiffness, torque = np.zeros((2, len(robot.joint_names)))
    for field in fields:
        for name, angle in field.posture.items():
            stiffness[robot.joint_index(name)] += field.stiffness
            torque[robot.joint_index(name)] += field.stiffness * angle
    return stiffness, torque
