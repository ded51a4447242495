"""A robot under ros2_control, on loopback: its trajectory controllers, and its joint state and IMU broadcasters."""

import time
from contextlib import ExitStack
from typing import Any

import numpy as np

from kinemime.common.errors import UnknownNameError
from kinemime.common.geometry import Array
from kinemime.robots.drivers import dds
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.drivers.ros2.ros2_driver import controllers
from kinemime.robots.drivers.ros2.ros2_messages import (
    UNSTAMPED,
    Imu,
    JointState,
    JointTrajectory,
    Quaternion,
    Vector3,
    dds_topic,
)
from kinemime.robots.drivers.stand_ins.stand_in import LOOPBACK, StandIn, private_domain
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import Ros2Profile

_UPDATE_SECONDS = 0.01  # ros2_control's default rate
# How far ahead each release samples a trajectory, in updates. That changed in joint_trajectory_controller 4.17.
RELEASES = {"humble": 0, "iron": 0, "jazzy": 1, "kilted": 1}


class TrajectoryController:
    """joint_trajectory_controller, as it follows unstamped trajectories of positions."""

    def __init__(self, joint_names: list[str], position: Array, release: str, open_loop_control: bool) -> None:
        self.joint_names = joint_names
        self.setpoint = position.copy()
        self._lookahead = RELEASES[release] * _UPDATE_SECONDS
        self._open_loop_control = open_loop_control  # `interpolate_from_desired_state` since Jazzy
        self._pending: Any = None
        self._times = [0.0]
        self._positions = [self.setpoint]
        self._elapsed = 0.0

    def receive(self, trajectory: Any) -> None:
        """It drops what the real one refuses by default."""
        points = trajectory.points
        is_ordered = bool(points) and (np.diff([_seconds(point) for point in points]) > 0).all()
        has_our_joints = sorted(trajectory.joint_names) == sorted(self.joint_names)
        if is_ordered and has_our_joints and not any(points[-1].velocities) and not any(p.effort for p in points):
            self._pending = trajectory

    def update(self, measured: Array) -> None:
        self._elapsed += _UPDATE_SECONDS
        if self._pending:
            self._begin(self._pending, measured)
            self._pending = None
        at = self._elapsed + self._lookahead
        self.setpoint = np.array([np.interp(at, self._times, column) for column in np.transpose(self._positions)])

    def _begin(self, trajectory: Any, measured: Array) -> None:
        order = [trajectory.joint_names.index(name) for name in self.joint_names]
        self._times = [_seconds(point) for point in trajectory.points]
        self._positions = [np.array(point.positions)[order] for point in trajectory.points]
        self._elapsed = 0.0
        if self._times[0] > 0:
            self._times.insert(0, -self._lookahead if self._open_loop_control else 0.0)
            self._positions.insert(0, self.setpoint if self._open_loop_control else measured)


def _seconds(point: Any) -> float:
    return point.time_from_start.sec + point.time_from_start.nanosec / 1e9


class Ros2StandIn(StandIn):
    def __init__(self, robot: Robot, release: str = "humble", open_loop_control: bool = False) -> None:
        if release not in RELEASES:
            raise UnknownNameError("ROS 2 release", release, RELEASES)
        super().__init__(robot)
        body = self.body
        self._command = np.array([body.position, body.velocity, body.torque, *self.servo_gains()])
        self._columns = {
            topic: [body.joint_names.index(name) for name in names] for topic, names in controllers(robot).items()
        }
        self._controllers = {
            topic: TrajectoryController(names, body.position[self._columns[topic]], release, open_loop_control)
            for topic, names in controllers(robot).items()
        }
        self._until_update = 0.0

    def open(self, stack: ExitStack) -> DriverChoice:
        domain = private_domain(stack)
        network = dds.Network(LOOPBACK, domain)
        topics = self.robot.profile.ros2 or Ros2Profile()
        stack.callback(network.close)
        self._states = network.writer(dds_topic(topics.joint_states), JointState)
        self._imu = network.writer(dds_topic(topics.imu), Imu) if topics.imu else None
        self._readers = {topic: network.reader(dds_topic(topic), JointTrajectory) for topic in self._controllers}
        return DriverChoice("ros2", LOOPBACK, {"domain": domain})

    def communicate(self) -> None:
        time.sleep(0.005)
        received = [(topic, message) for topic, reader in self._readers.items() for message in dds.take(reader)]
        if self.silent:
            return
        body = self.body
        self.commands += len(received)
        for topic, trajectory in received:
            self._controllers[topic].receive(trajectory)
        # Backwards, as a reminder that the order means nothing.
        position = self.reported_position.tolist()
        columns_of_state = body.joint_names, position, body.velocity.tolist(), body.torque.tolist()
        self._states.write(JointState(UNSTAMPED, *(column[::-1] for column in columns_of_state)))
        if self._imu:
            orientation = Quaternion(*np.roll(body.base_wxyz, -1))
            covariance = [0.0] * 9
            up = Vector3(*GRAVITY * self.robot.anatomy.base_axes[:, 2])
            self._imu.write(Imu(UNSTAMPED, orientation, covariance, Vector3(0, 0, 0), covariance, up, covariance))

    def motor_command(self, seconds: float) -> Array:
        self._until_update -= seconds
        while self._until_update <= 0:
            self._until_update += _UPDATE_SECONDS
            for topic, controller in self._controllers.items():
                controller.update(self.body.position[self._columns[topic]])
                self._command[0, self._columns[topic]] = controller.setpoint
        return self._command
