"""The one way to the driver. Commands flow only while the robot is known to be where the last one left it."""

from typing import Literal

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.dynamics.interface import Command, Driver, State
from kinemime.robots.safety.authority import Authority
from kinemime.robots.safety.feedback import Feedback
from kinemime.robots.safety.governor import Governor

STALE_SECONDS = 0.2  # after so long without a state, or without a command, the robot may be anywhere
_MAX_BRAKING_SECONDS = 0.4  # s
_GAP_SECONDS = 0.02  # between two states; commands may have been lost with the missing ones
_RESUME_SECONDS = 0.05  # of fresh states, since the first after a pause may have waited in a queue
# As shares of the following error:
_UNMOVED = 1 / 30
_STILL_THERE = 1 / 6
_LEFT_BEHIND = 1 / 10

# A closed gate opens only when the robot is armed. A paused one opens by itself, if the robot is where it was left.
GateStatus = Literal["closed", "open", "paused"]


class Gate:
    def __init__(self, driver: Driver, governor: Governor, feedback: Feedback, *, dry_run: bool) -> None:
        self._driver = driver
        self._governor = governor
        self._feedback = feedback
        self._dry_run = dry_run
        self.status: GateStatus = "closed"
        self.authority = Authority(driver)
        self.sent: Command | None = None  # the last command that went out, or in a dry run would have
        self.is_restarting = False  # the governor was reset, and the next command is that pose itself
        self._has_just_opened = False  # so the time since the last command is no stall
        self._confirmed: tuple[Array, State] | None = None  # the last goal that was sent beside a prompt state
        self._fresh_seconds = 0.0
        self._gap = max(_GAP_SECONDS, 1.5 * driver.period)
        self.has_gap = False  # the last state was missing or late

    @property
    def needs_opening(self) -> bool:
        """Whether the last command no longer says where the robot is."""
        return self.status == "closed" or self.authority.is_releasing

    def open(self) -> None:
        """A bumpless transfer: from the pose as measured now, and with the torques that the motors give now."""
        self._restart_from_measured()
        if self._driver.hands_over and not self._dry_run:
            self.authority.take_over(self._feedback.pose, self.sent.position if self.sent else None)
        self.status = "open"
        self._has_just_opened = True

    def cancel_release(self) -> bool:
        """Hold a robot that is partly handed over where it is now, or it would go on sinking. False if we cannot."""
        is_taken_back = self.authority.take_back(self._feedback.pose)
        if is_taken_back:
            self._restart_from_measured()
        return is_taken_back

    def close(self) -> None:
        self.status = "closed"
        self._feedback.forget_steadiness()
        self._driver.suspend()

    def update(self) -> bool:
        """Call it after each reading. Returns False if the robot has come back somewhere else than it was left."""
        feedback = self._feedback
        had_gap = self.has_gap
        self.has_gap = feedback.state.age > self._gap or not feedback.is_fresh
        if self.status == "open" and had_gap and not self.has_gap:
            self._resynchronize()
        elif self.status == "open" and feedback.stale_seconds > STALE_SECONDS:
            if self._governor.is_at_rest or feedback.stale_seconds > _MAX_BRAKING_SECONDS:
                self._pause()
        elif self.status == "paused":
            self._fresh_seconds = self._fresh_seconds + self._driver.period if feedback.is_fresh else 0.0
            if self._fresh_seconds > _RESUME_SECONDS:
                return self._resume()
        return True

    def send(self, command: Command) -> Command | None:
        """Returns what went out, or None after a stall of our own. It raises what the driver raises."""
        if not self._has_just_opened and self._driver.seconds_since_command() > STALE_SECONDS:  # we stalled
            self._pause()
            return None
        command.authority = self.authority.value
        self.sent = command if self._dry_run else self._driver.send(command)
        self.is_restarting = False
        self._has_just_opened = False
        if not self.has_gap or self._confirmed is None:
            self._confirmed = command.position, self._feedback.state
        return self.sent

    def _restart_from_measured(self) -> None:
        self._governor.reset(self._feedback.pose)
        if "torque" in self._driver.senses:
            self._governor.reset_torque(self._feedback.torque)
        self.is_restarting = True
        self._confirmed = None

    def _pause(self) -> None:
        self.status = "paused"
        self._fresh_seconds = 0.0

    def _resynchronize(self) -> None:
        """If commands were lost in a gap, go on from the last that arrived. The next would otherwise be a step."""
        if self._confirmed is None:
            return
        joints = self._governor.joints
        pose = self._feedback.pose
        goal, state = self._confirmed
        steady_error = np.abs(goal - state.position[joints["column"]])
        reached = pose.clip(np.minimum(goal, joints["position"]), np.maximum(goal, joints["position"]))
        is_behind = np.abs(joints["position"] - pose) > steady_error + _LEFT_BEHIND * joints["following_error"]
        # Lost commands do not explain a reading that is far off their way.
        is_behind &= np.abs(pose - reached) < joints["following_error"]
        if is_behind.any():
            # One joint may merely be blocked, so those that keep up are not stopped short.
            self._governor.reset(reached, where=is_behind)
            self.is_restarting = True

    def _resume(self) -> bool:
        if self._confirmed is None:
            return False
        joints = self._governor.joints
        pose = self._feedback.pose
        goal, state = self._confirmed
        moved = np.abs(pose - state.position[joints["column"]]) / joints["following_error"]
        if not ((np.abs(pose - joints["position"]) < joints["following_error"]) | (moved < _STILL_THERE)).all():
            return False
        # A joint that was at rest throughout keeps its goal, or it would sag a little further after each pause.
        was_at_rest = (moved < _UNMOVED) & (np.abs(goal - joints["position"]) < 1e-6)
        self._governor.reset(np.where(was_at_rest | (self.authority.value < 1), joints["position"], pose))
        self.status = "open"
        self.is_restarting = True
        self._has_just_opened = True
        return True
