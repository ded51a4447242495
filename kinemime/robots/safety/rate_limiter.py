"""One period's step of the commanded pose towards a goal, within every limit of motion.

Each joint first gets a desired velocity, which heads for the goal, slides along whatever is in the way, and breaks no
limit. The joints then accelerate towards those as fast as they may. Where that is not safe, they brake.
"""

import math

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner
from kinemime.robots.safety.cartesian_limits import DESIRED, NEXT, gap_rate, hand_speed
from kinemime.robots.safety.governor_records import GovernedJoint, GovernorState, SparseJacobian

LAG = 0.03  # s by which the command trails a slow goal
_BRAKING_SHARE = 0.7
_SMOOTHING_SECONDS = 0.008
# Desired velocities keep this far inside what is checked, since the limits move as the robot does.
_DESIRED_HAND_SHARE = 0.96
_DESIRED_GAP_SHARE = 0.7
_RANGE_SHARE = 0.65
_BACK_OFF_SPEED = 0.02  # m/s out of a gap that is under its clearance
_TOLERANCE = 1e-4  # m/s
_AT_REST = 1e-9  # rad/s
_PROJECTION_ITERATIONS = 6
_SLOW_RAMP_SECONDS = 0.5
_CAUGHT_UP_SECONDS = 0.25
_RAMP_SECONDS = 1.0
# The ways to make a step, in the order in which they are tried.
_INDEPENDENT = 0  # each joint accelerates as fast as it may
_SYNCHRONIZED = 1  # all at the pace of the slowest
_BRAKING = 2  # all brake together, which keeps to the path


@inner
def update_velocity_bounds(governor: GovernorState) -> None:
    """The velocities from which each joint can stop inside its range. One that is outside may only come back."""
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        change = joint.acceleration * governor.period
        room_above = max(joint.upper - joint.position, 0.0)
        room_below = max(joint.position - joint.lower, 0.0)
        joint.max_velocity = math.sqrt(change**2 + 2 * joint.acceleration * room_above) - change
        joint.min_velocity = change - math.sqrt(change**2 + 2 * joint.acceleration * room_below)


@inner
def choose_desired_velocities(governor: GovernorState, goal: Array) -> None:
    """`goal` has an angle in rad for each planned joint."""
    lag = max(LAG, 2 * governor.period)
    is_behind = False
    for index in range(governor.planned_count):
        joint = governor.joints[index]
        error = clamp(goal[index], joint.lower, joint.upper) - joint.position
        speed = min(abs(error) / lag, math.sqrt(2 * _BRAKING_SHARE * joint.acceleration * abs(error)))
        joint.desired_velocity = _limited(governor, joint, math.copysign(speed, error))
        is_behind = is_behind or speed > 0.8 * governor.speed_scale * joint.speed
    _ramp_speed_scale(governor, is_behind)
    for index in range(governor.hand_count):
        hand = governor.hands[index]
        share = _hand_share(governor, hand)
        if share < 1:
            _scale_desired(governor, hand, share)
    if governor.gap_count and _project_on_gaps(governor):
        _stop_violators(governor)
        _scale_for_hands(governor)


@inner
def _limited(governor: GovernorState, joint: GovernedJoint, velocity: float) -> float:
    """Within the speed limit, and the velocity damper at each end of the range."""
    top = governor.speed_scale * joint.speed
    rate = 1 / governor.braking_seconds
    lowest = (joint.lower - joint.position) * rate
    highest = (joint.upper - joint.position) * rate
    return clamp(velocity, clamp(lowest, -top, 0.0), clamp(highest, 0.0, top))


@inner
def _ramp_speed_scale(governor: GovernorState, is_behind: bool) -> None:
    """The slow start lasts until the command has caught up with the goal."""
    if governor.speed_scale < governor.slow_scale:
        step = governor.slow_scale * governor.period / _SLOW_RAMP_SECONDS
        governor.speed_scale = min(governor.speed_scale + step, governor.slow_scale)
        governor.caught_up_seconds = 0.0
    elif governor.slow_seconds > 0:
        governor.caught_up_seconds = 0.0 if is_behind else governor.caught_up_seconds + governor.period
        has_caught_up = governor.caught_up_seconds > _CAUGHT_UP_SECONDS and math.isfinite(governor.slow_seconds)
        governor.slow_seconds = 0.0 if has_caught_up else governor.slow_seconds - governor.period
    else:
        governor.speed_scale = min(governor.speed_scale + governor.period / _RAMP_SECONDS, 1.0)


@inner
def _hand_share(governor: GovernorState, hand: SparseJacobian) -> float:
    """The share of the desired velocities that keeps this hand within its speed limit."""
    return _DESIRED_HAND_SHARE * governor.hand_speed / (hand_speed(governor, hand, DESIRED) + 1e-12)


@inner
def _scale_desired(governor: GovernorState, jacobian: SparseJacobian, share: float) -> None:
    for entry in range(jacobian.count):
        governor.joints[jacobian.entries[entry].joint].desired_velocity *= share


@inner
def _project_on_gaps(governor: GovernorState) -> bool:
    """Projected Gauss-Seidel, of the desired velocities on each gap's constraint. Returns whether any changed."""
    for iteration in range(_PROJECTION_ITERATIONS):
        has_converged = True
        for index in range(governor.gap_count):
            gap = governor.gaps[index]
            violation = min(_DESIRED_GAP_SHARE * gap.min_rate, _BACK_OFF_SPEED) - gap_rate(governor, gap, DESIRED)
            if violation > _TOLERANCE / 2:
                has_converged = False
                governor.is_hindered |= gap.is_self_collision
                _project(governor, gap, violation)
        if has_converged:
            return iteration > 0
    return True


@inner
def _project(governor: GovernorState, gap: SparseJacobian, violation: float) -> None:
    """The joints that are not saturated share the correction."""
    squared_norm = 1e-6
    for index in range(gap.count):
        joint = governor.joints[gap.entries[index].joint]
        rate = gap.entries[index].rate
        if _limited(governor, joint, joint.desired_velocity + rate) != joint.desired_velocity:
            squared_norm += rate**2
    for index in range(gap.count):
        joint = governor.joints[gap.entries[index].joint]
        correction = gap.entries[index].rate * violation / squared_norm
        joint.desired_velocity = _limited(governor, joint, joint.desired_velocity + correction)


@inner
def _stop_violators(governor: GovernorState) -> None:
    """The joints of a gap that still closes too fast stay where they are. That may affect any other gap."""
    index = 0
    while index < governor.gap_count:
        gap = governor.gaps[index]
        index += 1
        if gap_rate(governor, gap, DESIRED) < min(gap.min_rate, 0.0) - _TOLERANCE:
            _scale_desired(governor, gap, 0.0)
            index = 0


@inner
def _scale_for_hands(governor: GovernorState) -> None:
    """All joints alike, which keeps the gaps' constraints satisfied."""
    share = 1.0
    for index in range(governor.hand_count):
        share = min(share, _hand_share(governor, governor.hands[index]))
    for index in range(governor.joint_count):
        governor.joints[index].desired_velocity *= share


@inner
def advance(governor: GovernorState, has_goal: bool) -> None:
    """Integrate one period, in the first way that is safe. With no goal, brake."""
    for way in range(_INDEPENDENT if has_goal else _BRAKING, _BRAKING + 1):
        share = 1.0 if way == _BRAKING else min(governor.period / _SMOOTHING_SECONDS, 1.0)
        if way >= _SYNCHRONIZED:
            for index in range(governor.joint_count):
                joint = governor.joints[index]
                if way == _BRAKING:
                    joint.desired_velocity = 0.0
                needed = abs(joint.desired_velocity - joint.velocity) + 1e-300
                share = min(share, joint.acceleration * governor.period / needed)
        for index in range(governor.joint_count):
            joint = governor.joints[index]
            velocity = joint.velocity + share * (joint.desired_velocity - joint.velocity)
            velocity = clamp(velocity, joint.min_velocity, joint.max_velocity)
            change = joint.acceleration * governor.period
            joint.next_velocity = clamp(velocity, joint.velocity - change, joint.velocity + change)
        if _is_next_step_safe(governor):
            break
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        joint.velocity = joint.next_velocity if abs(joint.next_velocity) > _AT_REST else 0.0
        joint.position += joint.velocity * governor.period


@inner
def _is_next_step_safe(governor: GovernorState) -> bool:
    is_safe = True
    for index in range(governor.joint_count):
        joint = governor.joints[index]
        travel = _RANGE_SHARE * governor.braking_seconds * joint.next_velocity
        is_safe &= travel >= min(joint.lower - joint.position, 0.0) - 1e-9
        is_safe &= travel <= max(joint.upper - joint.position, 0.0) + 1e-9
    for index in range(governor.hand_count):
        is_safe &= hand_speed(governor, governor.hands[index], NEXT) <= governor.hand_speed
    for index in range(governor.gap_count):
        gap = governor.gaps[index]
        is_safe &= gap_rate(governor, gap, NEXT) >= min(gap.min_rate, 0.0) - _TOLERANCE
    return is_safe
