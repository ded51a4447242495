"""What a library keeps of a recording: the repetitions in it, as features at no more than 30 frames a second."""

import math
from itertools import pairwise

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import frame_rate
from kinemime.motion.channels import HAND, HEADING, ROOT
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import RATE, regular_postures

SHORTEST = 0.3  # seconds
LONGEST = 60.0
LEAST_EXCURSION = 0.15  # in postures' units, about 5 cm at the hand; less is not a movement

_NEAR_HOME = 0.25  # of the typical excursion


def between(features: Features, start: float, end: float) -> Features:
    """The frames from `start` to `end`, in seconds, with both ends. It is a view."""
    first, after = np.searchsorted(features.time, (start - 1e-6, end + 1e-6))
    return Features(features.time[first:after], features.values[first:after])


def thinned_to_rate(features: Features) -> Features:
    step = max(1, round(frame_rate(features.time) / RATE))
    return Features(features.time[::step].copy(), features.values[::step].copy())


def as_example(features: Features) -> Features | None:
    """The movement without the stillness around it, from time 0, or None if nothing moves."""
    if len(features.time) < 3:
        return None
    time, grid = regular_postures(features)
    if np.linalg.norm(grid - grid[0], axis=1).max() < LEAST_EXCURSION:
        return None
    moving = between(features, time[_onset(grid)], time[-1 - _onset(grid[::-1])])
    tracked = np.flatnonzero(np.isfinite(moving.values).any(axis=1))
    if len(tracked) < 3 or moving.time[-1] - moving.time[0] < SHORTEST:
        return None
    moving = thinned_to_rate(Features(moving.time[tracked], moving.values[tracked]))
    if len(moving.time) < 3:
        return None
    values = moving.values
    values[:, ROOT : ROOT + 2] = np.nan
    # A hand's twist counts whole turns, which say nothing about the gesture.
    for twist in (HAND[0] + 2, HAND[1] + 2):
        if (seen := np.isfinite(values[:, twist])).any():
            values[:, twist] -= math.tau * round((float(np.median(values[seen, twist])) - 1) / math.tau)
    values[:, HEADING] -= np.nan_to_num(values[np.isfinite(values[:, HEADING]).argmax(), HEADING])
    steps = np.minimum(np.diff(moving.time, prepend=moving.time[0]), 0.3)
    # Rounded as the file rounds them, so that a library is refined alike before and after it is saved.
    return Features(np.cumsum(steps), values.astype(np.float16).astype(np.float64))


def _onset(grid: Array) -> int:
    """The last frame before the body leaves its first posture for good."""
    distances = np.linalg.norm(grid - grid[0], axis=1)
    frame = int(np.argmax(distances >= 0.1 * distances.max()))
    while frame > 0 and distances[frame] - distances[frame - 1] > 1e-4 * distances.max():
        frame -= 1
    return frame


def speeds(grid: Array) -> Array:
    """How fast the posture changes at each frame, over a fifth of a second."""
    frames = np.arange(len(grid))
    return np.linalg.norm(grid[np.minimum(frames + 3, frames[-1])] - grid[np.maximum(frames - 3, 0)], axis=1) * RATE / 6


def bursts(features: Features, shortest_rest: float = 0.15) -> list[tuple[float, float]]:
    """The spans between rests, where a rest is a pause in the posture that the performer keeps coming back to."""
    time, grid = regular_postures(features)
    return list(pairwise(time[rest_cuts(grid, shortest_rest)].tolist()))


def rest_cuts(grid: Array, shortest_rest: float = 0.15) -> list[int]:
    """The frames of a grid of postures at which its `bursts` begin and end."""
    speed = speeds(grid)
    still = speed < 0.2 * np.percentile(speed, 95)
    pauses = [(a, b) for a, b in runs(still) if b - a >= shortest_rest * RATE or a == 0 or b == len(grid) - 1]
    cuts = [0]
    if pauses:
        places = np.array([grid[a : b + 1].mean(axis=0) for a, b in pauses])
        near = _NEAR_HOME * np.percentile(np.linalg.norm(grid - places[0], axis=1), 98)
        candidates = places[:: len(places) // 200 + 1]
        neighbours = [np.sum(np.linalg.norm(places - place, axis=1) < near) for place in candidates]
        home = candidates[np.argmax(neighbours)]
        away = np.linalg.norm(grid - home, axis=1) > max(1.5 * near, LEAST_EXCURSION)
        for (a, b), place in zip(pauses, places, strict=True):
            if np.linalg.norm(place - home) < near and away[cuts[-1] : a].any():
                cuts.append((a + b) // 2)
        if len(cuts) > 1 and not away[cuts[-1] :].any():
            cuts.pop()
    return [*cuts, len(grid) - 1]
