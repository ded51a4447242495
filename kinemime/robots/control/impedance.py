"""What acts on the arms besides joint PD: impedance at the hand, and the user's force fields.

Each is a torque on the arm's joints. They add up, and act through the arm's own inertia.
"""

import math

import numpy as np

from kinemime.common.cholesky import cholesky_factorize, cholesky_solve
from kinemime.common.geometry import (
    Array,
    compose,
    inverse,
    quaternion,
    rotation_vector,
    subtract,
    unrotate,
    vector,
)
from kinemime.common.jit import inner
from kinemime.motion.body import SIDES
from kinemime.motion.channels import PARTS
from kinemime.robots.control.joint_servo import HIGHEST_RATE, USUAL_RATE
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, child_pose
from kinemime.robots.dynamics.spatial import Record, Records, at_point, put_spatial, spatial

_MOST_JOINTS = 12
_HAND_STIFFNESS = 150.0  # N/m for each kilogram of arm

ARM = np.dtype(
    [
        ("part", "i8"),
        ("count", "i8"),
        ("lifting", "i8"),  # how many of its joints come before the wrist
        ("bodies", "i8", _MOST_JOINTS),  # from the shoulder out
        # Room to work in.
        ("inertia", "f8", (_MOST_JOINTS, _MOST_JOINTS)),
        ("jacobian", "f8", (_MOST_JOINTS, 6)),
        ("response", "f8", (6, _MOST_JOINTS)),  # joint accelerations for a unit force at the hand
        ("mobility", "f8", (6, 6)),  # the hand's acceleration for the same
        ("hand", "f8", 6),
        ("torque", "f8", _MOST_JOINTS),
    ]
)


def describe_arms(mechanism: Mechanism) -> Records:
    arms = np.zeros(2, ARM)
    for arm, side, limb in zip(arms, SIDES, mechanism.robot.anatomy.arms, strict=True):
        if limb:
            chain = mechanism.bodies_of(limb.joints)[-_MOST_JOINTS:]
            arm["part"] = PARTS.index(f"{side}_arm")
            arm["count"] = len(chain)
            arm["bodies"][: len(chain)] = chain
            arm["lifting"] = len(chain) - len(limb.end_joints)
    return arms


@inner
def hold_hands(
    bodies: Records,
    frames: Records,
    inertia: Array,
    servos: Records,
    arms: Records,
    impedance: Array,
    stiffness: Array,
    angles: Array,
    rates: Array,
    wanted: Array,
) -> None:
    for side in range(2):
        arm = arms[side]
        for row in range(arm.count):
            for column in range(row + 1):
                arm.inertia[row, column] = inertia[BASE + arm.bodies[row], BASE + arm.bodies[column]]
        cholesky_factorize(arm.inertia, arm.count)
        if arm.count and impedance[arm.part] > 0:
            _hand_response(frames, arm)
            _hand_force(bodies, frames, servos, arm, stiffness[arm.part], rates)
            for k in range(arm.count):
                for axis in range(6):
                    wanted[BASE + arm.bodies[k]] += impedance[arm.part] * arm.response[axis, k] * arm.hand[axis]

    # Outside the arms, a field acts on each joint by itself.
    for joint in range(len(servos)):
        row = BASE + 1 + joint
        wanted[row] += _field(servos[joint], angles[joint]) / inertia[row, row]
    for side in range(2):
        arm = arms[side]
        for k in range(arm.count):
            body = arm.bodies[k]
            arm.torque[k] = _field(servos[body - 1], angles[body - 1])
            wanted[BASE + body] -= arm.torque[k] / inertia[BASE + body, BASE + body]
        cholesky_solve(arm.inertia, arm.count, arm.torque)
        for k in range(arm.count):
            wanted[BASE + arm.bodies[k]] += arm.torque[k]


@inner
def _field(servo: Record, angle: float) -> float:
    return servo.field_torque - servo.field_stiffness * angle


@inner
def _hand_response(frames: Records, arm: Record) -> None:
    hand = frames[arm.bodies[arm.count - 1]]
    wrist = vector(hand.position)
    turn = quaternion(hand.wxyz)
    for k in range(arm.count):
        screw = spatial(frames[arm.bodies[k]].screw)
        put_spatial(arm.jacobian[k], (unrotate(turn, screw[0]), unrotate(turn, at_point(screw, wrist))))
    for axis in range(6):
        for k in range(arm.count):
            arm.response[axis, k] = arm.jacobian[k, axis]
        cholesky_solve(arm.inertia, arm.count, arm.response[axis])
        for other in range(axis + 1):
            total = 0.0
            for k in range(arm.count):
                total += arm.jacobian[k, other] * arm.response[axis, k]
            arm.mobility[axis, other] = total


@inner
def _hand_force(bodies: Records, frames: Records, servos: Records, arm: Record, firmness: float, rates: Array) -> None:
    """A spring and damper along each of the hand's axes, less what joint PD does there. PD keeps the null space."""
    shoulder = frames[bodies[arm.bodies[0]].parent]
    hand = frames[arm.bodies[arm.count - 1]]
    place = vector(shoulder.position)
    turn = quaternion(shoulder.wxyz)
    for k in range(arm.count):
        place, turn = child_pose(bodies[arm.bodies[k]], place, turn, servos[arm.bodies[k] - 1].position)
    here = quaternion(hand.wxyz)
    turned = rotation_vector(compose(inverse(here), turn))
    moved = unrotate(here, subtract(place, vector(hand.position)))
    errors = (*turned, *moved)
    mass = frames[arm.bodies[0]].mass
    for axis in range(6):
        slower = 0.0
        by_joints = 0.0
        for k in range(arm.count):
            joint = arm.bodies[k] - 1
            slower += arm.jacobian[k, axis] * (servos[joint].velocity - rates[joint])
            by_joints += arm.jacobian[k, axis] * servos[joint].feedback
        # A straight arm cannot move along itself; this hands that direction back to joint PD.
        arm.mobility[axis, axis] = mobility = 1.02 * arm.mobility[axis, axis] + 0.02 / mass
        spring = USUAL_RATE**2 / mobility if axis < 3 else _HAND_STIFFNESS * mass
        spring = min(spring * firmness, (0.7 * HIGHEST_RATE) ** 2 / mobility)
        arm.torque[axis] = spring * errors[axis] + 2 * math.sqrt(spring / mobility) * slower
        arm.hand[axis] = -by_joints
    cholesky_factorize(arm.mobility, 6)
    cholesky_solve(arm.mobility, 6, arm.hand)
    for axis in range(6):
        arm.hand[axis] += arm.torque[axis]
