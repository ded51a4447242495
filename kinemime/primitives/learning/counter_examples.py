"""Takes counter-examples out of a recording that shows none of a library's gestures."""

from kinemime.motion.features import Features
from kinemime.primitives.learned.examples import as_example, between, bursts
from kinemime.primitives.learned.library import Library
from kinemime.primitives.recognition.offline_recognizer import recognize_features

_LONGEST = 8.0  # seconds; longer movement without a rest is hardly one thing


def counter_examples_in(features: Features, library: Library) -> list[Features]:
    """Each short movement between rests, and whatever else in the recording the library gives a name."""
    if as_example(features) is None:
        return []
    spans = [(start, end) for start, end in bursts(features) if end - start <= _LONGEST]
    named = [(each.start, each.end) for each in recognize_features(features, library).segments if each.label]
    return [example for span in spans + named if (example := as_example(between(features, *span)))]
