"""The quantities that a network's input can be made of, under the names that the trainers give them.

A name that ends in `_b` is in the axes of a link, and one that starts with `ref_` describes the reference alone.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array, Indices
from kinemime.robots.policies.reference import Reference


@dataclass(frozen=True, eq=False, slots=True)
class Situation:
    """All that a policy can know at one step. Its own joint arrays are in the network's order."""

    reference: Reference
    step: int  # of the reference
    joints: Indices  # the network's joints among the reference's
    joint_offset: Array  # rad from the default pose, as the encoders read it
    joint_vel: Array
    action: Array  # the last one
    base_rotation: Array  # (3, 3)
    base_velocity: Array  # in the world
    base_angular_velocity: Array  # in the world
    anchor_position: Array
    anchor_rotation: Array

    @property
    def ref_rotation(self) -> Array:
        return self.reference.anchor.rotation[self.step]

    @property
    def ref_position(self) -> Array:
        return self.reference.anchor.position[self.step]

    @property
    def ref_joint_pos(self) -> Array:
        return self.reference.joint_pos[self.step, self.joints]

    @property
    def ref_joint_vel(self) -> Array:
        return self.reference.joint_vel[self.step, self.joints]


def _roll_pitch(rotation: Array) -> Array:
    """Of the Euler angles that turn about x, then y, then z of the world."""
    x, y, z = rotation[2]
    return np.array([math.atan2(y, z), math.atan2(-x, math.hypot(y, z))])


# `vector @ rotation` puts a vector of the world in a link's axes.
TERMS: dict[str, Callable[[Situation], Array]] = {
    "base_lin_vel": lambda s: s.base_velocity @ s.base_rotation,
    "base_ang_vel": lambda s: s.base_angular_velocity @ s.base_rotation,
    "projected_gravity": lambda s: -s.base_rotation[2],
    "base_roll_pitch": lambda s: _roll_pitch(s.base_rotation),
    "joint_pos": lambda s: s.joint_offset,
    "joint_vel": lambda s: s.joint_vel,
    "actions": lambda s: s.action,
    "ref_joint_pos": lambda s: s.ref_joint_pos,
    "ref_joint_vel": lambda s: s.ref_joint_vel,
    "command": lambda s: np.concatenate([s.ref_joint_pos, s.ref_joint_vel]),
    "ref_base_height": lambda s: s.ref_position[2:],
    "ref_base_lin_vel_b": lambda s: s.reference.anchor.velocity[s.step] @ s.ref_rotation,
    "ref_base_ang_vel_b": lambda s: s.reference.anchor.angular_velocity[s.step] @ s.ref_rotation,
    "ref_gravity_b": lambda s: -s.ref_rotation[2],
    "ref_roll_pitch": lambda s: _roll_pitch(s.ref_rotation),
    "motion_anchor_pos_b": lambda s: (s.ref_position - s.anchor_position) @ s.anchor_rotation,
    "motion_anchor_ori_b": lambda s: (s.anchor_rotation.T @ s.ref_rotation)[:, :2].ravel(),
}
