"""Six-dimensional velocities and forces as pairs of tuples, and small symmetric systems."""

import math
from typing import Any

from kinemime.common.geometry import Array, Quaternion, Vector, add, cross, dot, scaled
from kinemime.common.jit import inner

# (angular, linear): a turning rate and the velocity at the origin, or a torque about the origin and a force.
Spatial = tuple[Vector, Vector]
# A structured array and one of its rows. Kernels pass these around without counting references.
Records = Any
Record = Any
ZERO: Vector = (0.0, 0.0, 0.0)
GRAVITY = 9.81


@inner
def vector(v: Array) -> Vector:
    return v[0], v[1], v[2]


@inner
def quaternion(q: Array) -> Quaternion:
    return q[0], q[1], q[2], q[3]


@inner
def spatial(s: Array) -> Spatial:
    return (s[0], s[1], s[2]), (s[3], s[4], s[5])


@inner
def put_vector(out: Array, v: Vector) -> None:
    out[0], out[1], out[2] = v


@inner
def put_quaternion(out: Array, q: Quaternion) -> None:
    out[0], out[1], out[2], out[3] = q


@inner
def put_spatial(out: Array, s: Spatial) -> None:
    out[0], out[1], out[2] = s[0]
    out[3], out[4], out[5] = s[1]


@inner
def plus(a: Spatial, b: Spatial, factor: float) -> Spatial:
    """a + factor * b"""
    return add(a[0], scaled(b[0], factor)), add(a[1], scaled(b[1], factor))


@inner
def power(velocity: Spatial, force: Spatial) -> float:
    return dot(velocity[0], force[0]) + dot(velocity[1], force[1])


@inner
def at_point(velocity: Spatial, point: Vector) -> Vector:
    return add(velocity[1], cross(velocity[0], point))


@inner
def force_at(point: Vector, force: Vector) -> Spatial:
    return cross(point, force), force


@inner
def clamp(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


@inner
def factorize(matrix: Array, size: int) -> None:
    """Replace the lower triangle of a positive definite matrix by its Cholesky factor, with the diagonal inverted."""
    for row in range(size):
        for column in range(row + 1):
            total = matrix[row, column]
            for k in range(column):
                total -= matrix[row, k] * matrix[column, k]
            matrix[row, column] = total * matrix[column, column] if column < row else 1 / math.sqrt(total)


@inner
def solve(factor: Array, size: int, x: Array) -> None:
    """Replace the right-hand side `x` by the solution."""
    for row in range(size):
        total = x[row]
        for k in range(row):
            total -= factor[row, k] * x[k]
        x[row] = total * factor[row, row]
    for row in range(size - 1, -1, -1):
        total = x[row]
        for k in range(row + 1, size):
            total -= factor[k, row] * x[k]
        x[row] = total * factor[row, row]
