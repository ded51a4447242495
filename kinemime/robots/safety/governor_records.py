"""The governor's whole state as one record, and how it is filled. Places are in the solver's stage frame."""

import itertools
from typing import Any

import numpy as np

from kinemime.common.errors import InputError
from kinemime.robots.robot import Robot
from kinemime.robots.robot.chain_records import MAX_BODIES, MAX_HULLS, MAX_PAIRS, BodyPoint, KinematicChain
from kinemime.robots.robot.kinematic_chain import fill_chain
from kinemime.robots.safety.joint_limits import JointLimits

Record = Any
MAX_GAP_ROWS = 128
_LEVERS = 3.0  # m: the lever arms of all the joints that may close one gap, together
_VECTOR = (float, 3)


def _record(**fields: object) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_LIMITS = ("lower", "upper", "speed", "acceleration", "torque", "error")
JOINT = _record(
    column=np.int64,  # in a State
    body=np.int64,
    variable=np.int64,  # -1 for a mimic joint
    **dict.fromkeys(_LIMITS, float),
    stiffness=float,  # the driver's usual gains
    damping=float,
    position=float,  # these five are the last command
    velocity=float,
    feed=float,
    spring=float,
    damper=float,
    least=float,  # the velocities from which it can still stop inside its range
    most=float,
    wish=float,  # the velocity that it is heading for
    next=float,
    strained=float,  # seconds for which its following error has been too large
)
# How fast a gap opens, or a hand moves, for a unit rate of each joint that has a part in it.
TERM = _record(joint=np.int64, rate=float, sweep=_VECTOR)
ROW = _record(count=np.int64, bound=float, is_own=np.int64, terms=(TERM, MAX_BODIES))
LOAD = _record(joint=np.int64, mass=float, centre=_VECTOR, carried=float, moment=_VECTOR)  # by body; -1 is no joint
GOVERNOR = _record(
    period=float,
    look_every=np.int64,  # periods between two looks at the robot's shapes
    until_look=np.int64,
    watch=float,  # a gap this near its clearance has a row even at rest
    braking_seconds=float,
    hand_speed=float,
    slow_pace=float,
    speed_scale=float,  # the share of the speed limits that is allowed now
    calm_seconds=float,  # for how long that has been enough
    slow_seconds=float,  # for how much longer the pace may stay slow
    is_hindered=np.int64,  # whether the robot's own body kept the last command from its goal
    is_crowded=np.int64,  # whether more gaps are near than there are rows
    own_pairs=np.int64,  # the pairs after these are with a keep-out box
    joint_count=np.int64,
    planned_count=np.int64,  # the joints after these are only held
    sensed_count=np.int64,
    hand_count=np.int64,
    row_count=np.int64,
    joints=(JOINT, MAX_BODIES),
    sensed=(np.int64, (MAX_BODIES, 2)),  # the column and the variable of each joint that is only measured
    loads=(LOAD, MAX_BODIES),
    hand_points=(BodyPoint.dtype, 4),
    hands=(ROW, 4),
    rows=(ROW, MAX_GAP_ROWS),
    chain=KinematicChain.dtype,
)


def fill_joints(governor: Record, robot: Robot, limits: JointLimits, moved: list[int], measured: list[int]) -> None:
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

    loads = governor["loads"]
    by_joint = dict(zip(moved, itertools.count(), strict=False))
    loads["joint"] = -1
    loads["joint"][numbering.joint_body] = [by_joint.get(joint, -1) for joint in robot.leader]
    for link, body in enumerate(numbering.link_body):
        loads["mass"][body] += robot.mass[link]
        loads["centre"][body] += robot.mass[link] * numbering.offsets(link, robot.centre_of_mass[link])
    loads["centre"] /= np.maximum(loads["mass"], 1e-9)[:, None]

    # No point between a wrist and its fingertips is faster than both.
    for arm in filter(None, robot.anatomy.arms):
        fingertips = arm.tip._replace(position=arm.tip.position + arm.tip.axes[:, 0] * arm.tip_size[0] / 2)
        for frame in (arm.end, fingertips):
            governor["hand_points"][governor["hand_count"]] = numbering.point(frame)
            governor["hand_count"] += 1
    # Between two looks, the pose changes how fast the same rates move a hand.
    governor["hand_speed"] = limits.settings.hand_speed * (
        1 - 2 * min(governor["period"] * governor["look_every"], 0.1)
    )


def fill_shapes(governor: Record, robot: Robot, limits: JointLimits, moved: list[int]) -> None:
    """The pairs that the moved joints can bring together. Keep-out boxes are hulls of the stage, after the robot's."""
    numbering = robot.numbering
    settings = limits.settings
    chain = governor["chain"]
    links = robot.collision_model["hull_link"]
    above = np.zeros((len(numbering.parent), len(numbering.parent)), bool)
    for body, parent in enumerate(numbering.parent):
        above[body], above[body, body] = above[parent], True
    movers = above[numbering.link_body[links]][:, numbering.joint_body[np.isin(robot.leader, moved)]]
    can_close = (movers[robot.hull_pairs[:, 0]] != movers[robot.hull_pairs[:, 1]]).any(axis=1)
    own = robot.hull_pairs[can_close]
    clearances = limits.clearance[can_close]

    boxes = range(len(links), len(links) + len(settings.keep_out))
    with_boxes = np.reshape(list(itertools.product(np.flatnonzero(movers.any(axis=1)), boxes)), (-1, 2))
    pairs = np.vstack([own, with_boxes])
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
    # A limb that sets off between two looks must still be able to stop.
    governor["watch"] = max(
        _LEVERS * settings.joint_acceleration * (governor["period"] * governor["look_every"]) ** 2, 0.004
    )
    chain["hull_count"] = boxes.stop
    governor["own_pairs"] = len(own)
