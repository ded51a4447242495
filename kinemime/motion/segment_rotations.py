"""From one frame of feature channels to the rotations and directions of the body's segments, for kernels.

`side` is 0 for left and 1 for right.
"""

import math

from kinemime.common.geometry import (
    Array,
    Quaternion,
    Vector,
    Y,
    compose,
    from_rotation_vector,
    from_swing,
    reflected,
    rotate,
    vector_at,
)
from kinemime.common.jit import inner
from kinemime.motion.channels import ARM, FOOT, HAND, HEAD, HEADING, LEG, SIDE_SIGNS, TRUNK


@inner
def heading_rotation(values: Array) -> Quaternion:
    """The heading's frame in the world."""
    return from_rotation_vector((0.0, 0.0, values[HEADING]))


@inner
def pelvis_rotation(values: Array) -> Quaternion:
    """The pelvis in the heading's frame."""
    return from_rotation_vector((values[HEADING + 1], values[HEADING + 2], 0.0))


@inner
def torso_rotation(values: Array) -> Quaternion:
    """The torso in the heading's frame."""
    return from_rotation_vector(vector_at(values, TRUNK))


@inner
def head_rotation(values: Array) -> Quaternion:
    """The head in the torso's frame."""
    return from_rotation_vector(vector_at(values, HEAD))


@inner
def foot_rotation(values: Array, side: int) -> Quaternion:
    """The foot in the heading's frame: x to the toes, z out of the instep."""
    roll, pitch, yaw = vector_at(values, FOOT[side])
    return from_rotation_vector((roll * SIDE_SIGNS[side], pitch, yaw * SIDE_SIGNS[side]))


@inner
def _limb_swings(values: Array, start: int) -> tuple[Quaternion, Quaternion]:
    upper = from_swing(values[start], values[start + 1])
    return upper, compose(upper, from_swing(values[start + 2], values[start + 3]))


@inner
def arm_directions(values: Array, side: int) -> tuple[Vector, Vector]:
    """Unit vectors along the upper arm and the forearm, in the torso's frame."""
    upper, fore = _limb_swings(values, ARM[side])
    return reflected(rotate(upper, Y), SIDE_SIGNS[side]), reflected(rotate(fore, Y), SIDE_SIGNS[side])


@inner
def hand_directions(values: Array, side: int) -> tuple[Vector, Vector]:
    """Unit vectors along the hand, and across it towards the thumb, in the torso's frame."""
    forward, up, twist = vector_at(values, HAND[side])
    hand = compose(_limb_swings(values, ARM[side])[1], from_swing(forward, up))
    thumb = rotate(hand, (math.cos(twist), 0.0, math.sin(twist)))
    return reflected(rotate(hand, Y), SIDE_SIGNS[side]), reflected(thumb, SIDE_SIGNS[side])


@inner
def leg_directions(values: Array, side: int) -> tuple[Vector, Vector]:
    """Unit vectors along the thigh and the shin, in the pelvis's frame."""
    thigh, shin = _limb_swings(values, LEG[side])
    return _as_leg(rotate(thigh, Y), side), _as_leg(rotate(shin, Y), side)


@inner
def _as_leg(v: Vector, side: int) -> Vector:
    """A leg is described as an arm that points down."""
    return v[0], v[2] * SIDE_SIGNS[side], -v[1]
