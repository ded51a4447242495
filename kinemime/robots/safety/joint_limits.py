"""What each joint of a real robot is allowed: the URDF's limits, tightened by the safety settings."""

from dataclasses import dataclass

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.robots.robot import Robot
from kinemime.robots.robot.safety_settings import SafetySettings

_METRES_PER_RADIAN = 0.1  # what the settings' radians stand for in a joint that slides
_UNBOUNDED = 1e4
_ADJACENT_CLEARANCE = 0.004  # m: for parts up to three joints apart, between which joint errors add up to little


@dataclass(frozen=True, eq=False)
class JointLimits:
    """Arrays are in the order of the robot's `joint_names`, in rad, s and N·m. Clearances are in metres."""

    settings: SafetySettings
    lower: Array
    upper: Array
    speed: Array
    acceleration: Array
    torque: Array
    following_error: Array  # between command and measurement
    clearance: Array  # for each of the robot's `hull_pairs`

    @classmethod
    def of(cls, robot: Robot) -> "JointLimits":
        settings = robot.profile.safety or SafetySettings()
        unit = np.where(robot.prismatic, _METRES_PER_RADIAN, 1.0)
        lower = np.maximum(robot.lower, -_UNBOUNDED)
        upper = np.minimum(robot.upper, _UNBOUNDED)
        for name, (low, high) in settings.ranges.items():
            joint = robot.joint_index(name)
            if not max(lower[joint], low) < min(upper[joint], high):
                raise InputError(
                    f"{robot.source}: safety.ranges leaves {name} no room. "
                    f"Give [least, most] in radians, within {lower[joint]:.2f} to {upper[joint]:.2f}."
                )
            lower[joint] = max(lower[joint], low)
            upper[joint] = min(upper[joint], high)
        is_far = robot.numbering.joints_between(robot.collision_model["hull_link"][robot.hull_pairs]) > 3
        return cls(
            settings,
            lower,
            upper,
            speed=np.minimum(robot.velocity, settings.joint_speed * unit),
            acceleration=settings.joint_acceleration * unit,
            torque=settings.torque_share * np.minimum(robot.effort, _UNBOUNDED),
            following_error=settings.following_error * unit,
            clearance=np.minimum(
                np.where(is_far, settings.clearance, _ADJACENT_CLEARANCE), 0.75 * robot.rest_distances
            ),
        )
