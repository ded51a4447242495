"""Spatial algebra: six-dimensional velocities and forces, as pairs of three-vectors."""

from kinemime.common.geometry import Array, Vector, add, cross, dot, scaled
from kinemime.common.jit import inner

# (angular, linear): an angular velocity and the velocity at the origin, or a torque about the origin and a force.
Spatial = tuple[Vector, Vector]
GRAVITY = 9.81  # m/s²


@inner
def spatial(s: Array) -> Spatial:
    return (s[0], s[1], s[2]), (s[3], s[4], s[5])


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
    """The linear velocity of a body at this point."""
    return add(velocity[1], cross(velocity[0], point))


@inner
def force_at(point: Vector, force: Vector) -> Spatial:
    """The wrench of a force that acts at this point."""
    return cross(point, force), force
