"""Turns the joint angles of a robot, or of a mocap suit's wearer, into a performer that another robot can imitate."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.errors import InputError, listed
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.motion.gap_filling import repair_recording
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.size_limits import check_frame_count
from kinemime.robots.embodiment import body_motion
from kinemime.robots.robot import BUILT_IN, Robot
from kinemime.robots.robot.robot_files import robot_files

# The memory that a frame takes during forward kinematics: for the body joints, and for each joint of the robot.
_BODY_BYTES = 2600
_BYTES_AN_ANGLE = 48


@dataclass(frozen=True, eq=False)
class RobotPerformer(Motion):
    """A `Motion` that keeps its joint angles, so that they can be checked against the robot's limits."""

    robot: Robot = field(kw_only=True)
    robot_motion: RobotMotion = field(kw_only=True)


def robot_performer(
    path: Path, time: Array, names: list[str], angles: Array, root: Array | None, options: ReadOptions
) -> Motion:
    """`angles` is (frames, names), in radians. Joints that are left out stay at rest.

    `root` is (frames, 7): the base link's position in metres and its `wxyz` quaternion, in the world.
    """
    robot = robot_with_joints(path, names, options)
    names = [_spelt_as(name, robot) for name in names]
    known = [name for name in names if name in robot.joint_names]
    if len(known) <= len(names) / 2:
        raise BadFileError(
            f"Its columns ({listed(names, 4)}) are not the joints of {robot.name} ({listed(robot.joint_names, 4)}). "
            "Name the URDF that they belong to with `body=`."
        )
    notes = [f"Read it as the joint angles of {robot.name}."]
    angles = angles[:, [names.index(name) for name in known]]
    joints = [robot.joint_index(name) for name in known]
    limited = np.isfinite(robot.upper[joints])
    if (np.abs(angles[:, limited]) > 4 * np.pi).any():
        angles = np.where(robot.prismatic[joints], angles, np.radians(angles))
        notes.append("Its angles are too large for radians, and were read as degrees.")
    missing = [name for name, free in zip(robot.joint_names, robot.free, strict=True) if free and name not in known]
    if missing:
        notes.append(f"It lacks {listed(missing, 6)}, which stay at rest.")
    check_frame_count(len(time), _BODY_BYTES + _BYTES_AN_ANGLE * len(robot.joint_names))
    joint_pos = np.tile(robot.rest, (len(time), 1))
    joint_pos[:, joints] = angles
    root = np.tile(np.concatenate(robot.rest_root), (len(time), 1)) if root is None else root
    joint_vel = np.where(np.isfinite(joint_pos), 0.0, np.nan)  # the file holds no velocities
    robot_motion = RobotMotion(
        time, robot.joint_names, robot.with_mimics(joint_pos), joint_vel, root[:, :3], unit_rows(root[:, 3:])
    )
    body = body_motion(robot, robot_motion)
    seen = np.isfinite(body.positions).all(axis=2)
    body = repair_recording(Motion(time, body.joints, body.positions, body.confidence * seen, tuple(notes)))
    return RobotPerformer(**vars(body), robot=robot, robot_motion=robot_motion)


def robot_with_joints(path: Path, names: list[str], options: ReadOptions) -> Robot:
    """The robot that the user names, or else one at hand that has these joints."""
    return Robot.load(str(options.body)) if options.body else _matching_robot(path, names, options.robot)


def candidate_robot_files(path: Path, body: Path | str | None) -> list[Path]:
    """The files of each robot that this file's joint angles may be matched to."""
    if body:
        return robot_files(str(body))
    files = []
    for urdf in _urdfs_beside(path):
        with suppress(InputError):
            files += robot_files(urdf)
    return files


def candidate_robots(path: Path, preferred: str | None) -> Iterator[Robot]:
    """The robots that this file's joint angles may belong to, the likeliest first."""
    for source in (*filter(None, [preferred]), *BUILT_IN, *map(str, _urdfs_beside(path))):
        try:
            robot = Robot.load(source)
        except InputError:
            continue
        yield robot


def _urdfs_beside(path: Path) -> list[Path]:
    return sorted(path.parent.glob("*.urdf"))


def _spelt_as(name: str, robot: Robot) -> str:
    alike = (joint for joint in robot.joint_names if joint.lower() == name.lower())
    return name if name in robot.joint_names else next(alike, name)


def _matching_robot(path: Path, names: list[str], preferred: str | None) -> Robot:
    """Of the preferred robot, the built-ins and the URDFs beside the file, the smallest with all these joints."""
    matches = []
    for robot in candidate_robots(path, preferred):
        if {_spelt_as(name, robot) for name in names} <= set(robot.joint_names):
            matches.append(robot)
            if len(names) == len(robot.joint_names):
                break
    if not matches:
        raise BadFileError(
            f"Its columns ({listed(names, 4)}) are neither points, such as left_wrist_x, nor the joints of a robot "
            "at hand. If they are joint angles, name their URDF with `body=`."
        )
    return min(matches, key=lambda robot: len(robot.joint_names))
