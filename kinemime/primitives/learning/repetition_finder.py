"""Takes the examples out of a recording of one gesture, which may show it once, several times or on and on."""

from itertools import pairwise

import numpy as np

from kinemime.motion.features import Features
from kinemime.primitives.learned.examples import LONGEST, as_example, between, bursts
from kinemime.primitives.learned.periodicity import find_rhythm
from kinemime.primitives.recognition.clustering import cluster

_USUAL_LONGEST = 15.0  # seconds; a rhythm that goes on for longer is kept in several parts
_SHORTEST_REST = 0.3  # seconds; a rhythm may pause for as long
_LEAST_TOGETHER = 3.0  # seconds; anything shorter is one showing


def repetitions(features: Features) -> list[Features]:
    """Showings with rests between them are separate examples, if most are alike. The odd ones are then left out."""
    whole = as_example(features)
    if whole is None or whole.time[-1] < _LEAST_TOGETHER:
        return [whole] if whole else []
    showings = [
        example for span in bursts(features, _SHORTEST_REST) if (example := as_example(between(features, *span)))
    ]
    if len(showings) > 1:
        groups = cluster(showings)
        seconds = np.array([showing.time[-1] for showing in showings])
        usual = (groups == np.bincount(groups).argmax()) & (np.abs(np.log(seconds / np.median(seconds))) < 0.6)
        if usual.sum() > max(1, len(showings) / 2):
            return [part for showing, kept in zip(showings, usual, strict=True) if kept for part in _parts(showing)]
    return _parts(whole)


def _parts(example: Features) -> list[Features]:
    seconds = float(example.time[-1])
    rhythm = find_rhythm(between(example, 0, LONGEST)) if seconds > _USUAL_LONGEST else None
    steady = rhythm is not None and rhythm.end - rhythm.start > 0.5 * min(seconds, LONGEST)
    longest = max(_USUAL_LONGEST, 5 * rhythm.period) if rhythm and steady else LONGEST
    if seconds <= longest:
        return [example]
    cuts = np.linspace(0, seconds, 1 + int(np.ceil(seconds / longest)))
    return [part for span in pairwise(cuts.tolist()) if (part := as_example(between(example, *span)))]
