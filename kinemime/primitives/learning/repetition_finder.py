"""Takes the examples out of a recording of one gesture, which may show it once, several times or continuously."""

from itertools import pairwise

import numpy as np

from kinemime.motion.features import Features
from kinemime.primitives.learned.examples import LONGEST, as_example, between, bursts
from kinemime.primitives.learned.periodicity import find_rhythm
from kinemime.primitives.recognition.clustering import cluster

_LONGEST_RHYTHM = 15.0  # seconds; a rhythm that goes on for longer is kept in several parts
_SHORTEST_REST = 0.3  # seconds; a rhythm may pause for as long
_LEAST_TOGETHER = 3.0  # seconds; anything shorter is one repetition


def repetitions(features: Features) -> list[Features]:
    """Repetitions with rests between them are separate examples, if most are alike. Outliers are then left out."""
    whole = as_example(features)
    if whole is None or whole.time[-1] < _LEAST_TOGETHER:
        return [whole] if whole else []
    candidates = [
        example for span in bursts(features, _SHORTEST_REST) if (example := as_example(between(features, *span)))
    ]
    if len(candidates) > 1:
        groups = cluster(candidates)
        seconds = np.array([candidate.time[-1] for candidate in candidates])
        typical = (groups == np.bincount(groups).argmax()) & (np.abs(np.log(seconds / np.median(seconds))) < 0.6)
        if typical.sum() > max(1, len(candidates) / 2):
            return [
                part
                for candidate, kept in zip(candidates, typical, strict=True)
                if kept
                for part in in_parts(candidate)
            ]
    return in_parts(whole)


def in_parts(example: Features) -> list[Features]:
    """The example itself, unless it is too long to be one."""
    seconds = float(example.time[-1])
    rhythm = find_rhythm(between(example, 0, LONGEST)) if seconds > _LONGEST_RHYTHM else None
    steady = rhythm is not None and rhythm.end - rhythm.start > 0.5 * min(seconds, LONGEST)
    longest = max(_LONGEST_RHYTHM, 5 * rhythm.period) if rhythm and steady else LONGEST
    if seconds <= longest:
        return [example]
    cuts = np.linspace(0, seconds, 1 + int(np.ceil(seconds / longest)))
    return [part for span in pairwise(cuts.tolist()) if (part := as_example(between(example, *span)))]
