"""A pass is one run through a primitive in a recording: a whole discrete movement, or a cycle or part of one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, SLICES
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.learned_codebook import Codeword
from kinemime.primitives.cubic_path import Path
from kinemime.primitives.learned_primitive import slopes_of

_SHORTEST_SHARE = 0.15  # of a cycle; less than this at either end of a rhythm is no pass
WHOLE_CYCLE_MARGIN = 0.09  # a cycle that lacks no more than this at an end is whole
_DAMPING = 0.02
_OFFSET_SHARE = 0.8  # of a constant difference, which says little about timing


@dataclass(frozen=True, eq=False)
class Pass:
    times: Array  # at which it reaches evenly spread phases, from its first to its last
    first: float = 0.0
    last: float = 1.0

    @property
    def duration(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def whole(self) -> bool:
        return self.last - self.first == 1

    def sample(self, movement: Path, knots: int) -> Path:
        """The movement at evenly spread phases of this pass."""
        return movement.at(_interpolation_matrix(knots, len(self.times)) @ self.times)


def marks_for(duration: float) -> int:
    """How many moments of a pass are timed."""
    return max(5, min(round(3 * duration), 60))


def channel_weights(parts: Sequence[str]) -> Array:
    """The parts that make the gesture decide its timing and its modes; the others weigh less."""
    weights = np.full(len(CHANNELS), 0.4)
    for part in parts:
        weights[SLICES[part]] = 0.5 if part.endswith(("hand", "foot", "fingers")) else 1.0
    return weights


@lru_cache(256)
def _interpolation_matrix(knots: int, marks: int) -> Array:
    """(knots, marks) weights that join evenly spread marks by straight lines."""
    return np.maximum(0, 1 - np.abs(np.linspace(0, marks - 1, knots)[:, None] - np.arange(marks)))


def smooth_path(time: Array, values: Array) -> Path:
    """Through features, with gaps bridged. A channel that is mostly unseen is NaN."""
    seen = np.isfinite(values)
    bridged = np.where(seen.mean(axis=0) >= 0.5, values, np.nan)
    for channel in np.flatnonzero((seen.mean(axis=0) >= 0.5) & ~seen.all(axis=0)):
        bridged[:, channel] = np.interp(time, time[seen[:, channel]], values[seen[:, channel], channel])
    return Path(np.array(time), bridged, np.gradient(bridged, time, axis=0))


def phase_along(word: Codeword, phases: Array, states: Integers) -> Array:
    """The phase of each sample, from the state that it took. It counts on over cycles, and is NaN off the loop."""
    if not word.loop[1]:
        return phases[states]
    along = phases[states]
    along[1:] += (states[1:] < states[:-1]).cumsum()
    return along


def passes_along(time: Array, phase: Array, rhythmic: bool, marks: int, span: Array) -> list[Pass]:
    """`span` is the first and last time of the recording."""
    time = time[np.isfinite(phase)]
    phase = phase[np.isfinite(phase)]
    if len(time) < 3:
        return []
    levels, which = np.unique(phase, return_inverse=True)
    reached = np.bincount(which, time) / np.bincount(which)
    if not rhythmic:
        # A window leaves out the slow start and finish, which the primitive has.
        seconds = (time[-1] - time[0]) / max(phase[-1] - phase[0], 0.2)
        start = max(time[0] - phase[0] * seconds, span[0])
        end = min(time[-1] + (1 - phase[-1]) * seconds, span[1])
        inside = (levels > 0.02) & (levels < 0.98)
        known = np.r_[0, levels[inside], 1], np.r_[start, reached[inside], end]
        return [Pass(_rising(np.interp(np.linspace(0, 1, marks), *known)))]
    first, last = (
        round(level) if abs(level - round(level)) < WHOLE_CYCLE_MARGIN else level for level in levels[[0, -1]]
    )
    bounds = np.unique([first, *range(math.ceil(first), math.floor(last) + 1), last])
    return [
        Pass(
            _rising(np.interp(np.linspace(a, b, marks), levels, reached)), round(a % 1, 2), round(b - math.floor(a), 2)
        )
        for a, b in pairwise(bounds.tolist())
        if b - a >= _SHORTEST_SHARE
    ]


def part_of_curves(curves: Array, one: Pass) -> Array:
    """(curves, knots, channels) over the phases that the pass covers."""
    if one.whole:
        return curves
    flat = np.ascontiguousarray(curves.transpose(1, 0, 2).reshape(curves.shape[1], -1))
    path = Path(np.linspace(0, 1, len(flat)), flat, slopes_of(flat, closed=False))
    values = path.at(np.linspace(one.first, one.last, len(flat))).values
    return values.reshape(len(flat), len(curves), -1).transpose(1, 0, 2)


def retimed(movement: Path, passes: list[Pass], curves: Array, weights: Array) -> list[Pass]:
    """One Gauss-Newton step on each pass's timing, towards `curves[0]` plus any blend of the other curves.

    `weights` says how much each channel counts. Passes that met still meet.
    """
    moved = []
    for one in passes:
        _, values, rates = one.sample(movement, curves.shape[1])
        own = part_of_curves(curves, one)
        counted = np.isfinite(values[0] + own[0, 0]) & (weights > 0)
        scale = weights[counted]
        timing = _interpolation_matrix(len(values), len(one.times)).T[:, :, None] * (rates[:, counted] * scale)
        rows = np.concatenate([[(values - own[0])[:, counted] * scale], timing, own[1:, :, counted] * scale])
        flat = (rows - _OFFSET_SHARE * rows.mean(axis=1, keepdims=True)).reshape(len(rows), -1)
        residual = flat[0]
        columns = flat[1:]
        normal = columns @ columns.T
        damping = _DAMPING * normal.diagonal()[: len(timing)].mean() * (np.arange(len(normal)) < len(timing))
        step = np.linalg.solve(normal + np.diag(damping + 1e-3), columns @ residual)[: len(timing)]
        limit = 0.4 * one.duration / (len(timing) - 1)
        moved.append((one.times - step.clip(-limit, limit)).clip(movement.time[0], movement.time[-1]))
    for index in range(1, len(passes)):
        if passes[index - 1].times[-1] == passes[index].times[0]:
            moved[index - 1][-1] = moved[index][0] = (moved[index - 1][-1] + moved[index][0]) / 2
    return [replace(one, times=_rising(times)) for one, times in zip(passes, moved, strict=True)]


def _rising(times: Array) -> Array:
    """With the same ends, and no step under a quarter of the mean one."""
    span = max(times[-1] - times[0], 0.05)
    steps = np.maximum(np.diff(times), span / (len(times) - 1) / 4)
    return np.r_[times[0], times[0] + np.cumsum(steps)[:-1] * span / steps.sum(), max(times[-1], times[0] + 0.05)]
