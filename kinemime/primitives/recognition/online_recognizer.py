"""Recognizes a gesture while it is being made, and predicts how it goes on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, REST
from kinemime.primitives.codebook.posture_features import WEIGHTS, new_facing, postures
from kinemime.primitives.codebook.windows import RATE, Window
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.passes import phase_along
from kinemime.primitives.recognition.open_set_classifier import (
    SLOWEST,
    Classification,
    classify_window,
)
from kinemime.primitives.recognition.phase_tracker import PhaseTracker

_SHORTEST = 0.6  # seconds, of the windows that are tried
_LONGEST = 20.0
_SCALE_STEP = 1.35  # from one length to the next
_TRACKED_SECONDS = 0.8  # seconds of frames that say where in the gesture the performer is
# A likely gesture is followed, since a wrong forecast is soon outdone by another. A name is held to more: many windows
# are tried each second, and people act on it.
_ADOPT_CONFIDENCE = 0.4
_DROP_CONFIDENCE = 0.2
_NAME_CONFIDENCE = 0.8
_EARLY_NAME_CONFIDENCE = 0.9
# Many gestures begin alike, so a name waits for this share of the gesture, or for so many seconds of a long one.
_NAME_SHARE = 0.6
_NAME_SECONDS = 2.0
_LINGER = 0.5  # seconds that a name outlasts its movement
_UNSEEN = 0.7  # seconds that a gesture is carried on unseen


@dataclass(frozen=True, eq=False)
class GestureEstimate:
    """The gesture that is going on."""

    gesture: Gesture
    confidence: float
    start: float
    cue: Cue | None  # its continuation from this frame on; None once it has ended or the performer has broken off
    drift: Array  # the velocity that was just seen, less the cue's own

    @property
    def name(self) -> str:
        return self.gesture.label

    @property
    def parts(self) -> tuple[str, ...]:
        return self.gesture.parts

    def continuation(self, rates: Array | None = None) -> Path | None:
        """The cue's path, on the channels of `cue.part`; NaN in those that the gesture leaves free.

        It sets off at the velocity that was seen. `rates` gives a better one for all channels, NaN where unseen.
        """
        if self.cue is None:
            return None
        path = self.gesture.primitive.play(self.cue, State(REST, REST))
        seen = path.rates[0] + self.drift if rates is None else rates[channels_of(self.cue.part)]
        entry = State(path.values[0], np.where(np.isnan(seen), path.rates[0], seen))
        return path.eased_from(entry, self.cue.parameters["ease"])


@dataclass(frozen=True, eq=False)
class _Hypothesis:
    since: float
    window: Window
    result: Classification

    @property
    def merit(self) -> float:
        confidence = self.result.confidence
        return math.sqrt(self.window.duration) * math.log((confidence + 1e-3) / (1 - confidence + 1e-3))


class OnlineRecognizer:
    """Each frame classifies one window: the best so far or, in turn, one of another length.

    `candidate` is the gesture that is being followed and predicted, which may not be certain enough to name yet.
    """

    def __init__(self, library: Library) -> None:
        self.library = library
        self.candidate: GestureEstimate | None = None
        self._named: str | None = None
        self._name_confidence = 0.0
        longest = min(max(4.0, SLOWEST * max(gesture.primitive.duration for gesture in library.gestures)), _LONGEST)
        self._scales = _SHORTEST * _SCALE_STEP ** np.arange(1 + int(math.log(longest / _SHORTEST, _SCALE_STEP)))
        periods = [each.primitive.duration for each in library.gestures if each.primitive.rhythmic]
        self._longest_rhythm = max(map(_rhythm_seconds, periods), default=0.0)
        self._kept = int(longest * RATE * 1.5)
        self._times = np.empty(2 * self._kept)
        self._rows = np.empty((2 * self._kept, len(WEIGHTS)))
        self._values = np.empty((2 * self._kept, len(CHANNELS)))
        self._count = 0
        self._turn = 0
        self._facing = new_facing()
        self._hypothesis: _Hypothesis | None = None
        self._tracker: PhaseTracker | None = None
        self._last_seen = -math.inf

    def warm_up(self) -> None:
        """Load every kernel and table, so that no later frame waits for one."""
        for index in range(len(self.library)):
            self.library.expected_distance(index)
        gesture = self.library.gestures[0]
        example = gesture.examples[0]
        tracker = PhaseTracker(gesture, 0.0, 0.5, 1.0)
        for unfinished in (True, False):
            classify_window(self.library, Window.of(example), unfinished=unfinished)
            self.library.ordinary_movement.least_distance(Window.of(example), unfinished=unfinished)
            if self.library.counter_examples:
                self.library.counter_codebook.least_distance(Window.of(example), unfinished=unfinished)
        tracker.update(example.time[:3], example.values[:3])
        GestureEstimate(gesture, 1.0, 0.0, tracker.cue(1.0), tracker.drift).continuation()

    def push(self, time: float, values: Array, *, search: bool = True) -> GestureEstimate | None:
        """Takes one frame of features, NaN where unseen, at any rate, and returns the gesture if it can be named.

        Without `search`, it only follows.
        """
        is_new = self._append(time, values)
        hypothesis = self._hypothesis
        watched = values if self._tracker is None else values[self._tracker.channels]
        if np.isfinite(watched).sum() > 0.5 * self._seen_before():
            self._last_seen = time
        if is_new and search and (hypothesis is None or not 0 < time - self._last_seen <= _UNSEEN):
            self._turn += 1
            if hypothesis and self._turn % 3 == 0:
                self._revise(hypothesis, time)
            else:
                self._search(time)
        self.candidate = self._estimate(time)
        if self._hypothesis is not hypothesis:
            self._decide_name()
        return replace(self.candidate, confidence=self._name_confidence) if self.candidate and self._named else None

    def _decide_name(self) -> None:
        """A name stays for as long as its gesture is followed. Its confidence is the one at which it was given."""
        hypothesis = self._hypothesis
        if hypothesis and hypothesis.result.gesture.label == self._named:
            return
        self._name_confidence = self._confidence_to_name(hypothesis) if hypothesis else 0.0
        self._named = hypothesis.result.gesture.label if hypothesis and self._name_confidence else None

    def _confidence_to_name(self, hypothesis: _Hypothesis) -> float:
        """0 while it is too early or too doubtful. Most gestures are judged as a recording that ended here would be."""
        result = hypothesis.result
        if hypothesis.window.duration >= _NAME_SECONDS and result.confidence >= _EARLY_NAME_CONFIDENCE:
            return result.confidence
        if result.share_seen < _NAME_SHARE:
            return 0.0
        finished = classify_window(self.library, hypothesis.window)
        agrees = finished.gesture.label == result.gesture.label
        return finished.confidence if agrees and finished.confidence >= _NAME_CONFIDENCE else 0.0

    def _append(self, time: float, values: Array) -> bool:
        """A frame that comes too soon after the last but one takes the last one's place."""
        if self._count == len(self._times):
            for array in (self._times, self._rows, self._values):
                array[: self._kept] = array[self._kept :]
            self._count = self._kept
        is_new = self._count < 2 or self._times[self._count - 1] - self._times[self._count - 2] > 0.7 / RATE
        self._count += is_new
        last = self._count - 1
        self._times[last] = time
        self._values[last] = values
        self._rows[last] = postures(self._times[last : last + 1], self._values[last : last + 1], self._facing)[0]
        return bool(is_new)

    def _seen_before(self) -> int:
        """How many of the followed channels were in view a second ago."""
        if self._tracker is None:
            return 0
        return int(np.isfinite(self._values[max(self._count - 30, 0), self._tracker.channels]).sum())

    def _since(self, time: float) -> slice:
        return slice(int(self._times[: self._count].searchsorted(time)), self._count)

    def _classify_since(self, since: float) -> _Hypothesis | None:
        span = self._since(since)
        if span.stop - span.start < 4:
            return None
        window = Window.of_postures(self._times[span], self._rows[span])
        result = classify_window(self.library, window, unfinished=True)
        if window.duration <= self._longest_rhythm and result.moves and result.confidence < _NAME_CONFIDENCE:
            # A few cycles show a rhythm's centre, so they can be aligned with the performer's offset taken off.
            centred = classify_window(self.library, window)
            if centred.gesture.primitive.rhythmic and centred.confidence > result.confidence:
                result = centred
        return _Hypothesis(since, window, result)

    def _revise(self, hypothesis: _Hypothesis, time: float) -> None:
        gesture = hypothesis.result.gesture
        since = hypothesis.since
        if gesture.primitive.rhythmic:
            since = max(since, time - _rhythm_seconds(gesture.primitive.duration))
        again = self._classify_since(since)
        needed = _DROP_CONFIDENCE if again and again.result.gesture.label == gesture.label else _ADOPT_CONFIDENCE
        stands = again is not None and again.result.confidence >= needed and self._is_current(again, time)
        self._adopt(again if stands else None)

    def _search(self, time: float) -> None:
        searches = self._turn - self._turn // 3 if self._hypothesis else self._turn  # every third turn is a revision
        other = self._classify_since(time - self._scales[searches % len(self._scales)])
        if (
            other is None
            or other.result.confidence < _ADOPT_CONFIDENCE
            or not self._is_current(other, time, linger=0.2)
        ):
            return
        ended = self._tracker is not None and not self._tracker.in_step
        if self._hypothesis is None or other.merit > self._hypothesis.merit * (0.5 if ended else 1.0):
            self._adopt(other)

    def _is_current(self, hypothesis: _Hypothesis, time: float, linger: float = _LINGER) -> bool:
        return hypothesis.result.in_tempo and time - hypothesis.window.time[-1] <= linger

    def _adopt(self, hypothesis: _Hypothesis | None) -> None:
        self._hypothesis = hypothesis
        tracker = self._tracker
        if hypothesis is None:
            self._tracker = None
        elif tracker is None or tracker.gesture is not hypothesis.result.gesture or not tracker.in_step:
            gesture = hypothesis.result.gesture
            phase = phase_along(gesture.codeword, gesture.phases, hypothesis.result.states)[-1]
            self._tracker = None
            if math.isfinite(phase):
                self._tracker = PhaseTracker(
                    gesture, float(hypothesis.window.time[-1]), float(phase), hypothesis.result.pace
                )

    def _estimate(self, time: float) -> GestureEstimate | None:
        hypothesis = self._hypothesis
        tracker = self._tracker
        if hypothesis is None:
            return None
        confidence = hypothesis.result.confidence
        cue = None
        if tracker is not None:
            span = self._since(time - _TRACKED_SECONDS)
            tracker.update(self._times[span], self._values[span])
            cue = tracker.cue(confidence) if tracker.in_step else None
        drift = tracker.drift if tracker else np.zeros(0)
        return GestureEstimate(hypothesis.result.gesture, confidence, float(hypothesis.window.time[0]), cue, drift)


def _rhythm_seconds(period: float) -> float:
    """How much of a rhythm is looked at."""
    return max(2.5, 1.5 * period)
