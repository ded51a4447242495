"""Positions go to ROS 2 trajectory controllers, and JointState and Imu come back, with no ROS installed here."""

import math
import os
import time
from collections.abc import Mapping
from dataclasses import astuple
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from kinemime.common import clock
from kinemime.common.batch_geometry import matrix_from_wxyz, wxyz_from_matrix
from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.geometry import Array
from kinemime.robots.drivers import dds
from kinemime.robots.drivers.hardware import POSITION, Hardware, HardwareOptions
from kinemime.robots.drivers.ros2.ros2_messages import (
    UNSTAMPED,
    Duration,
    Imu,
    JointState,
    JointTrajectory,
    Point,
    dds_topic,
)
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import Ros2Profile

DEFAULT_TOPIC = "/joint_trajectory_controller/joint_trajectory"
_PERIOD = 0.01
_AT_ONCE = Duration(0, 0)
_AFTER_A_PERIOD = Duration(0, round(_PERIOD * 1e9))
_STALE_SECONDS = 0.05  # after a longer pause, the robot may no longer be at our last command
_STATE_QUEUE_DEPTH = 8
_MATCH_SECONDS = 2.0
_DISCOVERY_SECONDS = 0.25  # for another publisher to be discovered and heard, before our first command
_OTHER_PUBLISHER_TIMEOUT = 0.5  # of silence, after which it has left


class Ros2Options(HardwareOptions):
    domain: Annotated[int, Field(ge=0, le=dds.MAX_DOMAIN)] = 0


def controllers(robot: Robot) -> dict[str, list[str]]:
    """The joints of each trajectory topic. By default, one topic has all but the legs that the robot stands on."""
    if robot.profile.ros2 and robot.profile.ros2.controllers:
        return robot.profile.ros2.controllers
    legs = {joint for leg in robot.anatomy.legs for joint in leg.joints if robot.anatomy.floating}
    return {DEFAULT_TOPIC: [robot.joint_names[joint] for joint in np.flatnonzero(robot.actuated) if joint not in legs]}


class Ros2Driver(Hardware):
    Options = Ros2Options
    address_hint = dds.INTERFACE_HINT
    period = _PERIOD

    def __init__(self, robot: Robot, address: str | None, options: Mapping[str, Any]) -> None:
        super().__init__(robot, address, {"domain": os.environ.get("ROS_DOMAIN_ID") or 0, **options})
        dds.check_interface(self.address)
        self.topics = robot.profile.ros2 or Ros2Profile()
        self._controllers = controllers(robot)
        names = [name for joints in self._controllers.values() for name in joints]
        try:
            if len(set(names)) < len(names):
                raise InputError("A joint is listed twice under [ros2.controllers]. Give each to one controller.")
            self.take_over(names)
        except InputError as error:
            raise InputError(f"{robot.source}: {error}") from None
        self.senses = frozenset({"inertial"} if self.topics.imu else ())
        self.silence_hint = (
            f"Check that {self.topics.joint_states} in domain {self.options.domain} carries the URDF's joint names."
        )
        self._column = {name: column for column, name in enumerate(self.joint_names)}
        self._network: dds.Network | None = None

    def open(self) -> None:
        network = dds.Network(self.address, self.options.domain)
        self._network = network
        # Several nodes may each publish some of the joints.
        self._states = network.reader(dds_topic(self.topics.joint_states), JointState, depth=_STATE_QUEUE_DEPTH)
        self._imu = network.reader(dds_topic(self.topics.imu), Imu) if self.topics.imu else None
        self._writers = {topic: network.writer(dds_topic(topic), JointTrajectory) for topic in self._controllers}
        self._other_publishers = {
            topic: network.reader(dds_topic(topic), JointTrajectory, is_monitor=True) for topic in self._controllers
        }
        self._other_publisher_at = dict.fromkeys(self._controllers, -math.inf)
        self._has_subscriber = dict.fromkeys(self._controllers, False)
        self._last_positions: dict[str, float] = {}
        self._written_at = -math.inf
        self.fault = f"Nothing has come on {self.topics.imu}. Check the profile's `imu`." if self._imu else ""

    def settle(self) -> None:
        began = clock.now()
        while clock.now() - began < (_MATCH_SECONDS if self.refusal or self.fault else _DISCOVERY_SECONDS):
            time.sleep(self.period)
            self.poll()

    def poll(self) -> None:
        newest = {tuple(state.name): state for state in dds.take(self._states, _STATE_QUEUE_DEPTH)}
        for state in newest.values():
            self._on_joint_state(state)
        for imu in dds.take(self._imu) if self._imu else ():
            self._on_imu(imu)
        for topic, writer in self._writers.items():
            matches = writer.get_publication_matched_status()
            if matches.total_count_change or matches.current_count_change:
                self._has_subscriber[topic] = dds.has_subscriber(writer)
        self.refusal = self._find_refusal()

    def write(self, command: Array) -> None:
        # A publisher that began since the last poll would otherwise get a goal of ours between two of its own.
        if refusal := self._find_refusal():
            self.refusal = refusal
            raise KinemimeError(refusal)
        now = clock.now()
        goals = dict(zip(self.commanded, command[POSITION].tolist(), strict=True))
        starts = self._last_positions if now - self._written_at < _STALE_SECONDS else goals
        for topic, names in self._controllers.items():
            # Humble and Iron first sample a new trajectory at its start, which is the measured pose unless it says
            # otherwise. Controllers refuse a last point that has a velocity.
            start = Point([starts[name] for name in names], [], [], [], _AT_ONCE)
            goal = Point([goals[name] for name in names], [], [], [], _AFTER_A_PERIOD)
            # A stamp of zero means "start now", on any clock.
            self._writers[topic].write(JointTrajectory(UNSTAMPED, names, [start, goal]))
        self._last_positions = goals
        self._written_at = now

    def close(self) -> None:
        """The controllers hold the last point."""
        if self._network:
            self._network.close()
        self._network = None

    def _find_refusal(self) -> str:
        now = clock.now()
        for topic, monitor in self._other_publishers.items():
            # Only a message counts. MoveIt Servo and rqt leave publishers that say nothing.
            if dds.take(monitor):
                self._other_publisher_at[topic] = now
        for topic in self._controllers:
            if now - self._other_publisher_at[topic] < _OTHER_PUBLISHER_TIMEOUT:
                return f"Another program is commanding the robot on {topic}. End that one first."
            if not self._has_subscriber[topic]:  # ROS itself says nothing of that
                return f"No controller listens on {topic}. Start it, or name yours in the profile."
        return ""

    def _on_joint_state(self, state: Any) -> None:
        known = [index for index, name in enumerate(state.name) if name in self._column]
        columns = np.array([self._column[state.name[index]] for index in known], np.int64)
        position, velocity, effort = (
            np.array(values)[known] if len(values) == len(state.name) else np.full(len(known), np.nan)
            for values in (state.position, state.velocity, state.effort)
        )
        self.report(columns, position, velocity)
        self.torque[columns] = np.where(np.isfinite(effort), effort, 0.0)

    def _on_imu(self, imu: Any) -> None:
        robot = self.robot
        frame = imu.header.frame_id
        mount = np.eye(3)
        if frame and frame not in robot.link_names:
            self.fault = f"{self.topics.imu} is in the frame {frame!r}, which the URDF lacks. Add it, or drop `imu`."
            return
        if frame not in ("", robot.link_names[0]):
            mount = robot.link_poses(self.position[np.argsort(self.joints)])[robot.link_index(frame), :3, :3]
        self.fault = ""
        inertial = self.inertial.copy()
        xyzw = astuple(imu.orientation)
        if imu.orientation_covariance[0] != -1 and any(xyzw):
            inertial[:4] = wxyz_from_matrix(matrix_from_wxyz(np.roll(xyzw, 1)) @ mount.T)
        inertial[4:7] = mount @ astuple(imu.angular_velocity)
        inertial[7:] = mount @ astuple(imu.linear_acceleration)
        if np.isfinite(inertial).all():
            self.inertial = inertial
