"""A robot under ros2_control, on loopback: its trajectory controllers, and its joint state and IMU broadcasters."""

import time
from contextlib import ExitStack

import numpy as np

from kinemime.motion.geometry import Array
from kinemime.robots.control.spatial import GRAVITY
from kinemime.robots.drivers import dds
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.drivers.ros2.driver import controllers
from kinemime.robots.drivers.ros2.messages import (
    UNSTAMPED,
    Imu,
    JointState,
    JointTrajectory,
    Quaternion,
    Vector3,
    dds_topic,
)
from kinemime.robots.drivers.stand_ins.stand_in import LOOPBACK, StandIn, private_domain
from kinemime.robots.profile import Ros2Profile
from kinemime.robots.robot import Robot


class Ros2StandIn(StandIn):
    def __init__(self, robot: Robot) -> None:
        super().__init__(robot)
        self._command = np.array([self.body.position, self.body.velocity, self.body.torque, *self.gains()])
        self._goal, self._time_left = self.body.position.copy(), np.zeros(len(self.body.position))

    def open(self, stack: ExitStack) -> DriverChoice:
        network, topics = (
            dds.Network(LOOPBACK, domain := private_domain(stack)),
            self.robot.profile.ros2 or Ros2Profile(),
        )
        stack.callback(network.close)
        self._states = network.writer(dds_topic(topics.joint_states), JointState)
        self._imu = topics.imu and network.writer(dds_topic(topics.imu), Imu)
        self._controllers = [
            (network.reader(dds_topic(topic), JointTrajectory), names)
            for topic, names in controllers(self.robot).items()
        ]
        return DriverChoice("ros2", LOOPBACK, {"domain": domain})

    def talk(self) -> None:
        time.sleep(0.005)
        heard = [(message, names) for reader, names in self._controllers for message in dds.take(reader)]
        if self.silent:
            return
        body, self.commands = self.body, self.commands + len(heard)
        for trajectory, names in heard:
            point = trajectory.points[-1]
            # What joint_trajectory_controller refuses by default.
            if sorted(trajectory.joint_names) == sorted(names) and not any(point.velocities) and not point.effort:
                columns = [body.joint_names.index(name) for name in trajectory.joint_names]
                self._goal[columns] = point.positions
                self._time_left[columns] = point.time_from_start.sec + point.time_from_start.nanosec / 1e9
        # Backwards, as a reminder that the order means nothing.
        columns_of_state = body.joint_names, body.position.tolist(), body.velocity.tolist(), body.torque.tolist()
        self._states.write(JointState(UNSTAMPED, *(column[::-1] for column in columns_of_state)))
        if self._imu:
            turn, unknown = Quaternion(*np.roll(body.base_wxyz, -1)), [0.0] * 9
            up = Vector3(*GRAVITY * self.robot.anatomy.base_axes[:, 2])
            self._imu.write(Imu(UNSTAMPED, turn, unknown, Vector3(0, 0, 0), unknown, up, unknown))

    def motors(self, seconds: float) -> Array:
        self._command[0] += (self._goal - self._command[0]) * seconds / np.maximum(self._time_left, seconds)
        self._time_left -= seconds
        return self._command
