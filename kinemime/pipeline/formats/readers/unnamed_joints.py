"""Finds the robot and the joints that angles without names belong to.

Trainers save the same arrays in different orders of joints, so the order is tested against what else the file holds.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.formats.body.robot_performer import candidate_robots
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.mujoco_layout import floating_body_pose, g1_layout, mujoco_layout
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.robots.robot import Robot

_MUJOCO_ORDER = "MuJoCo's order"
_SAMPLE_FRAMES = 20
_MAX_BODIES = 500
_MAX_BODY_ERROR = 0.02  # m; revisions of one robot differ by less
_MATCHED_SHARE = 0.8  # of the links or bodies, since each model has some that the other lacks
_LIMIT_SLACK = 0.2  # rad


class _Reading(NamedTuple):
    robot: Robot
    joints: list[int]  # the robot's, for each column
    order: str  # in words


def identify_joints(
    path: Path, angles: Array, bodies: Array | None, axes: Array | None, options: ReadOptions
) -> tuple[Robot, list[str], str]:
    """The robot, the joint in each column of the (frames, joints) radians, and a note.

    `bodies` is (frames, bodies, 3) metres in the root's frame, and `axes` is (joints, 3), if the file holds them.
    """
    count = angles.shape[1]
    frames = np.flatnonzero(np.isfinite(angles).all(axis=1))
    frames = frames[:: len(frames) // _SAMPLE_FRAMES + 1]
    if not len(frames):
        raise BadFileError("Every frame holds values that are not numbers. Save it again.")
    for robot in [Robot.load(str(options.body))] if options.body else candidate_robots(path, options.robot):
        readings = [reading for reading in _readings(robot) if len(reading.joints) == count]
        if bodies is not None:
            errors = [_body_error(reading, angles[frames], bodies[frames, :_MAX_BODIES]) for reading in readings]
            fitting = [
                readings[index] for index in np.argsort(errors, kind="stable") if errors[index] < _MAX_BODY_ERROR
            ]
            evidence = "The positions of its bodies confirm that."
        elif axes is not None:
            fitting = [reading for reading in readings if _has_axes(reading, axes)]
            evidence = "The axes of its joints confirm that."
        else:
            # With nothing to tell them apart, only the order that GMR and holosoma use will do.
            whole = [reading for reading in readings if reading.order == _MUJOCO_ORDER]
            fitting = [reading for reading in whole if _is_within_limits(reading, angles[frames])]
            evidence = "Only the joints' limits confirm that (`body=` names the model that it was made with)."
        if fitting:
            note = f"It names no joints: took those of {robot.name} in {fitting[0].order}. {evidence}"
            return robot, [robot.joint_names[joint] for joint in fitting[0].joints], note
    whose = f"the {len(robot.joint_names)} of {robot.name}" if options.body else "any robot at hand"
    raise BadFileError(
        f"It holds the motion of {count} joints with no names, and does not fit {whose}. "
        "Name the model that it was made with in `body=`: a robot's MJCF and URDF may order its joints differently."
    )


def _readings(robot: Robot) -> Iterator[_Reading]:
    """The ways in which trainers list this robot's joints, the commonest first."""

    def breadth_first(joint: int) -> tuple[int, list[str]]:
        """Isaac takes the joints on one link in the order of their names."""
        chain = robot.link_joint[robot.carries[:, robot.joint_link[joint]]]
        names = [robot.joint_names[above] for above in chain if above >= 0]
        return len(names), names

    for layout in filter(None, (g1_layout(robot), mujoco_layout(robot))):
        yield _Reading(robot, layout.joints, _MUJOCO_ORDER)
        yield _Reading(robot, sorted(layout.joints, key=breadth_first), "Isaac's order")
        without_wrists = [joint for joint in layout.joints if "wrist" not in robot.joint_names[joint]]
        yield _Reading(robot, without_wrists, f"{_MUJOCO_ORDER}, without the wrists")


def _body_error(reading: _Reading, angles: Array, bodies: Array) -> float:
    """How far the links that these angles move are from the file's bodies, in metres. Bodies may be in any order."""
    joint_pos = np.tile(reading.robot.rest, (len(angles), 1))
    joint_pos[:, reading.joints] = angles
    poses = np.linalg.inv(floating_body_pose(reading.robot)) @ reading.robot.link_poses(joint_pos)
    links = poses[..., :3, 3][:, reading.robot.joint_link[reading.joints]]
    distances = np.linalg.norm(links[:, :, None] - bodies[:, None], axis=3).mean(axis=0)
    nearest = np.nan_to_num(distances, nan=np.inf).min(axis=int(distances.shape[0] <= distances.shape[1]))
    return float(np.quantile(nearest, _MATCHED_SHARE, method="higher"))


def _has_axes(reading: _Reading, axes: Array) -> bool:
    cosines = (reading.robot.axis[reading.joints] * axes).sum(axis=1)
    return bool(((cosines > 0.99) | ~axes.any(axis=1)).all())


def _is_within_limits(reading: _Reading, angles: Array) -> bool:
    lower = reading.robot.lower[reading.joints] - _LIMIT_SLACK
    upper = reading.robot.upper[reading.joints] + _LIMIT_SLACK
    return bool((((angles > lower) & (angles < upper)).mean(axis=0) > 0.9).all())
