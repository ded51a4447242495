"""Forward kinematics and Jacobian columns of a kinematic chain. Results are in the chain frame."""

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
from kinemime.robots.robot.chain_records import Body, BodyPoint, KinematicChain


@inner
def update_poses(chain: KinematicChain, first: int, stop: int) -> None:
    """Compute the poses of the bodies from `first` up to `stop` for the chain's `angles`."""
    for index in range(first, stop):
        body = chain.bodies[index]
        parent = chain.bodies[body.parent]
        rotation = quaternion(parent.rotation)
        axis = vector(body.axis)
        position = add(vector(parent.position), rotate(rotation, vector(body.offset)))
        current_axis = rotate(rotation, axis)
        angle = body.multiplier * chain.angles[body.variable] + body.mimic_offset
        if body.is_prismatic:
            position = add(position, scaled(current_axis, angle))
        else:
            x, y, z = scaled(axis, math.sin(angle / 2))
            rotation = compose(rotation, (math.cos(angle / 2), x, y, z))
        put_vector(body.position, position)
        put_vector(body.current_axis, current_axis)
        put_quaternion(body.rotation, rotation)


@inner
def transform_point(body: Body, offset: Vector) -> Vector:
    """The position, in metres, of the point at `offset` in the body's own frame."""
    return add(vector(body.position), rotate(quaternion(body.rotation), offset))


@inner
def point_position(chain: KinematicChain, point: BodyPoint) -> Vector:
    return transform_point(chain.bodies[point.body], vector(point.offset))


@inner
def angular_jacobian_column(body: Body) -> Vector:
    """The angular velocity that a unit rate of the body's variable gives."""
    return scaled(vector(body.current_axis), 0.0 if body.is_prismatic else body.multiplier)


@inner
def linear_jacobian_column(body: Body, position: Vector) -> Vector:
    """The velocity that a unit rate of the body's variable gives to a point at `position` that it carries."""
    axis = scaled(vector(body.current_axis), body.multiplier)
    return axis if body.is_prismatic else cross(axis, subtract(position, vector(body.position)))


@inner
def common_ancestor(chain: KinematicChain, first: int, second: int) -> int:
    """The lowest body that carries both of two bodies."""
    while first != second:
        if first > second:
            first = chain.bodies[first].parent
        else:
            second = chain.bodies[second].parent
    return first
