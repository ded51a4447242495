"""Adjustable pattern generators: between repetitions, each arm cue's amplitude and timing are tuned by its error."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.robots.retarget.easing import smoothstep_array

_MAX_TUNING = np.array([0.3, 0.15])  # a share of the amplitude, and seconds early
_BLEND_SECONDS = 0.2  # after a cue's start and after its end, in which the next takes over
_REGULARIZATION = 0.01  # rad: a cue that moves less than this says nothing of its amplitude or timing


@dataclass(eq=False)
class PatternGenerator:
    """One cue on one arm. Its tuning is how much larger, and how many seconds earlier, the arm is asked to move."""

    start: float
    end: float
    joints: NDArray[np.int64]
    rhythmic: bool  # it swings about its middle; a reach grows from its start, and counts most where it ends
    tuning: Array = field(default_factory=lambda: np.zeros(2))  # to be tried next
    best: Array = field(default_factory=lambda: np.zeros(2))
    best_error: float = np.inf
    step_size: float = 0.8

    def adjust(self, time: Array, path: Array, executed: Array) -> None:
        """A damped Gauss-Newton step, after a repetition that should have followed `path`. It backtracks if worse."""
        frames, share, sensitivities = self.sensitivities(time, path)
        share = share * (time[frames] <= self.end)
        if not self.rhythmic:
            share = share * (0.25 + ((time[frames] - self.start) / (self.end - self.start)).clip(0, 1) ** 2)
        weights = np.sqrt(share / max(share.sum(), 1e-9))[:, None]
        error = (weights * (path[frames] - executed[frames])[:, self.joints]).ravel()
        if error @ error >= self.best_error:
            self.step_size /= 2
            self.tuning = (self.best + self.tuning) / 2
            return
        self.best = self.tuning
        self.best_error = float(error @ error)
        jacobian = (weights * sensitivities).reshape(2, -1) * _MAX_TUNING[:, None]
        step = _MAX_TUNING * np.linalg.solve(jacobian @ jacobian.T + _REGULARIZATION**2 * np.eye(2), jacobian @ error)
        self.tuning = np.clip(self.best + self.step_size * step, -_MAX_TUNING, _MAX_TUNING)

    def sensitivities(self, time: Array, path: Array) -> tuple[slice, Array, Array]:
        """The cue's frames, its share in each, and the (2, frames, joints) derivatives on amplitude and timing."""
        first, last = np.searchsorted(time, (self.start, self.end + _BLEND_SECONDS))
        frames = slice(max(min(first, len(time) - 2), 0), max(last, first + 2))
        own = path[frames, self.joints]
        at = time[frames]
        share = smoothstep_array((at - self.start) / _BLEND_SECONDS) - smoothstep_array(
            (at - self.end) / _BLEND_SECONDS
        )
        origin = own.mean(axis=0) if self.rhythmic else own[np.abs(at - self.start).argmin()]
        return frames, share, np.stack([own - origin, np.gradient(own, time[1] - time[0], axis=0)])


def tuned_goals(time: Array, path: Array, patterns: Sequence[PatternGenerator], *, is_trial: bool) -> Array:
    """The goals that should make the robot follow `path`: with the tunings to try next, or the best so far."""
    goals = path.copy()
    for pattern in patterns:
        frames, share, sensitivities = pattern.sensitivities(time, path)
        goals[frames, pattern.joints] += share[:, None] * np.tensordot(
            pattern.tuning if is_trial else pattern.best, sensitivities, 1
        )
    return goals
