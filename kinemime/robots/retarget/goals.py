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
from kinemime.robots.retarget.solver_records import FEET, HIPS, PLANTED, Record

_TORSO = 30.0
_HEAD = 5.0
_HAND = 0.15
_LEG = 1.0
_REST = 1.0
_LEAD = 0.08
_BYPASS = 0.3
_HINGE_BENT = 0.003
_HINGE_STRAIGHT = 0.04


@inner
def set_stage(solver: Record, values: Array) -> None:
    """Put the stage where the stance has the hips, and the feet's goals on it."""
    stance = solver.stance
    if solver.floating:
        put_vector(solver.stage_position, vector_at(stance, HIPS))
        put_quaternion(solver.stage_rotation, compose(heading_rotation(values), pelvis_rotation(values)))
    stage = quaternion(solver.stage_rotation)
    for side in range(2 * solver.has_legs):
        limb = solver.limbs[2 + side]
        foot = FEET[side]
        put_vector(limb.goal_sole, unrotate(stage, subtract(vector_at(stance, foot), vector(solver.stage_position))))
        put_quaternion(limb.goal_foot, compose(inverse(stage), foot_frame(stance, foot)))
        limb.planted = stance[foot + PLANTED]


@inner
def set_goals(solver: Record, values: Array, presence: Array) -> None:
    pelvis = pelvis_rotation(values) if solver.floating else IDENTITY
    put_quaternion(solver.goal_torso, compose(inverse(pelvis), torso_rotation(values)))
    put_quaternion(solver.goal_head, head_rotation(values))
    solver.torso_weight = _TORSO * presence[TRUNK]
    solver.head_weight = _HEAD * presence[HEAD]
    for side in range(2):
        set_arm(solver.limbs[side], side, values, presence)
    for meeting in range(5):
        level = values[HAND_CONTACTS + meeting] * presence[HAND_CONTACTS + meeting]
        solver.meetings[meeting] = min(level, 1.0) if level > 1e-3 else 0.0

    for side in range(2 * solver.has_legs):
        _set_leg(solver, side, values, presence)

    for index in range(solver.variable_count):
        variable = solver.variables[index]
        seen = presence[variable.channel] if variable.channel >= 0 else 0.0
        variable.goal = variable.rest
        variable.spring = variable.stiffness
        if variable.gain:
            variable.goal += seen * (variable.base + variable.gain * values[variable.channel] - variable.rest)
        elif variable.channel >= 0:
            variable.spring += _REST * (1 - seen)


@inner
def _lead_round_the_lock(limb: Record, upper: Vector) -> None:
    """An arm along its shoulder's first axis leaves that joint free to wind up against a limit.

    Near there, we lead the joint as if the arm passed on the side that faces the middle of its range.
    """
    axis = vector(limb.first_axis)
    ahead = vector(limb.ahead)
    forward = dot(upper, ahead) + _BYPASS
    sideways = dot(upper, cross(axis, ahead))
    limb.lead_angle = limb.ahead_angle + math.atan2(sideways, forward)
    limb.lead_weight = _LEAD * smoothstep(abs(dot(upper, axis)), 0.75, 0.95) * smoothstep(forward, -0.1, 0.15)


@inner
def set_arm(limb: Record, side: int, values: Array, presence: Array) -> None:
    upper, fore = arm_directions(values, side)
    along, thumb = hand_directions(values, side)
    put_vector(limb.goal_upper, upper)
    put_vector(limb.goal_fore, fore)
    put_vector(limb.goal_along, along)
    put_vector(limb.goal_thumb, thumb)
    limb.upper_weight = presence[ARM[side]]
    limb.fore_weight = presence[ARM[side] + 2]
    limb.along_weight = _HAND * presence[HAND[side]]
    limb.thumb_weight = _HAND * presence[HAND[side] + 2]

    if limb.aiming_count == 4:
        _lead_round_the_lock(limb, upper)
    hinge, straight = elbow_axis(values, side)
    put_vector(limb.goal_hinge, hinge)
    limb.hinge_weight = limb.upper_weight * (_HINGE_BENT + straight * _HINGE_STRAIGHT)


@inner
def _set_leg(solver: Record, side: int, values: Array, presence: Array) -> None:
    limb = solver.limbs[2 + side]
    tilt = IDENTITY if solver.floating else pelvis_rotation(values)
    thigh, shin = leg_directions(values, side)
    put_vector(limb.goal_upper, rotate(tilt, thigh))
    put_vector(limb.goal_fore, rotate(tilt, shin))
    limb.upper_weight = limb.fore_weight = _LEG * presence[LEG[side]]
    hinge, straight = knee_axis(values, side)
    put_vector(limb.goal_hinge, rotate(tilt, hinge))
    limb.hinge_weight = limb.upper_weight * (0.1 + 0.2 * straight)
