"""Each arm's residual torque, which the rigid-body model lacks, and the regressor for a payload in its hand."""

from typing import Annotated

import numpy as np

from kinemime.common.geometry import (
    ZERO,
    Array,
    Indices,
    add,
    cross,
    put_vector,
    quaternion,
    rotate,
    scaled,
    subtract,
    unrotate,
    vector,
)
from kinemime.common.jit import inner
from kinemime.common.records import Record, Records
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.dynamics.mechanism import LOAD_INERTIA, Body, Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, Model
from kinemime.robots.dynamics.spatial import GRAVITY, at_point, force_at, plus, power, spatial
from kinemime.robots.practice.cmac import TILINGS
from kinemime.robots.robot.tree import transformed

MAX_JOINTS = 8
_LOAD_SHARE = 0.6  # of the shoulder's torque limit, which the heaviest load takes at arm's length
_SAME_LOAD = 0.04  # of the arm's mass
_SMOOTHING = 0.02  # s
_AT_STOP = 0.006  # rad


class ArmEstimate(Record):
    """One arm, and what is known of its payload. Torques are filtered, and in shares of each motor's limit."""

    joint_count: int
    bodies: Annotated[Indices, MAX_JOINTS]  # from the shoulder out
    palm: Annotated[Array, 3]  # m, in the last of them
    bare_mass: float  # that body with nothing in it
    bare_centre: Annotated[Array, 3]
    bare_inertia: Annotated[Array, 3]
    max_load: float  # kg: the most that is estimated
    load_resolution: float  # kg: loads this close count as one
    load: float  # kg: what the controller's model holds now
    residual: Annotated[Array, MAX_JOINTS]  # the torque that the model lacks, with an empty hand
    per_kilogram: Annotated[Array, MAX_JOINTS]  # the regressor: the torque that a kilogram in the hand takes
    excitation: float  # the regressor's squared norm
    mismatch_seconds: float  # for which no pair of models has fitted
    dominant: int  # the pair with the most responsibility
    # The state at which the tables are read, and its cells:
    angles: Annotated[Array, MAX_JOINTS]
    rates: Annotated[Array, MAX_JOINTS]
    cells: Annotated[Indices, MAX_JOINTS, TILINGS]


def arm_estimates(mechanism: Mechanism) -> Records[ArmEstimate]:
    """Left, then right. An arm that the robot lacks has no joints."""
    hands = ArmEstimate.zeros(2)
    robot = mechanism.robot
    for hand, arm in zip(hands, robot.anatomy.arms, strict=True):
        if arm:
            chain = mechanism.bodies_of(arm.joints)[-MAX_JOINTS:]
            bodies = mechanism.bodies[chain]
            hand["joint_count"] = len(chain)
            hand["bodies"][: len(chain)] = chain
            hand["palm"] = transformed(mechanism.link_pose[arm.tip.link], arm.tip.position)
            for name in ("mass", "centre", "inertia"):
                hand[f"bare_{name}"] = bodies[name][-1]
            reach = np.linalg.norm([*bodies["offset"][1:], hand["palm"]], axis=1).sum()
            hand["load_resolution"] = _SAME_LOAD * bodies["mass"].sum()
            hand["max_load"] = min(_LOAD_SHARE * bodies["effort"][0] / (GRAVITY * reach), 4 * bodies["mass"].sum())
    return hands


@inner
def measure_residual(
    hand: ArmEstimate,
    model: Model,
    servos: Records[Servo],
    angles: Array,
    accelerations: Array,
    torque: Array,
    period: float,
) -> None:
    """Update the residual and the regressor, from the last period's motor torques and the accelerations they caused.

    The residual is the feedback controller's torque, less the part that went into closing the gap to the reference.
    """
    bodies, frames, inertia, bias = model
    index = hand.bodies[hand.joint_count - 1]
    frame = frames[index]
    velocity = spatial(frame.velocity)
    palm = add(vector(frame.position), rotate(quaternion(frame.wxyz), vector(hand.palm)))
    total = plus(spatial(frame.drift), spatial(accelerations), 1.0)
    while index:
        total = plus(total, spatial(frames[index].screw), accelerations[BASE + index])
        index = bodies[index].parent
    force = add(add(at_point(total, palm), cross(velocity[0], at_point(velocity, palm))), (0.0, 0.0, GRAVITY))
    wrench = plus(force_at(palm, force), (total[0], ZERO), LOAD_INERTIA)
    share = period / (period + _SMOOTHING)
    for k in range(hand.joint_count):
        index = hand.bodies[k]
        body = bodies[index]
        per_kilogram = power(spatial(frames[index].screw), wrench)
        residual = torque[index - 1] - bias[BASE + index] + servos[index - 1].learned_torque + hand.load * per_kilogram
        for column in range(len(accelerations)):
            residual -= inertia[BASE + index, column] * accelerations[column]
        if not body.lower + _AT_STOP < angles[index - 1] < body.upper - _AT_STOP:
            residual = 0.0  # the stop bears an unknown part of it
            per_kilogram = 0.0
        hand.residual[k] += share * (residual / body.effort - hand.residual[k])
        hand.per_kilogram[k] += share * (per_kilogram / body.effort - hand.per_kilogram[k])


@inner
def set_payload(hand: ArmEstimate, body: Body, load: float) -> None:
    """Put the load into the model's hand. Limits, balance and the other joints then all allow for it."""
    hand.load = load
    body.mass = hand.bare_mass + load
    apart = subtract(vector(hand.palm), vector(hand.bare_centre))
    put_vector(body.centre, add(vector(hand.bare_centre), scaled(apart, load / body.mass)))
    x, y, z = unrotate(quaternion(body.principal_wxyz), apart)
    spread = scaled((y * y + z * z, z * z + x * x, x * x + y * y), hand.bare_mass * load / body.mass)
    for axis in range(3):
        body.inertia[axis] = hand.bare_inertia[axis] + LOAD_INERTIA * load + spread[axis]
