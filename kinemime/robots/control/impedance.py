"""What acts on the arms besides joint PD: Cartesian impedance at the hand, and the user's force fields.

Each is a torque on the arm's joints. They add up, and act through the arm's own inertia.
"""

import math
from typing import Annotated

from kinemime.common.cholesky import cholesky_factorize, cholesky_solve
from kinemime.common.geometry import (
    Array,
    Indices,
    compose,
    inverse,
    quaternion,
    rotation_vector,
    subtract,
    unrotate,
    vector,
)
from kinemime.common.jit import inner
from kinemime.common.records import Record, Records
from kinemime.motion.body import SIDES
from kinemime.motion.channels import PARTS
from kinemime.robots.control.joint_servo import DEFAULT_BANDWIDTH, MAX_BANDWIDTH
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.reference import Setpoint
from kinemime.robots.dynamics.rigid_body import BASE, BodyState, Model, child_pose
from kinemime.robots.dynamics.spatial import Spatial, at_point, put_spatial, spatial

_MAX_JOINTS = 12
_HAND_STIFFNESS = 150.0  # N/m for each kilogram of arm


class Arm(Record):
    """Six-vectors are (angular, linear), in the hand's frame."""

    part: int
    joint_count: int
    joints_before_wrist: int
    bodies: Annotated[Indices, _MAX_JOINTS]  # from the shoulder out
    inertia_factor: Annotated[Array, _MAX_JOINTS, _MAX_JOINTS]  # the Cholesky factor of the arm's own inertia matrix
    jacobian: Annotated[Array, _MAX_JOINTS, 6]  # transposed
    response: Annotated[Array, 6, _MAX_JOINTS]  # joint accelerations for a unit wrench at the hand
    mobility: Annotated[Array, 6, 6]  # the inverse of the operational-space inertia
    spring_damper: Annotated[Array, 6]
    wrench: Annotated[Array, 6]  # the spring and damper's, less what joint PD does at the hand
    field_response: Annotated[Array, _MAX_JOINTS]  # joint accelerations from the force fields
    # For the pair of capsules that is being repelled: how each joint opens the gap, and answers a unit force there.
    gap_jacobian: Annotated[Array, _MAX_JOINTS]
    gap_response: Annotated[Array, _MAX_JOINTS]


def describe_arms(mechanism: Mechanism) -> Records[Arm]:
    """The left and the right. A missing arm has no joints."""
    arms = Arm.zeros(2)
    for arm, side, limb in zip(arms, SIDES, mechanism.robot.anatomy.arms, strict=True):
        if limb:
            chain = mechanism.bodies_of(limb.joints)[-_MAX_JOINTS:]
            arm["part"] = PARTS.index(f"{side}_arm")
            arm["joint_count"] = len(chain)
            arm["bodies"][: len(chain)] = chain
            arm["joints_before_wrist"] = len(chain) - len(limb.end_joints)
    return arms


@inner
def factorize_arm_inertia(inertia: Array, arm: Arm) -> None:
    for row in range(arm.joint_count):
        for column in range(row + 1):
            arm.inertia_factor[row, column] = inertia[BASE + arm.bodies[row], BASE + arm.bodies[column]]
    cholesky_factorize(arm.inertia_factor, arm.joint_count)


@inner
def add_hand_impedance(model: Model, servos: Records[Servo], arm: Arm, setpoint: Setpoint, acceleration: Array) -> None:
    """Blend from joint PD to a spring and damper along each of the hand's axes. PD keeps the null space."""
    blend = setpoint.impedance[arm.part]
    if arm.joint_count and blend > 0:
        _update_hand_mobility(model.frames, arm)
        _update_hand_wrench(model, servos, arm, setpoint.stiffness[arm.part])
        for k in range(arm.joint_count):
            for axis in range(6):
                acceleration[BASE + arm.bodies[k]] += blend * arm.response[axis, k] * arm.wrench[axis]


@inner
def add_force_fields(inertia: Array, servos: Records[Servo], arms: Records[Arm], acceleration: Array) -> None:
    """Outside the arms, a field acts on each joint by itself. In an arm, it acts through the whole arm's inertia."""
    for joint in range(len(servos)):
        row = BASE + 1 + joint
        acceleration[row] += _field_torque(servos[joint]) / inertia[row, row]
    for side in range(2):
        arm = arms[side]
        for k in range(arm.joint_count):
            body = arm.bodies[k]
            arm.field_response[k] = _field_torque(servos[body - 1])
            acceleration[BASE + body] -= arm.field_response[k] / inertia[BASE + body, BASE + body]
        cholesky_solve(arm.inertia_factor, arm.joint_count, arm.field_response)
        for k in range(arm.joint_count):
            acceleration[BASE + arm.bodies[k]] += arm.field_response[k]


@inner
def _field_torque(servo: Servo) -> float:
    return servo.field_torque - servo.field_stiffness * servo.angle


@inner
def _update_hand_mobility(frames: Records[BodyState], arm: Arm) -> None:
    hand = frames[arm.bodies[arm.joint_count - 1]]
    wrist = vector(hand.position)
    orientation = quaternion(hand.wxyz)
    for k in range(arm.joint_count):
        screw = spatial(frames[arm.bodies[k]].screw)
        put_spatial(arm.jacobian[k], (unrotate(orientation, screw[0]), unrotate(orientation, at_point(screw, wrist))))
    for axis in range(6):
        for k in range(arm.joint_count):
            arm.response[axis, k] = arm.jacobian[k, axis]
        cholesky_solve(arm.inertia_factor, arm.joint_count, arm.response[axis])
        for other in range(axis + 1):
            total = 0.0
            for k in range(arm.joint_count):
                total += arm.jacobian[k, other] * arm.response[axis, k]
            arm.mobility[axis, other] = total


@inner
def _hand_error(model: Model, servos: Records[Servo], arm: Arm) -> Spatial:
    """The rotation and translation from the hand to where the joints' trajectories would put it."""
    bodies, frames, _, _ = model
    shoulder = frames[bodies[arm.bodies[0]].parent]
    hand = frames[arm.bodies[arm.joint_count - 1]]
    position = vector(shoulder.position)
    orientation = quaternion(shoulder.wxyz)
    for k in range(arm.joint_count):
        body = arm.bodies[k]
        position, orientation = child_pose(bodies[body], position, orientation, servos[body - 1].position)
    measured = quaternion(hand.wxyz)
    rotation = rotation_vector(compose(inverse(measured), orientation))
    return rotation, unrotate(measured, subtract(position, vector(hand.position)))


@inner
def _update_hand_wrench(model: Model, servos: Records[Servo], arm: Arm, stiffness_scale: float) -> None:
    rotation, translation = _hand_error(model, servos, arm)
    errors = (*rotation, *translation)
    mass = model.frames[arm.bodies[0]].mass
    for axis in range(6):
        velocity_error = 0.0
        by_joint_pd = 0.0
        for k in range(arm.joint_count):
            servo = servos[arm.bodies[k] - 1]
            velocity_error += arm.jacobian[k, axis] * (servo.velocity - servo.rate)
            by_joint_pd += arm.jacobian[k, axis] * servo.feedback
        # A straight arm cannot move along itself. Damping the singularity hands that direction back to joint PD.
        mobility = 1.02 * arm.mobility[axis, axis] + 0.02 / mass
        arm.mobility[axis, axis] = mobility
        spring = DEFAULT_BANDWIDTH**2 / mobility if axis < 3 else _HAND_STIFFNESS * mass
        spring = min(spring * stiffness_scale, (0.7 * MAX_BANDWIDTH) ** 2 / mobility)
        arm.spring_damper[axis] = spring * errors[axis] + 2 * math.sqrt(spring / mobility) * velocity_error
        arm.wrench[axis] = -by_joint_pd
    cholesky_factorize(arm.mobility, 6)
    cholesky_solve(arm.mobility, 6, arm.wrench)
    for axis in range(6):
        arm.wrench[axis] += arm.spring_damper[axis]
