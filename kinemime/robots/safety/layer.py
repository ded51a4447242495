"""The safety layer of a real robot. It owns the driver, and decides what goes out each period."""

import math
from pathlib import Path

import numpy as np

from kinemime.motion.errors import KinemimeError
from kinemime.robots.drivers.driver import Command, Driver, LinkLostError, State
from kinemime.robots.robot import Robot
from kinemime.robots.safety.governor import BAD_COMMAND, BAD_STATE, EASED_IN, HOT, STRAINED, Governor
from kinemime.robots.safety.interlock import NOT_FINITE, STOPPED_BY_USER, Interlock
from kinemime.robots.safety.limits import Limits
from kinemime.robots.safety.recorder import FlightRecorder

# A state that is late brakes the robot at once, since commands may be getting lost too. Then it holds, then it stops.
_LATE_SECONDS, _LATE_PERIODS, _STALE_SECONDS, _SILENT_SECONDS = 0.04, 4, 0.2, 1.5
_STEADY_SECONDS = 0.2
_LEAVING_SECONDS = 12.0  # at most
_COOLING = 5.0  # °C under the limit before a hot motor may work again
_AT_REST, _BACK_HOME = 0.02, 0.15  # rad/s; rad
_STALE = "The robot's state is late."


class SafetyLayer:
    """Call `read` and then `send` once a period, on any clock. Nothing goes out before the robot is armed.

    From then on something goes out every period, so that the robot never goes limp.
    """

    def __init__(self, driver: Driver, robot: Robot, *, dry_run: bool = False, records: Path | None = None) -> None:
        self._driver, self.dry_run, self.period = driver, dry_run, driver.period
        self.limits, self.interlock = Limits.of(robot), Interlock(hardware=True)
        self.governor = Governor(robot, self.limits, driver.commanded, driver.joint_names, driver.period)
        self.governor.use_gains(driver.stiffness, driver.damping)
        self._late = max(_LATE_SECONDS, _LATE_PERIODS * driver.period)
        self.recorder = FlightRecorder(driver.commanded, driver.joint_names, driver.period, records)
        self.engagements = 0  # how often it has begun to follow; a controller starts afresh each time
        self.faults: list[str] = []
        self.sent: Command | None = None  # the last command that went out, or in a dry run would have
        self._columns = self.governor.joints["column"].copy()
        self._sizes = (len(driver.commanded),) * 4
        self._hottest = self._too_hot = float(self.limits.settings.temperature or driver.hottest)
        self._idle = self.governor.holding(np.zeros(len(driver.commanded)))
        self._home: Command | None = None  # the pose in which the robot was found
        self._retreat: Command | None = None  # where it goes by itself
        self._relief: Command | None = None  # where blocked joints have given way to, since it was last engaged
        self._steady_pose, self._steady_since = np.full(len(driver.commanded), np.inf), math.inf
        self._has_connected = False
        self._now, self._trusted_at, self._still_seconds = 0.0, math.inf, 0.0
        self._is_fresh = self._is_cut_off = self._was_garbled = self._is_seating = False

    def connect(self) -> None:
        """Compiles first, so that a connected robot never waits for that."""
        names, nothing = self._driver.joint_names, np.zeros(len(self._driver.joint_names))
        blank = State(names, nothing, nothing, nothing, np.zeros(4), np.zeros(3), np.zeros(3))
        self.recorder.add(math.nan, self._idle, self.governor.step(self._idle, blank, False)[0], blank)
        self.governor.joints["feed"] = 0.0
        self._driver.connect()
        self.state, self._has_connected = self._driver.read(), True

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        """Brake and hold until armed again. A blocked joint goes on giving way."""
        self.interlock.halt(reason)
        if self._retreat is not self._relief:
            self._retreat = None

    def fail(self, reason: str) -> None:
        """A halt that is recorded as a fault."""
        if self.interlock.mode != "stopped":
            self.halt(reason)
            self.note_fault(reason)

    def note_fault(self, reason: str) -> None:
        self.faults.append(reason)
        if self.sent and not self.dry_run:
            self.recorder.save(reason)

    def read(self, now: float) -> State:
        """The newest state, which on a lost link is the last."""
        self._now = now
        try:
            self.state = state = self._driver.read()
            self._is_fresh = state.age <= self._late
        except LinkLostError as error:
            state = self.state
            self._lose_link(error)
        if (is_idle := self.sent is None or self._is_cut_off) or self._was_garbled:
            self._was_garbled = not np.abs([state.position, state.velocity]).max() < 1e6
            self._is_fresh &= not self._was_garbled
        self._trusted_at = now if self._is_fresh else min(self._trusted_at, now - self.period)
        if (doubted := now - self._trusted_at) > _SILENT_SECONDS:
            self.fail("The robot has sent no usable state for too long. Check its power and its cable.")
        if state.fault:
            self.fail(state.fault)
        doubt = _STALE if doubted > (_STALE_SECONDS if self.interlock.follows else 0) else ""
        if is_idle and not self._is_steady(state, now):
            doubt = doubt or "Waiting for the robot to be still."
        if self.interlock.update(now, doubt):
            self._engage(state)
        return state

    def send(self, wanted: Command | None) -> Command | None:
        """Returns what really went out. `wanted` is for the driver's `commanded` joints; with none, the robot holds."""
        if self._home is None:
            self._watch_heat()
            return None
        if not self._is_fresh or self._is_seating:
            wanted, self._is_seating = None, False  # the first command is the measured pose itself
        elif not self.interlock.follows:
            wanted = self._retreat
        elif wanted and not self._fits(wanted):
            self.fail("A command was not for the driver's joints, in their order.")
            wanted = None
        if self._is_cut_off and not self._rejoin():
            return None
        state, is_judged = self.state, self._is_fresh and not self.dry_run
        command, found = self.governor.step(wanted or self._idle, state, wanted is not None, is_judged, self._too_hot)
        try:
            self.sent = command if self.dry_run else self._driver.send(command)
        except KinemimeError as error:
            self._lose_link(error)
            return None
        self.recorder.add(self._now, wanted or command, self.sent, state)
        if found & EASED_IN and self.interlock.mode == "engaging":
            self.interlock.eased_in()
        if found & ~EASED_IN:
            self._react(found)
        return self.sent

    def leave(self) -> None:
        """Begin to ease out, to the pose in which the robot was found. A robot that was stopped stays as it is."""
        self.interlock.leave()
        self._leaving_until = self._now + _LEAVING_SECONDS
        if not self.interlock.is_latched:
            self._go_slowly(self._home)

    def has_left(self) -> bool:
        """Call it once a period after `leave`, until it says yes. Then `close`."""
        if self._home is None or self.dry_run or self._is_cut_off or self._now > self._leaving_until:
            return True
        is_still = self._is_fresh or self.interlock.is_latched
        is_still = is_still and np.abs(self.governor.joints["velocity"]).max() < _AT_REST
        self._still_seconds = self._still_seconds + self.period if is_still else 0.0
        return self._still_seconds > 0.2

    def close(self) -> list[str]:
        """Lets go of the robot. Returns what the user should know of how it was left."""
        try:
            self._driver.stop()
        finally:
            self.recorder.wait()
        notes = list(self.recorder.notes)
        if self.dry_run and self._has_connected:
            notes += self._describe_pose()
        elif self._home:
            joints = self.governor.joints
            away = np.abs(joints["position"] - self._home.position.clip(joints["lower"], joints["upper"])).max()
            if self._is_cut_off:
                notes.append("The robot could not be reached to ease it out. Make it safe by hand.")
            elif away > _BACK_HOME:
                cause = "It had been stopped" if self.interlock.is_latched else "Its way back was not clear"
                notes.append(f"{cause}, so the robot was not brought back to the pose in which it was found.")
        return notes

    def _describe_pose(self) -> list[str]:
        pose, joints = self.state.position[self._columns], self.governor.joints
        degrees = [
            f"{name} {math.degrees(angle):.0f}°" for name, angle in zip(self._driver.commanded, pose, strict=True)
        ]
        outside = np.array(self._driver.commanded)[np.abs(pose - pose.clip(joints["lower"], joints["upper"])) > 0.05]
        notes = [f"Nothing was sent. The robot was last measured at: {', '.join(degrees)}."]
        return notes + [f"{name} is outside its range. Check its sign and offset before arming." for name in outside]

    def _fits(self, wanted: Command) -> bool:
        sizes = len(wanted.position), len(wanted.torque), len(wanted.stiffness), len(wanted.damping)
        return sizes == self._sizes and wanted.joint_names == self._driver.commanded

    def _engage(self, state: State) -> None:
        if self._home is None:
            self._home = self.governor.holding(state.position[self._columns])
        if self.sent is None or self._is_cut_off:
            self.governor.seat(state.position[self._columns])
            self._is_cut_off, self._is_seating = False, True
        self.governor.ease()
        self.engagements += 1
        self._retreat = self._relief = None
        if state.temperature is not None and not (state.temperature >= self._too_hot).any():
            self._too_hot = self._hottest

    def _go_slowly(self, to: Command | None) -> None:
        self._retreat = to
        self.governor.ease(stays_slow=True)

    def _lose_link(self, error: KinemimeError) -> None:
        self._is_fresh, self._is_cut_off, self._retreat = False, True, None
        self.fail(str(error))

    def _rejoin(self) -> bool:
        """Go on from the last command if the robot is still there. One that is not gets nothing until it is armed."""
        if self._is_fresh and self.sent and not self.state.fault:
            error = np.abs(self.sent.position - self.state.position[self._columns])
            if (error < self.governor.joints["error"]).all():
                self._is_cut_off = False
                self.governor.seat(self.sent.position)
        return not self._is_cut_off

    def _is_steady(self, state: State, now: float) -> bool:
        """Commands begin from the measured pose, so that must not be a false reading, or a limb in mid-swing."""
        pose = state.position[self._columns]
        if not (np.abs(pose - self._steady_pose) < self.governor.joints["error"] / 4).all():
            self._steady_pose, self._steady_since = pose, now
        return now - self._steady_since >= _STEADY_SECONDS

    def _react(self, found: int) -> None:
        self._was_garbled = bool(found & BAD_STATE)
        if found & BAD_COMMAND:
            self.fail(NOT_FINITE)
        if found & STRAINED and (self._relief is None or self.interlock.mode == "counting"):
            self._give_way()
        if found & HOT and self.interlock.mode not in ("stopped", "leaving"):
            may_move = not self.interlock.is_latched
            self._watch_heat()
            self._go_slowly(self._home if may_move else None)

    def _give_way(self) -> None:
        """Joints that are held back stop pressing, by taking their command to where they are."""
        joints, measured = self.governor.joints, self.state.position[self._columns]
        error = np.abs(joints["position"] - measured)
        worst = int(joints["strained"].argmax())
        if self.interlock.mode != "counting":
            self.fail(
                f"{self._driver.commanded[worst]} is {math.degrees(error[worst]):.0f}° from where it should be. "
                "Something is in its way, or its load is too heavy."
            )
        stops_at = joints["position"] + joints["velocity"] * np.abs(joints["velocity"]) / joints["acceleration"] / 2
        self._relief = self.governor.holding(np.where(error > joints["error"] / 2, measured, stops_at))
        self._go_slowly(self._relief)
        joints["strained"] = -1.0  # a second in which to get there

    def _watch_heat(self) -> None:
        if (heat := self.state.temperature) is not None and (heat >= self._too_hot).any():
            joint, self._too_hot = int(np.nanargmax(heat)), self._hottest - _COOLING
            name = self.state.joint_names[joint]
            self.fail(f"{name} is at {heat[joint]:.0f} °C. Let it cool to under {self._too_hot:.0f} °C.")
