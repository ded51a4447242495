"""The control process, as perception sees it: publish Targets, read back what the robot does."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np

from kinemime.common import clock
from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.geometry import Array
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.live.control.shared_memory_link import BAD_INPUT, ControlLink, Latencies
from kinemime.pipeline.live.control.stop_switch import StopFailedError, StopSwitch
from kinemime.pipeline.practice.memory_store import Learning
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions, Push
from kinemime.robots.drivers.choice import DriverChoice, simulator_name
from kinemime.robots.dynamics.measured import Measured, measured_motion
from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import COUNTDOWN_SECONDS, SafetyStatus, check_countdown

_START_SECONDS = 900.0  # the first run compiles, on whatever machine it is
_STOP_SECONDS = 3.0
_EASE_OUT_SECONDS = 40.0
_COLLECT_SECONDS = 1.0
_DIED = "The control process ended without letting go of the robot. Make it safe by hand."


def _checked(driver: str | DriverChoice | None, conditions: Conditions, dry_run: bool) -> DriverChoice:
    choice = driver if isinstance(driver, DriverChoice) else DriverChoice(driver)
    if choice.simulated and dry_run:
        raise InputError("--dry-run reads a real robot. Name its driver with --driver.")
    if not choice.simulated and conditions != NO_DISTURBANCE:
        raise InputError(f"Pushes, tilts, payloads and delays are for a simulated robot, not the {choice.name} driver.")
    return DriverChoice(simulator_name(choice.name)) if choice.simulated else choice


class ControlProcess:
    """Runs a robot in real time in a process of its own, from entering a `with` block until leaving it.

    Times are on `time.monotonic()`. A simulated robot stands at rest until the first Target. A real one gets nothing
    until it is armed, and then moves only while Targets keep coming. Any thread may use `arm`, `halt` and `safety`.
    """

    def __init__(
        self,
        robot: str | Path = "adonis",
        driver: str | DriverChoice | None = None,
        record: bool = False,
        conditions: Conditions = NO_DISTURBANCE,
        *,
        dry_run: bool = False,
        countdown: float = COUNTDOWN_SECONDS,
        flight_records: str | Path | None = None,
        learning: Learning | None = None,
    ) -> None:
        self.choice = choice = _checked(driver, conditions, dry_run)
        self.hardware = not choice.simulated
        self.dry_run = dry_run
        self._countdown = check_countdown(countdown)
        self._settings = {"robot": str(robot), "driver": asdict(choice), "record": record, "dry_run": dry_run}
        self._settings["flight_records"] = flight_records and str(flight_records)
        self._settings["learning"] = learning and asdict(learning)
        self._settings["conditions"] = asdict(replace(conditions, pushes=()))
        self.notes: list[str] = []  # once stopped: how a real robot was left, and where its flight records are
        self.faults: list[str] = []  # once stopped: what went wrong
        self._safety = SafetyStatus("disarmed" if self.hardware else "following", "", 0.0, self.hardware, dry_run)
        self._lock = threading.RLock()
        self._counts_until = self._ordered_at = 0.0
        self._joint_names: tuple[str, ...] = ()
        self._measured: list[Array] = []
        self._is_quitting = False
        self._is_open = False
        self._conditions = conditions
        self._tilt_degrees = conditions.tilt_degrees
        self._pushes: list[Push] = []
        self._state: Measured | None = None
        self._motion: RobotMotion | None = None
        self._failure: str | None = None
        self._stopped = False

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="kinemime-control-", ignore_cleanup_errors=True)
        try:
            self._link = ControlLink(Path(self._folder.name), create=True, record=bool(self._settings["record"]))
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
                [*command, str(os.getpid()), json.dumps(self._settings)],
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
        seconds = self._countdown if countdown is None else check_countdown(countdown)
        with self._lock:
            if self._is_open and not self.safety.is_armed:
                self._ordered_at = self._link.orders.give("arm", countdown=seconds)
                self._safety = replace(self._safety, mode="counting", reason="")
                self._counts_until = clock.now() + seconds * self.hardware

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        """Brake and hold, until armed again. It waits for that, and raises StopFailedError if it cannot be sure."""
        if not self._is_open:
            return
        self._ordered_at = clock.now()
        self.stop_switch.press(reason)
        if self.hardware and self._child.poll() not in (None, 0) and self.joint_names:
            raise StopFailedError(_DIED)
        with self._lock:
            if self.safety.mode != "stopped":  # it is still starting
                self._safety = replace(self._safety, mode="stopped", reason=reason)

    def disarm(self, reason: str) -> None:
        """As `halt`, but it does not wait, and after `quit` the robot is still eased out."""
        with self._lock:
            if self._is_open:
                self._link.orders.give("disarm", reason)

    def quit(self) -> None:
        """Say that a person has asked for the run to end. `stop` then eases out a disarmed robot too."""
        self._is_quitting = True

    @property
    def safety(self) -> SafetyStatus:
        with self._lock:
            answer = self._link.orders.take_answer() if self._is_open else None
            if answer and answer.obeyed_until >= self._ordered_at:
                self._safety = replace(self._safety, mode=answer.mode, reason=answer.reason)
                self._counts_until = answer.counts_until
            if self._safety.mode != "counting":
                return self._safety
            return replace(self._safety, countdown=max(self._counts_until - clock.now(), 0.0))

    def state(self) -> Measured | None:
        """What the robot is doing now; None until it has started."""
        if not self._stopped:
            self._check()
            if (row := self._link.states.take()) is not None:
                self._state = Measured(row)
        return self._state

    def push(self, fx: float, fy: float, seconds: float = 0.2) -> None:
        """Push the simulated robot's torso with these newtons, from now."""
        self._pushes.append(Push(clock.now() + 0.01, (fx, fy, 0.0), seconds))
        self._disturb()

    def schedule_pushes(self, clock_zero: float) -> None:
        """Set off the pushes of `conditions`, whose clock reads 0 at this time."""
        if self._conditions.pushes:
            self._pushes += [replace(push, time=push.time + clock_zero) for push in self._conditions.pushes]
            self._disturb()

    def start_movement(self, time: float) -> None:
        """Say when the practised movement of `learning` begins, or with NaN that it is not being played."""
        self._link.start.put(np.array([time]))

    def tilt(self, degrees: float) -> None:
        """Rock the simulated floor this far each way, until told 0."""
        self._tilt_degrees = Conditions(tilt_degrees=degrees).tilt_degrees
        self._disturb()

    def _disturb(self) -> None:
        self._check()
        if self.hardware:
            raise InputError("Only a simulated robot can be pushed or tilted.")
        self._pushes = [push for push in self._pushes if push.time + push.seconds > clock.now()]
        self._link.put_world(self._tilt_degrees, self._pushes)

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
        patience = (_EASE_OUT_SECONDS if self.hardware else _STOP_SECONDS) if has_started else 0.05
        deadline = clock.now() + patience
        with self._lock:
            self._link.orders.give("quit" if self._is_quitting else "end")
        while self._child.returncode is None:
            try:
                self._child.wait(max(deadline - clock.now(), 0))
            except subprocess.TimeoutExpired:
                self._child.kill()
                self._child.wait(_STOP_SECONDS)
            except KeyboardInterrupt:
                self._link.orders.give("halt", STOPPED_BY_USER)
        if outcome := self._link.take_outcome():
            self.notes, self.faults = outcome
        elif self.hardware and has_started and not self.dry_run:
            self.faults = [_DIED]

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
