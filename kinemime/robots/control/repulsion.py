"""The repulsive field, which keeps the arms out of the head, the trunk, the legs and each other."""

import math

import numpy as np

from kinemime.motion.compiled import inner, kernel
from kinemime.motion.geometry import (
    Array,
    Vector,
    add,
    cross,
    dot,
    length,
    rotate,
    scaled,
    subtract,
)
from kinemime.robots.control.dynamics import BASE
from kinemime.robots.control.mechanism import Mechanism
from kinemime.robots.control.servo import BARRIER_RATE
from kinemime.robots.control.spatial import (
    Record,
    Records,
    at_point,
    clamp,
    put_vector,
    quaternion,
    solve,
    spatial,
    vector,
)

_FIELD_REACH, _FIELD_GAP = 0.2, 0.001  # m
_BRAKING = 20.0  # m/s²

# A capsule in the world, and how many joints of each arm move it.
PLACED = np.dtype([("start", "f8", 3), ("along", "f8", 3), ("reach", "f8"), ("joints", "i8", 2)])


def describe_pairs(mechanism: Mechanism, arms: Records) -> tuple[Records, Array]:
    """Room for the placed capsules, and the pairs of them that an arm can part."""
    moved_by = np.zeros((len(mechanism.bodies), 2), np.int64)
    for body, parent in enumerate(mechanism.bodies["parent"][1:], 1):
        moved_by[body] = moved_by[parent] + (arms["bodies"] == body).any(axis=1)
    placed = np.zeros(len(mechanism.capsules), PLACED)
    placed["joints"] = moved_by[mechanism.capsules["body"]]
    first, second = placed["joints"][mechanism.pairs.T]
    return placed, np.ascontiguousarray(mechanism.pairs[(first != second).any(axis=1)], np.int64)


@kernel
def repel(frames: Records, capsules: Records, placed: Records, pairs: Array, arms: Records, wanted: Array) -> bool:
    """Push apart two parts that close in faster than they could stop, with no more force than that takes.

    Returns whether any needed a firm push.
    """
    pushed = False
    for index in range(len(capsules)):
        capsule, place = capsules[index], placed[index]
        frame = frames[capsule.body]
        start = add(vector(frame.position), rotate(quaternion(frame.wxyz), vector(capsule.start)))
        along = rotate(quaternion(frame.wxyz), subtract(vector(capsule.end), vector(capsule.start)))
        put_vector(place.start, start)
        put_vector(place.along, along)
        place.reach = capsule.radius + length(along) / 2
    for pair in range(len(pairs)):
        a, b = placed[pairs[pair, 0]], placed[pairs[pair, 1]]
        between = subtract(_along(a, 0.5), _along(b, 0.5))
        if dot(between, between) > (a.reach + b.reach + _FIELD_REACH) ** 2:
            continue
        on_a, on_b = _nearest(a, b)
        first, second, apart = capsules[pairs[pair, 0]], capsules[pairs[pair, 1]], subtract(on_a, on_b)
        gap, normal = length(apart) - first.radius - second.radius, scaled(apart, 1 / (length(apart) + 1e-9))
        if gap > _FIELD_REACH:
            continue
        speed_a, drift_a = _point_motion(frames[first.body], on_a, normal)
        speed_b, drift_b = _point_motion(frames[second.body], on_b, normal)
        room = gap - _FIELD_GAP
        allowed = min(max(room, -0.003) * BARRIER_RATE / 2, math.sqrt(2 * _BRAKING * abs(room)))
        lacking = -2 * BARRIER_RATE * (allowed + speed_a - speed_b) - (drift_a - drift_b)
        for side in range(2):
            arm, of_a, of_b = arms[side], a.joints[side], b.joints[side]
            for k in range(arm.count):
                lever = 0.0
                if min(of_a, of_b) <= k < max(of_a, of_b):
                    lever = dot(normal, at_point(spatial(frames[arm.bodies[k]].screw), on_a)) * (1 if k < of_a else -1)
                arm.torque[k] = arm.response[0, k] = lever
                lacking -= lever * wanted[BASE + arm.bodies[k]]
        if lacking > 0:
            _part(arms, lacking, wanted)
            pushed = pushed or lacking > _BRAKING / 10
    return pushed


@inner
def _part(arms: Records, acceleration: float, wanted: Array) -> None:
    """Shoulders and elbows do the work. A wrist would give way most readily, and be at its limit at once."""
    mobility = 0.02  # keeps the force finite where the arm has no leverage
    for side in range(2):
        arm = arms[side]
        solve(arm.inertia, arm.lifting, arm.response[0])
        for k in range(arm.lifting):
            mobility += arm.torque[k] * arm.response[0, k]
    for side in range(2):
        arm = arms[side]
        for k in range(arm.lifting):
            wanted[BASE + arm.bodies[k]] += arm.response[0, k] * acceleration / mobility


@inner
def _point_motion(frame: Record, point: Vector, normal: Vector) -> tuple[float, float]:
    velocity = at_point(spatial(frame.velocity), point)
    drift = add(at_point(spatial(frame.drift), point), cross(vector(frame.velocity), velocity))
    return dot(normal, velocity), dot(normal, drift)


@inner
def _along(capsule: Record, share: float) -> Vector:
    return add(vector(capsule.start), scaled(vector(capsule.along), share))


@inner
def _nearest(a: Record, b: Record) -> tuple[Vector, Vector]:
    u, v, w = vector(a.along), vector(b.along), subtract(vector(a.start), vector(b.start))
    uu, vv, uv = dot(u, u) + 1e-12, dot(v, v) + 1e-12, dot(u, v)
    s = clamp((uv * dot(v, w) - vv * dot(u, w)) / (uu * vv - uv * uv + 1e-15), 0.0, 1.0)
    t = clamp((uv * s + dot(v, w)) / vv, 0.0, 1.0)
    return _along(a, clamp((uv * t - dot(u, w)) / uu, 0.0, 1.0)), _along(b, t)
