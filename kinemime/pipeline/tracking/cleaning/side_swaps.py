"""Undoes the network's swaps of left and right.

The upper and the lower body are each either as labelled or swapped, which makes four states. The cheapest path through
them is the answer: jumping costs much, and disagreeing with the network costs a little for as long as it lasts.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Vector, add, dot, length, put_vector_at, scaled, subtract, unit, vector_at
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.tracking.networks.landmarks import (
    ANKLE,
    COLUMNS,
    COUNT,
    ELBOW,
    HIP,
    KNEE,
    METRES,
    OTHER_SIDE,
    PIXELS,
    SHARPNESS,
    SHOULDER,
    WRIST,
)

# Three pairs of each half. The line across each pair is what a swap reverses.
_PAIRS = np.array([SHOULDER, ELBOW, WRIST, HIP, KNEE, ANKLE])
_NOISE = np.array([0.06, 0.12, 0.15, 0.05, 0.12, 0.15])  # metres
_SPEED = np.array([0.8, 3.0, 5.0, 0.5, 3.0, 6.0])  # metres a second
_IMPORTANCE = np.array([2.0, 1.0, 1.0, 2.0, 1.0, 1.0])
_SPAN = np.array([0.28, 0.01, 0.01, 0.16, 0.01, 0.01])  # metres; only the girdles have a set width
_RECALL = 0.015  # seconds
_DISAGREEING = 8.0  # a second, for each half
_SWITCHING = 1.5  # for each half
_TWISTED = 40.0  # a second, while shoulders and hips face opposite ways


class SideSwapFilter:
    def __init__(self, bidirectional: bool) -> None:
        self._both_ways = bidirectional
        self._costs = np.zeros(4)
        self._lines = np.zeros((4, 3 * len(_PAIRS)))  # as the cheapest path to each state has lately seen them
        self._time = -math.inf

    def repair(self, time: Array, landmarks: Array) -> tuple[Array, NDArray[np.int64]]:
        """The repaired (frames, 33, 8) landmarks, and each frame's state: bit 0 upper swapped, bit 1 lower."""
        states = np.empty(len(time), np.int64)
        before = np.empty((len(time), 4), np.int64)
        _choose(time, self._time, landmarks, self._costs, self._lines, np.empty((4, 19)), before, states)
        self._time = time[-1]
        for frame in range(len(time) - 1, 0, -1) if self._both_ways else ():
            states[frame - 1] = before[frame, states[frame]]
        repaired = np.empty_like(landmarks)
        _relabel(landmarks, states, repaired)
        return repaired, states


@inner
def _line(points: Array, pair: int, state: int) -> Vector:
    line = subtract(vector_at(points[_PAIRS[pair, 0]], METRES), vector_at(points[_PAIRS[pair, 1]], METRES))
    return scaled(line, -1.0 if state >> (pair // 3) & 1 else 1.0)


@inner
def _sharpness(points: Array, pair: int) -> float:
    return min(points[_PAIRS[pair, 0], SHARPNESS], points[_PAIRS[pair, 1], SHARPNESS])


@kernel
def _choose(
    time: Array,
    last_time: float,
    landmarks: Array,
    costs: Array,
    lines: Array,
    scratch: Array,
    before: NDArray[np.int64],
    states: NDArray[np.int64],
) -> None:
    for frame in range(len(time)):
        points = landmarks[frame]
        elapsed = min(time[frame] - last_time, 10.0)
        last_time = time[frame]
        for state in range(4):
            least = math.inf
            for origin in range(4):
                cost = costs[origin] + _SWITCHING * ((state ^ origin) % 2 + (state ^ origin) // 2)
                for pair in range(len(_PAIRS)):
                    jump = length(subtract(_line(points, pair, state), vector_at(lines[origin], 3 * pair)))
                    jump /= _NOISE[pair] + _SPEED[pair] * elapsed
                    cost += _IMPORTANCE[pair] * _sharpness(points, pair) * math.log1p(jump * jump)
                if cost < least:
                    least = cost
                    before[frame, state] = origin
            twist = -dot(unit(_line(points, 0, state)), unit(_line(points, 3, state)))
            rate = _DISAGREEING * (state % 2 + state // 2) + (_TWISTED * twist if twist > 0 else 0.0)
            scratch[state, -1] = least + rate * min(elapsed, 0.1)
            for pair in range(len(_PAIRS)):
                # A swap can take a few frames, in which the line shrinks and blurs. A real turn leaves it whole.
                whole = min(length(_line(points, pair, state)) / _SPAN[pair], 1.0) * _sharpness(points, pair)
                kept = math.exp(-elapsed * (whole**4 + 0.02) / _RECALL)
                old = scaled(vector_at(lines[before[frame, state]], 3 * pair), kept)
                put_vector_at(scratch[state], 3 * pair, add(old, scaled(_line(points, pair, state), 1 - kept)))
        states[frame] = 0
        for state in range(4):
            costs[state] = scratch[state, -1]
            for index in range(lines.shape[1]):
                lines[state, index] = scratch[state, index]
            if costs[state] < costs[states[frame]]:
                states[frame] = state


@kernel
def _relabel(landmarks: Array, states: NDArray[np.int64], repaired: Array) -> None:
    for frame in range(len(states)):
        for point in range(COUNT):
            swapped = states[frame] >> (point >= HIP[0]) & 1
            for column in range(COLUMNS):
                repaired[frame, point, column] = landmarks[frame, OTHER_SIDE[point] if swapped else point, column]
            if swapped and states[frame] & 1:
                # The network took the front for the back, and so near for far.
                repaired[frame, point, PIXELS + 2] *= -1
                repaired[frame, point, METRES + 2] *= -1
