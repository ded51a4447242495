"""The cue that is running on one part of a live performer, revised with each frame from the past alone."""

import math

import numpy as np

from kinemime.motion.channels import SLICES
from kinemime.motion.geometry import Array
from kinemime.primitives import posture
from kinemime.primitives.attention import attended_path
from kinemime.primitives.codebook import CIRCLE, HOLD, OSCILLATION, SHAPES, classify, confidence
from kinemime.primitives.cue import Cue
from kinemime.primitives.oscillator import PREDICTED_SECONDS, Oscillator
from kinemime.primitives.path import State
from kinemime.primitives.segmentation import RHYTHM_WINDOWS, STILLNESS, is_rhythm
from kinemime.primitives.sight import Sight

_REACH_SECONDS = 0.35  # a reach is expected to come to a stop in this time
_JUDGING_RATE = 0.15
_MATCH_EVERY = 0.1  # seconds
_WINDOWS = np.array([0.5, *RHYTHM_WINDOWS[:-1]])  # the first tells lines, arcs and holds
_CAN_OSCILLATE = ("arm", "leg", "trunk", "head")
_FEWEST_FRAMES_HEARD = 8


class RunningCue:
    def __init__(self, part: str, sight: Sight, tolerance: float, turn: float) -> None:
        """Parts with another `turn`, from 0 to 1, are matched in other frames, which evens out the work."""
        self.part = part
        self.oscillator: Oscillator | None = None
        self._sight, self._columns, self._tolerance, self._turn = sight, SLICES[part], tolerance, turn
        self.state = State(sight.state.value[self._columns], sight.state.rate[self._columns])
        self._whole_since = self._last_match = math.inf
        self._shape, self._similarity, self._consecutive = -1, 0.0, 0
        self._pose: Array | None = None
        # Running means of how far the oscillator and a reach have missed the next frame.
        self._rhythm_miss = self._reach_miss = 0.0
        self._in_rhythm = False

    def watch(self) -> None:
        """Match the latest windows, and lock to any rhythm."""
        time, seen_since = self._sight.time, self._sight.seen_since[self._columns]
        seen = np.isfinite(seen_since)
        if (whole_since := max(seen_since[seen].tolist(), default=math.inf)) != self._whole_since:
            self._forget()
            self._whole_since = whole_since
        if (
            self._pose is not None
            and not np.linalg.norm((self.state.value - self._pose)[seen]) < 0.75 * self._tolerance
        ):
            self._pose, self._shape = None, -1
        if (beat := math.floor(time / _MATCH_EVERY + self._turn)) != self._last_match and seen.any():
            self._last_match = beat
            self._match(time, seen)
        if self.oscillator:
            times, rows = self._sight.history.since(self.oscillator.listen_from(time))
            if len(times) < _FEWEST_FRAMES_HEARD or not seen.all():
                self.oscillator = None
            else:
                self._judge(self.oscillator.miss(time, self.state.value))
                self.oscillator.lock(times, rows[:, self._columns])

    def cue(self) -> Cue:
        time, (value, rate) = self._sight.time, self.state
        sure, end = confidence(self._similarity, self._consecutive), time + PREDICTED_SECONDS
        if self.oscillator:
            self.oscillator.predict()
            if self._in_rhythm:
                return Cue(time, end, self.part, "oscillation", self.oscillator.parameters(), sure)
        if self._pose is not None:
            return Cue(time, end, self.part, "posture", {"pose": _or_null(self._pose + 0 * value)}, sure)
        goal = value + rate * (_REACH_SECONDS / 2)
        parameters: dict = {"from": _or_null(value), "from_rate": rate.tolist(), "to": _or_null(goal)}
        if HOLD < self._shape < OSCILLATION:
            parameters["shape"] = SHAPES[self._shape]
        return Cue(time, time + _REACH_SECONDS, self.part, "reach", parameters, sure)

    def _judge(self, rhythm_miss: float | None) -> None:
        """The rhythm plays only while it foretells about as well as a reach, so one who breaks off is followed."""
        if rhythm_miss is None:
            self._rhythm_miss, self._reach_miss, self._in_rhythm = 0.0, 0.0, False
            return
        reach_miss = math.hypot(*self._sight.misses[self._columns].tolist())
        self._rhythm_miss += _JUDGING_RATE * (rhythm_miss - self._rhythm_miss)
        self._reach_miss += _JUDGING_RATE * (reach_miss - self._reach_miss)
        if rhythm_miss > 3 * reach_miss + self._tolerance / 3:
            self._rhythm_miss = max(self._rhythm_miss, 2 * self._reach_miss)
        self._in_rhythm = self._rhythm_miss < (1.6 if self._in_rhythm else 1.0) * self._reach_miss + 1e-3

    def _forget(self) -> None:
        self.oscillator, self._pose, self._whole_since = None, None, math.inf
        self._shape, self._similarity, self._consecutive = -1, 0.0, 0

    def _match(self, now: float, seen: np.ndarray) -> None:
        can_oscillate = seen.all() and self.part.endswith(_CAN_OSCILLATE)
        lengths = _WINDOWS[: None if can_oscillate else 1]
        time, rows = self._sight.history.since(max(now - lengths[-1], self._whole_since))
        lengths = lengths[lengths <= now - self._whole_since]
        if not len(lengths) or len(time) < 3:
            return
        values = rows[:, self._columns][:, seen]
        matches = classify(time, attended_path(self.part, values), now - lengths, lengths, STILLNESS * self._tolerance)
        rhythmic = is_rhythm(matches, lengths, self._tolerance) & (matches.shape[0] != HOLD) & (lengths > _WINDOWS[0])
        # The shortest window that matches about as well as any is the most recent evidence.
        similarity = np.where(rhythmic, matches.similarity, -1)
        best = int(np.argmax(similarity > similarity.max() - 0.1))

        if not rhythmic[best]:
            self.oscillator, best = None, 0
        elif not self.oscillator or abs(math.log(self.oscillator.frequency / matches.frequency[best])) > 0.4:
            self.oscillator = Oscillator(float(matches.frequency[best]), began=now - lengths[best])
        if matches.shape[0] == HOLD and self._pose is None:
            held = time >= now - lengths[0]
            pose = posture.match(time[held], values[held], self._tolerance)
            if pose is not None:
                self._pose = np.full(len(seen), np.nan)
                self._pose[seen] = pose

        shape = OSCILLATION if self.oscillator else min(int(matches.shape[0]), CIRCLE)
        self._consecutive = self._consecutive + 1 if shape == self._shape else 1
        self._shape, self._similarity = shape, float(matches.similarity[best])


def _or_null(numbers: Array) -> list[float | None]:
    return [None if math.isnan(number) else number for number in numbers.tolist()]
