"""A robot's masses, shapes and torque limits, as the check's kernels take them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Record, Records
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot import Robot
from kinemime.robots.robot.tree import transformed

# How near the floor a shape counts as touching it, in leg lengths. A robot settles onto what is that near.
_FOOT_REACH = 0.06
_BODY_REACH = 0.15


class FloorHull(Record):
    """A collision hull, in metres and in the frame of its body."""

    body: int
    first: int  # its rows of `BodyModel.points`
    stop: int
    centre: Annotated[Array, 3]
    bounding_radius: float
    reach: float  # the height under which one of its points touches the floor


@dataclass(frozen=True, eq=False)
class BodyModel:
    mechanism: Mechanism
    hulls: Records[FloorHull]  # in the order of their bodies
    points: Array  # (points, 3)
    feet: Indices  # their bodies
    knees: Indices  # the shins' bodies
    is_below_knee: NDArray[np.bool_]  # (bodies,)
    torque_limits: Array  # (joints,), N·m in the mechanism's order; infinite for those that are not checked
    weight: float  # N
    leg_length: float  # m; 1 without legs


@lru_cache(maxsize=4)
def body_model(robot: Robot) -> BodyModel:
    mechanism = Mechanism.of(robot, rotors=False)
    legs = robot.anatomy.legs
    leg_length = sum(legs[0].lengths) if legs else 1.0
    feet = mechanism.link_body[[leg.tip.link for leg in legs]]
    knees = mechanism.bodies_of(tuple(leg.hinge for leg in legs))
    is_below_knee = np.zeros(len(mechanism.bodies), bool)
    for leg in legs:
        is_below_knee[mechanism.link_body[robot.carries[robot.joint_link[leg.hinge]]]] = True

    shapes = robot.collision_model
    hulls = FloorHull.zeros(len(shapes["hull_link"]))
    points = shapes["points"].copy()
    for hull, index in zip(hulls, np.argsort(mechanism.link_body[shapes["hull_link"]]), strict=True):
        link = shapes["hull_link"][index]
        hull["body"] = mechanism.link_body[link]
        hull["first"], hull["stop"] = shapes["hull_span"][index]
        own = points[hull["first"] : hull["stop"]]
        own[:] = transformed(mechanism.link_pose[link], own)
        hull["centre"] = (own.min(axis=0) + own.max(axis=0)) / 2
        hull["bounding_radius"] = np.linalg.norm(own - hull["centre"], axis=1).max()
        reach = _FOOT_REACH if is_below_knee[hull["body"]] else _BODY_REACH
        hull["reach"] = reach * leg_length + shapes["hull_radius"][index]
    weight = GRAVITY * float(mechanism.bodies["mass"].sum())
    limits = _torque_limits(robot)[mechanism.joints]
    return BodyModel(mechanism, hulls, points, feet, knees, is_below_knee, limits, weight, leg_length)


def _torque_limits(robot: Robot) -> Array:
    """Fingers are left out, and so are the joints for which the description states no limit."""
    anatomy = robot.anatomy
    checked = [*anatomy.trunk_joints, *anatomy.neck_joints, *(joint for limb in anatomy.limbs for joint in limb.joints)]
    limits = np.full(len(robot.joint_names), np.inf)
    limits[checked] = robot.effort[checked]
    return np.where(robot.free & robot.is_effort_stated, limits, np.inf)
