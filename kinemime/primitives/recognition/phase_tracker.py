"""Tracks the phase, pace and size of a recognized gesture from frame to frame, by a coarse-to-fine grid search."""

import math
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.cubic_path import Path
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.innate.registry import cue_name
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned_primitive import slopes_of

HORIZON = 1.0  # seconds that a continuation covers

_EASE = 0.8  # seconds, over which the velocity that was seen gives way to the gesture's
_DRIFT_SECONDS = 0.04
_STALLED = 0.6  # the share of its steady pace at which a gesture has stopped
_STEADY_SECONDS = 2.0  # over which that pace is averaged
_TABLE = 200  # phases
_MEMORY = 0.13  # seconds, over which a frame's weight falls by e
_PHASE_SIGMA = 0.1  # seconds
_PACE_SIGMA = 0.2  # as a log ratio
_SIZE_PRIOR = 0.3  # the weight of the learned size
_NOISE = 0.03  # radians
_BROKEN_OFF = 0.6  # the share of the recent movement that is left unexplained


class _Template(NamedTuple):
    table: Array  # (_TABLE + 1, channels): the mean movement at even phases
    weights: Array  # (channels,)
    cyclic: bool
    duration: float  # seconds


class PhaseTracker:
    def __init__(self, gesture: Gesture, time: float, phase: float, pace: float) -> None:
        """`pace` is a multiple of the gesture's own."""
        self.gesture = gesture
        self.time = time
        self.phase = phase
        self.pace = pace
        self.size = 1.0
        self.part = "+".join(part for part in gesture.parts if part != "root")
        self.channels = channels_of(self.part)
        mean = np.ascontiguousarray(gesture.primitive.mean[:, self.channels])
        rhythmic = gesture.primitive.rhythmic
        curve = Path(np.linspace(0, 1, len(mean)), mean, slopes_of(mean, rhythmic))
        self._table = curve.at(np.linspace(0, 1, _TABLE + 1)).values
        self._anchor = mean[:-1].mean(axis=0) if rhythmic else mean[0]
        weights = np.concatenate([_part_weights(part) for part in self.part.split("+")])
        self._template = _Template(self._table, weights, bool(rhythmic), float(gesture.primitive.duration))
        self._offset = np.zeros(len(self.channels))
        self.drift = np.zeros(len(self.channels))  # how fast the performer is leaving the gesture's path
        self._search = 0.5 if rhythmic else 0.15
        self.unexplained = 0.0
        self._steady_pace = pace

    @property
    def in_step(self) -> bool:
        goes_on = self.gesture.primitive.rhythmic or self.phase < 0.98
        return goes_on and self.unexplained < _BROKEN_OFF and self.pace > _STALLED * self._steady_pace

    def update(self, times: Array, values: Array) -> None:
        """From the last second or so of (frames, all channels) features. With nothing seen it carries on as it was."""
        primitive = self.gesture.primitive
        own = values.take(self.channels, axis=1)
        now = float(times[-1])
        state = np.array([self.phase + (now - self.time) * self.pace / primitive.duration, self.pace, self.size, 0.0])
        _refine(times - now, own, self._template, self._search, state)
        self._steady_pace += (state[1] - self._steady_pace) * -math.expm1((self.time - now) / _STEADY_SECONDS)
        self.time = now
        self._search = 0.0
        self.phase, self.pace, self.size, self.unexplained = state.tolist()
        self.phase = self.phase % 1 if primitive.rhythmic else min(max(self.phase, 0.0), 1.0)
        offset = own[-1] - self._shape(self.phase)
        before = max(min(int(times.searchsorted(now - _DRIFT_SECONDS)), len(times) - 2), 0)
        seconds = max(now - float(times[before]), 1e-3)
        earlier = own[before] - self._shape(self.phase - seconds * self.pace / primitive.duration)
        self.drift = np.where(np.isfinite(offset + earlier), (offset - earlier) / seconds, 0.0)
        self._offset = np.where(np.isfinite(offset), offset, self._offset)

    def cue(self, confidence: float) -> Cue:
        """The continuation from the last frame on, through the pose that was seen then."""
        primitive = self.gesture.primitive
        last = self.phase + HORIZON * self.pace / primitive.duration
        last = last if primitive.rhythmic else min(last, 1.0)
        end = self.time + (last - self.phase) * primitive.duration / self.pace
        parameters = {"phase": [self.phase, last], "size": self.size, "offset": self._offset.tolist(), "ease": _EASE}
        return Cue(self.time, end, self.part, cue_name(self.gesture.name), parameters, confidence)

    def _shape(self, phase: float) -> Array:
        place = (phase % 1 if self.gesture.primitive.rhythmic else max(0.0, min(phase, 1.0))) * _TABLE
        row = min(int(place), _TABLE - 1)
        shape = self._table[row] + (place - row) * (self._table[row + 1] - self._table[row])
        return self._anchor + self.size * (shape - self._anchor)


def _part_weights(part: str) -> Array:
    return np.full(len(channels_of(part)), 0.1 if part.endswith(("hand", "foot", "fingers")) else 1.0)


@kernel
def _refine(times: Array, values: Array, template: _Template, search: float, state: Array) -> None:
    """Searches ever finer grids of phase and pace about `state`: phase, pace, size and the share left unexplained."""
    duration = template.duration
    frame_weights = np.empty(len(times))
    for frame in range(len(times)):
        frame_weights[frame] = math.exp(times[frame] / _MEMORY)
    expected = state[0]
    expected_pace = state[1]
    sums = np.empty((6, values.shape[1]))
    phase_step = search / 8 if search else 0.04 / duration
    pace_step = 0.25 if search else 0.12
    for level in range(4 if search else 3):
        least = math.inf
        around = state[0]
        pace_around = state[1]
        reach = 8 if search and level == 0 else 1
        for a in range(-reach, reach + 1):
            for b in range(-min(reach, 2), min(reach, 2) + 1):
                phase = around + a * phase_step
                pace = max(0.3, min(pace_around * math.exp(b * pace_step), 3.0))
                residual, offset_square, variance, size = _misfit(
                    times, frame_weights, values, template, phase, pace / duration, sums
                )
                prior = (math.log(pace / expected_pace) / _PACE_SIGMA) ** 2
                prior += 0.0 if search else ((phase - expected) * duration / _PHASE_SIGMA) ** 2
                cost = math.log(residual + 0.02 * offset_square + _NOISE**2) + prior * (0.05 if search else 0.15)
                if cost < least:
                    least = cost
                    state[0] = phase
                    state[1] = pace
                    state[2] = size
                    state[3] = residual / (variance + (3 * _NOISE) ** 2)
        phase_step /= 2.5
        pace_step /= 2.5


@inner
def _misfit(
    times: Array, frame_weights: Array, values: Array, template: _Template, phase: float, rate: float, sums: Array
) -> tuple[float, float, float, float]:
    """The residual after the best offset and size; the squared offset; the movement's variance; and the size."""
    table, weights, cyclic, _ = template
    sums[:] = 0.0
    for frame in range(len(times)):
        place = phase + times[frame] * rate
        place = (place - math.floor(place) if cyclic else max(0.0, min(place, 1.0))) * _TABLE
        row = min(int(place), _TABLE - 1)
        weight = frame_weights[frame]
        for channel in range(values.shape[1]):
            seen = values[frame, channel]
            shape = table[row, channel] + (place - row) * (table[row + 1, channel] - table[row, channel])
            if math.isfinite(seen + shape):
                sums[0, channel] += weight
                sums[1, channel] += weight * seen
                sums[2, channel] += weight * shape
                sums[3, channel] += weight * seen * seen
                sums[4, channel] += weight * shape * shape
                sums[5, channel] += weight * seen * shape
    variance = 0.0
    spread = 0.0
    covariance = 0.0
    offset_square = 0.0
    for channel in range(values.shape[1]):
        total = sums[0, channel]
        if total > 0:
            seen = sums[1, channel] / total
            shape = sums[2, channel] / total
            variance += weights[channel] * (sums[3, channel] / total - seen * seen)
            spread += weights[channel] * (sums[4, channel] / total - shape * shape)
            covariance += weights[channel] * (sums[5, channel] / total - seen * shape)
            offset_square += weights[channel] * (seen - shape) ** 2
    size = max(0.4, min((covariance + _SIZE_PRIOR) / (spread + _SIZE_PRIOR), 1.8))
    return max(variance - 2 * size * covariance + size * size * spread, 0.0), offset_square, variance, size
