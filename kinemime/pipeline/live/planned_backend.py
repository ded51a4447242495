"""Imitation without physics: each pose gives the joint targets that the robot should reach by the next."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from kinemime.common import clock
from kinemime.motion.channels import CHANNELS
from kinemime.motion.target import Target, sample_features, sample_rows
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.pipeline.live.pose_sources import Observation
from kinemime.pipeline.live.session import LiveSession
from kinemime.primitives.learned.library import Library
from kinemime.robots.retarget import Retargeter
from kinemime.robots.robot import Robot
from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import SafetyStatus

_LONGEST_STEP = 0.1  # seconds; after a gap, the robot still moves no further than its speed allows in this
_CROWDED_STEP = 0.05  # seconds
_FOLLOWING = SafetyStatus("following")

# The store's files never change, so a path stands for its content.
load_library = lru_cache(8)(Library.load)
load_robot = lru_cache(8)(Robot.load)


class Plan(LiveSession):
    def __init__(self, robot: Robot, **manner: Any) -> None:
        super().__init__(None, **manner)
        self._retargeter = Retargeter(robot)
        self._safety = _FOLLOWING
        self._retargeter.start_from(robot.rest, 0.0)
        self._values, self._rates, self._presence_of = np.zeros((3, len(CHANNELS)))
        self._time = -np.inf
        self._imitated = -np.inf
        self._robot_time = 0.0

    def arm(self) -> None:
        self._safety = _FOLLOWING

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        self._safety = SafetyStatus("stopped", reason)

    @property
    def safety(self) -> SafetyStatus:
        return self._safety

    def push(self, seen: Observation) -> Target:
        # On a crowded core, a pose that comes soon after the last is answered from that one's forecast.
        if self.imitator.is_hurried and seen.image_bgr is None and seen.pose.time < self._imitated + _CROWDED_STEP:
            target = self._target
            self._seen = seen
        else:
            target = super().push(seen)
            self._imitated = seen.pose.time
        step = min(seen.pose.time - self._time, _LONGEST_STEP)
        self._time = seen.pose.time
        self._arrived = seen.arrived
        if self._safety is _FOLLOWING:
            due = target.time[0] + self._time - self._imitated + step
            self._robot_time = self._robot_time + step
            index = sample_features(target.time, target.values, target.rates, due, self._values, self._rates)
            sample_rows(target.presence, index, self._presence_of)
            self._retargeter.step(self._robot_time, self._values, self._presence_of)
        return target

    def status(self) -> LiveStatus:
        planned = self._retargeter
        return replace(
            super().status(),
            joint_pos=planned.joint_pos.copy(),
            root_pos=planned.root_pos.copy(),
            root_wxyz=planned.root_wxyz.copy(),
            delay=clock.now() - self._arrived,
        )
