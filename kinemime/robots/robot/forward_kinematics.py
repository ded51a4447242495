"""Forward kinematics of a mechanism, and how its points move with its joints."""

import math

from kinemime.common.geometry import (
    Vector,
    add,
    compose,
    cross,
    put_quaternion,
    put_vector,
    quaternion,
    rotate,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inner
from kinemime.robots.robot.solver_records import Record


@inner
def place_bodies(mechanism: Record, first: int, stop: int) -> None:
    for index in range(first, stop):
        body = mechanism.bodies[index]
        parent = mechanism.bodies[body.parent]
        rotation = quaternion(parent.rotation)
        axis = vector(body.axis)
        position = add(vector(parent.position), rotate(rotation, vector(body.offset)))
        turned_axis = rotate(rotation, axis)
        angle = body.multiplier * mechanism.angles[body.variable] + body.shift
        if body.slides:
            position = add(position, scaled(turned_axis, angle))
        else:
            x, y, z = scaled(axis, math.sin(angle / 2))
            rotation = compose(rotation, (math.cos(angle / 2), x, y, z))
        put_vector(body.position, position)
        put_vector(body.turned_axis, turned_axis)
        put_quaternion(body.rotation, rotation)


@inner
def on_body(body: Record, offset: Vector) -> Vector:
    return add(vector(body.position), rotate(quaternion(body.rotation), offset))


@inner
def place_of(mechanism: Record, point: Record) -> Vector:
    return on_body(mechanism.bodies[point.body], vector(point.offset))


@inner
def spin(body: Record) -> Vector:
    """The angular velocity that a unit rate of the body's variable gives."""
    return scaled(vector(body.turned_axis), 0.0 if body.slides else body.multiplier)


@inner
def sweep(body: Record, place: Vector) -> Vector:
    """The velocity that a unit rate of the body's variable gives to a point that it carries."""
    axis = scaled(vector(body.turned_axis), body.multiplier)
    return axis if body.slides else cross(axis, subtract(place, vector(body.position)))
