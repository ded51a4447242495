"""Capture-point footstep planning: when and where to step, and where the centre of mass must go meanwhile.

The capture point diverges from the CMP at the rate omega, so a step can be aimed at where it will be.
"""

import math
from typing import NamedTuple

from kinemime.common.geometry import ZERO, clamp, put_vector, vector
from kinemime.common.jit import inner
from kinemime.common.records import Records
from kinemime.motion.channels import SIDE_SIGNS
from kinemime.robots.balance.balance_records import (
    SHIFTING,
    STANDING,
    SWINGING,
    Balance,
    Foot,
    Gait,
    GaitOscillator,
    LegReference,
    Stance,
)
from kinemime.robots.balance.foot_control import MAX_FOOT_ACCELERATION, control_stance_foot, control_swing_foot
from kinemime.robots.balance.gait_oscillator import mute_oscillator, sideways_shift, unloaded_side, update_oscillator
from kinemime.robots.balance.planar import limit_length, planar_direction
from kinemime.robots.balance.support_polygon import distance_outside_support, project_onto_sole, project_onto_support

# Times in units of 1/omega, so that a small robot steps faster.
_SWING_TIME = 1.25
_MIN_WALKING_SWING_TIME = 0.75
_MIN_SWING_TIME = 0.5
_SHIFT_TIME = 0.3
_GRACE_TIME = 0.8  # over which the grace distance shrinks
_TIMEOUT = 0.7  # s that a request to step, or a shift of weight, may wait
_COP_OFFSET_SECONDS = 3.0
_MAX_PELVIS_ERROR = 0.45  # rad: one leg could not right more, so only a recovery step is begun then
# Lengths in leg lengths.
_MAX_REACH = 0.82
_MIN_LIFT = 0.05
_MAX_LIFT = 0.1
MAX_STEPPING_SQUAT = 0.12
_GRACE_DISTANCE = 0.015  # by which the capture point may leave the support polygon with no step
_MAX_COP_OFFSET = 0.06
_MAX_BACKWARD_STRIDE = 0.18
_MIN_TURNING_STRIDE = 0.3  # as a share of the stride


class _Pace(NamedTuple):
    """The limits of a step. Lengths are in leg lengths."""

    forward: float
    sideways: float
    stride_change: float  # from one step to the next
    width: float
    min_width: float  # as a share of the distance between the hips
    slowing: float  # the share of the stride that is given up for each radian of turning
    shift_speed: float  # of the weight: distances between the feet in 1/omega
    foot_acceleration: float  # m/s²


_ORDINARY = _Pace(
    forward=0.36,
    sideways=0.07,
    stride_change=0.14,
    width=0.36,
    min_width=1.0,
    slowing=0.0,
    shift_speed=0.6,
    foot_acceleration=16.0,
)
# Long steps are safe only if they are narrow and nearly straight.
_HURRIED = _Pace(
    forward=0.6,
    sideways=0.035,
    stride_change=0.2,
    width=0.25,
    min_width=0.78,
    slowing=0.6,
    shift_speed=0.9,
    foot_acceleration=20.0,
)


@inner
def plan_steps(balance: Balance) -> None:
    """One period of the gait's state machine. Sets the ankle modules' reference, and each foot's acceleration."""
    stance = balance.stance
    feet = balance.feet
    legs = balance.legs
    gait = balance.gait
    gait.time += stance.period
    update_oscillator(balance.oscillator, stance, legs.is_self_paced)
    if gait.phase == SWINGING:
        _aim_step(stance, feet, legs, gait)
        if control_swing_foot(stance, feet, gait):
            _touch_down(stance, feet, gait)
    if gait.phase != SWINGING and gait.may_step:
        if _needs_recovery(stance, feet, gait):
            _start_recovery_step(stance, feet, gait)
        elif gait.phase == STANDING and balance.pelvis.error < _MAX_PELVIS_ERROR:
            side = _choose_side(stance, feet, legs, gait, balance.oscillator)
            if side >= 0:
                _start_shift(stance, feet, legs, gait, side)
    if gait.phase == SHIFTING:
        _shift_weight(stance, feet, gait)
        if gait.phase == STANDING:
            mute_oscillator(balance.oscillator)
    elif gait.phase == STANDING:
        _stand(stance, feet, legs, gait, balance.oscillator)
    is_settled = gait.phase == STANDING and gait.time > 0.5
    put_vector(stance.external_acceleration, vector(stance.support_acceleration) if is_settled else ZERO)
    for side in range(2):
        if feet[side].in_contact:
            control_stance_foot(stance, feet[side], feet[1 - side])


@inner
def _stand(stance: Stance, feet: Records[Foot], legs: LegReference, gait: Gait, oscillator: GaitOscillator) -> None:
    left_share = 0.5 if legs.is_walking else clamp(legs.left_share, 0.15, 0.85)
    cop_offset = limit_length(stance.cop_offset, _MAX_COP_OFFSET * stance.leg_length)
    stance.mean_cop_offset += (cop_offset - stance.mean_cop_offset) * (stance.period / _COP_OFFSET_SECONDS)
    goal = feet[1].xy + (feet[0].xy - feet[1].xy) * left_share - stance.mean_cop_offset
    gait.reference -= gait.oscillator_shift
    velocity = limit_length((goal - gait.reference) * 2 * stance.omega, 0.08 * stance.leg_length * stance.omega)
    gait.oscillator_shift = stance.facing * 1j * sideways_shift(oscillator, stance, abs(feet[0].xy - feet[1].xy))
    gait.reference += velocity * stance.period + gait.oscillator_shift
    gait.feedforward_cmp = gait.reference - velocity * (1 / stance.omega)
    if gait.time > _TIMEOUT / 2:
        gait.stride = 0j


@inner
def _choose_side(
    stance: Stance, feet: Records[Foot], legs: LegReference, gait: Gait, oscillator: GaitOscillator
) -> int:
    """The foot that should step now, or -1."""
    for side in range(2):
        if legs.request_age[side] > _TIMEOUT or legs.is_self_paced:
            legs.request_age[side] = -1.0
    if legs.is_hurrying:
        legs.request_age[1 - gait.side] = -1.0
        return 1 - gait.side
    if legs.is_self_paced:
        return unloaded_side(oscillator)
    if max(legs.request_age[0], legs.request_age[1]) >= 0:
        side = 0 if legs.request_age[0] > legs.request_age[1] else 1
        legs.request_age[side] = -1.0
        return side
    # Feet that are left far from how the performer stands are put right.
    apart = (feet[0].xy - feet[1].xy) * stance.facing.conjugate()
    is_misplaced = abs(apart - 1j * _step_width(stance, feet, legs)) > 0.2 * stance.leg_length
    is_splayed = abs(feet[0].yaw - feet[1].yaw) > 0.4
    if gait.time > _TIMEOUT / 2 and (is_misplaced or is_splayed) and not legs.is_walking:
        return 0 if abs(feet[0].xy - stance.capture_point) > abs(feet[1].xy - stance.capture_point) else 1
    if gait.time > _TIMEOUT / 2 and abs(legs.yaw - stance.yaw) > (1.3 if legs.is_walking else 0.8):
        return 0 if legs.yaw > stance.yaw else 1
    return -1


@inner
def _pace(legs: LegReference) -> _Pace:
    return _HURRIED if legs.is_hurrying else _ORDINARY


@inner
def _min_width(stance: Stance, feet: Records[Foot]) -> float:
    return 2 * feet[0].half_width + 0.07 * stance.leg_length


@inner
def _step_width(stance: Stance, feet: Records[Foot], legs: LegReference) -> float:
    pace = _pace(legs)
    hip_width = feet[0].hip[1] - feet[1].hip[1]
    least = max(pace.min_width * hip_width, _min_width(stance, feet) + 0.03 * stance.leg_length)
    return clamp(legs.width, least, max(least, pace.width * stance.leg_length))


@inner
def _start_shift(stance: Stance, feet: Records[Foot], legs: LegReference, gait: Gait, side: int) -> None:
    """Choose the stride, turn and timing of an ordinary step."""
    gait.phase = SHIFTING
    gait.side = side
    gait.time = 0.0
    gait.is_recovering = False
    sign = SIDE_SIGNS[side]
    leg_length = stance.leg_length
    pace = _pace(legs)
    step_seconds = (_SWING_TIME + _SHIFT_TIME) / stance.omega
    stride = (legs.velocity * (step_seconds / 2) + (legs.xy - stance.middle) * 0.4) * stance.facing.conjugate()
    # A long step across a turn would take the hip's roll to its limit.
    turning = max(abs(legs.yaw - stance.yaw), abs(feet[0].yaw - feet[1].yaw))
    longest = pace.forward * max(1 - pace.slowing * turning, _MIN_TURNING_STRIDE)
    forward = clamp(stride.real / leg_length, -_MAX_BACKWARD_STRIDE, longest)
    sideways = clamp(stride.imag / leg_length, -pace.sideways, pace.sideways)
    gait.stride += limit_length(complex(forward, sideways) * leg_length - gait.stride, pace.stride_change * leg_length)
    gait.width = _step_width(stance, feet, legs)
    gait.turn = sign * clamp(sign * (legs.yaw - feet[1 - side].yaw), -0.05, 0.5)
    gait.shift_start = stance.capture_point

    gait.swing_time = _SWING_TIME
    swing_distance = abs(_nominal_step(feet, gait)[0] - feet[side].xy)
    if legs.is_walking and not (legs.is_self_paced or legs.is_hurrying):
        in_step = 0.85 * legs.step_interval * stance.omega - _SHIFT_TIME
        gait.swing_time = clamp(in_step, _MIN_WALKING_SWING_TIME, _SWING_TIME)
    gait.swing_time = max(gait.swing_time, stance.omega * math.sqrt(6 * swing_distance / pace.foot_acceleration))
    shift_distance = abs(_lift_off_point(feet, gait) - gait.shift_start)
    gait.duration = max(_SHIFT_TIME, shift_distance / (pace.shift_speed * abs(feet[0].xy - feet[1].xy))) / stance.omega


@inner
def _nominal_step(feet: Records[Foot], gait: Gait) -> tuple[complex, complex]:
    """Where the foot should land, and where the capture point should be then for the same step to follow."""
    stance_foot = feet[1 - gait.side]
    sign = SIDE_SIGNS[gait.side]
    facing = planar_direction(stance_foot.yaw + gait.turn / 2)
    sideways = gait.stride.imag * 2 if gait.stride.imag * sign > 0 else 0.0
    step = complex(gait.stride.real, sign * gait.width + sideways)
    growth = math.exp(gait.swing_time + _SHIFT_TIME)
    beyond = gait.stride * (1 / (growth - 1)) - 1j * sign * gait.width / (growth + 1)
    return stance_foot.xy + step * facing, stance_foot.xy + (step + beyond) * facing * math.exp(-_SHIFT_TIME / 2)


@inner
def _lift_off_point(feet: Records[Foot], gait: Gait) -> complex:
    """Where the capture point should be as the foot lifts."""
    stance_xy = feet[1 - gait.side].xy
    return stance_xy + (_nominal_step(feet, gait)[1] - stance_xy) * math.exp(-gait.swing_time)


@inner
def _shift_weight(stance: Stance, feet: Records[Foot], gait: Gait) -> None:
    goal = _lift_off_point(feet, gait)
    progress = min(gait.time / gait.duration, 1.0)
    gait.reference = gait.shift_start + (goal - gait.shift_start) * progress
    gait.feedforward_cmp = gait.reference
    if progress < 1:
        gait.feedforward_cmp -= (goal - gait.shift_start) * (1 / (gait.duration * stance.omega))
    # The foot may lift once the stance foot alone can make up for the error that is left.
    needed_cop = (stance.capture_point - goal) * (1.3 / (1 - math.exp(-_SWING_TIME)))
    is_caught = abs(project_onto_sole(feet[1 - gait.side], needed_cop) - needed_cop) < 0.01 * stance.leg_length
    has_risen = stance.hips[2] - stance.floor - feet[0].ankle[2] > (0.9 - MAX_STEPPING_SQUAT) * stance.leg_length
    if progress == 1 and has_risen and is_caught:
        _lift_off(stance, feet, gait, gait.swing_time)
    elif gait.time > gait.duration + _TIMEOUT:
        gait.phase = STANDING
        gait.time = 0.0


@inner
def _lift_off(stance: Stance, feet: Records[Foot], gait: Gait, swing_time: float) -> None:
    gait.phase = SWINGING
    gait.time = 0.0
    gait.duration = swing_time / stance.omega
    gait.lift = _MIN_LIFT * stance.leg_length
    gait.landing = feet[gait.side].xy
    feet[gait.side].in_contact = False


@inner
def _touch_down(stance: Stance, feet: Records[Foot], gait: Gait) -> None:
    feet[gait.side].in_contact = True
    gait.phase = STANDING
    gait.time = 0.0
    gait.steps += 1
    gait.reference = project_onto_support(stance, feet, stance.capture_point).xy
    gait.oscillator_shift = 0j


@inner
def _reachable(stance: Stance, feet: Records[Foot], side: int, turn: float, xy: complex) -> complex:
    """The nearest landing place that the leg can reach without crossing the other."""
    stance_foot = feet[1 - side]
    sign = SIDE_SIGNS[side]
    local = limit_length((xy - stance_foot.xy) * stance_foot.facing.conjugate(), _MAX_REACH * stance.leg_length)
    min_width = _min_width(stance, feet) + 0.7 * stance_foot.half_length * abs(turn)
    return stance_foot.xy + complex(local.real, sign * max(sign * local.imag, min_width)) * stance_foot.facing


@inner
def _needs_recovery(stance: Stance, feet: Records[Foot], gait: Gait) -> bool:
    # The contact estimate lags a push, and would call for a step that is not needed.
    capture_point = stance.capture_point - stance.contact_offset * 0.75
    outside = distance_outside_support(stance, feet, capture_point) / stance.leg_length
    # The hip strategy may bring it back from just outside, but waiting long would spoil the step.
    gait.time_outside = gait.time_outside + stance.period * stance.omega if outside > 1e-3 else 0.0
    return outside > _GRACE_DISTANCE * max(1 - gait.time_outside / _GRACE_TIME, 0.1)


@inner
def _start_recovery_step(stance: Stance, feet: Records[Foot], gait: Gait) -> None:
    """Step at once, with the foot that can get nearest to where the capture point is going."""
    least_cost = math.inf
    swing_distance = 0.0
    for side in range(2):
        stance_foot = feet[1 - side]
        cmp = stance_foot.xy + project_onto_sole(stance_foot, stance.capture_point - stance_foot.xy)
        predicted = cmp + (stance.capture_point - cmp) * math.exp(_MIN_SWING_TIME)
        landing = _reachable(stance, feet, side, 0.0, predicted)
        cost = abs(predicted - landing) + 0.5 * abs(landing - stance_foot.xy)
        if cost < least_cost:
            least_cost = cost
            gait.side = side
            swing_distance = abs(landing - feet[side].xy)
    gait.is_recovering = True
    gait.stride = 0j
    gait.turn = 0.0
    gait.width = _min_width(stance, feet)
    gait.swing_time = _SWING_TIME
    quickest = stance.omega * math.sqrt(4 * swing_distance / MAX_FOOT_ACCELERATION)
    _lift_off(stance, feet, gait, clamp(quickest, _MIN_SWING_TIME, _SWING_TIME))


@inner
def _aim_step(stance: Stance, feet: Records[Foot], legs: LegReference, gait: Gait) -> None:
    """Revise the landing place, duration and height of the step under way."""
    stance_foot = feet[1 - gait.side]
    remaining = max(gait.duration - gait.time, 0.0)
    gait.seconds_to_land = remaining
    landing, arrival = _nominal_step(feet, gait)
    growth = math.exp(stance.omega * remaining)
    gait.feedforward_cmp = stance_foot.xy
    gait.reference = stance_foot.xy + (arrival - stance_foot.xy) * (1 / growth)
    if remaining > 0.05:
        # The ankle corrects what it can, and the landing place takes the rest.
        needed_cop = (stance.capture_point - gait.reference) * (growth / (growth - 1))
        cmp = stance_foot.xy + project_onto_sole(stance_foot, needed_cop)
        adjustment = (cmp + (stance.capture_point - cmp) * growth - arrival) * 1.1
        gait.landing = _reachable(stance, feet, gait.side, gait.turn, landing + adjustment)
        is_out_of_reach = abs(gait.landing - landing - adjustment) > 0.05 * stance.leg_length
        if is_out_of_reach and not gait.is_recovering and gait.duration > _MIN_SWING_TIME / stance.omega:
            gait.duration -= stance.period * min(remaining * 10, 1.0)
    if gait.time / gait.duration < 0.3 and not gait.is_recovering:
        lift = clamp(legs.lift[gait.side], _MIN_LIFT * stance.leg_length, _MAX_LIFT * stance.leg_length)
        gait.lift += (lift - gait.lift) * 0.1
