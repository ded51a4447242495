"""For "not this": the movement that a stream last gave a name, and the edit that makes it a counter-example."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.features import Features
from kinemime.pipeline.live.events import LiveEvent
from kinemime.primitives.learned.examples import as_example, between, bursts
from kinemime.primitives.learned.library import Library

_MARGIN_SECONDS = 1.5  # round the named span, for the rest of the movement that it is part of
_TOO_ALIKE = 1.3  # times the spread of a gesture's showings; a nearer counter-example takes the name from those too
_LONGEST_SECONDS = 6.0  # are enough of a longer span


@dataclass
class _Occurrence:
    start: float
    end: float | None  # None while it goes on
    frames: list[tuple[float, Array]] | None = None  # round it, once its margin has passed


class NamedMovements:
    """Keeps the recent features, and from them the last movement under each name."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, Array]] = deque()
        self._last: dict[str, _Occurrence] = {}

    def add(self, time: float, features: Array) -> None:
        self._recent.append((time, features))
        while time - self._recent[0][0] > _LONGEST_SECONDS + 2 * _MARGIN_SECONDS:
            self._recent.popleft()
        for each in self._last.values():
            if not each.frames and time >= (each.end or each.start + _LONGEST_SECONDS) + _MARGIN_SECONDS:
                each.frames = list(self._recent)

    def note(self, event: LiveEvent) -> None:
        if event.event in ("gesture_start", "gesture_end") and event.start is not None:
            self._last[event.name] = _Occurrence(event.start, event.end)

    def is_unfinished(self, name: str) -> bool:
        """Half a movement would be a poor counter-example: it is like the start of the true gesture too."""
        return name in self._last and not self._last[name].frames

    def last(self, name: str) -> Features:
        """From rest to rest where it can be, since a name may be given to a part of a movement."""
        if occurrence := self._last.get(name):
            times, rows = map(np.array, zip(*occurrence.frames or self._recent, strict=True))
            start = occurrence.start
            end = occurrence.end or times[-1]
            around = between(Features(times, rows), start - _MARGIN_SECONDS, end + _MARGIN_SECONDS)
            if as_example(around):
                span = max(bursts(around), key=lambda burst: min(burst[1], end) - max(burst[0], start))
                if example := as_example(between(around, *span)):
                    return example
        raise InputError(f"No movement has been called “{name}” since the stream opened.")


def with_misnamed(library: Library, movement: Features) -> Library:
    if name := library.gesture_like(movement, _TOO_ALIKE) if library else None:
        raise InputError(
            f"That movement is so like the showings of “{name}” that the two cannot be told apart. "
            "Teach the gesture so that it differs."
        )
    return library.with_counter_examples([movement])
