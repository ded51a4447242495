"""Reads a robot's motion as kinemime, GMR, mjlab, BeyondMimic and holosoma save it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.batch_geometry import matrix_from_wxyz, unit_rows, wxyz_from_matrix
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.readers.named_arrays import first_array, names_in, stated_rate
from kinemime.pipeline.formats.readers.npz import robot_motion_from
from kinemime.pipeline.formats.text.tables import time_order

_ANGLES = ("joint_pos", "dof_pos", "qpos", "dof")
_NAMES = ("joint_names", "dof_names")
_FREE_JOINT = 7  # numbers in MuJoCo's `qpos`: a position and a `wxyz` quaternion


def robot_angles(arrays: Mapping[str, Any]) -> str | None:
    """The name of the array of joint angles, if these are a robot's arrays."""
    return next((key for key in _ANGLES if key in arrays), None)


def robot_arrays_motion(path: Path, arrays: Mapping[str, Any], options: ReadOptions) -> Motion:
    from kinemime.pipeline.formats.body.robot_performer import robot_performer, robot_with_joints
    from kinemime.pipeline.formats.mujoco_layout import floating_body_pose
    from kinemime.pipeline.formats.readers.quaternion_order import with_likeliest_order
    from kinemime.pipeline.formats.readers.unnamed_joints import identify_joints

    if "root_wxyz" in arrays:  # our own .npz
        saved = robot_motion_from(arrays)
        time = np.arange(len(saved), dtype=np.float64) / options.fps if options.fps else saved.time
        order = time_order(time)
        root = np.hstack([saved.root_pos, saved.root_wxyz])
        return robot_performer(path, time[order], list(saved.joint_names), saved.joint_pos[order], root[order], options)

    names = next((names_in(arrays[key]) for key in _NAMES if key in arrays), None)
    angles, root = _angles_and_root(arrays, names)
    rate, notes = stated_rate(arrays, options.fps)
    if names is None:
        robot, names, note = identify_joints(path, angles, _local_bodies(arrays, root), _axes(arrays, angles), options)
        notes.append(note)
    else:
        robot = robot_with_joints(path, names, options)
    root, order_notes = with_likeliest_order(root, robot, names, angles, rate)
    notes += order_notes
    root = _moved(root, np.linalg.inv(floating_body_pose(robot)).astype(np.float64))
    time = np.arange(len(angles), dtype=np.float64) / rate
    motion = robot_performer(path, time, names, angles, root, replace(options, body=Path(robot.source)))
    return replace(motion, notes=(*notes, *motion.notes))


def _moved(root: Array, offset: Array) -> Array:
    """(frames, 7) poses of the frame that has this (4, 4) pose in the root's."""
    rotation = matrix_from_wxyz(unit_rows(root[:, 3:]))
    return np.hstack([root[:, :3] + rotation @ offset[:3, 3], wxyz_from_matrix(rotation @ offset[:3, :3])])


def _angles_and_root(arrays: Mapping[str, Any], names: list[str] | None) -> tuple[Array, Array]:
    """(frames, joints) radians, and the root's (frames, 7) position and `wxyz` quaternion."""
    angles = first_array(arrays, _ANGLES)
    if angles is None or angles.ndim != 2 or not angles.size:
        raise BadFileError("Its joint angles are not a table. Save them with a row for each frame.")
    if robot_angles(arrays) == "qpos" or (names is not None and angles.shape[1] == len(names) + _FREE_JOINT):
        return _split_qpos(angles)
    if names is not None and len(names) != angles.shape[1]:
        raise BadFileError(f"It names {len(names)} joints, and has angles for {angles.shape[1]}. Save it again.")
    position = first_array(arrays, ("root_pos", "root_trans_offset"))
    xyzw = first_array(arrays, ("root_rot",))
    if position is not None and xyzw is not None:
        return angles, np.hstack([position.reshape(len(angles), 3), np.roll(xyzw.reshape(len(angles), 4), 1, axis=1)])
    positions = first_array(arrays, ("body_pos_w",))
    wxyz = first_array(arrays, ("body_quat_w",))
    if positions is None or wxyz is None:
        raise BadFileError(
            "It holds a robot's joint angles, but not where its root is. "
            "Save `root_pos` and `root_rot` (xyzw) with them, or `body_pos_w` and `body_quat_w`."
        )
    base = int("body_names" in arrays and names_in(arrays["body_names"])[0] == "world")
    return angles, np.hstack([positions[:, base], wxyz[:, base]]).reshape(len(angles), _FREE_JOINT)


def _split_qpos(qpos: Array) -> tuple[Array, Array]:
    """The root comes first, and a carried object may come last."""
    root, angles = np.split(qpos, [_FREE_JOINT], axis=1)
    if not _are_quaternions(root[:, 3:]):
        root = np.roll(root, 3, axis=1)  # OmniRetarget's data has Drake's order, with the quaternion first
    if not _are_quaternions(root[:, 3:]):
        raise BadFileError("Its joint positions do not start with a floating root. Save the root's pose with them.")
    has_object = _are_quaternions(angles[:, -4:]) or _are_quaternions(angles[:, -_FREE_JOINT:-3])
    return angles[:, :-_FREE_JOINT] if has_object else angles, root


def _are_quaternions(rows: Array) -> bool:
    return rows.shape[1] == 4 and bool(np.mean(np.abs(np.linalg.norm(rows, axis=1) - 1) < 1e-3) > 0.9)


def _local_bodies(arrays: Mapping[str, Any], root: Array) -> Array | None:
    """Where the file has the robot's bodies: (frames, bodies, 3) metres in the root's frame."""
    if (world := first_array(arrays, ("body_pos_w",))) is not None:
        return (world.reshape(len(root), -1, 3) - root[:, None, :3]) @ matrix_from_wxyz(unit_rows(root[:, 3:]))
    local = first_array(arrays, ("local_body_pos",))
    return None if local is None else local.reshape(len(root), -1, 3)


def _axes(arrays: Mapping[str, Any], angles: Array) -> Array | None:
    """Each joint's (joints, 3) axis, or zeros if it never turns. PHC and ASAP save a rotation vector for each."""
    if (vectors := first_array(arrays, ("pose_aa",))) is None:
        return None
    turned = np.nansum(vectors[:, 1 : 1 + angles.shape[1]] * angles[..., None], axis=0)
    return turned / np.linalg.norm(turned, axis=1, keepdims=True).clip(1e-9)
