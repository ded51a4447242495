"""Retiming: slowing the passages of a movement that are too fast for a robot."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import frame_rate
from kinemime.motion.metrics import resampled
from kinemime.motion.target import Target
from kinemime.robots.retarget.zero_phase_filters import moving_max, smoothed

_HEADROOM = 1.06  # slow down a little more than the speed limits ask
_SAME_TIME = 2e-4  # seconds: a score's times are rounded
_MAX_STRETCH = 30.0
_BLOCK_SIZE = 1_000_000  # numbers interpolated at once, since PCHIP takes many times their memory


class TimeMap(NamedTuple):
    time: Array  # the robot's frames
    score_time: Array  # where each of them is in the movement

    @property
    def is_slowed(self) -> bool:
        return self.time is not self.score_time


def slowed_time_map(time: Array, angles: Array, speed_limits: Array) -> TimeMap:
    """Times at the same frame rate, at which (frames, joints) angles stay under their speed limits."""
    excess = (np.abs(np.diff(angles, axis=0)) / np.diff(time)[:, None] / speed_limits).max(axis=1)
    if excess.max(initial=0) <= 1:
        return TimeMap(time, time)
    stretch = smoothed(time, moving_max(time, np.clip(excess * _HEADROOM, 1.0, _MAX_STRETCH), 0.07), 0.07)
    stretched = time[0] + np.concatenate([[0.0], np.cumsum(np.diff(time) * stretch)])
    rate = frame_rate(time)
    frames = time[0] + np.arange(int(np.ceil((stretched[-1] - time[0]) * rate)) + 1) / rate
    return TimeMap(frames, monotone_resampled(stretched, time[:, None], frames)[:, 0])


def slowed_target(target: Target, time_map: TimeMap) -> Target:
    """The Target at the robot's times."""
    if not time_map.is_slowed:
        return target
    at = time_map.score_time.clip(target.time[0], target.time[-1])
    values = monotone_resampled(target.time, target.values, at)
    levels = (resampled(target.time, rows, at) for rows in (target.presence, target.impedance, target.stiffness))
    gait = None if target.gait is None else np.interp(at, target.time, target.gait)
    slower = Target(time_map.time, values, np.gradient(values, time_map.time, axis=0), *levels)
    return replace(slower, gait=gait)


def monotone_resampled(time: Array, rows: Array, at: Array) -> Array:
    """(frames, columns) at other times, by PCHIP, which never overshoots a limit or a held value."""
    from scipy.interpolate import PchipInterpolator

    at = at.clip(time[0], time[-1])
    result = np.empty((len(at), rows.shape[1]))
    width = max(1, _BLOCK_SIZE // len(time))
    with np.errstate(over="ignore"):  # it divides by slopes that are all but zero
        for start in range(0, rows.shape[1], width):
            columns = slice(start, start + width)
            result[:, columns] = PchipInterpolator(time, rows[:, columns])(at)
    return result


def without_sign_jumps(wxyz: Array) -> Array:
    """The same (frames, 4) rotations, fit to be interpolated."""
    jumps = np.cumsum((wxyz[1:] * wxyz[:-1]).sum(axis=1) < 0)
    return wxyz * np.append(1, 1 - 2 * (jumps % 2))[:, None]


def are_same_times(time: Array, other: Array) -> bool:
    return len(other) == len(time) and bool(np.abs(other - time).max() <= _SAME_TIME)


def cubic_resampled(time: Array, rows: Array, at: Array) -> Array:
    """(frames, columns) at other times, by Catmull-Rom splines. They treat all columns alike, so a foot stays put."""
    if len(time) == 1 or are_same_times(time, at):
        return rows if len(at) == len(time) else np.repeat(rows, len(at), axis=0)
    from scipy.interpolate import CubicHermiteSpline

    at = at.clip(time[0], time[-1])
    return np.column_stack([CubicHermiteSpline(time, column, np.gradient(column, time))(at) for column in rows.T])
