"""The governor's whole state as one record, and how it is filled. Points are in the kinematic chain's world frame."""

import itertools
from typing import Annotated

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Record, Records
from kinemime.robots.robot import Robot
from kinemime.robots.robot.chain_records import MAX_BODIES, MAX_HULLS, MAX_PAIRS, BodyPoint, KinematicChain
from kinemime.robots.robot.kinematic_chain import fill_chain
from kinemime.robots.safety.joint_limits import JointLimits

MAX_GAP_ROWS = 128
_TOTAL_LEVER_ARM = 3.0  # m: of all the joints that may close one gap, together
_LIMITS = ("lower", "upper", "speed", "acceleration", "torque", "following_error")


class GovernedJoint(Record):
    """One driven joint, in rad, s and N·m."""

    column: int  # in a State
    body: int
    variable: int  # in the chain's angles; -1 for a mimic joint
    # Its limits:
    lower: float
    upper: float
    speed: float
    acceleration: float
    torque: float
    following_error: float
    # The driver's gains:
    default_stiffness: float
    default_damping: float
    # The last command:
    position: float
    velocity: float
    feedforward: float
    stiffness: float
    damping: float
    # The step that is being made:
    min_velocity: float  # between these two, it can still stop inside its range
    max_velocity: float
    desired_velocity: float
    next_velocity: float
    error_seconds: float  # for which its following error has been over the limit


class JacobianEntry(Record):
    """What a unit velocity of one joint does to a point."""

    joint: int
    rate: float  # m/rad: how fast it opens the gap, or moves the hand
    column: Annotated[Array, 3]  # m/rad: the point's velocity


class SparseJacobian(Record):
    """Of one gap between two shapes, or of one point of a hand."""

    count: int
    min_rate: float  # m/s: the gap must open at least this fast. It is negative while there is room.
    is_self_collision: bool
    entries: Annotated[Records[JacobianEntry], MAX_BODIES]


class BodyMass(Record):
    joint: int  # the driven joint that moves it, or -1
    mass: float  # kg
    centre: Annotated[Array, 3]  # m, in the body's frame
    subtree_mass: float
    subtree_moment: Annotated[Array, 3]  # kg·m: the first moment of that mass


class GovernorState(Record):
    period: float  # s
    geometry_interval: int  # periods between two updates of the kinematics and the distances
    until_geometry: int
    activation_distance: float  # m: a gap this near its clearance is constrained even at rest
    braking_seconds: float
    hand_speed: float  # m/s
    speed_scale: float  # the share of the speed limits that is allowed now
    slow_scale: float  # its value during a slow start
    slow_seconds: float  # for how much longer the slow start may last
    caught_up_seconds: float  # for how long the slow speed has been enough
    is_hindered: bool  # whether self-collision avoidance kept the last command from its goal
    must_brake: bool  # the gaps cannot be held: more are near than there are rows, or a reading has leapt
    self_pair_count: int  # the pairs after these are with a keep-out box
    joint_count: int
    planned_count: int  # the joints after these are only held
    sensed_count: int
    hand_count: int
    gap_count: int
    gravity: Annotated[Array, MAX_BODIES]  # N·m: the torques that hold the commanded pose
    joints: Annotated[Records[GovernedJoint], MAX_BODIES]
    sensed: Annotated[Indices, MAX_BODIES, 2]  # the column and the variable of each joint that is only measured
    masses: Annotated[Records[BodyMass], MAX_BODIES]
    hand_points: Annotated[Records[BodyPoint], 4]
    hands: Annotated[Records[SparseJacobian], 4]
    gaps: Annotated[Records[SparseJacobian], MAX_GAP_ROWS]
    chain: KinematicChain


def fill_joints(
    governor: GovernorState, robot: Robot, limits: JointLimits, moved: list[int], measured: list[int]
) -> None:
    """`moved` are the robot's joints in the order of a Command, and `measured` in that of a State."""
    numbering = robot.numbering
    joints = governor["joints"][: len(moved)]
    for name in _LIMITS:
        joints[name] = getattr(limits, name)[moved]
    joints["column"] = [measured.index(joint) for joint in moved]
    joints["body"] = numbering.joint_body[moved]
    joints["variable"] = np.where(robot.free, numbering.joint_variable, -1)[moved]
    sensed = [
        (column, numbering.joint_variable[joint])
        for column, joint in enumerate(measured)
        if joint not in moved and robot.free[joint]
    ]
    governor["joint_count"] = len(moved)
    governor["sensed_count"] = len(sensed)
    governor["sensed"][: len(sensed)] = np.reshape(sensed, (-1, 2))
    governor["braking_seconds"] = max((joints["speed"] / joints["acceleration"]).max(), 2 * governor["period"])
    governor["chain"]["angles"][: numbering.variable_count] = numbering.angles(robot.rest)

    masses = governor["masses"]
    by_joint = dict(zip(moved, itertools.count(), strict=False))
    masses["joint"] = -1
    masses["joint"][numbering.joint_body] = [by_joint.get(joint, -1) for joint in robot.leader]
    for link, body in enumerate(numbering.link_body):
        masses["mass"][body] += robot.mass[link]
        masses["centre"][body] += robot.mass[link] * numbering.offsets(link, robot.centre_of_mass[link])
    masses["centre"] /= np.maximum(masses["mass"], 1e-9)[:, None]

    # No point between a wrist and its fingertips is faster than both.
    for arm in filter(None, robot.anatomy.arms):
        fingertips = arm.tip._replace(position=arm.tip.position + arm.tip.axes[:, 0] * arm.tip_size[0] / 2)
        for frame in (arm.end, fingertips):
            governor["hand_points"][governor["hand_count"]] = numbering.point(frame)
            governor["hand_count"] += 1
    # Between two updates of the geometry, the pose changes how fast the same joint velocities move a hand.
    governor["hand_speed"] = limits.settings.hand_speed * (1 - 2 * min(_geometry_seconds(governor), 0.1))


def _geometry_seconds(governor: GovernorState) -> float:
    return governor["period"] * governor["geometry_interval"]


def fill_shapes(governor: GovernorState, robot: Robot, limits: JointLimits, moved: list[int]) -> None:
    """The collision pairs that the moved joints can close. Keep-out boxes are fixed hulls, after the robot's own."""
    numbering = robot.numbering
    settings = limits.settings
    chain = governor["chain"]
    links = robot.collision_model["hull_link"]
    is_ancestor = np.zeros((len(numbering.parent), len(numbering.parent)), bool)
    for body, parent in enumerate(numbering.parent):
        is_ancestor[body] = is_ancestor[parent]
        is_ancestor[body, body] = True
    movers = is_ancestor[numbering.link_body[links]][:, numbering.joint_body[np.isin(robot.leader, moved)]]
    can_close = (movers[robot.hull_pairs[:, 0]] != movers[robot.hull_pairs[:, 1]]).any(axis=1)
    self_pairs = robot.hull_pairs[can_close]
    clearances = limits.clearance[can_close]

    boxes = range(len(links), len(links) + len(settings.keep_out))
    with_boxes = np.reshape(list(itertools.product(np.flatnonzero(movers.any(axis=1)), boxes)), (-1, 2))
    pairs = np.vstack([self_pairs, with_boxes])
    if boxes.stop > MAX_HULLS or len(pairs) > MAX_PAIRS:
        raise InputError(f"{robot.source}: it has too many collision shapes for these keep-out boxes. Use fewer.")
    fill_chain(chain, numbering, robot.collision_model, pairs)
    chain["pairs"]["clearance"][: len(pairs)] = [*clearances, *[settings.clearance] * len(with_boxes)]
    hips = robot.anatomy.pelvis.place(robot.link_poses(robot.rest, *robot.rest_root))
    for index, box in zip(boxes, settings.keep_out, strict=True):
        hull = chain["hulls"][index]
        corners = np.array([*itertools.product(*zip(box.low, box.high, strict=True))])
        hull["point_count"] = len(corners)
        hull["centre"] = corners.mean(axis=0) - hips
        hull["bounding_radius"] = np.linalg.norm(corners[0] - corners.mean(axis=0))
        chain["points"][index, :, : len(corners)] = (corners - corners.mean(axis=0)).T
    # A limb that sets off between two updates of the geometry must still be able to stop.
    unchecked_travel = _TOTAL_LEVER_ARM * settings.joint_acceleration * _geometry_seconds(governor) ** 2
    governor["activation_distance"] = max(unchecked_travel, 0.004)
    chain["hull_count"] = boxes.stop
    governor["self_pair_count"] = len(self_pairs)
