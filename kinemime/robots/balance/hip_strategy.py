"""A push on the trunk sets it turning. Letting it reel on spares the feet, but it has to be stopped in the end.

Stopping it moves the capture point on. The later that comes, the less it costs, since the feet have worked meanwhile.
"""

import math

from kinemime.common.geometry import Array, cross, scaled, subtract, vector
from kinemime.common.jit import inner
from kinemime.robots.balance.stance_estimator import on_support
from kinemime.robots.dynamics.spatial import GRAVITY, Record, Records, spatial

_FORWARD, _BACKWARD, _SIDEWAYS = 0.7, 0.45, 0.35  # rad: how far the pelvis may reel
_BRAKING_SECONDS = 0.03
_SPIN_SHARE = 0.3  # of the trunk's inertia about the hips; the legs turn the other way as it bends
_CAUTION = 6.0  # it is stopped at once only if the feet could bear this many times the cost


@inner
def mind_reeling(
    bodies: Records,
    angles: Array,
    rates: Array,
    stance: Record,
    feet: Records,
    tilt: complex,
    spin: complex,
    inertia: float,
) -> None:
    """Decide whether the trunk may reel, and what stopping it will cost.

    `tilt` and the unplanned `spin` are the pelvis's, forward and to the left. `inertia` is the trunk's, for each
    kilogram of the robot.
    """
    seconds = min(
        (_FORWARD - tilt.real if spin.real > 0 else _BACKWARD + tilt.real) / (abs(spin.real) + 1e-6),
        (_SIDEWAYS - tilt.imag * math.copysign(1.0, spin.imag)) / (abs(spin.imag) + 1e-6),
    )
    for side in range(2):
        for k in range(feet[side].count):
            body = feet[side].bodies[k]
            if body < feet[side].knee:
                angle = angles[body - 1]
                rate = rates[body - 1]
                room = bodies[body].upper - angle if rate > 0 else angle - bodies[body].lower
                seconds = min(seconds, room / (abs(rate) + 1e-6))
    seconds = max(seconds - _BRAKING_SECONDS, 0.0)
    cost = spin * stance.facing * (_SPIN_SHARE * inertia * stance.rate / GRAVITY)
    at_once = stance.capture_point - stance.owed + cost * _CAUTION
    stance.may_reel = seconds > 0 and abs(on_support(stance, feet, at_once)[0] - at_once) > 1e-3
    stance.owed = cost * math.exp(-stance.rate * seconds)


@inner
def stop_reeling(base: Record, stance: Record) -> None:
    """While it steps to save itself, all of the body's spin is owed. Only the floor can change that sum."""
    about_base, linear = spatial(base.momentum)
    x, y, _ = subtract(about_base, cross(scaled(vector(base.moment), 1 / base.mass), linear))
    stance.may_reel = 0
    stance.owed = complex(y, -x) * (stance.rate / GRAVITY / base.mass)
