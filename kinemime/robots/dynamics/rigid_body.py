"""Rigid-body dynamics of a tree: `torque = inertia @ acceleration + bias`.

Everything has the world's axes and its origin at the base link. The first six coordinates are the base's turning and
linear acceleration; body `b` follows at `BASE + b`.
"""

import numpy as np

from kinemime.common.geometry import (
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
    rotate,
    scaled,
    subtract,
)
from kinemime.common.jit import inner, kernel
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.spatial import (
    GRAVITY,
    ZERO,
    Record,
    Records,
    Spatial,
    plus,
    power,
    put_quaternion,
    put_spatial,
    put_vector,
    quaternion,
    spatial,
    vector,
)

BASE = 5

FRAME = np.dtype(
    [
        ("position", "f8", 3),
        ("wxyz", "f8", 4),
        ("screw", "f8", 6),  # the velocity that a unit rate of the body's joint gives
        ("velocity", "f8", 6),  # as if the base link's origin were at rest
        ("drift", "f8", 6),  # the acceleration when no coordinate accelerates
        # The rest is summed over the body and all that it carries.
        ("mass", "f8"),
        ("moment", "f8", 3),  # mass times its centre
        ("inertia", "f8", 6),  # about the origin: xx, yy, zz, then yz, zx, xy
        ("momentum", "f8", 6),
        ("force", "f8", 6),  # what the drift and gravity take
    ]
)


class Dynamics:
    def __init__(self, mechanism: Mechanism) -> None:
        self.bodies = mechanism.bodies
        self.frames = np.zeros(len(self.bodies), FRAME)
        self.bias = np.zeros(BASE + len(self.bodies))
        self.inertia = np.zeros((len(self.bias), len(self.bias)))

    def update(self, position: Array, velocity: Array, base_wxyz: Array, gyroscope: Array) -> None:
        _update(self.bodies, self.frames, self.inertia, self.bias, position, velocity, base_wxyz, gyroscope)


@inner
def child_pose(body: Record, position: Vector, turn: Quaternion, angle: float) -> tuple[Vector, Quaternion]:
    """A body's pose from its parent's."""
    position = add(position, rotate(turn, vector(body.offset)))
    turn = compose(turn, quaternion(body.wxyz))
    travel = scaled(vector(body.axis), angle)
    if body.slides:
        return add(position, rotate(turn, travel)), turn
    return position, compose(turn, from_rotation_vector(travel))


@inner
def _momentum(frame: Record, velocity: Spatial) -> Spatial:
    (xx, yy, zz), (yz, zx, xy) = spatial(frame.inertia)
    spin, linear = velocity
    moment = vector(frame.moment)
    angular = dot((xx, xy, zx), spin), dot((xy, yy, yz), spin), dot((zx, yz, zz), spin)
    return add(angular, cross(moment, linear)), subtract(scaled(linear, frame.mass), cross(moment, spin))


@inner
def _outer(v: Vector) -> Spatial:
    return (v[0] * v[0], v[1] * v[1], v[2] * v[2]), (v[1] * v[2], v[2] * v[0], v[0] * v[1])


@inner
def _weigh(body: Record, frame: Record) -> None:
    turn = quaternion(frame.wxyz)
    centre = add(vector(frame.position), rotate(turn, vector(body.centre)))
    principal = compose(turn, quaternion(body.principal_wxyz))
    far = dot(centre, centre) * body.mass
    inertia = plus(((far, far, far), ZERO), _outer(centre), -body.mass)
    inertia = plus(inertia, _outer(rotate(principal, X)), body.inertia[0])
    inertia = plus(inertia, _outer(rotate(principal, Y)), body.inertia[1])
    put_spatial(frame.inertia, plus(inertia, _outer(rotate(principal, Z)), body.inertia[2]))
    frame.mass = body.mass
    put_vector(frame.moment, scaled(centre, body.mass))

    velocity = spatial(frame.velocity)
    drift = spatial(frame.drift)
    momentum = _momentum(frame, velocity)
    gyroscopic = add(cross(velocity[0], momentum[0]), cross(velocity[1], momentum[1])), cross(velocity[0], momentum[1])
    put_spatial(frame.momentum, momentum)
    put_spatial(frame.force, plus(_momentum(frame, (drift[0], add(drift[1], (0.0, 0.0, GRAVITY)))), gyroscopic, 1.0))


@kernel
def _update(
    bodies: Records, frames: Records, inertia: Array, bias: Array, angles: Array, rates: Array, wxyz: Array, gyro: Array
) -> None:
    put_quaternion(frames[0].wxyz, quaternion(wxyz))
    put_spatial(frames[0].velocity, (rotate(quaternion(wxyz), vector(gyro)), ZERO))
    for index in range(len(bodies)):
        body = bodies[index]
        frame = frames[index]
        if index:
            parent = frames[body.parent]
            rate = rates[index - 1]
            position, turn = child_pose(body, vector(parent.position), quaternion(parent.wxyz), angles[index - 1])
            axis = rotate(turn, vector(body.axis))
            screw = (ZERO, axis) if body.slides else (axis, cross(position, axis))
            spin, linear = spatial(parent.velocity)
            swept = cross(spin, screw[0]), add(cross(spin, screw[1]), cross(linear, screw[0]))
            put_vector(frame.position, position)
            put_quaternion(frame.wxyz, turn)
            put_spatial(frame.screw, screw)
            put_spatial(frame.velocity, plus((spin, linear), screw, rate))
            put_spatial(frame.drift, plus(spatial(parent.drift), swept, rate))
        _weigh(body, frame)

    for index in range(len(bodies) - 1, 0, -1):
        frame = frames[index]
        parent = frames[bodies[index].parent]
        row = BASE + index
        bias[row] = power(spatial(frame.screw), spatial(frame.force))
        force = _momentum(frame, spatial(frame.screw))
        carrier = index
        while carrier:
            inertia[row, BASE + carrier] = inertia[BASE + carrier, row] = power(spatial(frames[carrier].screw), force)
            carrier = bodies[carrier].parent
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
