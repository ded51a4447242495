"""Rigid-body dynamics of a tree: `torque = inertia @ acceleration + bias`.

Units are SI. Axes are the world's, with the origin at the base link. The first six coordinates are the base's angular
and linear acceleration; body `b` follows at `BASE + b`.
"""

from typing import Annotated, NamedTuple

import numpy as np

from kinemime.common.geometry import (
    ZERO,
    Array,
    Quaternion,
    Vector,
    X,
    Y,
    Z,
    add,
    compose,
    cross,
    dot,
    from_rotation_vector,
    put_quaternion,
    put_vector,
    quaternion,
    rotate,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Record, Records
from kinemime.robots.dynamics.mechanism import Body, Mechanism
from kinemime.robots.dynamics.spatial import GRAVITY, Spatial, plus, power, put_spatial, spatial

BASE = 5  # the last of the base's six coordinates


class BodyState(Record):
    """A body's kinematics, and the composite inertia of its subtree. Spatial vectors are (angular, linear)."""

    position: Annotated[Array, 3]
    wxyz: Annotated[Array, 4]
    screw: Annotated[Array, 6]  # the joint's screw axis: the velocity that a unit rate gives
    velocity: Annotated[Array, 6]  # as if the base link's origin were at rest
    drift: Annotated[Array, 6]  # the acceleration when no coordinate accelerates
    # The rest is summed over the body and all that it carries.
    mass: float
    moment: Annotated[Array, 3]  # the first moment: mass times its centre
    inertia: Annotated[Array, 6]  # about the origin: xx, yy, zz, then yz, zx, xy
    momentum: Annotated[Array, 6]
    force: Annotated[Array, 6]  # the bias force, of the drift and gravity


class Model(NamedTuple):
    """The equations of motion at one state, as compiled code passes them on."""

    bodies: Records[Body]
    frames: Records[BodyState]
    inertia: Array  # (coordinates, coordinates): the joint-space inertia matrix
    bias: Array  # (coordinates,): gravity, Coriolis and centrifugal forces


# A Model's fields, as Python passes them to a kernel. numba is much slower to recognize a named tuple than a plain one.
ModelArrays = tuple[Records[Body], Records[BodyState], Array, Array]


class Dynamics:
    """Recursive Newton-Euler for the bias, and the composite rigid-body algorithm for the inertia matrix."""

    def __init__(self, mechanism: Mechanism) -> None:
        coordinates = BASE + len(mechanism.bodies)
        self.bodies = mechanism.bodies
        self.frames = BodyState.zeros(len(self.bodies))
        self.inertia = np.zeros((coordinates, coordinates))
        self.bias = np.zeros(coordinates)
        self.model: ModelArrays = (self.bodies, self.frames, self.inertia, self.bias)

    def update(self, position: Array, velocity: Array, base_wxyz: Array, gyroscope: Array) -> None:
        """Overwrite the model for this state: rad and rad/s in the mechanism's order, and rad/s in the base's frame."""
        _update(self.model, position, velocity, base_wxyz, gyroscope)


@inner
def child_pose(body: Body, position: Vector, orientation: Quaternion, angle: float) -> tuple[Vector, Quaternion]:
    """A body's pose from its parent's."""
    position = add(position, rotate(orientation, vector(body.offset)))
    orientation = compose(orientation, quaternion(body.wxyz))
    travel = scaled(vector(body.axis), angle)
    if body.slides:
        return add(position, rotate(orientation, travel)), orientation
    return position, compose(orientation, from_rotation_vector(travel))


@inner
def centre_of_mass(frame: BodyState) -> Vector:
    """Of a body and all that it carries, in metres from the base link."""
    return scaled(vector(frame.moment), 1 / frame.mass)


@inner
def _momentum(frame: BodyState, velocity: Spatial) -> Spatial:
    """The spatial inertia times a spatial vector."""
    (xx, yy, zz), (yz, zx, xy) = spatial(frame.inertia)
    angular_velocity, linear = velocity
    moment = vector(frame.moment)
    angular = (
        dot((xx, xy, zx), angular_velocity),
        dot((xy, yy, yz), angular_velocity),
        dot((zx, yz, zz), angular_velocity),
    )
    return add(angular, cross(moment, linear)), subtract(scaled(linear, frame.mass), cross(moment, angular_velocity))


@inner
def _outer(v: Vector) -> Spatial:
    return (v[0] * v[0], v[1] * v[1], v[2] * v[2]), (v[1] * v[2], v[2] * v[0], v[0] * v[1])


@inner
def _set_body_inertia(body: Body, frame: BodyState) -> None:
    """Set the inertia, momentum and bias force of this body alone."""
    orientation = quaternion(frame.wxyz)
    centre = add(vector(frame.position), rotate(orientation, vector(body.centre)))
    principal = compose(orientation, quaternion(body.principal_wxyz))
    polar = dot(centre, centre) * body.mass
    inertia = plus(((polar, polar, polar), ZERO), _outer(centre), -body.mass)
    inertia = plus(inertia, _outer(rotate(principal, X)), body.inertia[0])
    inertia = plus(inertia, _outer(rotate(principal, Y)), body.inertia[1])
    put_spatial(frame.inertia, plus(inertia, _outer(rotate(principal, Z)), body.inertia[2]))
    frame.mass = body.mass
    put_vector(frame.moment, scaled(centre, body.mass))

    velocity = spatial(frame.velocity)
    drift = spatial(frame.drift)
    momentum = _momentum(frame, velocity)
    gyroscopic_torque = add(cross(velocity[0], momentum[0]), cross(velocity[1], momentum[1]))
    gyroscopic = gyroscopic_torque, cross(velocity[0], momentum[1])
    put_spatial(frame.momentum, momentum)
    put_spatial(frame.force, plus(_momentum(frame, (drift[0], add(drift[1], (0.0, 0.0, GRAVITY)))), gyroscopic, 1.0))


@kernel
def _update(model: ModelArrays, angles: Array, rates: Array, wxyz: Array, gyro: Array) -> None:
    bodies, frames, inertia, bias = model
    # From the base outwards: poses, velocities and drifts.
    put_quaternion(frames[0].wxyz, quaternion(wxyz))
    put_spatial(frames[0].velocity, (rotate(quaternion(wxyz), vector(gyro)), ZERO))
    for index in range(len(bodies)):
        body = bodies[index]
        frame = frames[index]
        if index:
            parent = frames[body.parent]
            rate = rates[index - 1]
            position, orientation = child_pose(
                body, vector(parent.position), quaternion(parent.wxyz), angles[index - 1]
            )
            axis = rotate(orientation, vector(body.axis))
            screw = (ZERO, axis) if body.slides else (axis, cross(position, axis))
            angular_velocity, linear = spatial(parent.velocity)
            screw_rate = (
                cross(angular_velocity, screw[0]),
                add(cross(angular_velocity, screw[1]), cross(linear, screw[0])),
            )
            put_vector(frame.position, position)
            put_quaternion(frame.wxyz, orientation)
            put_spatial(frame.screw, screw)
            put_spatial(frame.velocity, plus((angular_velocity, linear), screw, rate))
            put_spatial(frame.drift, plus(spatial(parent.drift), screw_rate, rate))
        _set_body_inertia(body, frame)

    # Back to the base: composite inertias and forces, and each joint's row.
    for index in range(len(bodies) - 1, 0, -1):
        frame = frames[index]
        parent = frames[bodies[index].parent]
        row = BASE + index
        bias[row] = power(spatial(frame.screw), spatial(frame.force))
        force = _momentum(frame, spatial(frame.screw))
        ancestor = index
        while ancestor:
            coupling = power(spatial(frames[ancestor].screw), force)
            inertia[row, BASE + ancestor] = coupling
            inertia[BASE + ancestor, row] = coupling
            ancestor = bodies[ancestor].parent
        put_spatial(inertia[row], force)
        parent.mass += frame.mass
        put_vector(parent.moment, add(vector(parent.moment), vector(frame.moment)))
        for k in range(6):
            inertia[k, row] = inertia[row, k]
            parent.inertia[k] += frame.inertia[k]
            parent.momentum[k] += frame.momentum[k]
            parent.force[k] += frame.force[k]

    put_spatial(bias, spatial(frames[0].force))
    for k in range(6):
        axis = (X, Y, Z)[k % 3]
        put_spatial(inertia[k], _momentum(frames[0], (axis, ZERO) if k < 3 else (ZERO, axis)))
