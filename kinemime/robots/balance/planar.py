"""Vectors in the floor's plane, as complex numbers x + iy."""

import math

from kinemime.common.geometry import Vector
from kinemime.common.jit import inner


@inner
def planar(v: Vector) -> complex:
    return complex(v[0], v[1])


@inner
def planar_direction(yaw: float) -> complex:
    return complex(math.cos(yaw), math.sin(yaw))


@inner
def planar_dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@inner
def limit_length(v: complex, max_length: float) -> complex:
    return v * min(1.0, max_length / (abs(v) + 1e-12))
