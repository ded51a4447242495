"""Measures what a robot lacks to make a motion. `pipeline/reports/verdict.py` says how much is too much."""

from dataclasses import dataclass, replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import frame_rate
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.feasibility.body_model import BodyModel, body_model
from kinemime.robots.feasibility.contact_forces import least_torques
from kinemime.robots.feasibility.support import (
    Loading,
    Support,
    balancing_shift,
    check_support,
    joined_support,
    loadings,
)
from kinemime.robots.robot import Robot

_RATE = 30.0  # Hz, at which a plan's contacts are solved. Frames in between are only interpolated.
_TORQUE_WINDOW = 0.1  # seconds to each side; an overload of a single frame does not stop a joint


@dataclass(frozen=True, eq=False)
class Feasibility:
    support: Support | None  # None for a fixed base
    imbalance: Array  # (support's samples,), metres that the centre of mass is from where it would balance
    leg_length: float  # metres
    torque_time: Array  # (samples,)
    torque_share: Array  # (samples, joints) of each joint's limit, in the robot's order; 0 where it is not checked


def check_feasibility(robot: Robot, motion: RobotMotion) -> Feasibility | None:
    """Checks a motion over a level floor at z = 0. Returns None if the robot's description gives no masses."""
    if not robot.mass.any():
        return None
    if robot.mounted is not robot:  # the motion's root rides on a column, whose foot stays at rest
        robot = robot.mounted
        root_pos, root_wxyz = (np.tile(part, (len(motion), 1)) for part in robot.rest_root)
        motion = replace(motion, root_pos=root_pos, root_wxyz=root_wxyz)
    model = body_model(robot)
    supports = []
    times = []
    torques = []
    for loading, kept in loadings(model, motion, _RATE):
        if robot.anatomy.floating:
            supports.append((check_support(model, loading), kept))
        times.append(loading.time[kept])
        torques.append(_torques(model, loading)[kept])
    support = joined_support(supports) if supports else None
    shift = balancing_shift(model, support, support.overhang) if support else np.zeros((0, 2))
    shares = (np.abs(np.concatenate(torques)) / model.torque_limits)[:, np.argsort(model.mechanism.joints)]
    return Feasibility(support, np.linalg.norm(shift, axis=1), model.leg_length, np.concatenate(times), shares)


def _torques(model: BodyModel, loading: Loading) -> Array:
    radius = max(round(_TORQUE_WINDOW * frame_rate(loading.time)) - 1, 0)  # a load is already a mean over two steps
    wrench, torques = (_triangular_mean(table, radius) for table in (loading.wrench, loading.torques))
    if not model.mechanism.stands_free:
        return torques
    return least_torques(model, loading.poses, loading.contacts, wrench, torques)


def _triangular_mean(rows: Array, radius: int) -> Array:
    padded = rows[np.arange(-radius, len(rows) + radius).clip(0, len(rows) - 1)]
    total = np.zeros_like(rows)
    for start in range(2 * radius + 1):
        total += (radius + 1 - abs(start - radius)) * padded[start : start + len(rows)]
    return total / (radius + 1) ** 2
