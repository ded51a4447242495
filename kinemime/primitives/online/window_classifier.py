"""One part of a live performer: its latest frames, and the innate codebook's class for the windows that end now."""

import math
from bisect import bisect_right
from itertools import compress

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import SLICES
from kinemime.primitives.codebook.attention import attended_path
from kinemime.primitives.codebook.innate_codebook import (
    CIRCLE,
    HOLD,
    OSCILLATION,
    PERIODIC_WINDOWS,
    STILLNESS,
    Matches,
    classify,
    confidence,
    is_periodic,
)
from kinemime.primitives.innate.protocol import Windows
from kinemime.primitives.online.history import History

_PERIOD_SECONDS = 0.1  # between classifications
_LENGTHS = np.array([0.5, *PERIODIC_WINDOWS])  # seconds; the first tells lines, arcs and holds


class WindowClassifier:
    """The `LivePart` that predictors are given."""

    def __init__(self, name: str, history: History, tolerance: float, stagger: float) -> None:
        """Parts with another `stagger`, from 0 to 1, are classified in other frames, which evens out the work."""
        self.name = name
        self.tolerance = tolerance
        self.time = -math.inf
        self.value: list[float] = []
        self.seen: list[bool] = []
        self.shape: int | None = None
        self.consecutive = 0
        self.confidence = 0.0
        self._history = history
        self._columns = SLICES[name]
        self._stagger = stagger
        self._last_tick = math.inf
        self._seen_since: list[float] = []
        self._unchanged_since = math.inf  # since when all the channels now in view have been seen

    def since(self, start: float) -> tuple[Array, Array]:
        time, rows = self._history.since(start)
        return time, rows[:, self._columns]

    def forget_shape(self) -> None:
        self.shape = None

    def push(self, time: float, value: list[float], seen_since: list[float]) -> bool:
        """Take in the part's channels. Returns whether its usable past has changed, as when a channel is found."""
        self.time = time
        self.value = value
        if seen_since == self._seen_since:
            return False
        self._seen_since = seen_since
        self.seen = [since < math.inf for since in seen_since]
        latest = max(compress(seen_since, self.seen), default=math.inf)
        if latest == self._unchanged_since:
            return False
        self._unchanged_since = latest
        self.shape = None
        self.consecutive = 0
        self.confidence = 0.0
        return True

    def classify(self, longest: float, stride: int) -> Windows | None:
        """The windows of up to `longest` seconds, on every `stride`th tick. A part that is partly seen has only one."""
        tick = math.floor(self.time / _PERIOD_SECONDS + self._stagger)
        if abs(tick - self._last_tick) < stride or not any(self.seen):
            return None
        self._last_tick = tick
        is_whole = all(self.seen)
        longest = max(longest, _LENGTHS[0]) if is_whole else _LENGTHS[0]
        time, values = self.since(max(self.time - longest, self._unchanged_since))
        lengths = _LENGTHS[: bisect_right(_LENGTHS, min(longest, self.time - self._unchanged_since))]
        if not len(lengths) or len(time) < 3:
            return None
        values = values if is_whole else values[:, self.seen]
        path = attended_path(self.name, values)
        matches = classify(time, path, self.time - lengths, lengths, STILLNESS * self.tolerance)
        return Windows(time, values, lengths, matches, self._periodic_window(matches, lengths))

    def record(self, windows: Windows) -> None:
        """Update `shape` and its confidence. Predictors see the windows first, so that they can compare."""
        shape = min(int(windows.matches.shape[0]), CIRCLE) if windows.periodic is None else OSCILLATION
        self.consecutive = self.consecutive + 1 if shape == self.shape else 1
        self.shape = shape
        self.confidence = confidence(float(windows.matches.similarity[windows.periodic or 0]), self.consecutive)

    def _periodic_window(self, matches: Matches, lengths: Array) -> int | None:
        """The shortest that matches about as well as any, since it is the most recent evidence."""
        if len(lengths) == 1 or matches.shape[0] == HOLD:
            return None
        periodic = is_periodic(matches, lengths, self.tolerance).tolist()
        similarity = {window: matches.similarity[window] for window in range(1, len(lengths)) if periodic[window]}
        return next((window for window, own in similarity.items() if own > max(similarity.values()) - 0.1), None)
