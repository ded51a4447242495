"""The acceleration controller: from the joints' goals to the accelerations of everything above the legs."""

from typing import Annotated

from kinemime.common.geometry import ZERO, Array, cross, length, subtract
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Record, Records
from kinemime.robots.balance.dec import Support
from kinemime.robots.control.impedance import Arm, add_force_fields, add_hand_impedance, factorize_arm_inertia
from kinemime.robots.control.joint_servo import track_goals
from kinemime.robots.control.repulsion import CapsulePair, MovingCapsule, repel, update_capsules
from kinemime.robots.control.spine import SpineJoint, counter_rotate_goals, regulate_spine
from kinemime.robots.dynamics.actuators import SPEED_SHARE, URGENT_SPEED_SHARE, Servo, limit_accelerations
from kinemime.robots.dynamics.reference import Setpoint
from kinemime.robots.dynamics.rigid_body import BASE, BodyState, Model, ModelArrays, centre_of_mass
from kinemime.robots.dynamics.spatial import GRAVITY, plus, spatial

_MAX_REACTION = 0.15  # the torque that the upper body may put on the feet, in its weight times the leg's length
_REPULSION_PASSES = 4


class UpperBody(Record):
    period: float  # s
    leg_length: float  # m, or 0 on a fixed base
    support: Support
    arms: Annotated[Records[Arm], 2]


@kernel
def control_upper_body(
    holder: Records[UpperBody],
    spine: Records[SpineJoint],
    capsules: Records[MovingCapsule],
    pairs: Records[CapsulePair],
    model_arrays: ModelArrays,
    servos: Records[Servo],
    setpoints: Records[Setpoint],
    effort_scale: float,
    acceleration: Array,
) -> bool:
    """Fill `acceleration`. Returns whether it had to be scaled back for the feet's sake."""
    model = Model(*model_arrays)
    upper = holder[0]
    setpoint = setpoints[0]
    _, frames, inertia, bias = model
    for joint in range(len(servos)):
        bias[BASE + 1 + joint] += servos[joint].learned_torque

    counter_rotate_goals(frames, spine, servos, upper.support)
    track_goals(model, servos, setpoint, effort_scale, upper.period, acceleration)
    regulate_spine(model, spine, servos, setpoint, upper.support, upper.period, acceleration)
    is_scaled_back = False
    if upper.leg_length > 0:
        is_scaled_back = _limit_reaction(frames[0], inertia, upper.leg_length, servos, acceleration)
    for side in range(2):
        factorize_arm_inertia(inertia, upper.arms[side])
        add_hand_impedance(model, servos, upper.arms[side], setpoint, acceleration)
    add_force_fields(inertia, servos, upper.arms, acceleration)
    limit_accelerations(model, servos, SPEED_SHARE, acceleration)

    # Limits can undo part of what repulsion asks, and then the other joints must do more.
    update_capsules(frames, capsules, upper.period)
    for _ in range(_REPULSION_PASSES):
        pushed = repel(frames, capsules, pairs, upper.arms, acceleration)
        limit_accelerations(model, servos, URGENT_SPEED_SHARE, acceleration)
        if not pushed:
            break
    return is_scaled_back


@inner
def _limit_reaction(
    base: BodyState, inertia: Array, leg_length: float, servos: Records[Servo], acceleration: Array
) -> bool:
    """Scale back the trajectories' accelerations to a reaction that the feet can bear. Returns whether it had to."""
    reaction = (ZERO, ZERO)
    for joint in range(len(servos)):
        if servos[joint].in_leg:
            servos[joint].acceleration = 0.0
        reaction = plus(reaction, spatial(inertia[BASE + 1 + joint]), servos[joint].acceleration)
    torque = subtract(reaction[0], cross(centre_of_mass(base), reaction[1]))
    torque_as_force = length((torque[0], torque[1], 1.7 * torque[2])) / (_MAX_REACTION * leg_length)
    excess = max(torque_as_force, 2 * length(reaction[1])) / (GRAVITY * base.mass)
    if excess > 1:
        for joint in range(len(servos)):
            reduction = servos[joint].acceleration * (1 - 1 / excess)
            servos[joint].acceleration -= reduction
            acceleration[BASE + 1 + joint] -= reduction
    return excess > 1
