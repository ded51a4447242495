"""Slowing the passages of a movement that are too fast for a robot."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import frame_rate
from kinemime.motion.metrics import resampled
from kinemime.motion.target import Target
from kinemime.robots.retarget.zero_phase_filters import smoothed, widened

_HEADROOM = 1.06
_SLOWEST = 30.0


class Clock(NamedTuple):
    time: Array  # the robot's frames
    score_time: Array  # where each of them is in the movement


def slowed_clock(time: Array, angles: Array, speed_limits: Array) -> Clock:
    """A clock at the same frame rate, on which (frames, joints) angles stay under their speed limits."""
    excess = (np.abs(np.diff(angles, axis=0)) / np.diff(time)[:, None] / speed_limits).max(axis=1)
    if excess.max(initial=0) <= 1:
        return Clock(time, time)
    stretch = smoothed(time, widened(time, np.clip(excess * _HEADROOM, 1.0, _SLOWEST), 0.07), 0.07)
    later = time[0] + np.concatenate([[0.0], np.cumsum(np.diff(time) * stretch)])
    rate = frame_rate(time)
    frames = time[0] + np.arange(int(np.ceil((later[-1] - time[0]) * rate)) + 1) / rate
    return Clock(frames, curved(later, time[:, None], frames)[:, 0])


def slowed(target: Target, clock: Clock) -> Target:
    if clock.time is clock.score_time:
        return target
    at = clock.score_time.clip(target.time[0], target.time[-1])
    values = curved(target.time, target.values, at)
    levels = (resampled(target.time, rows, at) for rows in (target.presence, target.impedance, target.stiffness))
    gait = None if target.gait is None else np.interp(at, target.time, target.gait)
    slower = Target(clock.time, values, np.gradient(values, clock.time, axis=0), *levels)
    return replace(slower, gait=gait)


def curved(time: Array, rows: Array, at: Array) -> Array:
    """(frames, columns) at other times, along cubics that never overshoot, so that a limit or a held value is kept."""
    from scipy.interpolate import PchipInterpolator

    with np.errstate(over="ignore"):  # it divides by slopes that are all but zero
        return np.ascontiguousarray(PchipInterpolator(time, rows)(at.clip(time[0], time[-1])))
