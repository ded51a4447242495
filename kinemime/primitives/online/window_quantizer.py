"""Vector quantization of one part of a live performer: what shape its latest windows have."""

import math
from bisect import bisect_right

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.channels import SLICES
from kinemime.primitives.codebook.attention import attended_path
from kinemime.primitives.codebook.innate_codebook import CIRCLE, HOLD, OSCILLATION, Matches, classify, confidence
from kinemime.primitives.codebook.segmentation import RHYTHM_WINDOWS, STILLNESS, is_rhythm
from kinemime.primitives.innate import posture
from kinemime.primitives.innate.adaptive_oscillator import Oscillator
from kinemime.primitives.online.state_estimator import StateEstimator

_MATCH_EVERY = 0.1  # seconds
_WINDOWS = np.array([0.5, *RHYTHM_WINDOWS[:-1]])  # the first tells lines, arcs and holds
_CAN_OSCILLATE = ("arm", "trunk", "head")  # an echo foretells the legs for far less work
_FEWEST_FRAMES_HEARD = 8


class WindowWatch:
    """While the part holds still it has a `pose`, and while it keeps a rhythm, an `oscillator` that is locked to it."""

    pose: list[float] | None  # NaN in unseen channels
    confidence: float
    oscillator: Oscillator | None

    def __init__(self, part: str, sight: StateEstimator, tolerance: float, turn: float) -> None:
        """Parts with another `turn`, from 0 to 1, are matched in other frames, which evens out the work."""
        self._part = part
        self._sight = sight
        self._columns = SLICES[part]
        self._tolerance = tolerance
        self._turn = turn
        self._last_match = math.inf
        self._start_afresh(math.inf)

    def watch(self, stride: int = 1) -> None:
        """Windows are matched on each `stride`th beat."""
        time = self._sight.time
        seen_since = self._sight.seen_since[self._columns].tolist()
        seen = [since for since in seen_since if since < math.inf]
        if (whole_since := max(seen) if seen else math.inf) != self._whole_since:
            self._start_afresh(whole_since)
        if self.pose is not None:
            pairs = zip(self._sight.state.value[self._columns].tolist(), self.pose, seen_since, strict=True)
            if not math.hypot(*[now - held for now, held, since in pairs if since < math.inf]) < 0.75 * self._tolerance:
                self.pose = None
                self.shape = -1
        beat = math.floor(time / _MATCH_EVERY + self._turn)
        if abs(beat - self._last_match) >= stride and seen:
            self._last_match = beat
            self._match(time, None if len(seen) == len(seen_since) else np.isfinite(seen_since))
        if self.oscillator:
            times, rows = self._sight.history.since(self.oscillator.listen_from(time))
            if len(times) < _FEWEST_FRAMES_HEARD or len(seen) < len(seen_since):
                self.oscillator = None
            else:
                self.oscillator.lock(times, rows[:, self._columns])

    def _start_afresh(self, whole_since: float) -> None:
        self._whole_since = whole_since
        self.oscillator = self.pose = None
        self.shape = -1
        self.confidence = 0.0
        self._consecutive = 0

    def _match(self, now: float, seen: NDArray[np.bool_] | None) -> None:
        """`seen` picks the part's channels, unless all are."""
        longest = _WINDOWS[-1 if seen is None and self._part.endswith(_CAN_OSCILLATE) else 0]
        time, rows = self._sight.history.since(max(now - longest, self._whole_since))
        lengths = _WINDOWS[: bisect_right(_WINDOWS, min(longest, now - self._whole_since))]
        if not len(lengths) or len(time) < 3:
            return
        values = rows[:, self._columns] if seen is None else rows[:, self._columns][:, seen]
        matches = classify(time, attended_path(self._part, values), now - lengths, lengths, STILLNESS * self._tolerance)
        first_shape = int(matches.shape[0])

        if not (best := self._rhythmic_window(matches, lengths) if len(lengths) > 1 and first_shape != HOLD else 0):
            self.oscillator = None
        elif not self.oscillator or abs(math.log(self.oscillator.frequency / matches.frequency[best])) > 0.4:
            self.oscillator = Oscillator(float(matches.frequency[best]), began=now - lengths[best])
        if first_shape == self.shape == HOLD and self._consecutive > 1 and self.pose is None:
            first = time.searchsorted(now - lengths[0])
            if (held := posture.match(time[first:], values[first:], self._tolerance)) is not None:
                pose = np.full(self._columns.stop - self._columns.start, np.nan)
                pose[slice(None) if seen is None else seen] = held
                self.pose = pose.tolist()

        shape = OSCILLATION if self.oscillator else min(first_shape, CIRCLE)
        self._consecutive = self._consecutive + 1 if shape == self.shape else 1
        self.shape = shape
        self.confidence = confidence(float(matches.similarity[best]), self._consecutive)

    def _rhythmic_window(self, matches: Matches, lengths: Array) -> int:
        """The shortest that matches about as well as any, which is the most recent evidence; 0 for none."""
        rhythmic = is_rhythm(matches, lengths, self._tolerance).tolist()
        similarity = {window: matches.similarity[window] for window in range(1, len(lengths)) if rhythmic[window]}
        return next((window for window, own in similarity.items() if own > max(similarity.values()) - 0.1), 0)
