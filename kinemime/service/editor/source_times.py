"""Which moment of its recording an edited score shows at each time.

Edits move, cut, mirror and retime cues, but never fit one again. So a cue is known by its numbers wherever it now is.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.channels import other_side
from kinemime.primitives.cue import Cue
from kinemime.primitives.score.score import Score


def source_times(score: Score, original: Score, time: Array) -> tuple[Array, NDArray[np.bool_]]:
    """For each of the rising times, the seconds on the original's clock, and whether it is shown in a mirror.

    The cues that are running vote, so that one which was moved by itself is outvoted. With none, the time is NaN.
    """
    originals = defaultdict(list)
    for cue in original.cues:
        originals[_fingerprint(cue)].append(cue)
    votes: list[list[float]] = [[] for _ in time]
    mirror_votes = np.zeros(len(time))
    for cue in score.cues:
        first, last = np.searchsorted(time, (cue.start - 1e-6, cue.end + 1e-6))
        if first == last or not (source := _source_of(cue, originals[_fingerprint(cue)])):
            continue
        share = (time[first:last] - cue.whole.start) / cue.whole.duration
        for frame, seconds in enumerate(source.whole.start + share * source.whole.duration, first):
            votes[frame].append(seconds)
        if set(cue.parts) != set(map(other_side, cue.parts)):
            mirror_votes[first:last] += -1 if cue.parts == source.parts else 1
    return np.array([sorted(each)[len(each) // 2] if each else np.nan for each in votes]), mirror_votes > 0


def _source_of(cue: Cue, alike: list[Cue]) -> Cue | None:
    """Cues that are alike, such as a foot's contacts, tell nothing once they have left their place."""
    if len(alike) == 1:
        return alike[0]
    return next((each for each in alike if (each.start, each.end, each.part) == (cue.start, cue.end, cue.part)), None)


def _fingerprint(cue: Cue) -> tuple:
    """What mirroring and retiming leave of it."""
    rows = [value for name, value in cue.parameters.items() if isinstance(value, list) and not name.endswith("rate")]
    parts = frozenset(part.replace("left", "right") for part in cue.parts)
    return cue.primitive, parts, tuple(sorted(_magnitudes(rows)))


def _magnitudes(value: Any) -> list[float]:
    if isinstance(value, list):
        return [number for each in value for number in _magnitudes(each)]
    return [abs(value)] if isinstance(value, int | float) else []
