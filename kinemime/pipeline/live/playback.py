"""A robot performs a Target in real time."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.motion.progress import Progress, quietly
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.pipeline.live.control_process import ControlProcess
from kinemime.robots.conditions import CALM, Conditions

APPROACH_SECONDS = 1.0  # from rest to the first pose
_REFRESH, _AHEAD = 0.05, 0.6  # s


def play_in_real_time(
    target: Target,
    robot: Path | str = "adonis",
    *,
    driver: str | None = None,
    conditions: Conditions = CALM,
    progress: Progress = quietly,
) -> RobotMotion | None:
    """Returns what the robot did, on the Target's clock. It first eases from rest into the opening pose."""
    start, end = float(target.time[0]), float(target.time[-1])
    target = _with_approach(target)
    with ControlProcess(robot, driver, record=True, conditions=conditions) as control:
        progress("Starting the robot", 0, None)
        control.wait_ready()
        progress("Starting the robot", 1, 1)
        shift = time.monotonic() + _REFRESH - float(target.time[0])
        control.schedule_pushes(shift)
        while (now := time.monotonic() - shift) < end + _REFRESH:
            first, last = np.searchsorted(target.time, (now, now + _AHEAD))
            stretch = target.rows(slice(max(first - 1, 0), last + 1))
            control.publish(replace(stretch, time=stretch.time + shift))
            progress("Playing", min(max(now, start), end) - start, end - start)
            time.sleep(_REFRESH)
        return control.stop(clock_zero=shift)


def _with_approach(target: Target) -> Target:
    share = np.linspace(0, 1, 30, endpoint=False)
    longer = target.rows(np.maximum(np.arange(-len(share), len(target.time)), 0))
    longer.time[: len(share)] -= APPROACH_SECONDS * (1 - share)
    if longer.gait is not None:
        longer.gait[: len(share)] = 0.0
    longer.rates[: len(share)] = 0.0
    longer.presence[: len(share)] *= (share**2 * (3 - 2 * share))[:, None]
    return longer
