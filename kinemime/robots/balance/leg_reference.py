"""What a Target asks of the legs: how high the pelvis is, where the weight goes, where to walk, and when to step."""

import math

from kinemime.common.geometry import Vector, add, clamp, rotate, scaled, unwrap_angle, vector
from kinemime.common.jit import inner
from kinemime.motion.channels import FOOT_CONTACTS, HEADING, LEG, ROOT
from kinemime.motion.contacts import is_foot_lifted
from kinemime.motion.segment_rotations import leg_directions, pelvis_rotation
from kinemime.motion.target import IN_STEP, OWN_RHYTHM, sample_features, sample_rows
from kinemime.robots.balance.balance_records import Balance, Foot, LegReference, Stance
from kinemime.robots.balance.planar import limit_length, planar, planar_dot
from kinemime.robots.dynamics.reference import TargetTables

# s: how far ahead the Target is read. A step must be seen early, for the weight to shift in time.
_STEP_PREVIEW = 0.25
_POSTURE_PREVIEW = 0.1
_OVERDUE = 1.8  # step intervals
_MIN_STEP_INTERVAL = 0.5  # s
_MAX_STEP_INTERVAL = 1.4  # s
# How far behind the performer is still worth catching up.
_MAX_LAG = 0.6  # leg lengths
_MAX_WALKING_LAG = 2.0  # the same while the performer walks
_HURRYING_LAG = 0.65  # between those two, so that only a walk is hurried after
_MAX_YAW_LAG = 1.6  # rad
_BRISK_SPEED = 0.7  # leg lengths a second, which steps of the ordinary pace cannot match


@inner
def update_leg_reference(target: TargetTables, now: float, balance: Balance) -> None:
    legs = balance.legs
    stance = balance.stance
    feet = balance.feet

    index = _sample(target, now + _STEP_PREVIEW, legs)
    left = _sole_position(legs, feet[0], 0)
    right = _sole_position(legs, feet[1], 1)
    _detect_step(legs, stance, 0, (left[2] - right[2]) / stance.leg_length)
    _detect_step(legs, stance, 1, (right[2] - left[2]) / stance.leg_length)
    _follow_path(legs, stance, _gait_at(target, index) == IN_STEP)

    index = _sample(target, now + _POSTURE_PREVIEW, legs)
    left = _sole_position(legs, feet[0], 0)
    right = _sole_position(legs, feet[1], 1)
    apart = planar(left) - planar(right)
    legs.height = -min(left[2], right[2])
    legs.width = apart.imag
    # With the feet together, a small sway would seem a large shift.
    squared_distance = max(planar_dot(apart, apart), (0.2 * stance.leg_length) ** 2)
    legs.left_share = 0.5 - planar_dot(planar(left) + planar(right), apart) / 2 / squared_distance

    # A walk goes on by itself where the performer's steps fail to come, as when the legs are hidden.
    gait = _gait_at(target, index)
    is_overdue = legs.since_request > _OVERDUE * max(legs.step_interval, _MIN_STEP_INTERVAL)
    legs.is_self_paced = gait == OWN_RHYTHM or (gait == IN_STEP and is_overdue and not legs.is_hurrying)
    legs.is_walking = gait > 0
    legs.since_request += stance.period


@inner
def _gait_at(target: TargetTables, index: float) -> float:
    return target.gait[int(index)] if len(target.gait) else 0.0


@inner
def _sample(target: TargetTables, time: float, legs: LegReference) -> float:
    """Read the features, with an unseen pelvis or leg at rest. Returns the fractional sample index."""
    index = sample_features(target.time, target.values, target.rates, time, legs.features, legs.feature_rates)
    sample_rows(target.presence, index, legs.presence)
    for channel in (HEADING + 1, HEADING + 2):
        legs.features[channel] *= legs.presence[channel]
    for channel in range(LEG[0], LEG[1] + 4):
        legs.features[channel] *= legs.presence[channel]
    return index


@inner
def _sole_position(legs: LegReference, foot: Foot, side: int) -> Vector:
    """Where the performer's leg would put the robot's sole, from the middle of the hips, in the heading's frame."""
    thigh, shin = leg_directions(legs.features, side)
    ankle = add(vector(foot.hip), add(scaled(thigh, foot.thigh_length), scaled(shin, foot.shin_length)))
    return add(rotate(pelvis_rotation(legs.features), ankle), (0.0, 0.0, -foot.ankle[2]))


@inner
def _detect_step(legs: LegReference, stance: Stance, side: int, above_other: float) -> None:
    """A foot that leaves the floor while the other stays, or rises well above the other, requests one step."""
    own = FOOT_CONTACTS + side
    other = FOOT_CONTACTS + 1 - side
    was_lifted = legs.is_lifted[side] > 0
    is_lifted = is_foot_lifted(above_other, was_lifted)  # all that a written score without contacts tells
    if legs.presence[own] > 0.5:
        is_lifted = legs.features[own] < 0.5 and (was_lifted or legs.features[other] >= 0.5 or is_lifted)
    if is_lifted and not was_lifted:
        legs.request_age[side] = 0.0
        legs.lift[side] = 0.0
        legs.step_interval = min(legs.since_request, _MAX_STEP_INTERVAL)
        legs.since_request = 0.0
    elif legs.request_age[side] >= 0:
        legs.request_age[side] += stance.period
    legs.is_lifted[side] = is_lifted
    if is_lifted:
        legs.lift[side] = max(legs.lift[side], above_other * stance.leg_length)


@inner
def _follow_path(legs: LegReference, stance: Stance, is_in_step: bool) -> None:
    """Follow the performer's path and heading. The robot gives up what it falls too far behind on."""
    is_seen = legs.presence[ROOT] > 0.5
    xy = complex(legs.features[ROOT], legs.features[ROOT + 1]) * stance.leg_length
    velocity = complex(legs.feature_rates[ROOT], legs.feature_rates[ROOT + 1]) * stance.leg_length
    max_lag = (_MAX_WALKING_LAG if is_in_step else _MAX_LAG) * stance.leg_length if is_seen else 0.0
    legs.xy = stance.middle + limit_length(legs.origin + xy - stance.middle, max_lag)
    legs.origin = legs.xy - xy
    legs.velocity = velocity if is_seen else 0j
    is_brisk = is_in_step and planar_dot(legs.velocity, stance.facing) > _BRISK_SPEED * stance.leg_length
    legs.is_hurrying = is_brisk or abs(legs.xy - stance.middle) > _HURRYING_LAG * stance.leg_length
    if legs.presence[HEADING] > 0.5:
        yaw = unwrap_angle(legs.features[HEADING], stance.yaw + legs.yaw_bias)
        legs.yaw = stance.yaw + clamp(yaw - stance.yaw, -_MAX_YAW_LAG, _MAX_YAW_LAG)
        # Remember which way round the performer went, until the other way is clearly shorter.
        legs.yaw_bias = clamp(yaw - stance.yaw, -math.pi / 4, math.pi / 4)
