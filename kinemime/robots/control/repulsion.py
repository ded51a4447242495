"""The repulsive field, which keeps the arms out of the head, the trunk, the legs and each other."""

import math

import numpy as np

from kinemime.common.cholesky import cholesky_solve
from kinemime.common.geometry import (
    Array,
    Vector,
    add,
    clamp,
    cross,
    dot,
    length,
    put_vector,
    quaternion,
    rotate,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inner
from kinemime.robots.control.joint_servo import BARRIER_RATE
from kinemime.robots.dynamics.mechanism import CollisionCapsule, Mechanism
from kinemime.robots.dynamics.rigid_body import BASE
from kinemime.robots.dynamics.spatial import Record, Records, at_point, spatial

_FIELD_REACH = 0.2  # m
_FIELD_GAP = 0.001  # m
_BRAKING = 20.0  # m/s²

_SPARE_SPEED = 1.0  # m/s: parts that could close in this much faster, and still stop, need not be measured

PLACED = np.dtype(
    [
        ("capsule", CollisionCapsule.dtype),
        ("joints", "i8", 2),  # how many of each arm's move it
        # In the world.
        ("start", "f8", 3),
        ("along", "f8", 3),
        ("speed", "f8"),  # of its faster end
        ("travelled", "f8"),  # the most that any of its points has, in all
    ]
)
# Two capsules that an arm can part. They are at least `clear` apart, less what both have travelled.
PAIR = np.dtype([("first", "i8"), ("second", "i8"), ("clear", "f8")])


def describe_pairs(mechanism: Mechanism, arms: Records) -> tuple[Records, Records]:
    moved_by = np.zeros((len(mechanism.bodies), 2), np.int64)
    for body, parent in enumerate(mechanism.bodies["parent"][1:], 1):
        moved_by[body] = moved_by[parent] + (arms["bodies"] == body).any(axis=1)
    placed = np.zeros(len(mechanism.capsules), PLACED)
    placed["capsule"] = mechanism.capsules
    placed["joints"] = moved_by[mechanism.capsules["body"]]
    first, second = placed["joints"][mechanism.pairs.T]
    return placed, np.array([(*pair, 0.0) for pair in mechanism.pairs[(first != second).any(axis=1)]], PAIR)


@inner
def place_capsules(frames: Records, placed: Records, period: float) -> None:
    for index in range(len(placed)):
        place = placed[index]
        capsule = place.capsule
        frame = frames[place.capsule.body]
        start = add(vector(frame.position), rotate(quaternion(frame.wxyz), vector(capsule.start)))
        along = rotate(quaternion(frame.wxyz), subtract(vector(capsule.end), vector(capsule.start)))
        near = subtract(start, vector(place.start))
        far = add(near, subtract(along, vector(place.along)))
        moved = math.sqrt(max(dot(near, near), dot(far, far)))
        place.speed = moved / period
        place.travelled = place.travelled + moved
        put_vector(place.start, start)
        put_vector(place.along, along)


@inner
def repel(frames: Records, placed: Records, pairs: Records, arms: Records, wanted: Array) -> bool:
    """Push apart two parts that close in faster than they could stop, with no more force than that takes.

    Returns whether any needed a firm push.
    """
    pushed = False
    for index in range(len(pairs)):
        pair = pairs[index]
        a, b = placed[pair.first], placed[pair.second]
        closing = a.speed + b.speed + _SPARE_SPEED
        needed = min(max(closing * (2 / BARRIER_RATE), closing**2 / (2 * _BRAKING)), _FIELD_REACH)
        if pair.clear - a.travelled - b.travelled > needed:
            continue
        on_a, on_b = _nearest(a, b)
        first = a.capsule
        second = b.capsule
        apart = subtract(on_a, on_b)
        gap = length(apart) - first.radius - second.radius
        normal = scaled(apart, 1 / (length(apart) + 1e-9))
        pair.clear = gap + a.travelled + b.travelled
        if gap > needed:
            continue
        speed_a, drift_a = _point_motion(frames[first.body], on_a, normal)
        speed_b, drift_b = _point_motion(frames[second.body], on_b, normal)
        room = gap - _FIELD_GAP
        allowed = min(max(room, -0.003) * BARRIER_RATE / 2, math.sqrt(2 * _BRAKING * abs(room)))
        lacking = -2 * BARRIER_RATE * (allowed + speed_a - speed_b) - (drift_a - drift_b)
        for side in range(2):
            arm = arms[side]
            of_a = a.joints[side]
            of_b = b.joints[side]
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
        cholesky_solve(arm.inertia, arm.lifting, arm.response[0])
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
    uu = dot(u, u) + 1e-12
    vv = dot(v, v) + 1e-12
    uv = dot(u, v)
    s = clamp((uv * dot(v, w) - vv * dot(u, w)) / (uu * vv - uv * uv + 1e-15), 0.0, 1.0)
    t = clamp((uv * s + dot(v, w)) / vv, 0.0, 1.0)
    return _along(a, clamp((uv * t - dot(u, w)) / uu, 0.0, 1.0)), _along(b, t)
