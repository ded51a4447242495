"""The control process, as perception sees it: publish Targets, read back what the robot does."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self, Unpack

import numpy as np

from kinemime.common import clock
from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.geometry import Array
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.live.control.shared_memory_link import BAD_INPUT, SETTINGS_FILE, ControlLink, Latencies
from kinemime.pipeline.live.control.stop_switch import StopFailedError, StopSwitch
from kinemime.pipeline.live.settings import ControlKeywords, ControlSettings
from kinemime.robots.conditions import Conditions, Push
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.dynamics.measured import Measured, measured_motion
from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import SafetyStatus, check_countdown

if TYPE_CHECKING:
    from kinemime.robots.robot import Robot

_START_SECONDS = 900.0  # the first run compiles, on whatever machine it is
_STOP_SECONDS = 3.0
_EASE_OUT_SECONDS = 40.0
_COLLECT_SECONDS = 1.0
_DIED_MESSAGE = "The control process ended without letting go of the robot. Make it safe by hand."


class ControlProcess:
    """Runs a robot in real time in a process of its own, from entering a `with` block until leaving it.

    Times are on `time.monotonic()`. A simulated robot stands at rest until the first Target. A real one gets nothing
    until it is armed, and then moves only while Targets keep coming. Any thread may use `arm`, `halt` and `safety`.
    """

    def __init__(
        self,
        robot: "ControlSettings | Robot | str | Path" = "adonis",
        driver: DriverChoice | str | None = None,
        **keywords: Unpack[ControlKeywords],
    ) -> None:
        """Give `ControlSettings` alone, or its fields."""
        if isinstance(robot, ControlSettings) and (driver or keywords):
            raise InputError("Give a ControlProcess either its ControlSettings or their fields, and not both.")
        settings = robot if isinstance(robot, ControlSettings) else ControlSettings(robot, driver, **keywords)
        self.settings = settings
        self.hardware = settings.is_real
        self.notes: list[str] = []  # once stopped: how a real robot was left, and where its flight records are
        self.faults: list[str] = []  # once stopped: what went wrong
        self._safety = SafetyStatus(
            "disarmed" if self.hardware else "following", hardware=self.hardware, dry_run=settings.dry_run
        )
        self.armings = 0
        self._lock = threading.RLock()
        self._countdown_end = 0.0
        self._requested_at = 0.0
        self._joint_names: tuple[str, ...] = ()
        self._measured: list[Array] = []
        self._is_quitting = False
        self._is_open = False
        self._tilt_degrees = settings.conditions.tilt_degrees
        self._pushes: list[Push] = []
        self._state: Measured | None = None
        self._motion: RobotMotion | None = None
        self._failure: str | None = None
        self._stopped = False

    def __enter__(self) -> Self:
        pickled = pickle.dumps(replace(self.settings, robot=self.settings.robot_source))
        self._folder = tempfile.TemporaryDirectory(prefix="kinemime-control-", ignore_cleanup_errors=True)
        try:
            self._link = ControlLink(Path(self._folder.name), create=True, record=self.settings.record)
            Path(self._folder.name, SETTINGS_FILE).write_bytes(pickled)
        except OSError as error:
            self._folder.cleanup()
            raise KinemimeError(
                f"{tempfile.gettempdir()}: the control process needs 12 MB here ({error.strerror}). "
                "Make room, or name another folder in TMPDIR."
            ) from None
        # A fresh interpreter, because multiprocessing would run the user's script again.
        command = [sys.executable, "-P", "-m", "kinemime.pipeline.live.control.entry_point", self._folder.name]
        with self._link.log.open("wb") as log:
            self._child = subprocess.Popen(
                [*command, str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"},
                # Out of the terminal's reach: Ctrl-C is ours to handle.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self.stop_switch = StopSwitch(Path(self._folder.name), self._child.pid)
        self._is_open = True
        if self._link.recording:
            threading.Thread(target=self._keep_collecting, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        for line in (*self.faults, *self.notes) if any(error) else ():
            logging.getLogger("kinemime").warning(line)  # no result will carry these

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def joint_names(self) -> tuple[str, ...]:
        """Empty until it has started."""
        with self._lock:
            if self._is_open and not self._joint_names:
                self._joint_names = tuple(self._link.joint_names.take_json() or ())
            return self._joint_names

    def wait_ready(self) -> None:
        """Wait for the first command. The very first run compiles the controller here."""
        deadline = clock.now() + _START_SECONDS
        while self.state() is None:
            if clock.now() > deadline:
                raise KinemimeError(f"The control process has not started in {_START_SECONDS / 60:.0f} minutes.")
            time.sleep(0.005)

    def publish(self, target: Target, arrived: float | None = None, seen_at: float | None = None) -> None:
        """Replace the Target. `arrived` is when the frame that it came from did, for `latencies`.

        `seen_at` is when what it follows was last known to be true; by default, now.
        """
        self._check()
        self._link.put_target(target, arrived or 0.0, clock.now() if seen_at is None else seen_at)

    def arm(self, countdown: float | None = None) -> None:
        """Let the robot move, after so many seconds. A simulated one, after `halt`, starts again at once."""
        seconds = self.settings.countdown if countdown is None else check_countdown(countdown)
        with self._lock:
            if self._is_open and not self.safety.is_armed:
                self.armings += 1
                self._requested_at = self._link.requests.send("arm", countdown=seconds)
                self._safety = replace(self._safety, mode="counting", reason="")
                self._countdown_end = clock.now() + (seconds if self.hardware else 0.0)

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        """Brake and hold, until armed again. It waits for that, and raises StopFailedError if it cannot be sure."""
        if not self._is_open:
            return
        self._requested_at = clock.now()
        self.stop_switch.press(reason)
        if self.hardware and self._child.poll() not in (None, 0) and self.joint_names:
            raise StopFailedError(_DIED_MESSAGE)
        with self._lock:
            if self.safety.mode != "stopped":  # it is still starting
                self._safety = replace(self._safety, mode="stopped", reason=reason)

    def halt_while_ending(self) -> None:
        """For Ctrl-C while the robot eases out. A stop that fails is reported in `faults`, and is not raised."""
        with suppress(StopFailedError):
            self.halt()

    def disarm(self, reason: str) -> None:
        """As `halt`, but it does not wait, and after `quit` the robot is still eased out."""
        with self._lock:
            if self._is_open:
                self._link.requests.send("disarm", reason)

    def quit(self) -> None:
        """Say that a person has asked for the run to end. `stop` then eases out a disarmed robot too."""
        self._is_quitting = True

    @property
    def safety(self) -> SafetyStatus:
        with self._lock:
            acknowledgement = self._link.requests.take_acknowledgement() if self._is_open else None
            if acknowledgement and acknowledgement.handled_until >= self._requested_at:
                self._safety = replace(self._safety, mode=acknowledgement.mode, reason=acknowledgement.reason)
                self._countdown_end = acknowledgement.countdown_end
            if self._safety.mode != "counting":
                return self._safety
            return replace(self._safety, countdown=max(self._countdown_end - clock.now(), 0.0))

    def state(self) -> Measured | None:
        """What the robot is doing now; None until it has started."""
        if not self._stopped:
            self._check()
            if (row := self._link.states.take()) is not None:
                self._state = Measured(row)
        return self._state

    def push(self, fx: float, fy: float, seconds: float = 0.2) -> None:
        """Push the simulated robot's torso from now, with newtons along the world's x and y."""
        self._pushes.append(Push(clock.now() + 0.01, (fx, fy, 0.0), seconds))
        self._disturb()

    def schedule_pushes(self, clock_zero: float) -> None:
        """Schedule the pushes of `conditions`, whose times count from `clock_zero`."""
        if self.settings.conditions.pushes:
            self._pushes += [replace(push, time=push.time + clock_zero) for push in self.settings.conditions.pushes]
            self._disturb()

    def start_movement(self, time: float) -> None:
        """Say when the practised movement of `learning` begins, or with NaN that it is not being played."""
        self._link.movement_start.put(np.array([time]))

    def tilt(self, degrees: float) -> None:
        """Rock the simulated floor this far each way, until told 0."""
        self._tilt_degrees = Conditions(tilt_degrees=degrees).tilt_degrees
        self._disturb()

    def _disturb(self) -> None:
        self._check()
        if self.hardware:
            raise InputError("Only a simulated robot can be pushed or tilted.")
        self._pushes = [push for push in self._pushes if push.time + push.seconds > clock.now()]
        self._link.put_disturbances(self._tilt_degrees, self._pushes)

    @property
    def latencies(self) -> Latencies:
        return self._link.latencies()

    def take_measured(self) -> Array:
        """With `record`: the rows of `Measured` since the last call."""
        with self._lock:
            self._collect()
            tables = self._measured
            self._measured = []
        return np.concatenate(tables) if tables else np.empty((0, Measured.width(len(self.joint_names))))

    def stop(self, clock_zero: float = 0.0) -> RobotMotion | None:
        """Ease an armed robot out, and end the process. Ctrl-C meanwhile halts the robot where it is.

        With `record`, returns what was measured and not yet taken, even after a failure, timed from `clock_zero`.
        """
        if self._stopped:
            return self._motion
        self._stopped = True
        self._end_child()
        with self._lock:
            if len(rows := self.take_measured()):
                rows[:, 0] -= clock_zero
                self._motion = measured_motion(rows, self.joint_names)
            self._safety = self.safety
            self._is_open = False
            self._link.close()
        self._folder.cleanup()
        return self._motion

    def _keep_collecting(self) -> None:
        while self._is_open:
            time.sleep(_COLLECT_SECONDS)
            self._collect()

    def _collect(self) -> None:
        with self._lock:
            if self._is_open and self._link.recording and self.joint_names:
                self._measured.append(self._link.recording.take(Measured.width(len(self.joint_names))))

    def _end_child(self) -> None:
        has_started = bool(self.joint_names)
        timeout = (_EASE_OUT_SECONDS if self.hardware else _STOP_SECONDS) if has_started else 0.05
        deadline = clock.now() + timeout
        with self._lock:
            self._link.requests.send("quit" if self._is_quitting else "end")
        while self._child.returncode is None:
            try:
                self._child.wait(max(deadline - clock.now(), 0))
            except subprocess.TimeoutExpired:
                self._child.kill()
                self._child.wait(_STOP_SECONDS)
            except KeyboardInterrupt:
                self._link.requests.send("halt", STOPPED_BY_USER)
        if outcome := self._link.take_outcome():
            self.notes, self.faults = outcome
        elif self.hardware and has_started and not self.settings.dry_run:
            self.faults = [_DIED_MESSAGE]

    def _check(self) -> None:
        if self._stopped:
            raise KinemimeError("The control process has been stopped.")
        if (status := self._child.poll()) is None:
            return
        self._failure = self._failure or self._link.failure.take_json()
        if self._failure:
            raise (InputError if status == BAD_INPUT else KinemimeError)(self._failure)
        if status == 0:
            raise KinemimeError("The control process was told to end by a signal.")
        lines = self._link.log.read_text("utf-8", "replace").strip().splitlines()
        cause = f"signal {-status} ended it" if status < 0 else lines[-1] if lines else f"its exit status was {status}"
        raise KinemimeError(f"The control process stopped: {cause}")
