"""One period's step of the commanded pose towards a goal, within every limit of motion.

The joints first get a wish: the velocity that heads for the goal, slides along whatever is in the way, and breaks no
limit. They then change towards it as fast as they may accelerate. Where that is not safe, they brake.
"""

import math

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner
from kinemime.robots.safety.cartesian_limits import hand_speed, opening
from kinemime.robots.safety.governor_records import Record

LAG = 0.03  # s by which the command trails a slow goal
_BRAKING_SHARE = 0.7
_SMOOTHING_SECONDS = 0.008
# A wish keeps this far inside what is checked, since the limits move as the robot does.
_WISHED_HAND_SHARE = 0.96
_WISHED_GAP_SHARE = 0.7
_RANGE_SHARE = 0.65
_BACKING_OFF = 0.02  # m/s out of a gap that is under its clearance
_PRECISION = 1e-4  # m/s
_AT_REST = 1e-9  # rad/s
_SWEEPS = 6
_SLOW_RAMP_SECONDS = 0.5
_CALM_SECONDS = 0.25
_RAMP_SECONDS = 1.0


@inner
def bound_joints(governor: Record) -> None:
    """A joint that is outside its range may only come back."""
    period = governor.period
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        braking = joint.acceleration
        stride = joint.acceleration * period
        joint.most = math.sqrt(stride**2 + 2 * braking * max(joint.upper - joint.position, 0.0)) - stride
        joint.least = stride - math.sqrt(stride**2 + 2 * braking * max(joint.position - joint.lower, 0.0))


@inner
def wish_for(governor: Record, goal: Array) -> None:
    lag = max(LAG, 2 * governor.period)
    is_hurried = False
    for index in range(governor.planned_count):
        joint = governor.joints[index]
        error = clamp(goal[index], joint.lower, joint.upper) - joint.position
        braking = joint.acceleration
        speed = min(abs(error) / lag, math.sqrt(2 * _BRAKING_SHARE * braking * abs(error)))
        joint.wish = _allowed(governor, joint, math.copysign(speed, error))
        is_hurried = is_hurried or speed > 0.8 * governor.speed_scale * joint.speed
    _quicken(governor, is_hurried)
    for index in range(governor.hand_count):
        hand = governor.hands[index]
        share = _WISHED_HAND_SHARE * governor.hand_speed / (hand_speed(governor, hand, 1.0, 0.0) + 1e-12)
        if share < 1:
            _scale_wishes(governor, hand, share)
    if governor.row_count:
        _slide(governor)


@inner
def _allowed(governor: Record, joint: Record, velocity: float) -> float:
    top = governor.speed_scale * joint.speed
    rate = 1 / governor.braking_seconds
    least = (joint.lower - joint.position) * rate
    most = (joint.upper - joint.position) * rate
    return clamp(velocity, clamp(least, -top, 0.0), clamp(most, 0.0, top))


@inner
def _quicken(governor: Record, is_hurried: bool) -> None:
    """The pace stays slow until the goal has been caught up with."""
    if governor.speed_scale < governor.slow_pace:
        step = governor.slow_pace * governor.period / _SLOW_RAMP_SECONDS
        governor.speed_scale = min(governor.speed_scale + step, governor.slow_pace)
        governor.calm_seconds = 0.0
    elif governor.slow_seconds > 0:
        governor.calm_seconds = 0.0 if is_hurried else governor.calm_seconds + governor.period
        has_caught_up = governor.calm_seconds > _CALM_SECONDS and math.isfinite(governor.slow_seconds)
        governor.slow_seconds = 0.0 if has_caught_up else governor.slow_seconds - governor.period
    else:
        governor.speed_scale = min(governor.speed_scale + governor.period / _RAMP_SECONDS, 1.0)


@inner
def _scale_wishes(governor: Record, row: Record, share: float) -> None:
    for term in range(row.count):
        governor.joints[row.terms[term].joint].wish *= share


@inner
def _slide(governor: Record) -> None:
    """Projects the wishes on each gap's row in turn. Joints that find no way along stay where they are."""
    for sweep in range(_SWEEPS):
        is_settled = True
        for index in range(governor.row_count):
            row = governor.rows[index]
            size = 1e-6
            lacking = min(_WISHED_GAP_SHARE * row.bound, _BACKING_OFF) - opening(governor, row, 1.0, 0.0)
            if lacking > _PRECISION / 2:
                is_settled = False
                governor.is_hindered |= row.is_own
                for term in range(row.count):
                    joint = governor.joints[row.terms[term].joint]
                    rate = row.terms[term].rate
                    size += rate**2 if _allowed(governor, joint, joint.wish + rate) != joint.wish else 0.0
                for term in range(row.count):
                    joint = governor.joints[row.terms[term].joint]
                    joint.wish = _allowed(governor, joint, joint.wish + row.terms[term].rate * lacking / size)
        if is_settled and not sweep:
            return
        if is_settled:
            break
    index = 0
    while index < governor.row_count:
        row = governor.rows[index]
        index = index + 1
        if opening(governor, row, 1.0, 0.0) < min(row.bound, 0.0) - _PRECISION:
            _scale_wishes(governor, row, 0.0)
            index = 0
    share = 1.0
    for index in range(governor.hand_count):
        speed = hand_speed(governor, governor.hands[index], 1.0, 0.0)
        share = min(share, _WISHED_HAND_SHARE * governor.hand_speed / (speed + 1e-12))
    for index in range(governor.joint_count):
        governor.joints[index].wish *= share


@inner
def advance(governor: Record, has_goal: bool) -> None:
    """Tries each joint at its own best, then all in step, then braking in step, which keeps to the path."""
    for attempt in range(0 if has_goal else 2, 3):
        share = 1.0 if attempt == 2 else min(governor.period / _SMOOTHING_SECONDS, 1.0)
        for index in range(governor.joint_count if attempt else 0):
            joint = governor.joints[index]
            joint.wish = joint.wish if attempt == 1 else 0.0
            share = min(share, joint.acceleration * governor.period / (abs(joint.wish - joint.velocity) + 1e-300))
        for index in range(governor.joint_count):
            joint = governor.joints[index]
            velocity = clamp(joint.velocity + share * (joint.wish - joint.velocity), joint.least, joint.most)
            stride = joint.acceleration * governor.period
            joint.next = clamp(velocity, joint.velocity - stride, joint.velocity + stride)
        if _is_safe(governor):
            break
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        joint.velocity = joint.next if abs(joint.next) > _AT_REST else 0.0
        joint.position += joint.velocity * governor.period


@inner
def _is_safe(governor: Record) -> bool:
    is_safe = True
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        stride = _RANGE_SHARE * governor.braking_seconds * joint.next
        is_safe &= (
            min(joint.lower - joint.position, 0.0) - 1e-9 <= stride <= max(joint.upper - joint.position, 0.0) + 1e-9
        )
    for index in range(governor.hand_count):
        is_safe &= hand_speed(governor, governor.hands[index], 0.0, 1.0) <= governor.hand_speed
    for index in range(governor.row_count):
        row = governor.rows[index]
        is_safe &= opening(governor, row, 0.0, 1.0) >= min(row.bound, 0.0) - _PRECISION
    return is_safe
