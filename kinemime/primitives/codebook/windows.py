"""A stretch of movement as the codebook takes it: postures and normalized displacements, sampled along its path."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.motion.features import Features
from kinemime.primitives.codebook.posture_features import PART_OF_COLUMN, WATCHED_PARTS, postures

Flags = NDArray[np.bool_]
Floats = NDArray[np.float32]

RATE = 30.0  # hertz; every recording is brought to this
COLUMNS = len(PART_OF_COLUMN)
PART_OF_DESCRIPTOR = np.tile(PART_OF_COLUMN, 2)  # a descriptor is a posture, then its displacement
_TYPICAL_SPEED = 4.0  # of a gesture, in postures' units a second

_PARTS = len(WATCHED_PARTS)
# Of the frames, for a part to count. An arm may come into the picture just for its gesture.
_LEAST_SEEN = np.array([0.2 if part.endswith(("arm", "fingers")) else 0.5 for part in WATCHED_PARTS])[PART_OF_COLUMN]
_FEWEST_SAMPLES = 32
_SAMPLES_A_SECOND = 15.0
_LONGEST_GAP = 0.3  # seconds; a longer loss of tracking is shortened to this
_DISPLACEMENT_WEIGHT = 0.6
_IDLE_SHARE = 0.1  # of the whole excursion: until the body has moved this far, the movement has not begun


@dataclass(frozen=True, eq=False)
class Window:
    time: Array  # (samples,)
    descriptors: Floats  # (samples, columns), 0 in unseen parts
    seen: Flags  # (parts,)

    @classmethod
    def of(cls, features: Features) -> "Window":
        return cls.of_postures(features.time, postures(features.time, features.values))

    @classmethod
    def of_postures(cls, time: Array, rows: Array) -> "Window":
        """Stillness at either end is left out. Half the samples are spread over time and half along the path."""
        seen = np.zeros(_PARTS, np.bool_)
        grid_time, grid = _on_regular_grid(np.require(time, np.float64, ["C", "W"]), rows, seen)
        return cls(*_sample(grid_time, grid), seen)

    @property
    def duration(self) -> float:
        return float(self.time[-1] - self.time[0])


def regular_postures(features: Features) -> tuple[Array, Array]:
    """Times and smoothed postures at `RATE`, with gaps bridged, and 0 in parts that are mostly unseen."""
    rows = postures(features.time, features.values)
    return _on_regular_grid(np.require(features.time, np.float64, ["C", "W"]), rows, np.zeros(_PARTS, np.bool_))


@kernel
def _on_regular_grid(time: Array, rows: Array, seen: Flags) -> tuple[Array, Array]:
    clock = np.zeros(len(time))
    counts = np.zeros(COLUMNS)
    tracked = 0
    last = -1
    for frame in range(len(time)):
        anything = False
        for column in range(COLUMNS):
            if math.isfinite(rows[frame, column]):
                counts[column] += 1
                anything = True
        if last >= 0:
            clock[frame] = clock[last] + (min(time[frame] - time[last], _LONGEST_GAP) if anything else 0.0)
        if anything:
            tracked += 1
            last = frame
    samples = int(clock[-1] * RATE + 1e-6) + 1
    grid_time = np.empty(samples)
    grid = np.zeros((samples, COLUMNS))
    for column in range(COLUMNS):
        if counts[column] > tracked * _LEAST_SEEN[column]:
            seen[PART_OF_COLUMN[column]] = True
            _resample(clock, rows, column, grid)
    frame = 0
    for sample in range(samples):
        while frame + 1 < len(time) and clock[frame + 1] <= sample / RATE + 1e-9 and frame < last:
            frame += 1
        grid_time[sample] = time[frame] + sample / RATE - clock[frame]
    return grid_time, grid


@inner
def _resample(clock: Array, rows: Array, column: int, grid: Array) -> None:
    sample = 0
    before = -1
    for frame in range(len(clock)):
        value = rows[frame, column]
        if not math.isfinite(value):
            continue
        while sample < len(grid) and sample / RATE < clock[frame]:
            share = 0.0 if before < 0 else (clock[frame] - sample / RATE) / (clock[frame] - clock[before])
            grid[sample, column] = value if before < 0 else value + share * (rows[before, column] - value)
            sample += 1
        before = frame
    for rest in range(sample, len(grid)):
        grid[rest, column] = rows[before, column]
    previous = grid[0, column]
    for sample in range(1, len(grid) - 1):
        value = grid[sample, column]
        grid[sample, column] = 0.2 * previous + 0.6 * value + 0.2 * grid[sample + 1, column]
        previous = value


@inner
def _distance(grid: Array, a: int, b: int) -> float:
    total = 0.0
    for column in range(COLUMNS):
        total += (grid[a, column] - grid[b, column]) ** 2
    return math.sqrt(total)


@inner
def _active_span(grid: Array) -> tuple[int, int]:
    end = len(grid) - 1
    excursion = 0.0
    for frame in range(0, end, 2):
        excursion = max(excursion, _distance(grid, 0, frame))
    first = 0
    last = end
    while first < end and _distance(grid, 0, first) < _IDLE_SHARE * excursion:
        first += 1
    while last > first and _distance(grid, end, last) < _IDLE_SHARE * excursion:
        last -= 1
    return max(first - 3, 0), min(last + 3, end)


@kernel
def _sample(grid_time: Array, grid: Array) -> tuple[Array, Floats]:
    first, last = _active_span(grid)
    path = np.zeros(len(grid) + 1)
    for frame in range(first + 1, last + 1):
        path[frame] = path[frame - 1] + _distance(grid, max(frame - 2, 0), min(frame + 1, len(grid) - 1)) / 3
    seconds = max(last - first, 1) / RATE
    speed = max(path[last] / seconds, 1e-6)
    for frame in range(first, last + 1):
        path[frame] += speed * (frame - first) / RATE

    count = max(_FEWEST_SAMPLES, int(seconds * _SAMPLES_A_SECOND))
    time = np.empty(count)
    descriptors = np.zeros((count, 2 * COLUMNS), np.float32)
    frame = first
    scratch = np.empty(_PARTS)
    for sample in range(count):
        wanted = path[last] * sample / (count - 1)
        while frame + 1 < last and path[frame + 1] < wanted:
            frame += 1
        share = (wanted - path[frame]) / (path[frame + 1] - path[frame]) if last > first else 0.0
        time[sample] = grid_time[frame] + share / RATE
        # Halfway between the window's own pace and the typical one: tempo is weak evidence, and may change twofold.
        _fill_descriptor(grid, frame, share, math.sqrt(speed * _TYPICAL_SPEED), scratch, descriptors[sample])
    return time, descriptors


@inner
def _fill_descriptor(grid: Array, frame: int, share: float, pace: float, squares: Array, out: Floats) -> None:
    """The descriptor `share` of the way from one frame of the grid to the next. `squares` is scratch space."""
    end = len(grid) - 1
    before = max(frame - 1, 0)
    after = min(frame + 1, end)
    later = min(frame + 2, end)
    for part in range(_PARTS):
        squares[part] = (pace / 2) ** 2
    for column in range(COLUMNS):
        here = grid[frame, column]
        there = grid[after, column]
        velocity = ((1 - share) * (there - grid[before, column]) + share * (grid[later, column] - here)) * RATE / 2
        out[column] = here + share * (there - here)
        out[COLUMNS + column] = velocity
        squares[PART_OF_COLUMN[column]] += velocity * velocity
    for part in range(_PARTS):
        squares[part] = _DISPLACEMENT_WEIGHT / math.sqrt(squares[part])
    for column in range(COLUMNS):
        out[COLUMNS + column] *= squares[PART_OF_COLUMN[column]]
