"""A robot performs a Target in real time."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.live.live_status import Operator
from kinemime.pipeline.practice.memory_store import Learning
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.drivers.choice import DriverChoice, open_driver
from kinemime.robots.robot import Robot
from kinemime.robots.safety.status import COUNTDOWN_SECONDS

APPROACH_SECONDS = 1.0  # from rest to the first pose
_REFRESH = 0.05  # s
_AHEAD = 0.6  # s


@dataclass(frozen=True)
class Performance:
    motion: RobotMotion | None  # what the robot did, on the Target's clock since its last pause
    duration: float
    is_finished: bool
    notes: list[str]
    faults: list[str]  # why the safety layer stopped the robot


def play_in_real_time(
    target: Target,
    robot: Path | str = "adonis",
    *,
    driver: str | DriverChoice | None = None,
    conditions: Conditions = NO_DISTURBANCE,
    retime: bool = False,
    arm: bool = False,
    countdown: float = COUNTDOWN_SECONDS,
    dry_run: bool = False,
    operator: Operator | None = None,
    learning: Learning | None = None,
    progress: Progress = no_progress,
) -> Performance:
    """The robot eases into the opening pose, and then performs, until the end or Ctrl-C.

    For a real robot the whole Target is rehearsed first, and it waits for `arm` or the `operator`.
    """
    control = ControlProcess(robot, driver, True, conditions, dry_run=dry_run, countdown=countdown, learning=learning)
    is_attended = bool(operator and operator.is_present)
    notes = []
    if control.hardware:
        from kinemime.robots.real.preflight import preflight_check, retime_for_safety

        if not (arm or dry_run or is_attended):
            raise InputError("Nothing here could arm the robot. Run this at a terminal, or add --arm.")
        body = Robot.load(robot)
        commanded = open_driver(control.choice, body).commanded
        target = retime_for_safety(body, commanded, target) if retime else target
        notes = preflight_check(body, commanded, target, progress)
    elif retime:
        from kinemime.robots.retarget import retimed

        target = retimed(Robot.load(robot), target)[0]
    player = _Player(target, control, progress)
    with control, suppress(KeyboardInterrupt):
        progress("Starting the robot", 0, None)
        control.wait_ready()
        progress("Starting the robot", 1, 1)
        if operator:
            operator.attend(control)
        if arm or dry_run:
            control.arm()
        try:
            player.play(is_attended)
        except KeyboardInterrupt:
            control.quit()
        control.stop(clock_zero=player.shift)
    motion = control.stop()
    notes += [*(motion.notes if motion else ()), *control.notes]
    return Performance(motion, player.end - player.start, player.is_finished, notes, control.faults)


class _Player:
    """The Target's clock runs only while the robot follows."""

    def __init__(self, target: Target, control: ControlProcess, progress: Progress) -> None:
        self.start = float(target.time[0])
        self.end = float(target.time[-1])
        self._target = target if control.hardware else _with_approach(target)
        self._control = control
        self._progress = progress
        self.shift = 0.0
        self.is_finished = False

    def play(self, is_attended: bool) -> None:
        target = self._target
        control = self._control
        now = float(target.time[0]) - _REFRESH
        self.shift = clock.now() - now
        control.schedule_pushes(self.shift)
        while now < self.end + _REFRESH:
            first, last = np.searchsorted(target.time, (now, now + _AHEAD))
            if (safety := control.safety).mode == "following":
                stretch = target.rows(slice(max(first - 1, 0), last + 1))
                self._progress("Playing", min(max(now, self.start), self.end) - self.start, self.end - self.start)
            elif safety.is_armed or is_attended:
                stretch = target.rows(np.array([min(first, len(target.time) - 1)]))
            else:
                return
            control.start_movement(self.start + self.shift if safety.mode == "following" else np.nan)
            control.publish(replace(stretch, time=stretch.time + self.shift))
            time.sleep(_REFRESH)
            if safety.mode != "following":
                self.shift = clock.now() - now
            now = clock.now() - self.shift
        self.is_finished = True


def _with_approach(target: Target) -> Target:
    share = np.linspace(0, 1, 30, endpoint=False)
    longer = target.rows(np.maximum(np.arange(-len(share), len(target.time)), 0))
    longer.time[: len(share)] -= APPROACH_SECONDS * (1 - share)
    if longer.gait is not None:
        longer.gait[: len(share)] = 0.0
    longer.rates[: len(share)] = 0.0
    longer.presence[: len(share)] *= (share**2 * (3 - 2 * share))[:, None]
    return longer
