"""When and where to step, and where the centre of mass must go meanwhile.

All of it turns on the capture point, the place over which the robot would come to rest. That point runs away from
the pivot on the floor at the pendulum's own rate, so a step can be aimed at where it will be.
"""

import math

import numpy as np

from kinemime.common.geometry import (
    Vector,
    add,
    clamp,
    compose,
    cross,
    from_rotation_vector,
    inverse,
    length,
    put_vector,
    quaternion,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inner
from kinemime.motion.channels import SIDE_SIGNS
from kinemime.robots.balance.gait_oscillator import hush, listen, next_foot, roll
from kinemime.robots.balance.stance_estimator import along, at_most, on_sole, on_support, towards
from kinemime.robots.dynamics.spatial import Record, Records, put_spatial, spatial

STANDING, SHIFTING, SWINGING = range(3)
# Times, in units of the pendulum's own 1/rate, so that a small robot steps faster.
_SWING = 1.25
_BRISK_SWING = 0.75
_QUICK_SWING = 0.5
_SHIFT = 0.3
_GRACE_TIME = 0.8
_PATIENCE = 0.7  # s that a wish to step, or a shift of weight, waits
_BURDEN_SECONDS = 3.0
# Lengths, in leg lengths.
_STRIDE = 0.36
_STRIDE_CHANGE = 0.14
_REACH = 0.82
_WIDEST = 0.36
_LIFT = 0.05
_HIGHEST_LIFT = 0.1
STEPPING_SQUAT = 0.12
_GRACE = 0.015
_MOST_BURDEN = 0.06
_FOOT_ACCELERATION = 16.0  # m/s²
_QUICKEST_FOOT = 30.0  # m/s²
_FOOT_RATE = 25.0  # rad/s
_PLANTED_RATE = 60.0  # rad/s

GAIT = np.dtype(
    [
        ("may_step", "i8"),
        ("phase", "i8"),
        ("side", "i8"),  # of the foot that swings, or is about to
        ("time", "f8"),  # in this phase
        ("duration", "f8"),
        ("outside", "f8"),  # how long the capture point has been outside the feet, in units of 1/rate
        ("recovering", "i8"),
        ("steps", "i8"),
        ("stride", "c16"),  # forward and to the left, for each step
        ("swing", "f8"),  # how long the foot will be in the air, in units of 1/rate
        ("width", "f8"),
        ("turn", "f8"),  # the landing foot's yaw from the standing one's
        ("lift", "f8"),
        ("start", "c16"),  # the capture point as the shift began
        ("landing", "c16"),
        ("roll", "c16"),  # how far the rhythm has moved the reference
        # For the ankle modules: the capture point's path, and the pivot that would keep it there.
        ("reference", "c16"),
        ("pivot", "c16"),
    ]
)


@inner
def plan_steps(stance: Record, feet: Records, wish: Record, gait: Record, rhythm: Record) -> None:
    gait.time += stance.period
    listen(rhythm, stance, wish.walking > 0)
    if gait.phase == SWINGING and _swing(stance, feet, wish, gait):
        feet[gait.side].planted = 1
        gait.phase = STANDING
        gait.time = 0.0
        gait.steps = gait.steps + 1
        gait.reference = on_support(stance, feet, stance.capture_point)[0]
        gait.roll = 0j
    if gait.phase != SWINGING and gait.may_step:
        # The contact estimate lags a push, and would call for a step that is not needed.
        point = stance.capture_point - stance.contact * 0.75
        beyond = abs(on_support(stance, feet, point)[0] - point) / stance.leg
        # A reeling trunk may bring it back from just outside, but waiting long would spoil the step.
        gait.outside = gait.outside + stance.period * stance.rate if beyond > 1e-3 else 0.0
        if beyond > _GRACE * max(1 - gait.outside / _GRACE_TIME, 0.1):
            _recover(stance, feet, gait)
        elif gait.phase == STANDING:
            side = _choose_foot(stance, feet, wish, gait, rhythm)
            if side >= 0:
                _prepare(stance, feet, wish, gait, side)
    if gait.phase == SHIFTING:
        _shift(stance, feet, gait)
        if gait.phase == STANDING:
            hush(rhythm)
    elif gait.phase == STANDING:
        _stand(stance, feet, wish, gait, rhythm)
    put_vector(
        stance.shaken, scaled(vector(stance.support_acceleration), 1.0 * (gait.phase == STANDING and gait.time > 0.5))
    )
    for side in range(2):
        if feet[side].planted:
            foot = feet[side]
            spin, velocity = spatial(foot.velocity)
            roll, pitch, _ = _turning(stance, foot, foot.yaw, _PLANTED_RATE)
            # It turns about the ankle, so that the leg is left alone.
            turning = (roll, pitch, -2 * _PLANTED_RATE * spin[2])
            ankle = rotate(quaternion(foot.turn), vector(foot.ankle))
            slowing = scaled(add(velocity, cross(spin, ankle)), -_FOOT_RATE)
            other = feet[1 - side]
            above = foot.point[2] - other.point[2] - along(stance.slope, foot.place - other.place)
            if foot.share < 0.2:  # too little weight is on it to keep it down
                slowing = subtract(slowing, (0.0, 0.0, _FOOT_RATE**2 * clamp(above, 0.0, 0.02)))
            put_spatial(foot.acceleration, (turning, subtract(slowing, cross(turning, ankle))))


@inner
def _turning(stance: Record, foot: Record, yaw: float, rate: float) -> Vector:
    """The turning acceleration that lays a foot level with the floor, facing this way."""
    level = compose(
        from_rotation_vector((stance.slope.imag, -stance.slope.real, 0.0)), from_rotation_vector((0.0, 0.0, yaw))
    )
    askew = rotation_vector(compose(level, inverse(quaternion(foot.turn))))
    return scaled(
        subtract(scaled(askew, rate * min(1.0, 0.2 / length(askew))), scaled(vector(foot.velocity), 2.0)), rate
    )


@inner
def _stand(stance: Record, feet: Records, wish: Record, gait: Record, rhythm: Record) -> None:
    goal = feet[1].place + (feet[0].place - feet[1].place) * (0.5 if wish.marching else clamp(wish.share, 0.15, 0.85))
    stance.burden += (at_most(stance.bearing, _MOST_BURDEN * stance.leg) - stance.burden) * (
        stance.period / _BURDEN_SECONDS
    )
    goal -= stance.burden
    gait.reference -= gait.roll
    drift = at_most((goal - gait.reference) * 2 * stance.rate, 0.08 * stance.leg * stance.rate)
    gait.roll = stance.facing * 1j * roll(rhythm, stance, abs(feet[0].place - feet[1].place))
    gait.reference += drift * stance.period + gait.roll
    gait.pivot = gait.reference - drift * (1 / stance.rate)
    if gait.time > _PATIENCE / 2:
        gait.stride = 0j


@inner
def _choose_foot(stance: Record, feet: Records, wish: Record, gait: Record, rhythm: Record) -> int:
    """The foot that should step now, or -1."""
    for side in range(2):
        if wish.asked[side] > _PATIENCE or wish.walking:
            wish.asked[side] = -1.0
    if wish.walking:
        return next_foot(rhythm)
    if max(wish.asked[0], wish.asked[1]) >= 0:
        side = 0 if wish.asked[0] > wish.asked[1] else 1
        wish.asked[side] = -1.0
        return side
    # Feet that are left far from how the performer stands are put right.
    apart = (feet[0].place - feet[1].place) * stance.facing.conjugate()
    astray = abs(apart - 1j * _width(stance, feet, wish)) > 0.2 * stance.leg or abs(feet[0].yaw - feet[1].yaw) > 0.4
    if gait.time > _PATIENCE / 2 and astray and not wish.marching:
        return 0 if abs(feet[0].place - stance.capture_point) > abs(feet[1].place - stance.capture_point) else 1
    if gait.time > _PATIENCE / 2 and abs(wish.yaw - stance.yaw) > (1.3 if wish.marching else 0.8):
        return 0 if wish.yaw > stance.yaw else 1
    return -1


@inner
def _narrowest(stance: Record, feet: Records) -> float:
    return 2 * feet[0].half_width + 0.07 * stance.leg


@inner
def _width(stance: Record, feet: Records, wish: Record) -> float:
    usual = max(feet[0].hip[1] - feet[1].hip[1], _narrowest(stance, feet) + 0.03 * stance.leg)
    return clamp(wish.width, usual, max(usual, _WIDEST * stance.leg))


@inner
def _prepare(stance: Record, feet: Records, wish: Record, gait: Record, side: int) -> None:
    gait.phase = SHIFTING
    gait.side = side
    gait.time = 0.0
    gait.recovering = 0
    standing = feet[1 - side]
    sign = SIDE_SIGNS[side]
    cycle = (_SWING + _SHIFT) / stance.rate
    wanted = (wish.velocity * (cycle / 2) + (wish.place - stance.middle) * 0.4) * stance.facing.conjugate()
    wanted = complex(
        clamp(wanted.real / stance.leg, -_STRIDE / 2, _STRIDE), clamp(wanted.imag / stance.leg, -0.07, 0.07)
    )
    gait.stride += at_most(wanted * stance.leg - gait.stride, _STRIDE_CHANGE * stance.leg)
    gait.width = _width(stance, feet, wish)
    gait.turn = sign * clamp(sign * (wish.yaw - standing.yaw), -0.05, 0.5)
    gait.start = stance.capture_point
    gait.swing = _SWING
    journey = abs(_goals(stance, feet, gait)[0] - feet[side].place)
    in_step = clamp(0.85 * wish.beat * stance.rate - _SHIFT, _BRISK_SWING, _SWING)
    gait.swing = max(
        in_step if wish.marching and not wish.walking else _SWING,
        stance.rate * math.sqrt(6 * journey / _FOOT_ACCELERATION),
    )
    distance = abs(_lift_off_point(stance, feet, gait) - gait.start)
    gait.duration = max(_SHIFT, distance / (0.6 * abs(feet[0].place - feet[1].place))) / stance.rate


@inner
def _goals(stance: Record, feet: Records, gait: Record) -> tuple[complex, complex]:
    """Where the foot should land, and where the capture point should be then for the same step to follow."""
    standing = feet[1 - gait.side]
    sign = SIDE_SIGNS[gait.side]
    facing = towards(standing.yaw + gait.turn / 2)
    sideways = gait.stride.imag * 2 if gait.stride.imag * sign > 0 else 0.0
    step = complex(gait.stride.real, sign * gait.width + sideways)
    growth = math.exp(gait.swing + _SHIFT)
    beyond = complex(gait.stride.real, gait.stride.imag) * (1 / (growth - 1)) - 1j * sign * gait.width / (growth + 1)
    return standing.place + step * facing, standing.place + (step + beyond) * facing * math.exp(-_SHIFT / 2)


@inner
def _lift_off_point(stance: Record, feet: Records, gait: Record) -> complex:
    place = feet[1 - gait.side].place
    return place + (_goals(stance, feet, gait)[1] - place) * math.exp(-gait.swing)


@inner
def _shift(stance: Record, feet: Records, gait: Record) -> None:
    goal = _lift_off_point(stance, feet, gait)
    share = min(gait.time / gait.duration, 1.0)
    gait.reference = gait.start + (goal - gait.start) * share
    gait.pivot = gait.reference - (goal - gait.start) * ((share < 1) / (gait.duration * stance.rate))
    # The foot may lift once the standing foot alone can make up for what is left.
    left = (stance.capture_point - goal) * (1.3 / (1 - math.exp(-_SWING)))
    risen = stance.hips[2] - stance.floor - feet[0].ankle[2] > (0.9 - STEPPING_SQUAT) * stance.leg
    if share == 1 and risen and abs(on_sole(feet[1 - gait.side], left) - left) < 0.01 * stance.leg:
        _lift(stance, feet, gait, gait.swing)
    elif gait.time > gait.duration + _PATIENCE:
        gait.phase = STANDING
        gait.time = 0.0


@inner
def _lift(stance: Record, feet: Records, gait: Record, swing: float) -> None:
    gait.phase = SWINGING
    gait.time = 0.0
    gait.duration = swing / stance.rate
    gait.lift = _LIFT * stance.leg
    feet[gait.side].planted = 0
    gait.landing = feet[gait.side].place


@inner
def _within_reach(stance: Record, feet: Records, side: int, turn: float, place: complex) -> complex:
    standing = feet[1 - side]
    sign = SIDE_SIGNS[side]
    local = at_most((place - standing.place) * standing.facing.conjugate(), _REACH * stance.leg)
    least = _narrowest(stance, feet) + 0.7 * standing.half_length * abs(turn)
    return standing.place + complex(local.real, sign * max(sign * local.imag, least)) * standing.facing


@inner
def _recover(stance: Record, feet: Records, gait: Record) -> None:
    """The feet cannot stop the fall. Step at once, with the foot that can get nearest to where it is heading."""
    least = math.inf
    journey = 0.0
    for side in range(2):
        standing = feet[1 - side]
        pivot = standing.place + on_sole(standing, stance.capture_point - standing.place)
        heading = pivot + (stance.capture_point - pivot) * math.exp(_QUICK_SWING)
        landing = _within_reach(stance, feet, side, 0.0, heading)
        cost = abs(heading - landing) + 0.5 * abs(landing - standing.place)
        if cost < least:
            least = cost
            gait.side = side
            journey = abs(landing - feet[side].place)
    gait.recovering = 1
    gait.stride = 0j
    gait.turn = 0.0
    gait.width = _narrowest(stance, feet)
    gait.swing = _SWING
    _lift(stance, feet, gait, clamp(stance.rate * math.sqrt(4 * journey / _QUICKEST_FOOT), _QUICK_SWING, _SWING))


@inner
def _swing(stance: Record, feet: Records, wish: Record, gait: Record) -> bool:
    """Aim the swinging foot and the standing one's pivot. Returns whether the foot is down."""
    foot = feet[gait.side]
    standing = feet[1 - gait.side]
    remaining = max(gait.duration - gait.time, 0.0)
    landing, arrival = _goals(stance, feet, gait)
    growth = math.exp(stance.rate * remaining)
    gait.pivot = standing.place
    gait.reference = standing.place + (arrival - standing.place) * (1 / growth)
    if remaining > 0.05:
        # The ankle corrects what it can, and the landing place takes the rest.
        needed = (stance.capture_point - gait.reference) * (growth / (growth - 1))
        pivot = standing.place + on_sole(standing, needed)
        missed = (pivot + (stance.capture_point - pivot) * growth - arrival) * 1.1
        gait.landing = _within_reach(stance, feet, gait.side, gait.turn, landing + missed)
        if (
            abs(gait.landing - landing - missed) > 0.05 * stance.leg
            and not gait.recovering
            and gait.duration > _QUICK_SWING / stance.rate
        ):
            gait.duration -= stance.period * min(remaining * 10, 1.0)
    share = gait.time / gait.duration
    if share < 0.3 and not gait.recovering:
        gait.lift += (clamp(wish.lift[gait.side], _LIFT * stance.leg, _HIGHEST_LIFT * stance.leg) - gait.lift) * 0.1

    # Across the floor, the cubic that arrives on time; upwards, an arch that presses on until it meets the floor.
    velocity = spatial(foot.velocity)[1]
    left = max(remaining - 0.03, 0.1)
    across = (gait.landing - foot.place) * (6 / left**2) - complex(velocity[0], velocity[1]) * (4 / left)
    across = at_most(across, _QUICKEST_FOOT)
    height = foot.point[2] - standing.point[2] - along(stance.slope, foot.place - standing.place)
    angle = math.tau * min(share, 1.0)
    pace = math.tau / gait.duration
    sinking = 0.003 * share + 0.4 * max(gait.time - gait.duration, 0.0)
    wanted = gait.lift * (1 - math.cos(angle)) / 2 - sinking
    rising = gait.lift * pace * math.sin(angle) / 2
    rising += along(stance.slope, complex(velocity[0], velocity[1]))
    upward = gait.lift * pace**2 * math.cos(angle) / 2 * (share < 1)
    upward += _FOOT_RATE * (_FOOT_RATE * (wanted - height) + 2 * (rising - velocity[2]))
    turning = _turning(stance, foot, foot.yaw + clamp(standing.yaw + gait.turn - foot.yaw, -0.25, 0.25), _FOOT_RATE)
    put_spatial(foot.acceleration, (turning, (across.real, across.imag, upward)))
    return share > 0.9 and (height < 0.003 * stance.leg or gait.time > gait.duration + 0.07)
