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

from kinemime.motion.errors import InputError, KinemimeError
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_link import BAD_INPUT, ControlLink, Latencies
from kinemime.pipeline.practice.remembering import Learning
from kinemime.robots.conditions import CALM, Conditions, Push
from kinemime.robots.drivers.choice import DriverChoice, simulator_name
from kinemime.robots.measured import Measured, measured_motion
from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import COUNTDOWN_SECONDS, SafetyStatus, check_countdown

_STOP_SECONDS, _EASE_OUT_SECONDS = 3.0, 30.0


def _checked(driver: str | DriverChoice | None, conditions: Conditions, dry_run: bool) -> DriverChoice:
    choice = driver if isinstance(driver, DriverChoice) else DriverChoice(driver)
    if choice.simulated and dry_run:
        raise InputError("--dry-run reads a real robot. Name its driver with --driver.")
    if not choice.simulated and conditions != CALM:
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
        conditions: Conditions = CALM,
        *,
        dry_run: bool = False,
        countdown: float = COUNTDOWN_SECONDS,
        flight_records: str | Path | None = None,
        learning: Learning | None = None,
    ) -> None:
        self.choice = choice = _checked(driver, conditions, dry_run)
        self.hardware, self.dry_run, self._countdown = not choice.simulated, dry_run, check_countdown(countdown)
        self._settings = {"robot": str(robot), "driver": asdict(choice), "record": record, "dry_run": dry_run}
        self._settings["flight_records"] = flight_records and str(flight_records)
        self._settings["learning"] = learning and asdict(learning)
        self._settings["conditions"] = asdict(replace(conditions, pushes=()))
        self.notes: list[str] = []  # once stopped: how a real robot was left, and where its flight records are
        self.faults: list[str] = []  # once stopped: what went wrong
        self._safety = SafetyStatus("disarmed" if self.hardware else "following", "", 0.0, self.hardware, dry_run)
        self._switching, self._counts_until, self._last_order = threading.RLock(), 0.0, 0
        self._is_open = False
        self._conditions, self._tilt_degrees = conditions, conditions.tilt_degrees
        self._pushes: list[Push] = []
        self._state: Measured | None = None
        self._motion: RobotMotion | None = None
        self._stopped = False

    def __enter__(self) -> Self:
        self._folder = tempfile.TemporaryDirectory(prefix="kinemime-control-", ignore_cleanup_errors=True)
        self._link = ControlLink(Path(self._folder.name), create=True)
        # A fresh interpreter, because multiprocessing would run the user's script again.
        command = [sys.executable, "-P", "-m", "kinemime.pipeline.live.control_loop", self._folder.name]
        with self._link.log.open("wb") as log:
            self._child = subprocess.Popen(
                [*command, json.dumps(self._settings)],
                stdin=subprocess.PIPE,  # closes when we die, however we die
                stdout=log,
                stderr=log,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "OMP_NUM_THREADS": "1"},
                # Out of the terminal's reach: Ctrl-C is ours to handle.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._is_open = True
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
        for line in (*self.faults, *self.notes) if any(error) else ():
            logging.getLogger("kinemime").warning(line)  # no result will carry these

    @property
    def pid(self) -> int:
        return self._child.pid

    def wait_ready(self) -> None:
        """Wait for the first command. The very first run compiles the controller here."""
        while self.state() is None:
            time.sleep(0.005)

    def publish(self, target: Target, arrived: float | None = None, seen_at: float | None = None) -> None:
        """Replace the Target. `arrived` is when the frame that it came from did, for `latencies`.

        `seen_at` is when what it follows was last known to be true; by default, now.
        """
        self._check()
        self._link.put_target(target, arrived or 0.0, time.monotonic() if seen_at is None else seen_at)

    def arm(self, countdown: float | None = None) -> None:
        """Let the robot move, after so many seconds. A simulated one, after `halt`, starts again at once."""
        seconds = self._countdown if countdown is None else check_countdown(countdown)
        with self._switching:
            if self._is_open and not self.safety.is_armed:
                self._last_order = self._link.put_order("arm", countdown=seconds)
                self._safety = replace(self._safety, mode="counting", reason="")
                self._counts_until = time.monotonic() + seconds * self.hardware

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        """Brake and hold, until armed again."""
        with self._switching:
            if self._is_open:
                self._last_order = self._link.put_order("halt", reason)
                if self._safety.mode != "stopped":
                    self._safety = replace(self._safety, mode="stopped", reason=reason)

    def disarm(self, reason: str) -> None:
        """As `halt`, but the robot is still eased out at the end."""
        with self._switching:
            if self._is_open:
                self._link.put_order("disarm", reason)

    @property
    def safety(self) -> SafetyStatus:
        with self._switching:
            if self._is_open and (told := self._link.take_safety()) and told[3] >= self._last_order:
                self._safety, self._counts_until = replace(self._safety, mode=told[0], reason=told[1]), told[2]
            if self._safety.mode != "counting":
                return self._safety
            return replace(self._safety, countdown=max(self._counts_until - time.monotonic(), 0.0))

    def state(self) -> Measured | None:
        """What the robot is doing now; None until it has started."""
        if not self._stopped:
            self._check()
            if (row := self._link.states.take()) is not None:
                self._state = Measured(row)
        return self._state

    def push(self, fx: float, fy: float, seconds: float = 0.2) -> None:
        """Push the simulated robot's torso with these newtons, from now."""
        self._pushes.append(Push(time.monotonic() + 0.01, (fx, fy, 0.0), seconds))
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
        self._pushes = [push for push in self._pushes if push.time + push.seconds > time.monotonic()]
        self._link.put_world(self._tilt_degrees, self._pushes)

    @property
    def latencies(self) -> Latencies:
        return self._link.latencies()

    def stop(self, clock_zero: float = 0.0) -> RobotMotion | None:
        """Ease the robot out, and end the process. Returns what was measured if `record` was set, even after a failure.

        Its times count from `clock_zero`. Ctrl-C meanwhile halts the robot where it is.
        """
        if self._stopped:
            return self._motion
        self._stopped = True
        self._end_child()
        if self._link.recording.exists():
            names = tuple(json.loads(self._link.joint_names.read_text("utf-8")))
            numbers, width = np.fromfile(self._link.recording), Measured.width(len(names))
            if len(numbers) >= width:
                rows = numbers[: len(numbers) // width * width].reshape(-1, width)
                rows[:, 0] -= clock_zero
                self._motion = measured_motion(rows, names)
        with self._switching:
            self._is_open, self._safety = False, self.safety
            self._link.close()
        self._folder.cleanup()
        return self._motion

    def _end_child(self) -> None:
        has_started = self._link.joint_names.exists()
        patience = (_EASE_OUT_SECONDS if self.hardware else _STOP_SECONDS) if has_started else 0.05
        deadline, word = time.monotonic() + patience, b"stop"
        while self._child.returncode is None:
            try:
                self._child.communicate(word, max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                self._child.kill()
                self._child.wait()
            except KeyboardInterrupt:
                self.halt()
            word = b""
        if outcome := self._link.outcome():
            self.notes, self.faults = outcome
        elif self.hardware and has_started and not self.dry_run:
            self.faults = ["The control process ended without letting go of the robot. Make it safe by hand."]

    def _check(self) -> None:
        if self._stopped:
            raise KinemimeError("The control process has been stopped.")
        if (status := self._child.poll()) is None:
            return
        if self._link.failure.exists():
            raise (InputError if status == BAD_INPUT else KinemimeError)(self._link.failure.read_text("utf-8"))
        if status == 0:
            raise KinemimeError("The control process was told to end by a signal.")
        lines = self._link.log.read_text("utf-8", "replace").strip().splitlines()
        cause = f"signal {-status} ended it" if status < 0 else lines[-1] if lines else f"its exit status was {status}"
        raise KinemimeError(f"The control process stopped: {cause}")
