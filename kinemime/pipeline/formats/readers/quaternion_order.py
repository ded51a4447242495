"""Finds the order of a root's quaternion in a file that does not label it. Tools save the same layout both ways."""

from collections.abc import Sequence

import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz, unit_rows
from kinemime.common.geometry import Array
from kinemime.pipeline.formats.body.proportions import finite_median
from kinemime.pipeline.formats.mujoco_layout import floating_body_pose
from kinemime.robots.robot import Robot

_SAMPLE_FRAMES = 60
_FAR_FROM_FLOOR = 0.3  # of the robot's size
_FAST_SLIP = 0.5  # of its size, a second
_CLEAR_LEAD = 0.4  # of a cost that runs from 0 to 3
_W_IS = {-1: "first", 1: "last"}  # in the file, by how far the quaternion that was read must be rolled


def with_likeliest_order(
    root: Array, robot: Robot, names: Sequence[str], angles: Array, rate: float
) -> tuple[Array, list[str]]:
    """The root's (frames, 7) poses and notes. Its quaternions stay as they were read unless that is clearly wrong."""
    columns = [column for column, name in enumerate(names) if name in robot.joint_names]
    if not columns or not robot.anatomy.floating:
        return root, []
    first = np.arange(0, len(root), len(root) // _SAMPLE_FRAMES + 1)
    frames = np.array([first, np.minimum(first + 1, len(root) - 1)])
    joint_pos = np.tile(robot.rest, (*frames.shape, 1))
    joint_pos[..., [robot.joint_index(names[column]) for column in columns]] = angles[frames][..., columns]
    to_root = np.linalg.inv(floating_body_pose(robot))
    links = (to_root @ robot.link_poses(joint_pos))[..., :3, 3]
    body_up = to_root[:3, :3] @ robot.anatomy.base_axes[:, 2]
    size = robot.zero_pose.size

    def cost(shift: int) -> float:
        """A robot's lowest link is mostly on the floor and still, and its trunk mostly upright."""
        rotation = matrix_from_wxyz(unit_rows(np.roll(root[frames, 3:], shift, axis=2)))
        before, after = (links @ rotation.swapaxes(2, 3) + root[frames, None, :3]) / size
        lowest = np.arange(len(first)), before[..., 2].argmin(axis=1)
        off_floor = finite_median(np.abs(before[lowest][:, 2])) / _FAR_FROM_FLOOR
        slip = finite_median(np.linalg.norm(after[lowest] - before[lowest], axis=1)) * rate / _FAST_SLIP
        return min(off_floor, 1) + min(slip, 1) + (1 - finite_median(rotation[0, :, 2] @ body_up)) / 2

    shift = min(_W_IS, key=cost)
    if not cost(shift) < cost(0) - _CLEAR_LEAD:
        return root, []
    note = f"Took its root's quaternions with w {_W_IS[shift]}, since only then does the robot rest on the floor."
    return np.hstack([root[:, :3], np.roll(root[:, 3:], shift, axis=1)]), [note]
