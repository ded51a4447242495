"""From one frame of features to the solver's goals and their weights."""

import math

from kinemime.motion.channels import ARM, HAND, HAND_CONTACTS, HEAD, LEG, SIDE_SIGNS, TRUNK
from kinemime.motion.compiled import inner
from kinemime.motion.geometry import (
    IDENTITY,
    Array,
    compose,
    from_swing,
    inverse,
    rotate,
    subtract,
    unrotate,
    vector_at,
)
from kinemime.motion.segments import (
    arm_directions,
    hand_directions,
    head_rotation,
    heading_rotation,
    leg_directions,
    pelvis_rotation,
    torso_rotation,
)
from kinemime.robots.solver.records import FEET, HIPS, PLANTED, Record, clamp, put, put_quaternion, ramp, vector
from kinemime.robots.solver.stance import foot_frame

_TORSO, _HEAD, _HAND, _LEG, _REST = 30.0, 5.0, 0.15, 1.0, 1.0
_HINGE_BENT, _HINGE_STRAIGHT = 0.003, 0.04


@inner
def set_goals(solver: Record, values: Array, presence: Array) -> None:
    """The stance must be in place already."""
    pelvis = pelvis_rotation(values) if solver.floating else IDENTITY
    put_quaternion(solver.goal_torso, compose(inverse(pelvis), torso_rotation(values)))
    put_quaternion(solver.goal_head, head_rotation(values))
    solver.torso_weight, solver.head_weight = _TORSO * presence[TRUNK], _HEAD * presence[HEAD]
    for side in range(2):
        _set_arm(solver.limbs[side], side, values, presence)
    for meeting in range(5):
        level = values[HAND_CONTACTS + meeting] * presence[HAND_CONTACTS + meeting]
        solver.meetings[meeting] = min(level, 1.0) if level > 1e-3 else 0.0

    if solver.floating:
        put(solver.stage_position, vector_at(solver.stance, HIPS))
        put_quaternion(solver.stage_rotation, compose(heading_rotation(values), pelvis))
    for side in range(2 * solver.has_legs):
        _set_leg(solver, side, values, presence)

    for index in range(solver.variable_count):
        variable = solver.variables[index]
        seen = presence[variable.channel] if variable.channel >= 0 else 0.0
        variable.goal, variable.spring = variable.rest, variable.stiffness
        if variable.gain:
            variable.goal += seen * (variable.base + variable.gain * values[variable.channel] - variable.rest)
        elif variable.channel >= 0:
            variable.spring += _REST * (1 - seen)


@inner
def _set_arm(limb: Record, side: int, values: Array, presence: Array) -> None:
    upper, fore = arm_directions(values, side)
    along, thumb = hand_directions(values, side)
    put(limb.goal_upper, upper)
    put(limb.goal_fore, fore)
    put(limb.goal_along, along)
    put(limb.goal_thumb, thumb)
    limb.upper_weight, limb.fore_weight = presence[ARM[side]], presence[ARM[side] + 2]
    limb.along_weight, limb.thumb_weight = _HAND * presence[HAND[side]], _HAND * presence[HAND[side] + 2]

    # An elbow at ease bends forward, and more and more towards the head as the arm is raised.
    usual = 1.3 * ramp(values[ARM[side] + 1], -0.6, 1.8)
    x, y, z = _hinge(limb, values, ARM[side], math.cos(usual), math.sin(usual))
    put(limb.goal_hinge, (x * SIDE_SIGNS[side], y, z * SIDE_SIGNS[side]))


@inner
def _set_leg(solver: Record, side: int, values: Array, presence: Array) -> None:
    limb, stance, foot, sign = solver.limbs[2 + side], solver.stance, FEET[side], SIDE_SIGNS[side]
    tilt = IDENTITY if solver.floating else pelvis_rotation(values)
    thigh, shin = leg_directions(values, side)
    put(limb.goal_upper, rotate(tilt, thigh))
    put(limb.goal_fore, rotate(tilt, shin))
    limb.upper_weight = limb.fore_weight = _LEG * presence[LEG[side]]
    x, y, z = _hinge(limb, values, LEG[side], -1.0, 0.0)
    put(limb.goal_hinge, rotate(tilt, (x * sign, z, -y * sign)))
    limb.hinge_weight *= 10

    stage = (solver.stage_rotation[0], solver.stage_rotation[1], solver.stage_rotation[2], solver.stage_rotation[3])
    put(limb.goal_sole, unrotate(stage, subtract(vector_at(stance, foot), vector(solver.stage_position))))
    put_quaternion(limb.goal_foot, compose(inverse(stage), foot_frame(stance, foot)))
    limb.planted = clamp(stance[foot + PLANTED], 0.0, 1.0)


@inner
def _hinge(limb: Record, values: Array, start: int, usual_x: float, usual_z: float) -> tuple[float, float, float]:
    """The axis of a left arm's elbow. A straight limb shows none, so it gets the one that bends it as usual."""
    x, z = values[start + 2], values[start + 3]
    straight = 1 - ramp(math.hypot(x, z), 0.1, 0.7)
    lean = straight * (0.25 + max(0.0, -(x * usual_x + z * usual_z)))
    x, z = x + lean * usual_x, z + lean * usual_z
    size = math.hypot(x, z) + 1e-12
    limb.hinge_weight = limb.upper_weight * (_HINGE_BENT + straight * _HINGE_STRAIGHT)
    return rotate(from_swing(values[start], values[start + 1]), (z / size, 0.0, -x / size))
