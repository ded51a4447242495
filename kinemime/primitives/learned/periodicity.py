"""Finds a movement's period, and the span that repeats, from its self-similarity at each lag."""

import math
from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import RATE, regular_postures

_SHORTEST_LAG = 7  # frames
_LONGEST_LAG = 300  # frames
_REPEATS_WITHIN = 0.3  # of the mean difference at shorter lags
_SLACK = 0.15  # by which a moment may come early or late, as a share of the period
_LEAST_CYCLES = 1.4
_DIMENSIONS = 6


@dataclass(frozen=True)
class Rhythm:
    """All in seconds."""

    start: float
    end: float
    period: float
    cycle_start: float  # of a typical cycle, at its slowest moment


def find_rhythm(features: Features) -> Rhythm | None:
    """The stretch that best repeats itself, at the shortest period that does about as well as any."""
    time, grid = regular_postures(features)
    lags = min(int(len(grid) / _LEAST_CYCLES), _LONGEST_LAG) + 1
    if lags <= _SHORTEST_LAG + 1:
        return None
    velocity = np.gradient(grid, axis=0)
    axes = np.linalg.eigh(velocity.T @ velocity)[1][:, -_DIMENSIONS:]
    place = grid @ axes
    velocity = velocity @ axes
    # Velocities weigh as much as places, so that the way back is not taken for the way there.
    rows = np.hstack(
        [place, velocity * np.sqrt(place.var(axis=0).sum() / max((velocity**2).sum(axis=1).mean(), 1e-12))]
    )
    found = np.zeros((lags, 4))
    _best_stretches(_differences(rows, lags), found)
    # Cycles are counted along the path: the rest before a gesture is like the rest after it, but is no second cycle.
    travel = np.cumsum(np.r_[0, np.linalg.norm(velocity, axis=1)])
    _, firsts, ends, periods = found.T.astype(int)
    cycle = travel[np.minimum(firsts + periods, len(grid))] - travel[firsts]
    repeats = travel[ends] - travel[firsts] >= (_LEAST_CYCLES - 1) * cycle
    gains = found[:, 0] * repeats * (np.arange(lags) >= _SHORTEST_LAG)
    if gains.max() <= 0:
        return None
    shortest = int(np.argmax(gains >= 0.6 * gains.max()))
    near = shortest + int(gains[shortest : int(1.4 * shortest)].argmax())
    lag = max(int(found[near, 3]), _SHORTEST_LAG)
    first = int(found[near, 1])
    last = min(int(found[near, 2]) + lag, len(grid) - 1)
    middle = max(first, (first + last) // 2 - lag)
    starts = np.arange(middle, max(middle + 1, min(middle + lag, last - lag)))
    slowest = starts[np.linalg.norm(velocity[starts], axis=1).argmin()]
    return Rhythm(float(time[first]), float(time[last]), lag / RATE, float(time[slowest]))


@kernel
def _differences(rows: Array, lags: int) -> Array:
    """(frames, lags), with room for the slack; infinite past the end."""
    out = np.full((len(rows), int(lags * (1 + _SLACK)) + 2), math.inf)
    for frame in range(len(rows)):
        for lag in range(min(out.shape[1], len(rows) - frame)):
            difference = 0.0
            for column in range(rows.shape[1]):
                difference += (rows[frame, column] - rows[frame + lag, column]) ** 2
            out[frame, lag] = difference
    return out


@kernel
def _best_stretches(differences: Array, found: Array) -> None:
    """For each lag, the stretch that is most like itself about that much later: gain, first frame, end, mean lag."""
    shorter = np.zeros(len(differences))
    for lag in range(1, len(found)):
        gain = 0.0
        first = 0
        total = 0
        for frame in range(len(differences) - lag):
            row = differences[frame]
            nearest = lag
            for other in range(lag - int(_SLACK * lag), lag + int(_SLACK * lag) + 1):
                nearest = other if row[other] < row[nearest] else nearest
            shorter[frame] += row[lag]
            if gain <= 0:
                gain = 0.0
                first = frame
                total = 0
            gain += _REPEATS_WITHIN * shorter[frame] / lag - row[nearest]
            total += nearest
            if gain > found[lag, 0]:
                found[lag, 0] = gain
                found[lag, 1] = first
                found[lag, 2] = frame + 1
                found[lag, 3] = total / (frame + 1 - first) + 0.5
