"""What each arm feels: the torque that the crude model lacks, and the torque that a kilogram in the hand would take."""

import numpy as np

from kinemime.common.geometry import (
    ZERO,
    Array,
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
from kinemime.robots.dynamics.mechanism import LOAD_INERTIA, Mechanism
from kinemime.robots.dynamics.rigid_body import BASE
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records, at_point, force_at, plus, power, spatial
from kinemime.robots.practice.cmac import TILINGS
from kinemime.robots.robot.tree import transformed

MOST_JOINTS = 8
_LOAD_SHARE = 0.6  # of the shoulder's strength, which the heaviest load takes at arm's length
_SAME_LOAD = 0.04  # of the arm's mass
_SMOOTHING = 0.02  # s
_AT_STOP = 0.006  # rad

HAND = np.dtype(
    [
        ("count", "i8"),
        ("bodies", "i8", MOST_JOINTS),  # the arm's, from the shoulder out
        ("palm", "f8", 3),  # in the last of them
        ("bare_mass", "f8"),  # that body with nothing in it
        ("bare_centre", "f8", 3),
        ("bare_inertia", "f8", 3),
        ("heaviest", "f8"),  # kg: the most that it will believe that it holds
        ("alike", "f8"),  # kg: loads this close are one
        ("load", "f8"),  # kg: what the controller's model holds now
        ("lacking", "f8", MOST_JOINTS),  # the rest of these are smoothed, and in shares of each motor's strength
        ("per_kilogram", "f8", MOST_JOINTS),
        ("leverage", "f8"),  # the square of `per_kilogram`
        ("surprised", "f8"),  # seconds for which no model has fitted
        ("leader", "i8"),
        # Room to work in.
        ("angles", "f8", MOST_JOINTS),
        ("rates", "f8", MOST_JOINTS),
        ("cells", "i8", (MOST_JOINTS, TILINGS)),
    ]
)


def describe_hands(mechanism: Mechanism) -> Records:
    hands = np.zeros(2, HAND)
    robot = mechanism.robot
    for hand, arm in zip(hands, robot.anatomy.arms, strict=True):
        if arm:
            chain = mechanism.bodies_of(arm.joints)[-MOST_JOINTS:]
            bodies = mechanism.bodies[chain]
            hand["count"] = len(chain)
            hand["bodies"][: len(chain)] = chain
            hand["palm"] = transformed(mechanism.link_pose[arm.tip.link], arm.tip.position)
            for name in ("mass", "centre", "inertia"):
                hand[f"bare_{name}"] = bodies[name][-1]
            reach = np.linalg.norm([*bodies["offset"][1:], hand["palm"]], axis=1).sum()
            hand["alike"] = _SAME_LOAD * bodies["mass"].sum()
            hand["heaviest"] = min(_LOAD_SHARE * bodies["effort"][0] / (GRAVITY * reach), 4 * bodies["mass"].sum())
    return hands


@inner
def feel(
    hand: Record,
    bodies: Records,
    frames: Records,
    inertia: Array,
    bias: Array,
    servos: Records,
    angles: Array,
    accelerations: Array,
    torque: Array,
    period: float,
) -> None:
    """From what the motors gave over the last period, and the accelerations that came of it.

    This is the feedback controller's torque, less the part of it that went into closing the gap to the reference.
    """
    body = hand.bodies[hand.count - 1]
    frame = frames[body]
    velocity = spatial(frames[body].velocity)
    palm = add(vector(frame.position), rotate(quaternion(frame.wxyz), vector(hand.palm)))
    total = plus(spatial(frame.drift), spatial(accelerations), 1.0)
    while body:
        total = plus(total, spatial(frames[body].screw), accelerations[BASE + body])
        body = bodies[body].parent
    force = add(add(at_point(total, palm), cross(velocity[0], at_point(velocity, palm))), (0.0, 0.0, GRAVITY))
    wrench = plus(force_at(palm, force), (total[0], ZERO), LOAD_INERTIA)
    share = period / (period + _SMOOTHING)
    for k in range(hand.count):
        index = hand.bodies[k]
        body = bodies[index]
        per_kilogram = power(spatial(frames[index].screw), wrench)
        lacking = torque[index - 1] - bias[BASE + index] + servos[index - 1].learned + hand.load * per_kilogram
        for column in range(len(accelerations)):
            lacking -= inertia[BASE + index, column] * accelerations[column]
        if not body.lower + _AT_STOP < angles[index - 1] < body.upper - _AT_STOP:
            lacking = per_kilogram = 0.0  # the stop bears an unknown part of it
        hand.lacking[k] += share * (lacking / body.effort - hand.lacking[k])
        hand.per_kilogram[k] += share * (per_kilogram / body.effort - hand.per_kilogram[k])


@inner
def hold(hand: Record, body: Record, load: float) -> None:
    """Put the load into the model's hand. Limits, balance and the other joints then all allow for it."""
    hand.load = load
    body.mass = hand.bare_mass + load
    apart = subtract(vector(hand.palm), vector(hand.bare_centre))
    put_vector(body.centre, add(vector(hand.bare_centre), scaled(apart, load / body.mass)))
    x, y, z = unrotate(quaternion(body.principal_wxyz), apart)
    spread = scaled((y * y + z * z, z * z + x * x, x * x + y * y), hand.bare_mass * load / body.mass)
    for axis in range(3):
        body.inertia[axis] = hand.bare_inertia[axis] + LOAD_INERTIA * load + spread[axis]
