"""The control process, as perception sees it: publish Targets, read back what the robot does."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np

from kinemime.motion.errors import InputError, KinemimeError
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_link import BAD_INPUT, ControlLink, Latencies
from kinemime.robots.conditions import CALM, Conditions, Push
from kinemime.robots.drivers.choice import simulator_name
from kinemime.robots.measured import Measured, measured_motion

_STOP_SECONDS = 3.0


class ControlProcess:
    """Runs a robot in real time in a process of its own, from entering a `with` block until leaving it.

    Times are on `time.monotonic()`. Until the first Target, the robot stands at rest.
    """

    def __init__(
        self,
        robot: str | Path = "adonis",
        driver: str | None = None,
        record: bool = False,
        conditions: Conditions = CALM,
    ) -> None:
        self._settings = {"robot": str(robot), "driver": simulator_name(driver), "record": record}
        self._settings |= asdict(replace(conditions, pushes=()))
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
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._child.pid

    def wait_ready(self) -> None:
        """Wait for the first command. The very first run compiles the controller here."""
        while self.state() is None:
            time.sleep(0.005)

    def publish(self, target: Target, arrived: float | None = None) -> None:
        """Replace the Target. `arrived` is when the frame that it came from did, for `latencies`."""
        self._check()
        self._link.put_target(target, arrived or 0.0)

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
        self._pushes += [replace(push, time=push.time + clock_zero) for push in self._conditions.pushes]
        self._disturb()

    def tilt(self, degrees: float) -> None:
        """Rock the simulated floor this far each way, until told 0."""
        self._tilt_degrees = Conditions(tilt_degrees=degrees).tilt_degrees
        self._disturb()

    def _disturb(self) -> None:
        self._check()
        self._pushes = [push for push in self._pushes if push.time + push.seconds > time.monotonic()]
        self._link.put_world(self._tilt_degrees, self._pushes)

    @property
    def latencies(self) -> Latencies:
        return self._link.latencies()

    def stop(self, clock_zero: float = 0.0) -> RobotMotion | None:
        """End the process. Returns what was measured if `record` was set, even after the process has failed.

        Its times count from `clock_zero`.
        """
        if self._stopped:
            return self._motion
        self._stopped = True
        try:
            self._child.communicate(b"stop", _STOP_SECONDS if self._link.joint_names.exists() else 0.05)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
        if self._link.recording.exists():
            names = tuple(json.loads(self._link.joint_names.read_text("utf-8")))
            numbers, width = np.fromfile(self._link.recording), Measured.width(len(names))
            if len(numbers) >= width:
                rows = numbers[: len(numbers) // width * width].reshape(-1, width)
                rows[:, 0] -= clock_zero
                self._motion = measured_motion(rows, names)
        self._link.close()
        self._folder.cleanup()
        return self._motion

    def _check(self) -> None:
        if self._stopped:
            raise KinemimeError("The control process has been stopped.")
        if (status := self._child.poll()) is None:
            return
        lines = self._link.log.read_text("utf-8", "replace").strip().splitlines()
        if status == BAD_INPUT:
            raise InputError("\n".join(lines))
        cause = f"signal {-status} ended it" if status < 0 else lines[-1] if lines else f"its exit status was {status}"
        raise KinemimeError(f"The control process stopped: {cause}")
