"""A robot without physics: each pose gives, by inverse kinematics, the joint angles to reach by the next pose."""

import math

import numpy as np

from kinemime.common import clock
from kinemime.motion.channels import CHANNELS, REST
from kinemime.motion.target import Target, sample_features, sample_rows
from kinemime.pipeline.live.backends import RobotState
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.robots.retarget import Retargeter
from kinemime.robots.robot import Robot
from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import SafetyStatus

_LONGEST_STEP_SECONDS = 0.1  # after a gap, the robot moves no further than its speed allows in this time
_FOLLOWING = SafetyStatus("following")


class PlannedSwitches:
    def __init__(self) -> None:
        self.safety = _FOLLOWING
        self.armings = 0

    def arm(self) -> None:
        self.armings += not self.safety.is_armed
        self.safety = _FOLLOWING

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        self.safety = SafetyStatus("stopped", reason)


class PlannedBackend:
    """It runs on the poses' clock, so the same poses give the same joint angles however fast they come."""

    control = None
    nudge = None
    needs_lead_in = False

    def __init__(self, robot: Robot) -> None:
        self.switches = PlannedSwitches()
        self._retargeter = Retargeter(robot)
        self._retargeter.start_from(robot.rest, 0.0)
        self._values = np.zeros(len(CHANNELS))
        self._rates = np.zeros(len(CHANNELS))
        self._presence = np.zeros(len(CHANNELS))
        self._target: Target | None = None
        self._target_pose_time = -math.inf  # of the pose from which the Target was made
        self._pose_time = -math.inf
        self._robot_time = 0.0
        self._arrived = 0.0

    def warm_up(self) -> None:
        """Load the solver's kernels, so that no frame waits for them."""
        Retargeter(self._retargeter.robot).step(0.0, REST.copy(), self._presence)

    def follow(self, target: Target, observation: Observation) -> None:
        """Given the same Target again, it samples that one further along."""
        pose_time = observation.pose.time
        if target is not self._target:
            self._target = target
            self._target_pose_time = pose_time
        step = min(pose_time - self._pose_time, _LONGEST_STEP_SECONDS)
        self._pose_time = pose_time
        self._arrived = observation.arrived
        if self.switches.safety.mode == "following":
            due = target.time[0] + pose_time - self._target_pose_time + step
            self._robot_time += step
            index = sample_features(target.time, target.values, target.rates, due, self._values, self._rates)
            sample_rows(target.presence, index, self._presence)
            self._retargeter.step(self._robot_time, self._values, self._presence)

    def state(self) -> RobotState:
        planned = self._retargeter
        return RobotState(planned.joint_pos.copy(), planned.root_pos.copy(), planned.root_wxyz.copy())

    def latency(self) -> float:
        return clock.now() - self._arrived
