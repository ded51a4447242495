"""Vectors and `wxyz` quaternions as tuples, so that kernels use them without allocating."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.jit import inner

Array = NDArray[np.float64]
Indices = NDArray[np.int64]
Vector = tuple[float, float, float]
Quaternion = tuple[float, float, float, float]

ZERO: Vector = (0.0, 0.0, 0.0)
X: Vector = (1.0, 0.0, 0.0)
Y: Vector = (0.0, 1.0, 0.0)
Z: Vector = (0.0, 0.0, 1.0)
IDENTITY: Quaternion = (1.0, 0.0, 0.0, 0.0)


@inner
def clamp(value: float, low: float, high: float) -> float:
    """The value limited to [low, high]. A NaN value stays NaN."""
    return min(max(value, low), high)


@inner
def clamp_nan_to_low(value: float, low: float, high: float) -> float:
    """The value limited to [low, high]. A NaN value gives `low`, so the result is always within the limits."""
    value = value if value > low else low
    return value if value < high else high


@inner
def vector(values: Array) -> Vector:
    return values[0], values[1], values[2]


@inner
def quaternion(values: Array) -> Quaternion:
    return values[0], values[1], values[2], values[3]


@inner
def put_vector(out: Array, v: Vector) -> None:
    out[0], out[1], out[2] = v


@inner
def put_quaternion(out: Array, q: Quaternion) -> None:
    out[0], out[1], out[2], out[3] = q


@inner
def vector_at(values: Array, start: int) -> Vector:
    return values[start], values[start + 1], values[start + 2]


@inner
def put_vector_at(values: Array, start: int, v: Vector) -> None:
    values[start], values[start + 1], values[start + 2] = v


@inner
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@inner
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inner
def scaled(v: Vector, factor: float) -> Vector:
    return v[0] * factor, v[1] * factor, v[2] * factor


@inner
def midpoint(a: Vector, b: Vector) -> Vector:
    return scaled(add(a, b), 0.5)


@inner
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inner
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inner
def length(v: Vector) -> float:
    return math.sqrt(dot(v, v))


@inner
def unit(v: Vector) -> Vector:
    """NaN for a vector too short to have a direction."""
    size = length(v)
    return scaled(v, 1.0 / size if size > 1e-9 else math.nan)


@inner
def is_finite(v: Vector) -> bool:
    return math.isfinite(v[0] + v[1] + v[2])


@inner
def reflected(v: Vector, side: float) -> Vector:
    """The vector for the left side (+1), its mirror image for the right (-1)."""
    return v[0], v[1] * side, v[2]


@inner
def angle_between(a: Vector, b: Vector) -> float:
    return math.atan2(length(cross(a, b)), dot(a, b))


@inner
def unwrap_angle(angle: float, near: float) -> float:
    """The angle plus the whole turns that bring it nearest to `near`."""
    return angle + math.tau * np.rint((near - angle) / math.tau)


@inner
def compose(a: Quaternion, b: Quaternion) -> Quaternion:
    """The rotation b, then a."""
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@inner
def inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


@inner
def rotate(q: Quaternion, v: Vector) -> Vector:
    axis = (q[1], q[2], q[3])
    twice = scaled(cross(axis, v), 2.0)
    return add(add(v, scaled(twice, q[0])), cross(axis, twice))


@inner
def unrotate(q: Quaternion, v: Vector) -> Vector:
    return rotate(inverse(q), v)


@inner
def from_rotation_vector(v: Vector) -> Quaternion:
    angle = length(v)
    factor = math.sin(angle / 2) / angle if angle > 1e-9 else 0.5
    return math.cos(angle / 2), v[0] * factor, v[1] * factor, v[2] * factor


@inner
def rotation_vector(q: Quaternion) -> Vector:
    """Axis times angle, the short way round."""
    axis = (q[1], q[2], q[3])
    sine = length(axis)
    factor = 2.0 if sine < 1e-9 else 2 * math.atan2(sine, abs(q[0])) / sine
    return scaled(axis, math.copysign(factor, q[0]))


@inner
def from_y_and_z(y_along: Vector, z_towards: Vector) -> Quaternion:
    """The frame whose y axis lies along the first vector, with its z axis as near the second as can be."""
    y = unit(y_along)
    x = unit(cross(y, z_towards))
    z = cross(x, y)
    # Each row is the quaternion times one of its own components; the largest loses the least precision.
    if x[0] + y[1] + z[2] > 0:
        q = (1 + x[0] + y[1] + z[2], y[2] - z[1], z[0] - x[2], x[1] - y[0])
    elif x[0] > y[1] and x[0] > z[2]:
        q = (y[2] - z[1], 1 + x[0] - y[1] - z[2], x[1] + y[0], z[0] + x[2])
    elif y[1] > z[2]:
        q = (z[0] - x[2], x[1] + y[0], 1 - x[0] + y[1] - z[2], y[2] + z[1])
    else:
        q = (x[1] - y[0], z[0] + x[2], y[2] + z[1], 1 - x[0] - y[1] + z[2])
    size = math.sqrt(q[0] ** 2 + q[1] ** 2 + q[2] ** 2 + q[3] ** 2)
    return q[0] / size, q[1] / size, q[2] / size, q[3] / size


@inner
def from_swing(towards_x: float, towards_z: float) -> Quaternion:
    """The twist-free rotation that swings the y axis by these angles."""
    return from_rotation_vector((towards_z, 0.0, -towards_x))


@inner
def swing_angles(direction: Vector) -> tuple[float, float]:
    """How far a unit vector has swung from the y axis towards x and towards z. Only -y has no answer."""
    sine = math.hypot(direction[0], direction[2])
    factor = math.atan2(sine, direction[1]) / max(sine, 1e-12)
    return direction[0] * factor, direction[2] * factor
