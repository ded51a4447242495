"""The frames where cues are cut: a movement's speed minima and its turning points."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel

Frames = NDArray[np.int64]

_SPEED_SPAN = 0.06  # seconds to each side over which speed is taken
_AXIS_ITERATIONS = 16


def reach_cuts(time: Array, path: Array, borders: Frames, apart: float, longest: float) -> Frames:
    """The frames where reaches meet: the first, the last, the `borders` between moves, and each that is the slowest
    within `apart` seconds and has no border so near. None lasts over `longest` seconds.
    """
    speed = np.empty(len(time))
    is_cut = np.zeros(len(time), np.bool_)
    is_cut[borders] = True
    _mark_slowest(time, np.ascontiguousarray(path), apart, speed, is_cut)
    cuts = is_cut.nonzero()[0]
    while len(long := _too_long(time, cuts, longest)):
        margins = (cuts[long + 1] - cuts[long]) // 4
        spans = zip(cuts[long] + margins, cuts[long + 1] - margins, strict=True)
        cuts = np.union1d(cuts, [first + speed[first:last].argmin() for first, last in spans])
    return cuts


def _too_long(time: Array, cuts: Frames, longest: float) -> Frames:
    """The reaches that need one more cut, and have the frames for it."""
    before = cuts[:-1]
    after = cuts[1:]
    return ((time[after] - time[before] > longest) & (after - before > 8)).nonzero()[0]


@kernel
def _mark_slowest(time: Array, path: Array, apart: float, speed: Array, is_cut: NDArray[np.bool_]) -> None:
    before = 0
    after = 0
    for frame in range(len(time)):
        while before + 1 < frame and time[before + 1] <= time[frame] - _SPEED_SPAN:
            before += 1
        while after < len(time) - 1 and time[after] < time[frame] + _SPEED_SPAN:
            after += 1
        squares = 0.0
        for column in range(path.shape[1]):
            squares += (path[after, column] - path[before, column]) ** 2
        speed[frame] = -1.0 if is_cut[frame] else math.sqrt(squares) / (time[after] - time[before])
    is_cut[0] = is_cut[-1] = True
    for frame in range(len(time)):
        slowest = min(time[frame] - time[0], time[-1] - time[frame]) > apart / 2
        for step in (-1, 1):
            other = frame + step
            while slowest and 0 <= other < len(time) and abs(time[other] - time[frame]) < apart:
                slowest = speed[other] > speed[frame] if step < 0 else speed[other] >= speed[frame]
                other += step
        is_cut[frame] |= slowest


def turning_points(path: Array, sampled: Array, share: float) -> list[int]:
    """The frames of a path's peaks and troughs in turn, along the main axis of the steps between `sampled` points.

    Turns are ignored that are smaller than this share of those steps' root-mean-square length along it.
    """
    turns = np.empty(len(path) + 1, np.int64)
    return turns[: _mark_turns(np.ascontiguousarray(path), np.ascontiguousarray(sampled), share, turns)].tolist()


@inner
def _main_axis(points: Array, axis: Array) -> float:
    """Fill the principal axis of the steps between points, by power iteration. Returns their mean square along it."""
    width = points.shape[1]
    scatter = np.zeros((width, width))
    for step in range(1, len(points)):
        for i in range(width):
            for j in range(width):
                scatter[i, j] += (points[step, i] - points[step - 1, i]) * (points[step, j] - points[step - 1, j])
    strongest = 0
    for i in range(width):
        strongest = i if scatter[i, i] > scatter[strongest, strongest] else strongest
    product = np.zeros(width)
    product[strongest] = 1.0
    size = 1.0
    for _ in range(_AXIS_ITERATIONS):
        for i in range(width):
            axis[i] = product[i] / size
        squares = 1e-300
        for i in range(width):
            product[i] = 0.0
            for j in range(width):
                product[i] += scatter[i, j] * axis[j]
            squares += product[i] ** 2
        size = math.sqrt(squares)
    return size / (len(points) - 1)


@kernel
def _mark_turns(path: Array, sampled: Array, share: float, turns: Frames) -> int:
    axis = np.zeros(path.shape[1])
    swing = share * math.sqrt(_main_axis(sampled, axis))
    signal = np.zeros(len(path))
    count = 0
    direction = 0
    highest = 0
    lowest = 0
    for frame in range(len(signal)):
        for column in range(len(axis)):
            signal[frame] += path[frame, column] * axis[column]
        highest = frame if signal[frame] > signal[highest] else highest
        lowest = frame if signal[frame] < signal[lowest] else lowest
        if direction >= 0 and signal[highest] - signal[frame] > swing:
            turns[count] = highest
            count += 1
            direction = -1
            lowest = frame
        elif direction <= 0 and signal[frame] - signal[lowest] > swing:
            turns[count] = lowest
            count += 1
            direction = 1
            highest = frame
    turns[count] = highest if direction > 0 else lowest
    return count + 1
