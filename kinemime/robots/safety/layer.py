"""The safety layer of a real robot. It owns the driver, and decides what goes out each period."""

import math
from pathlib import Path

import numpy as np

from kinemime.common.errors import KinemimeError
from kinemime.common.geometry import Array
from kinemime.robots.dynamics.interface import Command, Driver, State
from kinemime.robots.robot import Robot
from kinemime.robots.safety.feedback import Feedback
from kinemime.robots.safety.flight_recorder import FlightRecorder
from kinemime.robots.safety.gate import STALE_SECONDS, Gate
from kinemime.robots.safety.governor import (
    AT_FULL_SPEED,
    BAD_COMMAND,
    BAD_STATE,
    FOLLOWING_ERROR,
    FOLLOWING_ERROR_SECONDS,
    Governor,
)
from kinemime.robots.safety.interlock import NOT_FINITE, STOPPED_BY_USER, Interlock
from kinemime.robots.safety.joint_limits import JointLimits
from kinemime.robots.safety.thermal import ThermalMonitor
from kinemime.robots.safety.yielding import PRESSING, YIELD_DELAY_SECONDS, Yielding

_LEAVING_TIMEOUT_SECONDS = 25.0  # at most
_SETTLED_SECONDS = 0.2
_THERMAL_SECONDS = 0.05  # between two checks of the temperatures
_RECURRENCE_SECONDS = 1.0  # a fault that comes back after so long is a new one
_HOME_TOLERANCE = 0.15  # rad
_STALE = "The robot's state is late."
_UNSTEADY = "Waiting for the robot to be still."
_DISPLACED = "The robot is no longer where it was told to be, so it gets no commands until it is armed again."


class SafetyLayer:
    """Call `read` and then `send` once a period, on any clock. Nothing goes out before the robot is armed."""

    def __init__(self, driver: Driver, robot: Robot, *, dry_run: bool = False, records: Path | None = None) -> None:
        self._driver = driver
        self.dry_run = dry_run
        self.period = driver.period
        self.limits = JointLimits.of(robot)
        self.interlock = Interlock(hardware=True)
        self.governor = Governor(robot, self.limits, driver.commanded, driver.joint_names, driver.period, driver.held)
        self.governor.use_gains(*driver.driven_gains)
        self.recorder = FlightRecorder(driver.driven, driver.joint_names, driver.period, records)
        self.engagements = 0  # how often it has begun to follow; a controller starts afresh each time
        self.faults: list[str] = []
        self._feedback = Feedback(driver, self.governor.joints["following_error"] / 4)
        self._gate = Gate(driver, self.governor, self._feedback, dry_run=dry_run)
        self._yielding = Yielding(self.governor)
        casing_limit = self.limits.settings.temperature or driver.hottest
        self._thermal = ThermalMonitor(len(driver.joint_names), casing_limit, driver.hottest_winding)
        self._sizes = (len(driver.commanded),) * 4
        self._no_goal = self.governor.hold_command(np.zeros(len(driver.commanded)))
        self._home: Array | None = None  # the pose in which the robot was found
        self._cycle = 0
        self._causes: dict[str, int] = {}  # the cycle in which each fault was last present
        self._recorded_faults = 0
        self._has_connected = False
        self._is_retreating = False
        self._now = 0.0
        self._thermal_due = -math.inf
        self._leaving_until = math.inf
        self._settled_seconds = 0.0  # for how long the command has been at rest, on a retreat or while leaving

    @property
    def state(self) -> State:
        """The newest, which on a lost link is the last."""
        return self._feedback.state

    def connect(self) -> None:
        """Compiles first, so that a connected robot never waits for that."""
        names = self._driver.joint_names
        zeros = np.zeros(len(self._driver.joint_names))
        blank = State(names, zeros, zeros, zeros, np.zeros(4), np.zeros(3), np.zeros(3))
        self.recorder.add(math.nan, None, self.governor.step(self._no_goal, blank, False)[0], blank)
        self.governor.joints["feedforward"] = 0.0
        self._driver.connect()
        self._feedback.state = self._driver.read()
        self._has_connected = True

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        """Brake whatever the robot is doing, and hold until armed again."""
        self.interlock.halt(reason)
        self._yielding.interrupt(self._now)

    def read(self, now: float) -> State:
        """Read the robot and check it for faults. `now` is in seconds."""
        self._now = now
        self._cycle += 1
        feedback = self._feedback
        gate = self._gate
        feedback.update(now, checks_values=gate.status != "open" or gate.has_gap)
        self._detect_faults()
        # A late state brakes the robot at once, since commands may be getting lost too. Then it holds, then it stops.
        is_stale = feedback.stale_seconds > STALE_SECONDS or (feedback.stale_seconds > 0 and not self.interlock.follows)
        hold_reason = _STALE if is_stale or gate.status == "paused" else ""
        if gate.needs_opening and not feedback.is_steady(now):
            hold_reason = hold_reason or _UNSTEADY
        if self.interlock.update(now, hold_reason):
            self._engage()
        return feedback.state

    def send(self, wanted: Command | None) -> Command | None:
        """Returns what really went out. `wanted` is for the driver's `commanded` joints; with none, the robot holds."""
        feedback = self._feedback
        goal = None
        sent = None
        events = 0
        if self._gate.status == "open":
            if feedback.is_fresh and not self._gate.is_restarting:
                goal = self._followed_goal(wanted) if self.interlock.follows else self._autonomous_goal()
            checks_error = feedback.is_fresh and not self.dry_run
            command, events = self.governor.step(goal or self._no_goal, feedback.state, goal is not None, checks_error)
            sent = self._transmit(command)
        self.recorder.add(self._now, goal or sent, sent, feedback.state)
        if events:
            self._on_events(events)
        if len(self.faults) > self._recorded_faults:
            self._record_faults()
        if self._is_retreating or self._leaving_until < math.inf:
            self._wind_down()
        return sent

    def leave(self, *, is_asked: bool = False) -> None:
        """Begin to end the run. An armed robot eases out, to the pose in which it was found, and is handed over.

        So does a disarmed one, if a person `is_asked` for the end. Any other is left holding its pose.
        """
        self.interlock.leave(is_asked)
        self._settled_seconds = 0.0
        self._leaving_until = self._now + _LEAVING_TIMEOUT_SECONDS
        self._retreat()

    def has_left(self) -> bool:
        """Call it once a period after `leave`, until it says yes. Then `close`."""
        gate = self._gate
        if gate.status == "closed" or self.dry_run or self._feedback.failure or self._now > self._leaving_until:
            return True
        return self._settled_seconds > _SETTLED_SECONDS and not (self._is_handing_over or self._yielding.is_busy)

    def close(self) -> list[str]:
        """Closes the driver, which moves nothing. Returns what the user should know of how the robot was left."""
        is_held = self._gate.status == "open"
        try:
            if not is_held:
                self._driver.suspend()
            self._driver.stop()
        finally:
            self._record_faults()
            self.recorder.wait()
        if self.dry_run:
            return self._describe_pose() if self._has_connected else []
        return self.recorder.notes + self._describe_ending(is_held)

    def _fail(self, cause: str, reason: str) -> None:
        """A stop that is listed and recorded, in any mode. A cause that lasts counts once, and at each try to arm."""
        absent_seconds = (self._cycle - self._causes.get(cause, -math.inf)) * self.period
        self._causes[cause] = self._cycle
        if absent_seconds > _RECURRENCE_SECONDS or self.interlock.is_armed:
            self.interlock.fail(reason)
            self.faults.append(reason)

    def _record_faults(self) -> None:
        """Those of one period share a flight record."""
        reasons = self.faults[self._recorded_faults :]
        self._recorded_faults = len(self.faults)
        if reasons and not self.dry_run:
            self.recorder.save(" ".join(reasons))

    def _detect_faults(self) -> None:
        state = self._feedback.state
        gate = self._gate
        if self._feedback.failure:
            self._fail("link", self._feedback.failure)
        if state.fault:
            self._fail(state.fault, state.fault)
        if state.limp and gate.status != "closed":
            gate.close()
            self._fail("limp", f"{', '.join(state.limp)} went limp, as after a loss of power. Arm the robot again.")
        if not gate.update():
            gate.close()
            if self.interlock.mode != "counting":  # arming takes the robot up wherever it is
                self._fail("displaced", _DISPLACED)
        if self._now >= self._thermal_due:
            self._thermal_due = self._now + _THERMAL_SECONDS
            for sensor, reason in self._thermal.overheated(state).items():
                may_move = self.interlock.may_move
                self._fail(sensor, reason)
                self.interlock.may_move = may_move  # the one fault that moving mends
                if self._leaving_until == math.inf:  # a robot that leaves has made its retreat
                    self._retreat()

    def _engage(self) -> None:
        if self._gate.needs_opening:
            self._gate.open()
        if self._home is None:
            self._home = self._feedback.pose[: self.governor.planned_count]
        self.governor.start_slowly()
        self.engagements += 1
        self._is_retreating = False
        self._yielding.reset()
        self._causes.clear()

    def _retreat(self) -> None:
        if self.interlock.may_move and not self._is_retreating:
            self._is_retreating = True
            self._settled_seconds = 0.0
            self._yielding.reset()
            self.governor.start_slowly(stays_slow=True)

    def _followed_goal(self, wanted: Command | None) -> Command | None:
        if self._gate.authority.value < 1:
            self._gate.authority.fade_in(self._feedback.velocity)
            return None
        if wanted is None:
            return None
        sizes = len(wanted.position), len(wanted.torque), len(wanted.stiffness), len(wanted.damping)
        if sizes != self._sizes or wanted.joint_names != self._driver.commanded:
            self._fail("command", "A command was not for the driver's joints, in their order.")
            return None
        return wanted

    def _autonomous_goal(self) -> Command | None:
        """Where a robot that does not follow goes by itself."""
        if self._is_retreating and self.interlock.may_move:
            pose = self._home
        else:
            pose = self._yielding.goal(self._feedback.pose, self._now)
        return None if pose is None else self.governor.hold_command(pose)

    def _transmit(self, command: Command) -> Command | None:
        try:
            return self._gate.send(command)
        except KinemimeError as error:
            self._gate.close()
            self._fail(str(error), str(error))
            return None

    def _on_events(self, events: int) -> None:
        if events & AT_FULL_SPEED:
            self.interlock.eased_in()
        if events & BAD_STATE:
            self._feedback.is_garbled = True
        if events & BAD_COMMAND:
            self._fail("command", NOT_FINITE)
        # Under shared authority a joint is rightly away from our command.
        if events & FOLLOWING_ERROR and self._gate.authority.value == 1:
            self._on_following_error()

    def _on_following_error(self) -> None:
        joints = self.governor.joints
        measured = self._feedback.pose
        # A joint that our own movement has run into something gives way at once. At rest, it may be a false reading.
        was_moving = self.interlock.follows or (self._is_retreating and self.interlock.may_move)
        for joint in np.flatnonzero(joints["error_seconds"] > FOLLOWING_ERROR_SECONDS):
            name = self._driver.driven[joint]
            degrees = math.degrees(abs(joints["position"][joint] - measured[joint]))
            self._fail(
                f"{name} following error",
                f"{name} is {degrees:.0f}° from where it should be. "
                "Something is in its way, its load is too heavy, or its sensor is wrong.",
            )
        self._yielding.begin(measured, 0.5, self._now if was_moving else self._now + YIELD_DELAY_SECONDS)

    @property
    def _is_handing_over(self) -> bool:
        authority = self._gate.authority
        if authority.is_releasing and authority.value == 0:  # all that is left is to repeat the last command
            return True
        return self._driver.hands_over and self._is_retreating and self.interlock.may_move and not self.dry_run

    def _wind_down(self) -> None:
        """Once the command has come to rest, the robot is handed over, or else eased off whatever it presses on."""
        gate = self._gate
        feedback = self._feedback
        if gate.status != "open" or not feedback.is_fresh:
            return
        if gate.authority.is_releasing and not self._is_handing_over and gate.cancel_release():
            self._settled_seconds = 0.0
        self._settled_seconds = self._settled_seconds + self.period if self.governor.is_at_rest else 0.0
        if self._settled_seconds <= _SETTLED_SECONDS:
            return
        if not self._is_handing_over:
            if self._leaving_until < math.inf and gate.authority.value == 1:
                self._is_retreating = False
                self._yielding.begin(feedback.pose, PRESSING, self._now + YIELD_DELAY_SECONDS)
        elif gate.authority.value > 0:
            gate.authority.fade_out(feedback.pose, feedback.velocity)
            self._settled_seconds = _SETTLED_SECONDS
        elif self._settled_seconds > 2 * _SETTLED_SECONDS:  # the last command has been repeated, in case one was lost
            gate.authority.handed_over(feedback.pose)
            gate.close()

    def _describe_ending(self, is_held: bool) -> list[str]:
        if self._home is None or self._gate.authority.value == 0:
            return []
        if not is_held:
            return ["The robot was not under our control at the end, so it was not eased out. Make it safe by hand."]
        notes = []
        joints = self.governor.joints[: len(self._home)]
        if np.abs(joints["position"] - self._home.clip(joints["lower"], joints["upper"])).max() > _HOME_TOLERANCE:
            cause = "Its way back was not clear" if self.interlock.may_move else f"It was {self.interlock.mode}"
            notes.append(f"{cause}, so the robot was not brought back to the pose in which it was found.")
        if self._driver.hands_over:
            notes.append("It is left holding its pose, since letting go would move it. The next run takes it over.")
        return notes

    def _describe_pose(self) -> list[str]:
        pose = self._feedback.pose
        joints = self.governor.joints
        names = self._driver.driven
        degrees = [f"{name} {math.degrees(angle):.0f}°" for name, angle in zip(names, pose, strict=True)]
        outside = np.array(names)[np.abs(pose - pose.clip(joints["lower"], joints["upper"])) > 0.05]
        notes = [f"Nothing was sent. The robot was last measured at: {', '.join(degrees)}."]
        return notes + [f"{name} is outside its range. Check its sign and offset before arming." for name in outside]
