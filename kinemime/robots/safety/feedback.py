"""Monitors the robot's reported state: whether it is fresh, valid and steady."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.dynamics.interface import Driver, LinkLostError, State
from kinemime.robots.safety.governor import MAX_READING

_LATE_SECONDS = 0.04
_LATE_PERIODS = 4
_SILENT_SECONDS = 1.5
_STEADY_SECONDS = 0.9
_SILENT = "The robot has sent no usable state for too long. Check its power and its cable."


class Feedback:
    def __init__(self, driver: Driver, steady_within: Array) -> None:
        """`steady_within` is how far each driven joint may move and still count as steady, in rad."""
        self._driver = driver
        self._steady_within = steady_within
        self._columns = np.array([driver.joint_names.index(name) for name in driver.driven])
        self._late = max(_LATE_SECONDS, _LATE_PERIODS * driver.period)
        self.state: State  # the newest, which on a lost link is the last
        self.is_fresh = False
        self.is_garbled = False  # the governor sets it, so that a valid state is not checked twice
        self.failure = ""  # why the link counts as lost
        self.stale_seconds = 0.0
        self._trusted_at = math.inf
        self._steady_pose = np.full(len(self._columns), np.inf)
        self._steady_since = math.inf

    @property
    def pose(self) -> Array:
        """Of the driven joints, in rad."""
        return self.state.position[self._columns]

    @property
    def velocity(self) -> Array:
        return self.state.velocity[self._columns]

    @property
    def torque(self) -> Array:
        return self.state.torque[self._columns]

    def update(self, now: float, *, checks_values: bool) -> None:
        """Read the driver. With `checks_values`, a state with numbers that are not finite is not fresh."""
        try:
            self.state = self._driver.read()
            self.is_fresh = self.state.age <= self._late
            self.failure = ""
        except LinkLostError as error:
            self.is_fresh = False
            self.failure = str(error)
        if checks_values or self.is_garbled:
            self.is_garbled = not np.abs([self.state.position, self.state.velocity]).max() < MAX_READING
            self.is_fresh &= not self.is_garbled
        self._trusted_at = now if self.is_fresh else min(self._trusted_at, now - self._driver.period)
        self.stale_seconds = now - self._trusted_at
        if self.stale_seconds > _SILENT_SECONDS:
            self.failure = self.failure or _SILENT

    def is_steady(self, now: float) -> bool:
        """Commands begin from the measured pose, so that must not be a false reading, or a limb in mid-swing."""
        pose = self.pose
        if self.failure or not (np.abs(pose - self._steady_pose) < self._steady_within).all():
            self._steady_pose = pose
            self._steady_since = now
        return now - self._steady_since >= _STEADY_SECONDS

    def forget_steadiness(self) -> None:
        self._steady_pose = np.full(len(self._columns), np.inf)
