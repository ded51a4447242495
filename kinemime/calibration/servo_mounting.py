"""Finds each joint's servo, direction and zero from encoder counts, while the unpowered robot is moved by hand."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import TICKS, ServoProfile

Counts = Mapping[int, int]  # encoder counts, by servo id
TICK = math.tau / TICKS  # rad
_REQUESTED_TURN = 0.8  # rad
_MIN_TURN = 0.2  # rad
_MIN_LEAD = 2.0  # the servo must turn this many times as far as any other
_DIRECTIONS = (("forward", "back"), ("to the robot's left", "to the robot's right"), ("up", "down"))
_ROTATIONS = tuple(
    (f"anticlockwise, as seen from {view}", f"clockwise, as seen from {view}")
    for view in ("the front", "the robot's left", "above")
)


class GuideStep(NamedTuple):
    joint: int
    turn: float  # rad from the starting pose, in the direction in which the joint has more room
    instruction: str


def starting_pose(robot: Robot) -> Array:
    """Joint angles in radians: the URDF's zero, clipped to the joint limits."""
    return robot.with_mimics(np.clip(0.0, robot.lower, robot.upper))


def guide_steps(robot: Robot) -> list[GuideStep]:
    """A movement to ask of the user for each revolute joint."""
    pose = starting_pose(robot)
    poses = robot.link_poses(pose)
    steps = []
    for joint in np.flatnonzero(robot.free & ~robot.prismatic).tolist():
        room_above = robot.upper[joint] - pose[joint]
        room_below = pose[joint] - robot.lower[joint]
        room = room_above if min(room_above, math.pi) >= min(room_below, math.pi) else -room_below
        turn = float(np.clip(room, -_REQUESTED_TURN, _REQUESTED_TURN))
        link = robot.joint_link[joint]
        frame = poses[link]
        axis = math.copysign(1, turn) * frame[:3, :3] @ robot.axis[joint]
        lever = robot.zero_pose.points_beyond(link).mean(axis=0) - robot.zero_pose.poses[link, :3, 3]
        instruction = _nearest_name(_ROTATIONS, axis @ robot.anatomy.base_axes)
        swing = np.cross(axis, lever)
        if np.linalg.norm(swing) > 0.7 * np.linalg.norm(lever) and not pose.any():
            instruction = (
                f"so that what it carries swings {_nearest_name(_DIRECTIONS, swing @ robot.anatomy.base_axes)}"
            )
        steps.append(GuideStep(joint, turn, instruction))
    return steps


def _nearest_name(names: tuple[tuple[str, str], ...], direction: Array) -> str:
    axis = int(np.abs(direction).argmax())
    return names[axis][int(direction[axis] < 0)]


def count_difference(count: int, earlier: int) -> int:
    """The signed difference of two encoder counts, the short way round."""
    return (count - earlier + TICKS // 2) % TICKS - TICKS // 2


def turned_servo(start: Counts, before: Counts, now: Counts) -> int | None:
    """The id of the one servo that has clearly turned. A joint that sagged earlier, or was put back, has not."""
    turns = {id_: TICK * min(abs(count_difference(now[id_], then[id_])) for then in (start, before)) for id_ in now}
    most, runner_up = sorted([*turns.values(), 0.0, 0.0], reverse=True)[:2]
    return max(turns, key=turns.__getitem__) if most >= max(_MIN_TURN, _MIN_LEAD * runner_up) else None


def servo_profile(id_: int, step: GuideStep, angle: float, at_start: float, turned_by: int) -> ServoProfile:
    """`at_start` is the count with the joint at `angle` radians, and `turned_by` is the count's change in the step."""
    sign: Literal[1, -1] = 1 if (turned_by > 0) == (step.turn > 0) else -1
    return ServoProfile(id=id_, sign=sign, offset=round(at_start - sign * angle / TICK))


def reachable_range(
    servo: ServoProfile, min_count: int, max_count: int, lower: float, upper: float
) -> tuple[float, float]:
    """The part of the joint's range from `lower` to `upper`, in radians, that the servo's counts cover."""
    ends = sorted(servo.sign * TICK * (count - servo.offset) for count in (min_count, max_count))
    return max(lower, ends[0]), min(upper, ends[1])
