"""Repairs the network's left-right swaps, with the Viterbi algorithm.

The upper and the lower body are each either as labelled or swapped, which makes four states. A jump of the landmarks
costs much, and disagreeing with the network costs a little for as long as it lasts.
"""

import math
from typing import NamedTuple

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
_PAIR_WEIGHTS = np.array([2.0, 1.0, 1.0, 2.0, 1.0, 1.0])
_SPAN = np.array([0.28, 0.01, 0.01, 0.16, 0.01, 0.01])  # metres; only the girdles have a set width
_TIME_CONSTANT = 0.015  # seconds
_DISAGREEMENT_COST = 8.0  # a second, for each half
_SWITCH_COST = 1.5  # for each half
_TWIST_COST = 40.0  # a second, while shoulders and hips face opposite ways


class _Trellis(NamedTuple):
    """The cheapest path to each of the four states."""

    costs: Array  # (4,)
    lines: Array  # (4, 3 * pairs): the recent line across each pair, along that path
    scratch: Array  # (4, 3 * pairs + 1): the next frame's lines, and then its cost


class SideSwapFilter:
    """If `bidirectional`, it backtracks over all frames; otherwise each frame takes its cheapest state so far."""

    def __init__(self, bidirectional: bool) -> None:
        self._bidirectional = bidirectional
        self._trellis = _Trellis(np.zeros(4), np.zeros((4, 3 * len(_PAIRS))), np.empty((4, 3 * len(_PAIRS) + 1)))
        self._time = -math.inf

    def repair(self, time: Array, landmarks: Array) -> tuple[Array, NDArray[np.int64]]:
        """The repaired (frames, 33, 8) landmarks, and each frame's state: bit 0 upper swapped, bit 1 lower."""
        states = np.empty(len(time), np.int64)
        backpointers = np.empty((len(time), 4), np.int64)
        _viterbi_forward(time, self._time, landmarks, self._trellis, backpointers, states)
        self._time = time[-1]
        if self._bidirectional:
            for frame in range(len(time) - 1, 0, -1):
                states[frame - 1] = backpointers[frame, states[frame]]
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
def _viterbi_forward(
    time: Array,
    last_time: float,
    landmarks: Array,
    trellis: _Trellis,
    backpointers: NDArray[np.int64],
    states: NDArray[np.int64],
) -> None:
    costs, lines, scratch = trellis
    for frame in range(len(time)):
        points = landmarks[frame]
        elapsed = min(time[frame] - last_time, 10.0)
        last_time = time[frame]
        for state in range(4):
            least = math.inf
            for origin in range(4):
                cost = costs[origin] + _SWITCH_COST * ((state ^ origin) % 2 + (state ^ origin) // 2)
                for pair in range(len(_PAIRS)):
                    jump = length(subtract(_line(points, pair, state), vector_at(lines[origin], 3 * pair)))
                    jump /= _NOISE[pair] + _SPEED[pair] * elapsed
                    cost += _PAIR_WEIGHTS[pair] * _sharpness(points, pair) * math.log1p(jump * jump)
                if cost < least:
                    least = cost
                    backpointers[frame, state] = origin
            twist = -dot(unit(_line(points, 0, state)), unit(_line(points, 3, state)))
            rate = _DISAGREEMENT_COST * (state % 2 + state // 2) + (_TWIST_COST * twist if twist > 0 else 0.0)
            scratch[state, -1] = least + rate * min(elapsed, 0.1)
            for pair in range(len(_PAIRS)):
                # A swap can take a few frames, in which the line shrinks and blurs. A real turn leaves it whole.
                intact = min(length(_line(points, pair, state)) / _SPAN[pair], 1.0) * _sharpness(points, pair)
                decay = math.exp(-elapsed * (intact**4 + 0.02) / _TIME_CONSTANT)
                old = scaled(vector_at(lines[backpointers[frame, state]], 3 * pair), decay)
                put_vector_at(scratch[state], 3 * pair, add(old, scaled(_line(points, pair, state), 1 - decay)))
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
