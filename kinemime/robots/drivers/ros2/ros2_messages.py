"""The standard ROS 2 messages that the driver needs, under the names that they have in DDS."""

from typing import Any

from cyclonedds.idl import make_idl_struct
from cyclonedds.idl.types import array, float64, int32, sequence, uint32


def dds_topic(ros_topic: str) -> str:
    return "rt" + ros_topic


def _message(package: str, kind: str, /, **fields: Any) -> Any:
    return make_idl_struct(kind, f"{package}.msg.dds_.{kind}_", fields)


_NAMES = sequence[str]
_NUMBERS = sequence[float64]
_COVARIANCE = array[float64, 9]
Time = _message("builtin_interfaces", "Time", sec=int32, nanosec=uint32)
Duration = _message("builtin_interfaces", "Duration", sec=int32, nanosec=uint32)
Header = _message("std_msgs", "Header", stamp=Time, frame_id=str)
Vector3 = _message("geometry_msgs", "Vector3", x=float64, y=float64, z=float64)
Quaternion = _message("geometry_msgs", "Quaternion", x=float64, y=float64, z=float64, w=float64)
JointState = _message(
    "sensor_msgs", "JointState", header=Header, name=_NAMES, position=_NUMBERS, velocity=_NUMBERS, effort=_NUMBERS
)
Imu = _message(
    "sensor_msgs",
    "Imu",
    header=Header,
    orientation=Quaternion,
    orientation_covariance=_COVARIANCE,  # begins with -1 if there is no orientation
    angular_velocity=Vector3,
    angular_velocity_covariance=_COVARIANCE,
    linear_acceleration=Vector3,
    linear_acceleration_covariance=_COVARIANCE,
)
Point = _message(
    "trajectory_msgs",
    "JointTrajectoryPoint",
    positions=_NUMBERS,
    velocities=_NUMBERS,
    accelerations=_NUMBERS,
    effort=_NUMBERS,
    time_from_start=Duration,
)
JointTrajectory = _message(
    "trajectory_msgs", "JointTrajectory", header=Header, joint_names=_NAMES, points=sequence[Point]
)
UNSTAMPED = Header(Time(0, 0), "")
