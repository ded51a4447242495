"""Which servo turns which joint, which way and from where: from the counts of limp servos that are moved by hand."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import TICKS, ServoProfile

Counts = Mapping[int, int]  # by servo id
TICK = math.tau / TICKS  # rad
_SHOWN_TURN, _LEAST_TURN, _LEAD = 0.8, 0.2, 2.0  # rad, rad, and how many times as far as any other it must turn
_DIRECTIONS = (("forward", "back"), ("to the robot's left", "to the robot's right"), ("up", "down"))
_ROTATIONS = tuple(
    (f"anticlockwise, as seen from {view}", f"clockwise, as seen from {view}")
    for view in ("the front", "the robot's left", "above")
)


class Step(NamedTuple):
    joint: int
    turn: float  # rad from the starting pose, the way in which the joint has more room
    words: str


def starting_pose(robot: Robot) -> Array:
    """The URDF's zero, or as near as the joints go."""
    return robot.with_mimics(np.clip(0.0, robot.lower, robot.upper))


def steps(robot: Robot) -> list[Step]:
    pose = starting_pose(robot)
    poses = robot.link_poses(pose)
    found = []
    for joint in np.flatnonzero(robot.free & ~robot.prismatic).tolist():
        room = robot.upper[joint] - pose[joint], robot.lower[joint] - pose[joint]
        turn = float(
            np.clip(room[0] if min(room[0], math.pi) >= min(-room[1], math.pi) else room[1], -_SHOWN_TURN, _SHOWN_TURN)
        )
        frame = poses[link := robot.joint_link[joint]]
        axis = math.copysign(1, turn) * frame[:3, :3] @ robot.axis[joint]
        lever = robot.zero_pose.points_beyond(link).mean(axis=0) - robot.zero_pose.poses[link, :3, 3]
        words = _nearest(_ROTATIONS, axis @ robot.anatomy.base_axes)
        if np.linalg.norm(swing := np.cross(axis, lever)) > 0.7 * np.linalg.norm(lever) and not pose.any():
            words = f"so that what it carries swings {_nearest(_DIRECTIONS, swing @ robot.anatomy.base_axes)}"
        found.append(Step(joint, turn, words))
    return found


def _nearest(names: tuple[tuple[str, str], ...], direction: Array) -> str:
    axis = int(np.abs(direction).argmax())
    return names[axis][int(direction[axis] < 0)]


def difference(count: int, earlier: int) -> int:
    """The short way round."""
    return (count - earlier + TICKS // 2) % TICKS - TICKS // 2


def turned_servo(start: Counts, before: Counts, now: Counts) -> int | None:
    """The one that has clearly turned. A joint that sagged earlier, or was only put back, has not."""
    turns = {id_: TICK * min(abs(difference(now[id_], then[id_])) for then in (start, before)) for id_ in now}
    most, runner_up = sorted([*turns.values(), 0.0, 0.0], reverse=True)[:2]
    return max(turns, key=turns.__getitem__) if most >= max(_LEAST_TURN, _LEAD * runner_up) else None


def mounting(id_: int, step: Step, angle: float, at_start: float, turned_by: int) -> ServoProfile:
    """`at_start` is the count with the joint at `angle`, and `turned_by` is how the step changed that."""
    rises = (turned_by > 0) == (step.turn > 0)
    return ServoProfile(id=id_, sign=1 if rises else -1, offset=round(at_start - (1 if rises else -1) * angle / TICK))


def reach(servo: ServoProfile, least: int, most: int, lower: float, upper: float) -> tuple[float, float]:
    """The part of a joint's range that its servo's count covers."""
    ends = sorted(servo.sign * TICK * (count - servo.offset) for count in (least, most))
    return max(lower, ends[0]), min(upper, ends[1])
