"""The one way to the driver. Commands flow only while the robot is known to be where the last one left it."""

from enum import Enum, auto

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.dynamics.interface import Command, Driver, State
from kinemime.robots.safety.authority import Authority
from kinemime.robots.safety.feedback import Feedback
from kinemime.robots.safety.governor import Governor

STALE_SECONDS = 0.2  # after so long without a state, or without a command, the robot may be anywhere
_LONGEST_BRAKING = 0.4  # s
_GAP_SECONDS = 0.02  # between two states; commands may have been lost with the missing ones
_REJOIN_SECONDS = 0.05  # of fresh states, since the first after a pause may have waited in a queue
# As shares of the following error:
_UNMOVED = 1 / 30
_STILL_THERE = 1 / 6
_LEFT_BEHIND = 1 / 10


class Flow(Enum):
    CLOSED = auto()  # nothing goes out until the robot is armed
    OPEN = auto()
    PAUSED = auto()  # it opens again by itself, if the robot is found where it was left


class Gate:
    def __init__(self, driver: Driver, governor: Governor, feedback: Feedback, *, dry_run: bool) -> None:
        self._driver = driver
        self._governor = governor
        self._feedback = feedback
        self._dry_run = dry_run
        self.flow = Flow.CLOSED
        self.authority = Authority(driver)
        self.sent: Command | None = None  # the last command that went out, or in a dry run would have
        self.is_seating = False  # the next command is the first since the gate opened: the measured pose itself
        self._confirmed: tuple[Array, State] | None = None  # the last goal that was sent beside a prompt state
        self._fresh_seconds = 0.0
        self._gap = max(_GAP_SECONDS, 1.5 * driver.period)
        self._has_gap = False

    def open(self) -> None:
        """From the pose as measured now, and with the torques that the motors give now."""
        pose = self._feedback.pose
        self._governor.reset(pose)
        if "torque" in self._driver.senses:
            self._governor.reset_torque(self._feedback.torque)
        if self._driver.hands_over and not self._dry_run:
            self.authority.take_over(pose, self.sent.position if self.sent else None)
        self.flow = Flow.OPEN
        self.is_seating = True
        self._confirmed = None

    def close(self) -> None:
        self.flow = Flow.CLOSED
        self._feedback.forget_steadiness()
        self._driver.suspend()

    def watch(self) -> bool:
        """Call it after each reading. Returns False if the robot has come back somewhere else than it was left."""
        feedback = self._feedback
        had_gap = self._has_gap
        self._has_gap = feedback.state.age > self._gap or not feedback.is_fresh
        if self.flow is Flow.OPEN and had_gap and not self._has_gap:
            self._resynchronize()
        elif self.flow is Flow.OPEN and feedback.stale_seconds > STALE_SECONDS:
            if self._governor.is_at_rest or feedback.stale_seconds > _LONGEST_BRAKING:
                self._pause()
        elif self.flow is Flow.PAUSED:
            self._fresh_seconds = self._fresh_seconds + self._driver.period if feedback.is_fresh else 0.0
            if self._fresh_seconds > _REJOIN_SECONDS:
                return self._rejoin()
        return True

    def send(self, command: Command) -> Command | None:
        """Raises what the driver does."""
        if not self.is_seating and self._driver.seconds_since_command() > STALE_SECONDS:  # we stalled
            self._pause()
            return None
        command.authority = self.authority.value
        self.sent = command if self._dry_run else self._driver.send(command)
        self.is_seating = False
        if not self._has_gap or self._confirmed is None:
            self._confirmed = command.position, self._feedback.state
        return self.sent

    def _pause(self) -> None:
        self.flow = Flow.PAUSED
        self._fresh_seconds = 0.0

    def _resynchronize(self) -> None:
        """If commands were lost in a gap, go on from the last that arrived. The next would otherwise be a step."""
        if self._confirmed is None:
            return
        joints = self._governor.joints
        pose = self._feedback.pose
        goal, state = self._confirmed
        usual_error = np.abs(goal - state.position[joints["column"]])
        if (np.abs(joints["position"] - pose) > usual_error + _LEFT_BEHIND * joints["error"]).any():
            self._governor.reset(pose.clip(np.minimum(goal, joints["position"]), np.maximum(goal, joints["position"])))
            self.is_seating = True

    def _rejoin(self) -> bool:
        if self._confirmed is None:
            return False
        joints = self._governor.joints
        pose = self._feedback.pose
        goal, state = self._confirmed
        moved = np.abs(pose - state.position[joints["column"]]) / joints["error"]
        if not ((np.abs(pose - joints["position"]) < joints["error"]) | (moved < _STILL_THERE)).all():
            return False
        # A joint that was at rest throughout keeps its goal, or it would sag a little further after each pause.
        was_at_rest = (moved < _UNMOVED) & (np.abs(goal - joints["position"]) < 1e-6)
        self._governor.reset(np.where(was_at_rest | (self.authority.value < 1), joints["position"], pose))
        self.flow = Flow.OPEN
        self.is_seating = True
        return True
