"""The axes that the performer's elbows and knees bend about, each with how straight the limb is, from 0 to 1.

A straight limb shows no axis, and a nearly straight one shows mostly noise. There the axis blends smoothly into a
default one, so a robot's shoulder does not spin as the elbow passes through straight.
"""

import math

from kinemime.common.geometry import Array, Vector, from_swing, rotate
from kinemime.common.jit import inner
from kinemime.motion.channels import ARM, LEG, SIDE_SIGNS
from kinemime.robots.retarget.easing import smoothstep


@inner
def elbow_axis(values: Array, side: int) -> tuple[Vector, float]:
    """In the torso's frame. By default an elbow bends forward, and more towards the head as the arm is raised."""
    default = 1.3 * smoothstep(values[ARM[side] + 1], -0.6, 1.8)
    (x, y, z), straightness = _left_arm_axis(values, ARM[side], math.cos(default), math.sin(default), 0.25)
    return (x * SIDE_SIGNS[side], y, z * SIDE_SIGNS[side]), straightness


@inner
def knee_axis(values: Array, side: int) -> tuple[Vector, float]:
    """In the pelvis's frame. By default a knee bends backward."""
    (x, y, z), straightness = _left_arm_axis(values, LEG[side], -1.0, 0.0, 0.5)
    return (x * SIDE_SIGNS[side], z, -y * SIDE_SIGNS[side]), straightness


@inner
def _left_arm_axis(values: Array, start: int, default_x: float, default_z: float, bias: float) -> tuple[Vector, float]:
    """The axis of the limb whose channels begin at `start`, read as a left arm's. `bias` weighs the default bend."""
    x = values[start + 2]
    z = values[start + 3]
    straightness = 1 - smoothstep(math.hypot(x, z), 0.1, 0.7)
    bias = straightness * (bias + max(0.0, -(x * default_x + z * default_z)))
    x += bias * default_x
    z += bias * default_z
    bend = math.hypot(x, z) + 1e-12
    return rotate(from_swing(values[start], values[start + 1]), (z / bend, 0.0, -x / bend)), straightness
