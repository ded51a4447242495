"""The accelerations that keep a stance foot flat and still, and carry a swing foot to its landing place."""

import math

from kinemime.common.geometry import (
    Vector,
    add,
    clamp,
    compose,
    cross,
    from_rotation_vector,
    inverse,
    length,
    quaternion,
    rotate,
    rotation_vector,
    scaled,
    subtract,
    vector,
)
from kinemime.common.jit import inner
from kinemime.common.records import Records
from kinemime.robots.balance.balance_records import Foot, Gait, Stance
from kinemime.robots.balance.planar import limit_length, planar, planar_dot
from kinemime.robots.balance.stance_estimator import height_above
from kinemime.robots.dynamics.spatial import put_spatial, spatial

MAX_FOOT_ACCELERATION = 30.0  # m/s²
_CLEARING = 0.15  # the share of a swing over which the foot sets off, so that it does not scuff the floor
_BANDWIDTH = 25.0  # rad/s
_STANCE_BANDWIDTH = 60.0  # rad/s, of a stance foot's orientation


@inner
def control_stance_foot(stance: Stance, foot: Foot, other: Foot) -> None:
    angular_velocity, velocity = spatial(foot.velocity)
    roll, pitch, _ = _levelling_acceleration(stance, foot, foot.yaw, _STANCE_BANDWIDTH)
    angular = (roll, pitch, -2 * _STANCE_BANDWIDTH * angular_velocity[2])
    # It turns about the ankle, so that the leg is left alone.
    ankle = rotate(quaternion(foot.wxyz), vector(foot.ankle))
    at_ankle = scaled(add(velocity, cross(angular_velocity, ankle)), -_BANDWIDTH)
    if foot.load_share < 0.2:  # too little weight is on it to keep it down
        at_ankle = subtract(at_ankle, (0.0, 0.0, _BANDWIDTH**2 * clamp(height_above(stance, foot, other), 0.0, 0.02)))
    put_spatial(foot.acceleration, (angular, subtract(at_ankle, cross(angular, ankle))))


@inner
def control_swing_foot(stance: Stance, feet: Records[Foot], gait: Gait) -> bool:
    """Returns whether the foot has landed."""
    foot = feet[gait.side]
    stance_foot = feet[1 - gait.side]
    velocity = spatial(foot.velocity)[1]
    progress = gait.time / gait.duration

    # Across the floor, the cubic that arrives on time.
    seconds = max(gait.seconds_to_land - 0.03, 0.1)
    across = (gait.landing - foot.xy) * (6 / seconds**2) - planar(velocity) * (4 / seconds)
    across = limit_length(across, MAX_FOOT_ACCELERATION)
    if not gait.is_recovering:
        across *= min(progress / _CLEARING, 1.0)

    # Upwards, a raised cosine that presses on until it meets the floor.
    phase = math.tau * min(progress, 1.0)
    phase_rate = math.tau / gait.duration
    height = height_above(stance, foot, stance_foot)
    pressing = 0.003 * progress + 0.4 * max(gait.time - gait.duration, 0.0)
    goal_height = gait.lift * (1 - math.cos(phase)) / 2 - pressing
    goal_rate = gait.lift * phase_rate * math.sin(phase) / 2 + planar_dot(stance.slope, planar(velocity))
    upward = gait.lift * phase_rate**2 * math.cos(phase) / 2 if progress < 1 else 0.0
    upward += _BANDWIDTH * (_BANDWIDTH * (goal_height - height) + 2 * (goal_rate - velocity[2]))

    yaw = foot.yaw + clamp(stance_foot.yaw + gait.turn - foot.yaw, -0.25, 0.25)
    angular = _levelling_acceleration(stance, foot, yaw, _BANDWIDTH)
    put_spatial(foot.acceleration, (angular, (across.real, across.imag, upward)))
    return progress > 0.9 and (height < 0.003 * stance.leg_length or gait.time > gait.duration + 0.07)


@inner
def _levelling_acceleration(stance: Stance, foot: Foot, yaw: float, bandwidth: float) -> Vector:
    """The angular acceleration that lays a foot parallel to the floor, at this yaw."""
    floor = from_rotation_vector((stance.slope.imag, -stance.slope.real, 0.0))
    goal = compose(floor, from_rotation_vector((0.0, 0.0, yaw)))
    error = rotation_vector(compose(goal, inverse(quaternion(foot.wxyz))))
    spring = scaled(error, bandwidth * min(1.0, 0.2 / length(error)))
    return scaled(subtract(spring, scaled(vector(foot.velocity), 2.0)), bandwidth)
