"""The poses and velocities of a robot's links over a motion, which trainers take as their reference."""

from collections.abc import Iterator

import numpy as np

from kinemime.common.batch_geometry import Array
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.robot.tree import Tree

_BLOCK_FRAMES = 2000


def frame_blocks(motion: RobotMotion) -> Iterator[slice]:
    """The frames, a few at a time: every link's pose throughout a long take would not fit in memory."""
    return (slice(start, start + _BLOCK_FRAMES) for start in range(0, len(motion), _BLOCK_FRAMES))


def root_velocities(motion: RobotMotion) -> tuple[Array, Array]:
    """The base link's (frames, 3) velocities in m/s and rad/s, in the world frame, by central differences."""
    from scipy.spatial.transform import Rotation

    if len(motion) < 2:
        return np.zeros((1, 3)), np.zeros((1, 3))
    rotations = Rotation.from_quat(np.roll(motion.root_wxyz, -1, axis=1))
    turns = (rotations[1:] * rotations[:-1].inv()).as_rotvec()
    turned = np.vstack([np.zeros(3), turns.cumsum(axis=0)])
    return np.gradient(motion.root_pos, motion.time, axis=0), np.gradient(turned, motion.time, axis=0)


def link_velocities(
    robot: Tree, poses: Array, joint_vel: Array, root_linear: Array, root_angular: Array
) -> tuple[Array, Array]:
    """The (frames, links, 3) velocities of the links' origins in m/s, and the links' in rad/s, in the world frame.

    `poses` are those of `Tree.link_poses`, in the world frame.
    """
    positions = poses[..., :3, 3]
    linear = np.empty_like(positions)
    angular = np.empty_like(positions)
    linear[:, 0] = root_linear
    angular[:, 0] = root_angular
    for link, parent in enumerate(robot.parent[1:], start=1):
        linear[:, link] = linear[:, parent] + np.cross(angular[:, parent], positions[:, link] - positions[:, parent])
        angular[:, link] = angular[:, parent]
        if (joint := robot.link_joint[link]) >= 0:
            moved = linear if robot.prismatic[joint] else angular
            moved[:, link] += poses[:, link, :3, :3] @ robot.axis[joint] * joint_vel[:, joint, None]
    return linear, angular


def remove_sign_flips(wxyz: np.ndarray) -> None:
    """Negates (frames, ..., 4) quaternions in place where they jump to their opposite, so that they interpolate."""
    is_flip = np.einsum("...i,...i", wxyz[1:], wxyz[:-1]) < 0
    wxyz[1:][np.logical_xor.accumulate(is_flip, axis=0)] *= -1
