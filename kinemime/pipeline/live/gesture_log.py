"""Joins the frames in which a gesture is named into occurrences, and tells when each starts and ends."""

from collections import deque
from dataclasses import dataclass

from kinemime.pipeline.live.events import LiveEvent
from kinemime.primitives.recognition.online_recognizer import GestureEstimate

_MOST_GESTURES = 10_000  # the latest are kept
_OVERLAP_SECONDS = 0.2  # a match that began this long before the last one ended is the same occurrence
_LAPSE_SECONDS = 0.4  # a name may lapse for this long before its gesture counts as ended


@dataclass
class RecognizedGesture:
    """A gesture that was recognized, with its times in seconds on the source's clock."""

    label: str
    start: float
    named: float  # when it was first named
    end: float
    confidence: float


class GestureLog:
    def __init__(self) -> None:
        self.gestures: deque[RecognizedGesture] = deque(maxlen=_MOST_GESTURES)
        self._open: RecognizedGesture | None = None

    def add(self, time: float, gesture: GestureEstimate | None) -> list[LiveEvent]:
        """An occurrence that resumes after its end was told starts again, with the same `start`."""
        time = round(time, 3)
        if gesture is None:
            return self.close(time) if self._open and time - self._open.end > _LAPSE_SECONDS else []
        confidence = round(gesture.confidence, 3)
        current = self.gestures[-1] if self.gestures else None
        if current and current.label == gesture.name and gesture.start < current.end - _OVERLAP_SECONDS:
            current.end = time
            current.confidence = max(current.confidence, confidence)
        else:
            current = RecognizedGesture(gesture.name, round(gesture.start, 3), time, time, confidence)
            self.gestures.append(current)
        if current is self._open:
            return []
        ended = self.close(time)
        self._open = current
        return [*ended, LiveEvent("gesture_start", time, current.label, current.start, confidence=confidence)]

    def close(self, time: float) -> list[LiveEvent]:
        """End the gesture that is going on, if one is."""
        if (gesture := self._open) is None:
            return []
        self._open = None
        return [LiveEvent("gesture_end", round(time, 3), gesture.label, gesture.start, gesture.end, gesture.confidence)]
