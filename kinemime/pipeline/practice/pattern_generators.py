"""Adjustable pattern generators: between repetitions, each arm cue's size and timing are tuned by its own error."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.robots.retarget.easing import smoothstep_array

_MOST = np.array([0.3, 0.15])  # a share of the size, and seconds early
_BLEND = 0.2  # s, after a cue's start and after its end, in which the next takes over
_SMALL = 0.01  # rad: a cue that moves less than this says nothing of its size or timing


@dataclass(eq=False)
class Pattern:
    """One cue on one arm. Its tuning is how much larger, and how many seconds earlier, the arm is asked to move."""

    start: float
    end: float
    joints: NDArray[np.int64]
    rhythmic: bool  # it swings about its middle; a reach grows from its start, and counts most where it ends
    tuning: Array = field(default_factory=lambda: np.zeros(2))  # to be tried next
    best: Array = field(default_factory=lambda: np.zeros(2))
    least_error: float = np.inf
    stride: float = 0.8

    def adjust(self, time: Array, path: Array, done: Array) -> None:
        """After a repetition with the present tuning, which should have followed `path` and did `done`."""
        frames, share, effects = self.effects(time, path)
        share = share * (time[frames] <= self.end)
        if not self.rhythmic:
            share = share * (0.25 + ((time[frames] - self.start) / (self.end - self.start)).clip(0, 1) ** 2)
        weights = np.sqrt(share / max(share.sum(), 1e-9))[:, None]
        error = (weights * (path[frames] - done[frames])[:, self.joints]).ravel()
        if error @ error >= self.least_error:
            self.stride /= 2
            self.tuning = (self.best + self.tuning) / 2
            return
        self.best = self.tuning
        self.least_error = float(error @ error)
        slopes = (weights * effects).reshape(2, -1) * _MOST[:, None]
        step = _MOST * np.linalg.solve(slopes @ slopes.T + _SMALL**2 * np.eye(2), slopes @ error)
        self.tuning = np.clip(self.best + self.stride * step, -_MOST, _MOST)

    def effects(self, time: Array, path: Array) -> tuple[slice, Array, Array]:
        """The cue's frames, its share in each, and what a unit of size and of earliness adds to its joints there."""
        first, last = np.searchsorted(time, (self.start, self.end + _BLEND))
        frames = slice(max(min(first, len(time) - 2), 0), max(last, first + 2))
        own = path[frames, self.joints]
        at = time[frames]
        share = smoothstep_array((at - self.start) / _BLEND) - smoothstep_array((at - self.end) / _BLEND)
        origin = own.mean(axis=0) if self.rhythmic else own[np.abs(at - self.start).argmin()]
        return frames, share, np.stack([own - origin, np.gradient(own, time[1] - time[0], axis=0)])


def tuned(time: Array, path: Array, patterns: Sequence[Pattern], *, trying: bool) -> Array:
    """The goals that should make the robot follow `path`: with the tunings to try next, or the best so far."""
    goals = path.copy()
    for pattern in patterns:
        frames, share, effects = pattern.effects(time, path)
        goals[frames, pattern.joints] += share[:, None] * np.tensordot(
            pattern.tuning if trying else pattern.best, effects, 1
        )
    return goals
