"""Vector quantization of one part of a live performer: what shape its latest windows have."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.motion.channels import SLICES
from kinemime.motion.geometry import Array
from kinemime.primitives import posture
from kinemime.primitives.fitting.attention import attended_path
from kinemime.primitives.fitting.codebook import CIRCLE, HOLD, OSCILLATION, classify, confidence
from kinemime.primitives.fitting.segmentation import RHYTHM_WINDOWS, STILLNESS, is_rhythm
from kinemime.primitives.running.oscillator import Oscillator
from kinemime.primitives.running.sight import Sight

_MATCH_EVERY = 0.1  # seconds
_WINDOWS = np.array([0.5, *RHYTHM_WINDOWS[:-1]])  # the first tells lines, arcs and holds
_CAN_OSCILLATE = ("arm", "trunk", "head")  # an echo foretells the legs for far less work
_FEWEST_FRAMES_HEARD = 8


class WindowWatch:
    """While the part holds still it has a `pose`, and while it keeps a rhythm, an `oscillator` that is locked to it."""

    pose: Array | None
    oscillator: Oscillator | None

    def __init__(self, part: str, sight: Sight, tolerance: float, turn: float) -> None:
        """Parts with another `turn`, from 0 to 1, are matched in other frames, which evens out the work."""
        self._part, self._sight, self._columns, self._tolerance, self._turn = part, sight, SLICES[part], tolerance, turn
        self._last_match = math.inf
        self._start_afresh(math.inf)

    @property
    def confidence(self) -> float:
        return confidence(self._similarity, self._consecutive)

    def watch(self) -> None:
        time, seen_since = self._sight.time, self._sight.seen_since[self._columns]
        seen = np.isfinite(seen_since)
        if (whole_since := max(seen_since[seen].tolist(), default=math.inf)) != self._whole_since:
            self._start_afresh(whole_since)
        if self.pose is not None:
            strayed = (self._sight.state.value[self._columns] - self.pose)[seen]
            if not math.hypot(*strayed.tolist()) < 0.75 * self._tolerance:
                self.pose, self.shape = None, -1
        if (beat := math.floor(time / _MATCH_EVERY + self._turn)) != self._last_match and seen.any():
            self._last_match = beat
            self._match(time, seen)
        if self.oscillator:
            times, rows = self._sight.history.since(self.oscillator.listen_from(time))
            if len(times) < _FEWEST_FRAMES_HEARD or not seen.all():
                self.oscillator = None
            else:
                self.oscillator.lock(times, rows[:, self._columns])

    def _start_afresh(self, whole_since: float) -> None:
        self._whole_since = whole_since
        self.oscillator = self.pose = None
        self.shape, self._similarity, self._consecutive = -1, 0.0, 0

    def _match(self, now: float, seen: NDArray[np.bool_]) -> None:
        can_oscillate = seen.all() and self._part.endswith(_CAN_OSCILLATE)
        lengths = _WINDOWS[: None if can_oscillate else 1]
        time, rows = self._sight.history.since(max(now - lengths[-1], self._whole_since))
        lengths = lengths[lengths <= now - self._whole_since]
        if not len(lengths) or len(time) < 3:
            return
        values = rows[:, self._columns][:, seen]
        matches = classify(time, attended_path(self._part, values), now - lengths, lengths, STILLNESS * self._tolerance)
        rhythmic = is_rhythm(matches, lengths, self._tolerance) & (matches.shape[0] != HOLD) & (lengths > _WINDOWS[0])
        # The shortest window that matches about as well as any is the most recent evidence.
        similarity = np.where(rhythmic, matches.similarity, -1)
        best = int(np.argmax(similarity > similarity.max() - 0.1))

        if not rhythmic[best]:
            self.oscillator, best = None, 0
        elif not self.oscillator or abs(math.log(self.oscillator.frequency / matches.frequency[best])) > 0.4:
            self.oscillator = Oscillator(float(matches.frequency[best]), began=now - lengths[best])
        if matches.shape[0] == self.shape == HOLD and self._consecutive > 1 and self.pose is None:
            held = time >= now - lengths[0]
            if (pose := posture.match(time[held], values[held], self._tolerance)) is not None:
                self.pose = np.full(len(seen), np.nan)
                self.pose[seen] = pose

        shape = OSCILLATION if self.oscillator else min(int(matches.shape[0]), CIRCLE)
        self._consecutive = self._consecutive + 1 if shape == self.shape else 1
        self.shape, self._similarity = shape, float(matches.similarity[best])
