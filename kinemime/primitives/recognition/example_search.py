"""Query by example: the spans of a recording that are like one movement."""

from dataclasses import dataclass

from kinemime.motion.channels import mirrored
from kinemime.motion.features import Features
from kinemime.primitives.learned.library import Library
from kinemime.primitives.recognition.offline_recognizer import recognize_features

_NAME = "example"
_IMAGE_HANDICAP = 0.1  # of confidence; a span that is like both is not called mirrored


@dataclass(frozen=True)
class Occurrence:
    start: float  # seconds, on the recording's clock
    end: float
    confidence: float  # from 0 to 1, that it shows the example's movement
    mirrored: bool  # it is made on the other side of the body


class ExampleSearch:
    """The example is learned as a gesture from its one showing, and then recognized as any other is."""

    def __init__(self, example: Features) -> None:
        """The example comes from `as_example`."""
        self._library = Library().with_examples({_NAME: [example]})
        # The mirror image of a squat, or of a walk, is the same movement.
        self._has_sides = self._library.gesture_like(_in_a_mirror(example)) is None

    def occurrences(self, features: Features) -> list[Occurrence]:
        """In order, with no overlap. Repetitions in a row are one."""
        found = self._recognized(features, is_image=False)
        found += self._recognized(_in_a_mirror(features), is_image=True) if self._has_sides else []
        kept: list[Occurrence] = []
        for occurrence in sorted(found, key=lambda each: _IMAGE_HANDICAP * each.mirrored - each.confidence):
            if not any(_overlap(occurrence, other) for other in kept):
                kept.append(occurrence)
        return sorted(kept, key=lambda occurrence: occurrence.start)

    def _recognized(self, features: Features, is_image: bool) -> list[Occurrence]:
        segments = recognize_features(features, self._library).segments
        return [Occurrence(each.start, each.end, each.confidence or 0.0, is_image) for each in segments if each.label]


def _in_a_mirror(features: Features) -> Features:
    return Features(features.time, mirrored(features.values))


def _overlap(one: Occurrence, other: Occurrence) -> bool:
    return min(one.end, other.end) > max(one.start, other.start)
