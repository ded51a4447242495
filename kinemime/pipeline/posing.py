"""Sets a key pose by dragging a robot's hand, elbow or head to a point."""

from pathlib import Path
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.motion.channels import SIDE_SIGNS, SLICES
from kinemime.motion.limb_angles import bones_reaching, limb_channels, rotated
from kinemime.pipeline.performance import as_score, perform
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from kinemime.robots.robot import Robot
from kinemime.robots.robot.anatomy import Frame

Handle = Literal["left_hand", "right_hand", "left_elbow", "right_elbow", "head"]

_RUN_UP = 1.0  # seconds
_NECK_RANGE = 0.5  # radians that one drag turns the head; the trunk leans for the rest
_HEAD_LENGTH = 0.3  # of the distance from the hips to the shoulders
_ELBOW_BEND = np.array([-0.6, 0.0, -0.8])  # a straight arm's elbow goes back and down


def drag(
    score: Score | Path | str,
    time: float,
    handle: Handle,
    to: ArrayLike,
    robot: Robot | Path | str = "adonis",
    *,
    grabbed: ArrayLike | None = None,
) -> Score:
    """The score with a key pose at `time` seconds, in which the handle is as near the point `to` as it can be.

    Points are in metres, in the world in which `perform` moves the robot. A hand's handle is its wrist, and the head's
    is its top. Given the point that was `grabbed`, the handle moves by as much as that point did.
    """
    score = as_score(score)
    robot = Robot.load(robot)
    if handle not in get_args(Handle):
        raise UnknownNameError("handle", handle, get_args(Handle))
    points = [np.asarray(point, np.float64) for point in (to, to if grabbed is None else grabbed)]
    if any(point.shape != (3,) or not np.isfinite(point).all() for point in points):
        raise InputError("A point is three numbers: x, y and z in metres.")
    score.check_time(time)
    # A displacement needs only the pose, which a short run-up gives. A point needs the very place too.
    performed = score if grabbed is None else score.excerpt(time - _RUN_UP, time + _RUN_UP / 2)
    motion = perform(performed, robot, fps=min(score.fps, 30))
    frame = int(np.abs(motion.time - time).argmin())
    links = robot.link_poses(motion.joint_pos[frame], motion.root_pos[frame], motion.root_wxyz[frame])
    goal = points[0] if grabbed is None else handle_place(robot, links, handle) + points[0] - points[1]
    if handle == "head":
        return score.set_pose(time, *_head_pose(robot, links, play(score, np.array([time])).values[0], goal))
    return score.set_pose(time, *_arm_pose(robot, links, handle, goal))


def handles_of(robot: Robot) -> list[Handle]:
    """Those that can be dragged on this robot."""
    anatomy = robot.anatomy
    movable: dict[str, object] = dict(zip(SIDES, anatomy.arms, strict=True))
    movable["head"] = anatomy.neck_joints or anatomy.trunk_joints or anatomy.floating
    return [handle for handle in get_args(Handle) if movable[handle.partition("_")[0]]]


def handle_place(robot: Robot, links: Array, handle: Handle) -> Array:
    """Where a handle is, given the (..., links, 4, 4) poses of the robot's links."""
    anatomy = robot.anatomy
    if handle == "head":
        trunk = np.linalg.norm(anatomy.torso.place(links) - anatomy.pelvis.place(links), axis=-1, keepdims=True)
        return anatomy.head.place(links) + _HEAD_LENGTH * np.minimum(trunk, 0.6) * anatomy.head.rotation(links)[..., 2]
    _, elbow, wrist = _arm_landmarks(robot, links, handle)
    return wrist if handle.endswith("hand") else elbow


def _arm_landmarks(robot: Robot, links: Array, handle: Handle) -> tuple[Array, Array, Array]:
    side = handle.partition("_")[0]
    arm = robot.anatomy.arms[SIDES.index(side)]
    if arm is None:
        raise InputError(f"{robot.name} has no {side} arm to drag. Choose another robot.")
    return arm.landmarks(robot, links)


def _arm_pose(robot: Robot, links: Array, handle: Handle, goal: Array) -> tuple[str, Array]:
    side = handle.partition("_")[0]
    shoulder, elbow, wrist = _arm_landmarks(robot, links, handle)
    # The right arm is described in a mirror.
    into_torso = robot.anatomy.torso.rotation(links) * (1.0, SIDE_SIGNS[SIDES.index(side)], 1.0)
    upper, fore, wanted = np.array([elbow - shoulder, wrist - elbow, goal - shoulder]) @ into_torso
    if handle.endswith("hand"):
        upper, fore = bones_reaching(upper, fore, wanted, _ELBOW_BEND)
    else:
        upper, fore = rotated(np.array([upper, fore]), _turn_between(upper, wanted))
    return f"{side}_arm", limb_channels(upper, fore)


def _head_pose(robot: Robot, links: Array, values: Array, goal: Array) -> tuple[str, Array]:
    from scipy.spatial.transform import Rotation

    anatomy = robot.anatomy
    if "head" not in handles_of(robot):
        raise InputError(f"{robot.name} has neither a neck nor a waist, so its head cannot be dragged.")
    neck = _pivot(robot, links, anatomy.neck_joints, anatomy.head)
    hips = _pivot(robot, links, anatomy.trunk_joints, anatomy.pelvis)
    top = handle_place(robot, links, "head")
    nod = _turn_between(top - neck, goal - neck) * bool(anatomy.neck_joints)
    nod *= _NECK_RANGE / max(float(np.linalg.norm(nod)), _NECK_RANGE)
    lean = _turn_between(neck + rotated(top - neck, nod) - hips, goal - hips)
    pose = [
        (Rotation.from_rotvec(values[SLICES[part]]) * Rotation.from_rotvec(turn @ frame.rotation(links))).as_rotvec()
        for part, frame, turn in (("trunk", anatomy.torso, lean), ("head", anatomy.head, nod))
    ]
    return "trunk+head", np.concatenate(pose)


def _pivot(robot: Robot, links: Array, joints: tuple[int, ...], otherwise: Frame) -> Array:
    return links[robot.joint_link[joints[-1]], :3, 3] if joints else otherwise.place(links)


def _turn_between(one: Array, other: Array) -> Array:
    """The rotation vector of the shortest turn from one direction to another."""
    axis = np.cross(one, other)
    return unit_rows_or_zero(axis) * np.arctan2(np.linalg.norm(axis), one @ other)
