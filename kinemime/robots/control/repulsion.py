"""Self-collision avoidance: a repulsive field that keeps the arms out of the head, trunk, legs and each other."""

import math
from typing import Annotated

import numpy as np

from kinemime.common.cholesky import cholesky_solve
from kinemime.common.geometry import (
    Array,
    Indices,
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
from kinemime.common.records import Record, Records
from kinemime.robots.control.impedance import Arm
from kinemime.robots.dynamics.actuators import BARRIER_RATE
from kinemime.robots.dynamics.mechanism import CollisionCapsule, Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, BodyState
from kinemime.robots.dynamics.spatial import at_point, spatial

_FIELD_RANGE = 0.2  # m
_MIN_GAP = 0.001  # m
# A balancing leg is not where inverse kinematics has it, so only its capsules guard it. They are thinner than it.
_LEG_MARGIN = 0.021  # leg lengths
_BRAKING = 20.0  # m/s²
_SPARE_SPEED = 1.0  # m/s: capsules that could close in this much faster, and still stop, need not be measured


class MovingCapsule(Record):
    local: CollisionCapsule
    arm_joints: Annotated[Indices, 2]  # how many of each arm's joints move it
    # In the frame of `rigid_body`.
    start: Annotated[Array, 3]
    segment: Annotated[Array, 3]  # from its start to its end
    speed: float  # of its faster end
    travelled: float  # a bound on the path length of any of its points so far


class CapsulePair(Record):
    """Two capsules that an arm can separate."""

    first: int
    second: int
    gap_bound: float  # their gap is at least this, less what both have travelled


def describe_capsules(mechanism: Mechanism, arms: Records[Arm]) -> tuple[Records[MovingCapsule], Records[CapsulePair]]:
    moved_by = np.zeros((len(mechanism.bodies), 2), np.int64)
    for body, parent in enumerate(mechanism.bodies["parent"][1:], 1):
        moved_by[body] = moved_by[parent] + (arms["bodies"] == body).any(axis=1)
    capsules = MovingCapsule.zeros(len(mechanism.capsules))
    capsules["local"] = mechanism.capsules
    for leg in mechanism.robot.anatomy.legs if mechanism.stands_free else ():
        is_on_leg = np.isin(mechanism.capsules["body"], mechanism.bodies_of(leg.joints))
        capsules["local"]["radius"] += _LEG_MARGIN * sum(leg.lengths) * is_on_leg
    capsules["arm_joints"] = moved_by[mechanism.capsules["body"]]
    first, second = capsules["arm_joints"][mechanism.pairs.T]
    separable = mechanism.pairs[(first != second).any(axis=1)]
    pairs = CapsulePair.zeros(len(separable))
    pairs["first"], pairs["second"] = separable.T
    return capsules, pairs


@inner
def update_capsules(frames: Records[BodyState], capsules: Records[MovingCapsule], period: float) -> None:
    for index in range(len(capsules)):
        capsule = capsules[index]
        local = capsule.local
        frame = frames[local.body]
        start = add(vector(frame.position), rotate(quaternion(frame.wxyz), vector(local.start)))
        segment = rotate(quaternion(frame.wxyz), subtract(vector(local.end), vector(local.start)))
        start_moved = subtract(start, vector(capsule.start))
        end_moved = add(start_moved, subtract(segment, vector(capsule.segment)))
        moved = math.sqrt(max(dot(start_moved, start_moved), dot(end_moved, end_moved)))
        capsule.speed = moved / period
        capsule.travelled += moved
        put_vector(capsule.start, start)
        put_vector(capsule.segment, segment)


@inner
def repel(
    frames: Records[BodyState],
    capsules: Records[MovingCapsule],
    pairs: Records[CapsulePair],
    arms: Records[Arm],
    acceleration: Array,
) -> bool:
    """Push apart capsules that close in faster than they could stop, with no more force than that takes.

    Returns whether any needed a firm push.
    """
    pushed = False
    for index in range(len(pairs)):
        pair = pairs[index]
        a = capsules[pair.first]
        b = capsules[pair.second]
        closing = a.speed + b.speed + _SPARE_SPEED
        stopping_distance = min(max(closing * (2 / BARRIER_RATE), closing**2 / (2 * _BRAKING)), _FIELD_RANGE)
        if pair.gap_bound - a.travelled - b.travelled > stopping_distance:
            continue
        on_a, on_b = _closest_points(a, b)
        apart = subtract(on_a, on_b)
        gap = length(apart) - a.local.radius - b.local.radius
        normal = scaled(apart, 1 / (length(apart) + 1e-9))
        pair.gap_bound = gap + a.travelled + b.travelled
        if gap > stopping_distance:
            continue
        speed_a, drift_a = _motion_along(frames[a.local.body], on_a, normal)
        speed_b, drift_b = _motion_along(frames[b.local.body], on_b, normal)
        room = gap - _MIN_GAP
        max_closing = min(max(room, -0.003) * BARRIER_RATE / 2, math.sqrt(2 * _BRAKING * abs(room)))
        shortfall = -2 * BARRIER_RATE * (max_closing + speed_a - speed_b) - (drift_a - drift_b)
        for side in range(2):
            arm = arms[side]
            moving_a = a.arm_joints[side]
            moving_b = b.arm_joints[side]
            for k in range(arm.joint_count):
                lever = 0.0
                if min(moving_a, moving_b) <= k < max(moving_a, moving_b):
                    sign = 1 if k < moving_a else -1
                    lever = sign * dot(normal, at_point(spatial(frames[arm.bodies[k]].screw), on_a))
                arm.gap_jacobian[k] = lever
                shortfall -= lever * acceleration[BASE + arm.bodies[k]]
        if shortfall > 0:
            _open_gap(arms, shortfall, acceleration)
            pushed |= shortfall > _BRAKING / 10
    return pushed


@inner
def _open_gap(arms: Records[Arm], gap_acceleration: float, acceleration: Array) -> None:
    """Shoulders and elbows do the work. A wrist would give way most readily, and be at its limit at once."""
    mobility = 0.02  # keeps the force finite where the arm has no leverage
    for side in range(2):
        arm = arms[side]
        for k in range(arm.joints_before_wrist):
            arm.gap_response[k] = arm.gap_jacobian[k]
        cholesky_solve(arm.inertia_factor, arm.joints_before_wrist, arm.gap_response)
        for k in range(arm.joints_before_wrist):
            mobility += arm.gap_jacobian[k] * arm.gap_response[k]
    for side in range(2):
        arm = arms[side]
        for k in range(arm.joints_before_wrist):
            acceleration[BASE + arm.bodies[k]] += arm.gap_response[k] * gap_acceleration / mobility


@inner
def _motion_along(frame: BodyState, point: Vector, normal: Vector) -> tuple[float, float]:
    """The velocity and the drift acceleration of a point on a body, along a unit vector."""
    velocity = at_point(spatial(frame.velocity), point)
    drift = add(at_point(spatial(frame.drift), point), cross(vector(frame.velocity), velocity))
    return dot(normal, velocity), dot(normal, drift)


@inner
def _point_on(capsule: MovingCapsule, fraction: float) -> Vector:
    return add(vector(capsule.start), scaled(vector(capsule.segment), fraction))


@inner
def _closest_points(a: MovingCapsule, b: MovingCapsule) -> tuple[Vector, Vector]:
    """On the two capsules' segments."""
    u = vector(a.segment)
    v = vector(b.segment)
    w = subtract(vector(a.start), vector(b.start))
    uu = dot(u, u) + 1e-12
    vv = dot(v, v) + 1e-12
    uv = dot(u, v)
    s = clamp((uv * dot(v, w) - vv * dot(u, w)) / (uu * vv - uv * uv + 1e-15), 0.0, 1.0)
    t = clamp((uv * s + dot(v, w)) / vv, 0.0, 1.0)
    return _point_on(a, clamp((uv * t - dot(u, w)) / uu, 0.0, 1.0)), _point_on(b, t)
