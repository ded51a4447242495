"""Follows a named gesture from frame to frame: where in it the performer is, how fast and how large."""

import math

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
_STALLED, _STEADY_SECONDS = 0.6, 2.0  # the share of its steady pace at which a gesture has stopped, and over how long
_TABLE = 200  # phases
_MEMORY = 0.13  # seconds, over which a frame's say falls by e
_PHASE_DOUBT, _PACE_DOUBT, _SIZE_DOUBT = 0.1, 0.2, 0.3  # seconds, log ratio, and a weight
_NOISE = 0.03  # radians
_BROKEN_OFF = 0.6  # the share of the recent movement that is left unexplained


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
        self._weights = np.concatenate([_part_weights(part) for part in self.part.split("+")])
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
        _refine(
            times - now, own, self._weights, self._table, primitive.rhythmic, primitive.duration, self._search, state
        )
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
def _refine(
    times: Array,
    values: Array,
    weights: Array,
    table: Array,
    cyclic: bool,
    duration: float,
    search: float,
    state: Array,
) -> None:
    """Searches ever finer grids of phase and pace about `state`: phase, pace, size and the share left unexplained."""
    says = np.empty(len(times))
    for frame in range(len(times)):
        says[frame] = math.exp(times[frame] / _MEMORY)
    expected = state[0]
    usual = state[1]
    sums = np.empty((6, values.shape[1]))
    phase_step, pace_step = (search / 8, 0.25) if search else (0.04 / duration, 0.12)
    for level in range(4 if search else 3):
        least = math.inf
        around = state[0]
        pace_around = state[1]
        reach = 8 if search and level == 0 else 1
        for a in range(-reach, reach + 1):
            for b in range(-min(reach, 2), min(reach, 2) + 1):
                phase = around + a * phase_step
                pace = max(0.3, min(pace_around * math.exp(b * pace_step), 3.0))
                left, apart, moved, size = _misfit(
                    times, says, values, weights, table, cyclic, phase, pace / duration, sums
                )
                doubt = (math.log(pace / usual) / _PACE_DOUBT) ** 2
                doubt += 0.0 if search else ((phase - expected) * duration / _PHASE_DOUBT) ** 2
                cost = math.log(left + 0.02 * apart + _NOISE**2) + doubt * (0.05 if search else 0.15)
                if cost < least:
                    least = cost
                    state[0] = phase
                    state[1] = pace
                    state[2] = size
                    state[3] = left / (moved + (3 * _NOISE) ** 2)
        phase_step = phase_step / 2.5
        pace_step = pace_step / 2.5


@inner
def _misfit(
    times: Array,
    says: Array,
    values: Array,
    weights: Array,
    table: Array,
    cyclic: bool,
    phase: float,
    rate: float,
    sums: Array,
) -> tuple[float, float, float, float]:
    """What is left of the recent movement after the best offset and size; the offset; that movement; and the size."""
    sums[:] = 0.0
    for frame in range(len(times)):
        place = phase + times[frame] * rate
        place = (place - math.floor(place) if cyclic else max(0.0, min(place, 1.0))) * _TABLE
        row = min(int(place), _TABLE - 1)
        say = says[frame]
        for channel in range(values.shape[1]):
            seen = values[frame, channel]
            shape = table[row, channel] + (place - row) * (table[row + 1, channel] - table[row, channel])
            if math.isfinite(seen + shape):
                sums[0, channel] += say
                sums[1, channel] += say * seen
                sums[2, channel] += say * shape
                sums[3, channel] += say * seen * seen
                sums[4, channel] += say * shape * shape
                sums[5, channel] += say * seen * shape
    moved = spread = along = apart = 0.0
    for channel in range(values.shape[1]):
        total = sums[0, channel]
        if total > 0:
            seen = sums[1, channel] / total
            shape = sums[2, channel] / total
            moved += weights[channel] * (sums[3, channel] / total - seen * seen)
            spread += weights[channel] * (sums[4, channel] / total - shape * shape)
            along += weights[channel] * (sums[5, channel] / total - seen * shape)
            apart += weights[channel] * (seen - shape) ** 2
    size = max(0.4, min((along + _SIZE_DOUBT) / (spread + _SIZE_DOUBT), 1.8))
    return max(moved - 2 * size * along + size * size * spread, 0.0), apart, moved, size
