"""From one frame of features to the solver's goals and their weights."""

import math

from kinemime.common.geometry import (
    IDENTITY,
    Array,
    Vector,
    compose,
    cross,
    dot,
    inverse,
    put_quaternion,
    put_vector,
    quaternion,
    rotate,
    subtract,
    unrotate,
    vector,
    vector_at,
)
from kinemime.common.jit import inner
from kinemime.motion.channels import ARM, HAND, HAND_CONTACTS, HEAD, LEG, TRUNK
from kinemime.motion.segment_rotations import (
    arm_directions,
    hand_directions,
    head_rotation,
    heading_rotation,
    leg_directions,
    pelvis_rotation,
    torso_rotation,
)
from kinemime.robots.retarget.easing import smoothstep
from kinemime.robots.retarget.hinge_axes import elbow_axis, knee_axis
from kinemime.robots.retarget.root_placement import foot_frame
from kinemime.robots.retarget.solver_records import (
    FEET,
    FIRST_LEG,
    HAND_CONTACT_COUNT,
    HIPS,
    PLANTED,
    LimbState,
    Solver,
)

# The tasks' weights, where an arm's direction has 1.
_TORSO_WEIGHT = 30.0
_HEAD_WEIGHT = 5.0
_HAND_WEIGHT = 0.15
_LEG_WEIGHT = 1.0
_UNSEEN_REST_WEIGHT = 1.0
_BIAS_WEIGHT = 0.08
_BENT_HINGE_WEIGHT = 0.003
_STRAIGHT_HINGE_WEIGHT = 0.04
_SINGULARITY_BYPASS = 0.3  # how far to the side of the singularity a unit direction is taken to pass


@inner
def set_chain_frame(solver: Solver, values: Array) -> None:
    """Put the chain frame where the stance has the hips, and express the feet's goals in it."""
    stance = solver.stance
    if solver.is_floating:
        put_vector(solver.chain_position, vector_at(stance, HIPS))
        put_quaternion(solver.chain_rotation, compose(heading_rotation(values), pelvis_rotation(values)))
    if not solver.has_legs:
        return
    to_world = quaternion(solver.chain_rotation)
    for side in range(2):
        leg = solver.limbs[FIRST_LEG + side]
        foot = FEET[side]
        put_vector(leg.goal_sole, unrotate(to_world, subtract(vector_at(stance, foot), vector(solver.chain_position))))
        put_quaternion(leg.goal_foot, compose(inverse(to_world), foot_frame(stance, foot)))
        leg.planted = 0.0 if solver.leaves_floor_to_take else stance[foot + PLANTED]


@inner
def set_goals(solver: Solver, values: Array, presence: Array) -> None:
    """Set the goals and weights of all tasks but the feet's, from (channels,) features."""
    pelvis = pelvis_rotation(values) if solver.is_floating else IDENTITY
    put_quaternion(solver.goal_torso, compose(inverse(pelvis), torso_rotation(values)))
    put_quaternion(solver.goal_head, head_rotation(values))
    solver.torso_weight = _TORSO_WEIGHT * presence[TRUNK]
    solver.head_weight = _HEAD_WEIGHT * presence[HEAD]
    for side in range(2):
        _set_arm_goals(solver.limbs[side], side, values, presence)
        if solver.has_legs:
            _set_leg_goals(solver, side, values, presence)
    for contact in range(HAND_CONTACT_COUNT):
        level = values[HAND_CONTACTS + contact] * presence[HAND_CONTACTS + contact]
        solver.contact_level[contact] = min(level, 1.0) if level > 1e-3 else 0.0

    for index in range(solver.variable_count):
        variable = solver.variables[index]
        seen = presence[variable.channel] if variable.channel >= 0 else 0.0
        variable.posture_goal = variable.rest
        variable.posture_weight = variable.base_posture_weight
        if variable.finger_gain:
            finger_angle = variable.finger_offset + variable.finger_gain * values[variable.channel]
            variable.posture_goal += seen * (finger_angle - variable.rest)
        elif variable.channel >= 0:
            variable.posture_weight += _UNSEEN_REST_WEIGHT * (1 - seen)


@inner
def _set_arm_goals(arm: LimbState, side: int, values: Array, presence: Array) -> None:
    upper, fore = arm_directions(values, side)
    along, thumb = hand_directions(values, side)
    put_vector(arm.goal_upper, upper)
    put_vector(arm.goal_fore, fore)
    put_vector(arm.goal_along, along)
    put_vector(arm.goal_thumb, thumb)
    arm.upper_weight = presence[ARM[side]]
    arm.fore_weight = presence[ARM[side] + 2]
    arm.along_weight = _HAND_WEIGHT * presence[HAND[side]]
    arm.thumb_weight = _HAND_WEIGHT * presence[HAND[side] + 2]

    if arm.aim_count == 4:  # a shoulder of three joints
        _bias_round_singularity(arm, upper)
    hinge, straightness = elbow_axis(values, side)
    put_vector(arm.goal_hinge, hinge)
    arm.hinge_weight = arm.upper_weight * (_BENT_HINGE_WEIGHT + straightness * _STRAIGHT_HINGE_WEIGHT)


@inner
def _bias_round_singularity(arm: LimbState, upper: Vector) -> None:
    """An arm along its shoulder's first axis is in gimbal lock, which leaves that joint free to wind up to a limit.

    Near there, the joint is biased as if the arm passed on the side that faces the middle of its range.
    """
    axis = vector(arm.first_axis)
    range_middle = vector(arm.range_middle)
    forward = dot(upper, range_middle) + _SINGULARITY_BYPASS
    sideways = dot(upper, cross(axis, range_middle))
    arm.bias_angle = arm.range_middle_angle + math.atan2(sideways, forward)
    arm.bias_weight = _BIAS_WEIGHT * smoothstep(abs(dot(upper, axis)), 0.75, 0.95) * smoothstep(forward, -0.1, 0.15)


@inner
def _set_leg_goals(solver: Solver, side: int, values: Array, presence: Array) -> None:
    leg = solver.limbs[FIRST_LEG + side]
    tilt = IDENTITY if solver.is_floating else pelvis_rotation(values)
    thigh, shin = leg_directions(values, side)
    put_vector(leg.goal_upper, rotate(tilt, thigh))
    put_vector(leg.goal_fore, rotate(tilt, shin))
    leg.upper_weight = _LEG_WEIGHT * presence[LEG[side]]
    leg.fore_weight = leg.upper_weight
    hinge, straightness = knee_axis(values, side)
    put_vector(leg.goal_hinge, rotate(tilt, hinge))
    # A straight knee shows no axis. Where the foot has no firm goal, it alone must turn the leg.
    leg.hinge_weight = leg.upper_weight * (0.02 if solver.leaves_floor_to_take else 0.1 + 0.2 * straightness)
