"""Measures what a robot lacks to make a motion. `pipeline/reports/verdict.py` says how much is too much."""

from dataclasses import dataclass, replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.feasibility.body_model import BodyModel, body_model
from kinemime.robots.feasibility.contact_forces import least_torques
from kinemime.robots.feasibility.floor_contacts import find_contacts
from kinemime.robots.feasibility.inverse_dynamics import body_poses, needed_loads
from kinemime.robots.feasibility.support import Support, balancing_shift, check_support, in_pieces, sampled_frames
from kinemime.robots.robot import Robot

_SUPPORT_RATE = 30.0  # Hz
_TORQUE_RATE = 10.0  # Hz; an overload of a single frame does not stop a joint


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
    support = check_support(model, motion, _SUPPORT_RATE) if robot.anatomy.floating else None
    shift = balancing_shift(model, support, support.overhang) if support else np.zeros((0, 2))
    frames = sampled_frames(motion, _TORQUE_RATE)
    torques = np.concatenate([_torques(model, piece)[kept] for piece, kept in in_pieces(motion, frames)])
    shares = (np.abs(torques) / model.torque_limits)[:, np.argsort(model.mechanism.joints)]
    return Feasibility(support, np.linalg.norm(shift, axis=1), model.leg_length, motion.time[frames], shares)


def _torques(model: BodyModel, motion: RobotMotion) -> Array:
    poses = body_poses(model.mechanism, motion)
    wrench, torques, _ = needed_loads(model.mechanism, motion.time, poses)
    if not model.mechanism.stands_free:
        return torques
    return least_torques(model, poses, find_contacts(model, poses), wrench, torques)
