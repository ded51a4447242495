"""Which parts of a robot are on the floor in each frame, as labels for a trainer."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.geometry import Array, Indices
from kinemime.motion.body import SIDES
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.feasibility.body_model import BodyModel, body_model
from kinemime.robots.feasibility.floor_contacts import Contacts, find_contacts
from kinemime.robots.feasibility.inverse_dynamics import body_poses
from kinemime.robots.robot import Robot

_ARM = ("upper_arm", "forearm", "hand")
_LEG = ("thigh", "shin", "foot")
PARTS = (*(f"{side}_{part}" for part in (*_ARM, *_LEG)[::-1] for side in SIDES), "pelvis", "torso", "head")
_REACH = 0.02  # leg lengths
_MAX_SLIP = 0.5  # leg lengths a second; a swinging foot often passes within reach of the floor
_BLOCK_FRAMES = 2000


def touching_parts(robot: Robot, motion: RobotMotion) -> NDArray[np.bool_]:
    """(frames, parts), in the order of `PARTS`. Nothing of a robot without legs counts as touching."""
    touching = np.zeros((len(motion), len(PARTS)), bool)
    if not robot.anatomy.legs:
        return touching
    model = _without_settling(robot)
    part_of_body = np.zeros(len(model.mechanism.bodies), np.int64)
    part_of_body[model.mechanism.link_body] = _part_of_link(robot)
    for start in range(0, len(motion), _BLOCK_FRAMES):
        block = motion.rows(slice(start, start + _BLOCK_FRAMES + 1))  # blocks overlap, so that no step is left out
        poses = body_poses(model.mechanism, block)
        contacts = find_contacts(model, poses)
        frames = np.repeat(np.arange(len(block)), np.diff(contacts.starts))
        is_still = _slip_speeds(block.time, poses, frames, contacts) < _MAX_SLIP * sum(robot.anatomy.legs[0].lengths)
        touching[start + frames[is_still], part_of_body[contacts.bodies[is_still]]] = True
    return touching


def _slip_speeds(time: Array, poses: Array, frames: Indices, contacts: Contacts) -> Array:
    """How fast each contact's point of its body moves, in m/s, in the slower of the steps before and after."""
    if len(time) < 2:
        return np.zeros(len(frames))
    places = np.pad(contacts.places, ((0, 0), (0, 1)))
    own = poses[frames, contacts.bodies]
    in_body = (places - own[:, :3])[:, None] @ matrix_from_wxyz(own[:, 3:])
    speeds = []
    for neighbours in (np.abs(frames - 1), np.where(frames + 1 < len(time), frames + 1, frames - 1)):
        other = poses[neighbours, contacts.bodies]
        moved = other[:, :3] + (matrix_from_wxyz(other[:, 3:]) * in_body).sum(axis=-1)
        speeds.append(np.linalg.norm(moved - places, axis=1) / np.abs(time[neighbours] - time[frames]))
    return np.minimum(*speeds)


def _without_settling(robot: Robot) -> BodyModel:
    """The check counts whatever the robot could settle onto, which would include a low swing and a small jump."""
    model = body_model(robot)
    shapes = robot.collision_model
    hulls = model.hulls.copy()
    radius_at_row = dict(zip(shapes["hull_span"][:, 0], shapes["hull_radius"], strict=True))
    hulls["reach"] = [_REACH * model.leg_length + radius_at_row[row] for row in hulls["first"]]
    return replace(model, hulls=hulls, leg_length=0.0)  # `find_contacts` lowers a robot by a share of this


def _part_of_link(robot: Robot) -> Indices:
    """A part is whatever its first joint moves, up to the next part."""
    anatomy = robot.anatomy
    parts = np.full(len(robot.link_names), PARTS.index("pelvis"))

    def mark(part: str, joints: tuple[int, ...]) -> None:
        parts[robot.carries[robot.joint_link[list(joints)]].any(axis=0)] = PARTS.index(part)

    mark("torso", anatomy.trunk_joints)
    mark("head", anatomy.neck_joints)
    for limbs, (upper, lower, end) in ((anatomy.arms, _ARM), (anatomy.legs, _LEG)):
        for side, limb in zip(SIDES, limbs, strict=True):
            if limb:
                mark(f"{side}_{upper}", limb.root_joints)
                mark(f"{side}_{lower}", (limb.hinge,))
                mark(f"{side}_{end}", limb.end_joints or (limb.hinge,))
    return parts
