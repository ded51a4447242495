"""The motion that a policy is to follow, at the policy's rate."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from kinemime.common.batch_geometry import matrix_from_wxyz, unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.metrics import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.robot import Robot

_CHUNK = 2000  # frames whose link poses are in memory at once


@dataclass(frozen=True, eq=False)
class LinkPath:
    """A link's frame at each step, in the world."""

    position: Array  # (steps, 3), m
    rotation: Array  # (steps, 3, 3)
    velocity: Array  # (steps, 3), m/s
    angular_velocity: Array  # (steps, 3), rad/s

    @classmethod
    def of(cls, position: Array, rotation: Array, period: float) -> "LinkPath":
        turns = Rotation.from_matrix(rotation[1:] @ rotation[:-1].transpose(0, 2, 1)).as_rotvec()
        turned = np.concatenate([np.zeros((1, 3)), np.cumsum(turns, axis=0)])
        return cls(position, rotation, np.gradient(position, period, axis=0), np.gradient(turned, period, axis=0))


@dataclass(frozen=True, eq=False)
class Reference:
    """Joints are in the robot's order. Velocities are central differences, as the trainers make them."""

    time: Array  # (steps,)
    joint_pos: Array  # (steps, joints), rad
    joint_vel: Array
    base: LinkPath
    anchor: LinkPath
    torso: LinkPath

    @classmethod
    def of(cls, robot: Robot, plan: RobotMotion, rate: float, anchor: int, lookahead: int) -> "Reference":
        """It covers the whole plan, and holds the last pose for `lookahead` steps more. `anchor` is a link."""
        steps = max(int(np.ceil((plan.time[-1] - plan.time[0]) * rate - 1e-6)), 1) + 1 + lookahead
        return cls.at_steps(robot, motion_at(plan, plan.time[0] + np.arange(steps) / rate), rate, anchor)

    @classmethod
    def at_steps(cls, robot: Robot, motion: RobotMotion, rate: float, anchor: int) -> "Reference":
        """From a motion that is at the policy's rate."""
        links = [anchor, robot.anatomy.torso.link]
        chunks = [slice(first, first + _CHUNK) for first in range(0, len(motion), _CHUNK)]
        poses = np.concatenate(
            [robot.link_poses(motion.joint_pos[c], motion.root_pos[c], motion.root_wxyz[c])[:, links] for c in chunks]
        )
        return cls(
            motion.time,
            motion.joint_pos,
            np.gradient(motion.joint_pos, 1 / rate, axis=0),
            LinkPath.of(motion.root_pos, matrix_from_wxyz(motion.root_wxyz), 1 / rate),
            *(LinkPath.of(pose[:, :3, 3], pose[:, :3, :3], 1 / rate) for pose in poses.swapaxes(0, 1)),
        )


def motion_at(motion: RobotMotion, time: Array) -> RobotMotion:
    """The motion interpolated to other times. It holds its first and last pose."""
    flips = np.where((motion.root_wxyz[1:] * motion.root_wxyz[:-1]).sum(axis=1) < 0, -1, 1)
    continuous_wxyz = motion.root_wxyz * np.cumprod([1, *flips])[:, None]
    within = np.clip(time, motion.time[0], motion.time[-1])
    joint_pos, joint_vel, root_pos, root_wxyz = (
        resampled(motion.time, values, within)
        for values in (motion.joint_pos, motion.joint_vel, motion.root_pos, continuous_wxyz)
    )
    return RobotMotion(time, motion.joint_names, joint_pos, joint_vel, root_pos, unit_rows(root_wxyz))
