"""Taking a robot over from its own controller, and handing it back."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.dynamics.interface import Driver

FADE_IN_SECONDS = 1.0
FADE_OUT_SECONDS = 2.0
_SLOW_SPEED = 0.5  # rad/s: while a joint is faster, a fade goes on at a quarter of its rate
_SAME_POSE = 0.05  # rad
_OTHER_POSE = 0.15  # rad
_MAX_READING_STEP = 0.1  # rad between two states; a larger one may be a false reading


class Authority:
    """Our share in the control of the joints, from 0 to 1.

    Starting at 1 from the measured pose is smooth whatever held the robot before. Starting at 0 is smooth only if no
    earlier command is in force, since it cancels that at once. So a fade begins at 0 only where that is known.
    """

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.value = 1.0
        self.is_releasing = False  # from the start of a fade-out, until the robot is taken over again
        self._idle_pose: Array | None = None  # where the robot rests with no command
        self._tracked_pose: Array | None = None  # during a fade-out, for as long as the readings make no jump

    def take_over(self, pose: Array, last_goal: Array | None) -> None:
        """`last_goal` is the position of this run's last command, if it has sent one."""
        if last_goal is None:
            is_idle = self._driver.is_idle()
        else:
            is_void = self.value == 0 or np.abs(pose - last_goal).max() > _OTHER_POSE
            is_idle = is_void and self._idle_pose is not None and np.abs(pose - self._idle_pose).max() < _SAME_POSE
        self.value = 0.0 if is_idle else 1.0
        self.is_releasing = False
        if is_idle:
            self._idle_pose = pose

    def fade_in(self, velocity: Array) -> None:
        self.value = min(self.value + self._step(velocity) / FADE_IN_SECONDS, 1.0)

    def fade_out(self, pose: Array, velocity: Array) -> None:
        if not self.is_releasing:
            self.is_releasing = True
            self._tracked_pose = pose
        self._track(pose)
        self.value = max(self.value - self._step(velocity) / FADE_OUT_SECONDS, 0.0)

    def take_back(self, pose: Array) -> bool:
        """End a fade-out at once, unless `pose` may be a false reading. Returns whether it did."""
        self._track(pose)
        if self._tracked_pose is None:
            return False
        self.value = 1.0
        self.is_releasing = False
        return True

    def handed_over(self, pose: Array) -> None:
        self._idle_pose = pose

    def _track(self, pose: Array) -> None:
        is_continuous = self._tracked_pose is not None and np.abs(pose - self._tracked_pose).max() < _MAX_READING_STEP
        self._tracked_pose = pose if is_continuous else None

    def _step(self, velocity: Array) -> float:
        return self._driver.period / (4 if np.abs(velocity).max() > _SLOW_SPEED else 1)
