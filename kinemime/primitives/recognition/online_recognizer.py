"""Names a gesture while it is being made, and says how it will go on."""

import math
from dataclasses import dataclass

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
from kinemime.primitives.recognition.open_set_classifier import KNOWN, SLOWEST, Naming, name_window
from kinemime.primitives.recognition.phase_tracker import PhaseTracker

_SHORTEST, _LONGEST, _SCALE_STEP = 0.6, 20.0, 1.35  # seconds looked back
_FOLLOWED = 0.8  # seconds of frames that say where in the gesture the performer is
_SURE, _DOUBTFUL = 0.7, 0.35  # the confidence at which a name is taken up, and dropped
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
        return self.gesture.name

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
class _Guess:
    since: float
    window: Window
    naming: Naming

    @property
    def merit(self) -> float:
        confidence = self.naming.confidence
        return math.sqrt(self.window.duration) * math.log((confidence + 1e-3) / (1 - confidence + 1e-3))


class OnlineRecognizer:
    """Each frame goes to the window that has been best so far or, by turns, to one of another length."""

    def __init__(self, library: Library) -> None:
        self.library = library
        longest = min(max(4.0, SLOWEST * max(gesture.primitive.duration for gesture in library.gestures)), _LONGEST)
        self._scales = _SHORTEST * _SCALE_STEP ** np.arange(1 + int(math.log(longest / _SHORTEST, _SCALE_STEP)))
        self._kept = int(longest * RATE * 1.5)
        self._times = np.empty(2 * self._kept)
        self._rows = np.empty((2 * self._kept, len(WEIGHTS)))
        self._values = np.empty((2 * self._kept, len(CHANNELS)))
        self._count = self._turn = 0
        self._facing = new_facing()
        self._guess: _Guess | None = None
        self._follower: PhaseTracker | None = None
        self._last_seen = -math.inf

    def warm_up(self) -> None:
        """Load every kernel, so that no later frame waits for one."""
        gesture = self.library.gestures[0]
        example = gesture.examples[0]
        follower = PhaseTracker(gesture, 0.0, 0.5, 1.0)
        name_window(self.library, Window.of(example), unfinished=True)
        follower.update(example.time[:3], example.values[:3])
        GestureEstimate(gesture, 1.0, 0.0, follower.cue(1.0), follower.drift).continuation()

    def push(self, time: float, values: Array, *, search: bool = True) -> GestureEstimate | None:
        """Takes one frame of features, NaN where unseen, at any rate. Without `search`, it only follows."""
        is_new = self._remember(time, values)
        guess = self._guess
        watched = values if self._follower is None else values[self._follower.channels]
        if np.isfinite(watched).sum() > 0.5 * self._seen_before():
            self._last_seen = time
        if is_new and search and (guess is None or not 0 < time - self._last_seen <= _UNSEEN):
            self._turn += 1
            if guess and self._turn % 3 == 0:
                self._revise(guess, time)
            else:
                self._challenge(time)
        return self._sighted(time)

    def _remember(self, time: float, values: Array) -> bool:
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
        if self._follower is None:
            return 0
        return int(np.isfinite(self._values[max(self._count - 30, 0), self._follower.channels]).sum())

    def _since(self, time: float) -> slice:
        return slice(int(self._times[: self._count].searchsorted(time)), self._count)

    def _try(self, since: float) -> _Guess | None:
        span = self._since(since)
        if span.stop - span.start < 4:
            return None
        window = Window.of_postures(self._times[span], self._rows[span])
        return _Guess(since, window, name_window(self.library, window, unfinished=True))

    def _revise(self, guess: _Guess, time: float) -> None:
        gesture = guess.naming.gesture
        since = guess.since
        if gesture.primitive.rhythmic:
            since = max(since, time - max(2.5, 1.5 * gesture.primitive.duration))
        again = self._try(since)
        stands = again and again.naming.confidence >= (_DOUBTFUL if again.naming.gesture is gesture else _SURE)
        self._adopt(again if stands and again and self._is_current(again, time) else None)

    def _challenge(self, time: float) -> None:
        other = self._try(time - self._scales[(self._turn - self._turn // 3 * bool(self._guess)) % len(self._scales)])
        if other is None or other.naming.confidence < _SURE or not self._is_current(other, time, linger=0.2):
            return
        ended = self._follower is not None and not self._follower.in_step
        if self._guess is None or other.merit > self._guess.merit * (0.5 if ended else 1.0):
            self._adopt(other)

    def _is_current(self, guess: _Guess, time: float, linger: float = _LINGER) -> bool:
        return guess.naming.in_tempo and time - guess.window.time[-1] <= linger

    def _adopt(self, guess: _Guess | None) -> None:
        self._guess = guess
        follower = self._follower
        if guess is None:
            self._follower = None
        elif follower is None or follower.gesture is not guess.naming.gesture or not follower.in_step:
            gesture = guess.naming.gesture
            phase = phase_along(gesture.codeword, gesture.phases, guess.naming.states)[-1]
            self._follower = None
            if math.isfinite(phase):
                self._follower = PhaseTracker(gesture, float(guess.window.time[-1]), float(phase), guess.naming.pace)

    def _sighted(self, time: float) -> GestureEstimate | None:
        guess = self._guess
        follower = self._follower
        if guess is None:
            return None
        confidence = guess.naming.confidence
        cue = None
        if follower is not None:
            span = self._since(time - _FOLLOWED)
            follower.update(self._times[span], self._values[span])
            cue = follower.cue(confidence) if follower.in_step and confidence >= KNOWN else None
        drift = follower.drift if follower else np.zeros(0)
        return GestureEstimate(guess.naming.gesture, confidence, float(guess.window.time[0]), cue, drift)
