"""Whether a movement repeats itself, and where its cycles lie."""

from dataclasses import dataclass

import numpy as np

from kinemime.motion.compiled import kernel
from kinemime.motion.features import Features
from kinemime.motion.geometry import Array
from kinemime.primitives.recognition.windows import RATE, regular_postures

_SHORTEST_LAG, _LONGEST_LAG = 7, 300  # frames
_REPEATS_WITHIN = 0.35  # of the mean difference at shorter lags
_LEAST_CYCLES = 1.4
_DIMENSIONS = 6


@dataclass(frozen=True)
class Rhythm:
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
    place, velocity = grid @ axes, velocity @ axes
    # Velocities count for as much as places do in a rhythm of 1 Hz.
    found = np.zeros((lags, 3))
    _best_stretches(np.hstack([place, velocity * RATE / 6]), found)
    covered = found[:, 2] - found[:, 1]
    gains = found[:, 0] * (covered >= (_LEAST_CYCLES - 1) * np.arange(lags)) * (np.arange(lags) >= _SHORTEST_LAG)
    if gains.max() <= 0:
        return None
    peaks = (gains >= np.roll(gains, 1)) & (gains >= np.roll(gains, -1))
    lag = int(np.argmax(peaks & (gains >= 0.6 * gains.max())))
    first, last = int(found[lag, 1]), min(int(found[lag, 2]) + lag, len(grid) - 1)
    middle = max(first, (first + last) // 2 - lag)
    starts = np.arange(middle, max(middle + 1, min(middle + lag, last - lag)))
    slowest = starts[np.linalg.norm(velocity[starts], axis=1).argmin()]
    return Rhythm(float(time[first]), float(time[last]), lag / RATE, float(time[slowest]))


@kernel
def _best_stretches(rows: Array, found: Array) -> None:
    """For each lag: the gain, first frame and end of the stretch that is most like itself that much later."""
    shorter = np.zeros(len(rows))
    for lag in range(1, len(found)):
        gain, first = 0.0, 0
        for frame in range(len(rows) - lag):
            difference = 0.0
            for column in range(rows.shape[1]):
                difference += (rows[frame, column] - rows[frame + lag, column]) ** 2
            shorter[frame] += difference
            if gain <= 0:
                gain, first = 0.0, frame
            gain += _REPEATS_WITHIN * shorter[frame] / lag - difference
            if gain > found[lag, 0]:
                found[lag, 0], found[lag, 1], found[lag, 2] = gain, first, frame + 1
