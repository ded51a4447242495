"""The axes that the performer's elbows and knees bend about, each with how straight the limb is, from 0 to 1.

A straight limb shows no axis, and a nearly straight one shows mostly noise. There the axis leans smoothly to the one
that bends the limb its usual way, so a robot's shoulder does not spin as the elbow passes through straight.
"""

import math

from kinemime.common.geometry import Array, Vector, from_swing, rotate
from kinemime.common.jit import inner
from kinemime.motion.channels import ARM, LEG, SIDE_SIGNS
from kinemime.robots.retarget.easing import smoothstep


@inner
def elbow_axis(values: Array, side: int) -> tuple[Vector, float]:
    """In the torso's frame. An elbow at ease bends forward, and more towards the head as the arm is raised."""
    usual = 1.3 * smoothstep(values[ARM[side] + 1], -0.6, 1.8)
    (x, y, z), straight = _axis(values, ARM[side], math.cos(usual), math.sin(usual), 0.25)
    return (x * SIDE_SIGNS[side], y, z * SIDE_SIGNS[side]), straight


@inner
def knee_axis(values: Array, side: int) -> tuple[Vector, float]:
    """In the pelvis's frame."""
    (x, y, z), straight = _axis(values, LEG[side], -1.0, 0.0, 0.5)
    return (x * SIDE_SIGNS[side], z, -y * SIDE_SIGNS[side]), straight


@inner
def _axis(values: Array, start: int, usual_x: float, usual_z: float, lean: float) -> tuple[Vector, float]:
    """For a left arm."""
    x, z = values[start + 2], values[start + 3]
    straight = 1 - smoothstep(math.hypot(x, z), 0.1, 0.7)
    lean = straight * (lean + max(0.0, -(x * usual_x + z * usual_z)))
    x, z = x + lean * usual_x, z + lean * usual_z
    size = math.hypot(x, z) + 1e-12
    return rotate(from_swing(values[start], values[start + 1]), (z / size, 0.0, -x / size)), straight
