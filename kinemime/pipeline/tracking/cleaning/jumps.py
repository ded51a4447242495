"""How high a performer is in a fixed camera's take: in each jump, and on what they jump off or onto."""

import math

import numpy as np
from scipy.ndimage import grey_opening

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import frame_rate
from kinemime.motion.root_path import smoothed
from kinemime.pipeline.tracking.cleaning.cleaner import Body
from kinemime.pipeline.tracking.cleaning.foot_pinning import ANKLE, HIP, FootContact

_GRAVITY = 9.81
_MIN_JUMP_HEIGHT = 0.07  # metres
_MAX_JUMP_SECONDS = 1.0
_LEVEL_SECONDS = 1.0  # before and after a jump, over which the feet's level is measured
# A jump changes level if that differs by more than an error of depth, and of the camera's pitch, could explain.
_MIN_DROP = 0.13  # metres
_MIN_DROP_PER_METRE = 0.15  # of the way over the floor
_FALL_TIME_SHARE = 0.6  # of the time that a fall from that height takes, which the flight must last
_CLIMB_SMOOTHING = 0.15  # seconds


def support_and_clearance(body: Body, hips: Array, path: Array, contacts: list[FootContact]) -> tuple[Array, Array]:
    """The (frames,) metres of what the performer stands on over the floor, and of their lowest foot over that.

    `hips` are (frames, 3) metres from the camera along the world's axes, and `path` is the smooth one, as x + iy.
    """
    # Depth is noisy, so the hips are put back on their ray at the path's distance.
    hip_level = hips[:, 2] * np.abs(path) / np.hypot(*hips[:, :2].T)
    lowest = hip_level - body.positions[:, HIP, 2].mean(axis=1)
    lowest = np.nan_to_num(lowest, nan=np.nanmedian(lowest))
    is_airborne = np.isfinite(body.positions[:, ANKLE, 2].sum(axis=1))
    for contact in contacts:
        is_airborne[contact.frames] = False
    flights = runs(is_airborne)
    support = _support(body.time, lowest, path, flights)
    return support, _clearance(body.time, lowest - support, flights)


def _support(time: Array, lowest: Array, path: Array, flights: list[tuple[int, int]]) -> Array:
    """Only a jump off or onto something shows that it is there. It lasts for as long as the feet stay that high."""
    support = np.zeros(len(time))
    steady = None
    for index, (first, last) in enumerate(flights):
        since = flights[index - 1][1] + 1 if index else 0
        until = flights[index + 1][0] if index + 1 < len(flights) else len(time)
        before = slice(max(since, time.searchsorted(time[first] - _LEVEL_SECONDS)), first)
        after = slice(last + 1, min(until, time.searchsorted(time[last] + _LEVEL_SECONDS)))
        if not (len(time[before]) and len(time[after])):
            continue
        levels = np.median(lowest[before]), np.median(lowest[after])
        drop = abs(levels[0] - levels[1])
        least_drop = _MIN_DROP + _MIN_DROP_PER_METRE * abs(path[before].mean() - path[after].mean())
        seconds = time[last + 1] - time[first - 1]
        if drop < least_drop or not _FALL_TIME_SHARE * math.sqrt(2 * drop / _GRAVITY) < seconds < _MAX_JUMP_SECONDS:
            continue
        steady = smoothed(time, lowest, _CLIMB_SMOOTHING) if steady is None else steady
        # From the lower end of the flight, over its higher end and on: backwards in time for a jump down.
        order = slice(last + 1, None, -1) if levels[0] > levels[1] else slice(first - 1, None)
        raised = _raised_stretch(time[order], steady[order] - min(levels), last - first + 3, drop)
        support[order] = np.maximum(support[order], raised)
    return support


def _raised_stretch(time: Array, over_floor: Array, flight_frames: int, height: float) -> Array:
    """The support's height along a flight up to `height` metres, and then until the feet have come down again."""
    raised = np.full(len(time), height)
    seconds = np.abs(time - time[0])
    raised[:flight_frames] *= seconds[:flight_frames] / seconds[flight_frames - 1]
    is_down = (over_floor < height / 2) & (seconds > seconds[flight_frames - 1] + 2 * _CLIMB_SMOOTHING)
    if is_down.any():
        # A step on or off takes about half a second.
        raised *= (0.5 + 2 * (seconds[is_down.argmax()] - seconds)).clip(0, 1)
    return raised


def _clearance(time: Array, lowest: Array, flights: list[tuple[int, int]]) -> Array:
    above = lowest - grey_opening(lowest, size=round(_MAX_JUMP_SECONDS * frame_rate(time)) + 1)
    clearance = np.zeros(len(above))
    for first, last in flights:
        flight = above[first : last + 1]
        flight = (flight - np.linspace(flight[0], flight[-1], len(flight))).clip(0)
        if flight.max() > _MIN_JUMP_HEIGHT:
            clearance[first : last + 1] = flight
    return clearance
