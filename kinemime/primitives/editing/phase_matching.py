"""Finds how much more of a rhythm brings it to the pose in which the next score opens."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import ROOT
from kinemime.motion.target import Target
from kinemime.primitives.cue import channels_of
from kinemime.primitives.playback.segments import Segment

_CHANNELS = [*channels_of("arms+legs+trunk+head"), ROOT + 2]
_RATE = 400  # samples a second
_SHORTEST_CYCLE = 0.2  # seconds
_LONGEST_LOOK_BACK = 4.0  # seconds
_RATE_SECONDS = 0.12  # a difference in velocity counts as the distance that it makes in this time
_SMALLEST_SWING = 0.15  # radians
# Shares of the rhythm's swing.
_RETURNS_WITHIN = 0.35
_IN_PHASE_WITHIN = 0.2
_GAIN = 0.6  # a bridge must leave less than this share of the mismatch


def bridge_span(earlier: Segment, later: Segment) -> tuple[float, float] | None:
    """The span of `earlier` from the start of its last cycle to the moment that is most like `later`'s start.

    None if it does not end in a rhythm, or is in phase already.
    """
    seconds = min(earlier.end - earlier.start, _LONGEST_LOOK_BACK)
    time = earlier.end - np.arange(int(seconds * _RATE) + 1)[::-1] / _RATE
    # A cue that ends on the move has no velocity at its very last moment.
    states = _states(earlier.sample(np.minimum(time, earlier.end - 1e-6)))
    from_end = np.linalg.norm(states - states[-1], axis=1)
    from_next = np.linalg.norm(states - _states(later.sample(np.array([later.start + 1e-6]))), axis=1)
    swing = np.maximum.accumulate(from_end[::-1])[::-1]
    is_lowest = np.r_[True, from_end[1:] <= from_end[:-1]] & np.r_[from_end[:-1] < from_end[1:], False]
    returns = is_lowest & (from_end < _RETURNS_WITHIN * swing) & (swing > _SMALLEST_SWING)
    for first in np.flatnonzero(returns & (time < earlier.end - _SHORTEST_CYCLE))[::-1][:1]:
        # A pose may come twice by chance. In a rhythm, so does the way into it.
        before = min(first, (len(time) - first) // 2)
        apart = np.linalg.norm(states[first - before : first + 1] - states[-1 - before :], axis=1)
        if before < (len(time) - first) // 6 or apart.mean() > _RETURNS_WITHIN * swing[first]:
            return None
        last = first + int(from_next[first:].argmin())
        is_better = max(from_end[first], from_next[last]) < _GAIN * from_next[-1]
        if is_better and from_next[-1] > _IN_PHASE_WITHIN * swing[first] and time[last] - time[first] > 0.02:
            return round(float(time[first]), 4), round(float(time[last]), 4)
    return None


def _states(target: Target) -> Array:
    return np.hstack([target.values[:, _CHANNELS], _RATE_SECONDS * target.rates[:, _CHANNELS]])
