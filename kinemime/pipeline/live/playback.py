"""A robot performs a ready-made movement in real time."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.interrupts import Interrupts, deferred_interrupts
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.pipeline.live.live_status import Operator
from kinemime.pipeline.live.settings import ControlSettings
from kinemime.pipeline.practice.memory_store import Learning
from kinemime.primitives.score.score import Score
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.drivers.choice import DriverChoice, open_driver
from kinemime.robots.robot import Robot
from kinemime.robots.safety.status import COUNTDOWN_SECONDS

if TYPE_CHECKING:
    from kinemime.primitives.learned.gesture import Gesture

Movement: TypeAlias = "Target | Motion | Score | Gesture | Path | str"

APPROACH_SECONDS = 1.0  # from rest to the first pose
_PUBLISH_EVERY_SECONDS = 0.05
_HORIZON_SECONDS = 0.6


@dataclass(frozen=True)
class Performance:
    motion: RobotMotion | None  # what the robot did, on the Target's clock since its last pause
    duration: float
    is_finished: bool
    notes: list[str]
    faults: list[str]  # why the safety layer stopped the robot


def play_in_real_time(
    target: Movement,
    robot: Robot | Path | str = "adonis",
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
    """Ease the robot into the opening pose, and then perform until the end or Ctrl-C.

    `target` may also be whatever `perform` takes, or a Motion, which is transcribed first. For a real robot the whole
    performance is first checked in simulation, and the robot waits for `arm` or the `operator`. `countdown` is in
    seconds.
    """
    settings = ControlSettings(robot, driver, conditions, dry_run, countdown, record=True, learning=learning)
    is_attended = bool(operator and operator.is_present)
    if settings.is_real and not (arm or dry_run or is_attended):
        raise InputError("Nothing here could arm the robot. Run this at a terminal, or add `arm=True`.")
    target, notes = _prepared(_as_target(target), settings, retime, progress)
    control = ControlProcess(settings)
    player = _Player(target, control, progress)
    with deferred_interrupts() as interrupts, control:
        try:
            with interrupts.allowed():
                progress("Starting the robot", 0, None)
                control.wait_ready()
                progress("Starting the robot", 1, 1)
            if operator:
                operator.attend(control)
            if arm or dry_run:
                control.arm()
            player.play(is_attended, interrupts)
        except KeyboardInterrupt:
            control.quit()
        finally:
            interrupts.on_interrupt = control.halt_while_ending
        control.stop(clock_zero=player.clock_offset)
    motion = control.stop()
    if motion and player.is_finished and not settings.is_real:
        from kinemime.robots.simulation.omissions import omission_notes

        notes += omission_notes(Robot.load(robot), target, motion)
    notes += [*(motion.notes if motion else ()), *control.notes]
    return Performance(motion, player.end - player.start, player.is_finished, notes, control.faults)


def _as_target(movement: Movement) -> Target:
    if isinstance(movement, Target):
        return movement
    from kinemime.pipeline.performance import as_score, score_target
    from kinemime.primitives.transcription.transcribe import transcribe

    return score_target(transcribe(movement) if isinstance(movement, Motion) else as_score(movement))


def _prepared(target: Target, settings: ControlSettings, retime: bool, progress: Progress) -> tuple[Target, list[str]]:
    """The Target, retimed if that is asked for, and the notes of a real robot's pre-flight check."""
    if settings.is_real:
        from kinemime.robots.real.preflight import preflight_check, retime_for_safety

        robot = Robot.load(settings.robot)
        commanded = open_driver(settings.driver_choice, robot).commanded
        target = retime_for_safety(robot, commanded, target) if retime else target
        return target, preflight_check(robot, commanded, target, progress)
    if retime:
        from kinemime.robots.retarget import retimed

        target, _ = retimed(Robot.load(settings.robot), target)
    return target, []


class _Player:
    """The Target's clock runs only while the robot follows."""

    def __init__(self, target: Target, control: ControlProcess, progress: Progress) -> None:
        self.start = float(target.time[0])
        self.end = float(target.time[-1])
        self._target = target if control.hardware else _with_approach(target)
        self._control = control
        self._progress = progress
        self.clock_offset = 0.0  # our clock minus the Target's, in seconds
        self.is_finished = False

    def play(self, is_attended: bool, interrupts: Interrupts) -> None:
        target = self._target
        control = self._control
        now = float(target.time[0]) - _PUBLISH_EVERY_SECONDS
        self.clock_offset = clock.now() - now
        control.schedule_pushes(self.clock_offset)
        while now < self.end + _PUBLISH_EVERY_SECONDS:
            first, last = np.searchsorted(target.time, (now, now + _HORIZON_SECONDS))
            if (safety := control.safety).mode == "following":
                window = target.rows(slice(max(first - 1, 0), last + 1))
                self._progress("Playing", min(max(now, self.start), self.end) - self.start, self.end - self.start)
            elif safety.is_armed or is_attended:
                window = target.rows(np.array([min(first, len(target.time) - 1)]))
            else:
                return
            control.start_movement(self.start + self.clock_offset if safety.mode == "following" else np.nan)
            control.publish(replace(window, time=window.time + self.clock_offset))
            with interrupts.allowed():
                time.sleep(_PUBLISH_EVERY_SECONDS)
            if safety.mode != "following":
                self.clock_offset = clock.now() - now
            now = clock.now() - self.clock_offset
        self.is_finished = True


def _with_approach(target: Target) -> Target:
    """The Target, with a smooth start from rest before it."""
    share = np.linspace(0, 1, 30, endpoint=False)
    longer = target.rows(np.maximum(np.arange(-len(share), len(target.time)), 0))
    longer.time[: len(share)] -= APPROACH_SECONDS * (1 - share)
    if longer.gait is not None:
        longer.gait[: len(share)] = 0.0
    longer.rates[: len(share)] = 0.0
    longer.presence[: len(share)] *= (share**2 * (3 - 2 * share))[:, None]
    return longer
