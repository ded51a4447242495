"""The hip strategy: letting the trunk rotate with a push spares the feet, but it has to be stopped in the end.

Stopping it moves the capture point on. The later that comes, the smaller the offset, since the feet have worked
meanwhile.
"""

import math

from kinemime.common.geometry import cross, subtract
from kinemime.common.jit import inner
from kinemime.common.records import Records
from kinemime.robots.balance.balance_records import Balance, Stance
from kinemime.robots.balance.support_polygon import distance_outside_support
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.dynamics.mechanism import Body
from kinemime.robots.dynamics.rigid_body import BodyState, centre_of_mass
from kinemime.robots.dynamics.spatial import GRAVITY, spatial

# rad: how far the pelvis may tilt.
_MAX_FORWARD = 0.7
_MAX_BACKWARD = 0.45
_MAX_SIDEWAYS = 0.35
_BRAKING_SECONDS = 0.03
_INERTIA_SHARE = 0.3  # of the trunk's inertia about the hips; the legs turn the other way as it bends
_SAFETY_FACTOR = 6.0  # the trunk is stopped at once only if the feet could bear this many times the offset


@inner
def plan_hip_strategy(
    bodies: Records[Body], servos: Records[Servo], balance: Balance, tilt: complex, rate_error: complex, inertia: float
) -> None:
    """Decide whether the trunk may go on rotating, and set the capture point's offset for stopping it.

    `tilt` (rad) and `rate_error` (rad/s) are the pelvis's, forward and to the left. `inertia` is the trunk's, divided
    by the robot's mass.
    """
    stance = balance.stance
    feet = balance.feet
    forward_room = _MAX_FORWARD - tilt.real if rate_error.real > 0 else _MAX_BACKWARD + tilt.real
    sideways_room = _MAX_SIDEWAYS - tilt.imag * math.copysign(1.0, rate_error.imag)
    seconds_left = min(forward_room / (abs(rate_error.real) + 1e-6), sideways_room / (abs(rate_error.imag) + 1e-6))
    for side in range(2):
        for k in range(feet[side].joint_count):
            body = feet[side].bodies[k]
            if body < feet[side].knee:
                servo = servos[body - 1]
                room = bodies[body].upper - servo.angle if servo.rate > 0 else servo.angle - bodies[body].lower
                seconds_left = min(seconds_left, room / (abs(servo.rate) + 1e-6))
    seconds_left = max(seconds_left - _BRAKING_SECONDS, 0.0)
    offset = rate_error * stance.facing * (_INERTIA_SHARE * inertia * stance.omega / GRAVITY)
    if_stopped_now = stance.capture_point - stance.momentum_offset + offset * _SAFETY_FACTOR
    stance.allows_hip_strategy = seconds_left > 0 and distance_outside_support(stance, feet, if_stopped_now) > 1e-3
    stance.momentum_offset = offset * math.exp(-stance.omega * seconds_left)


@inner
def forbid_hip_strategy(base: BodyState, stance: Stance) -> None:
    """For recovery steps. The offset is that of all centroidal angular momentum, which only the floor can change."""
    about_base, linear = spatial(base.momentum)
    x, y, _ = subtract(about_base, cross(centre_of_mass(base), linear))
    stance.allows_hip_strategy = False
    stance.momentum_offset = complex(y, -x) * (stance.omega / GRAVITY / base.mass)
