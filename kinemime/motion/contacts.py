"""Offline contact detection: when a foot is planted, and when a hand touches the other hand, the head or a hip."""

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import SIDES, Motion

# A contact begins where its gap, as a share of these, is under 1, and lasts while it is under the hysteresis.
_FOOT_HEIGHT = 0.06  # leg lengths
_FOOT_SPEED = 0.25  # leg lengths a second
_HAND_TO_HAND = 0.23  # arm lengths between centres, as are the next two
_HAND_TO_HEAD = 0.34
_HAND_TO_HIP = 0.26
_FOOT_HYSTERESIS = 1.8
_HAND_HYSTERESIS = 1.15
# Speed is taken over a short span for a running foot, and a long one for a standing foot in a noisy recording. Each is
# seconds to either side, and a factor that keeps a shuffle from averaging out.
_SPEED_SPANS = ((0.05, 1.0), (0.3, 2.5))


def foot_contacts(motion: Motion, leg_length: float) -> Array:
    """(frames, 2): 1 while some point of the foot is still and at its floor level, NaN while the foot is unseen."""
    time = motion.time
    gaps = np.full((2, len(time)), np.nan)
    for point in ("ankle", "foot", "heel"):
        paths = np.stack([motion.path(f"{side}_{point}") for side in SIDES])
        if np.isfinite(paths).any():
            height = paths[..., 2] - np.nanpercentile(np.fmin(*paths[..., 2]), 20)
            speed = np.fmin(*(factor * _speed(time, paths, span) for span, factor in _SPEED_SPANS))
            gaps = np.fmin(gaps, np.fmax(height / _FOOT_HEIGHT, speed / _FOOT_SPEED) / leg_length)
    return np.column_stack([_touching(time, gap, _FOOT_HYSTERESIS, min_seconds=0.06) for gap in gaps])


def hand_contacts(motion: Motion) -> Array:
    """(frames, 5), in the order of the part's channels; NaN throughout if no arm is ever seen."""
    time = motion.time
    shoulders, elbows, wrists, hands, hips, ears = (
        np.stack([motion.path(f"{side}_{joint}") for side in SIDES])
        for joint in ("shoulder", "elbow", "wrist", "hand", "hip", "ear")
    )
    arms = _distance(shoulders, elbows) + _distance(elbows, wrists)
    if not (arms > 0).any():
        return np.full((len(time), 5), np.nan)
    arm = np.median(arms[arms > 0])
    hands = np.where(np.isfinite(hands), hands, wrists + 0.3 * (wrists - elbows))
    head = np.where(np.isfinite(ears.sum(axis=0)), ears.mean(axis=0), motion.path("head"))
    crests = hips + 0.15 * (shoulders - hips) + 0.3 * (hips - hips[::-1])
    # A hanging hand is beside the hip too, so the elbow must be bent.
    to_hip = np.where(_distance(shoulders, wrists) < 0.9 * arm, _distance(hands, crests), np.inf)
    gaps = [
        (_distance(*hands) / _HAND_TO_HAND, 0.0),
        *((gap / _HAND_TO_HEAD, 0.15) for gap in _distance(hands, head)),
        *((gap / _HAND_TO_HIP, 0.3) for gap in to_hip),
    ]
    return np.nan_to_num(
        np.column_stack([_touching(time, gap / arm, _HAND_HYSTERESIS, min_seconds) for gap, min_seconds in gaps])
    )


def _speed(time: Array, paths: Array, span: float) -> Array:
    before = np.searchsorted(time, time - span, "right").clip(1) - 1
    after = np.searchsorted(time, time + span).clip(max=len(time) - 1)
    return _distance(paths[:, after], paths[:, before]) / np.maximum(time[after] - time[before], 1e-9)


def _distance(a: Array, b: Array) -> Array:
    return np.sqrt(np.square(a - b) @ np.ones(3))


def _touching(time: Array, gap: Array, hysteresis: float, min_seconds: float) -> NDArray[np.float64]:
    touching = np.where(np.isnan(gap), np.nan, 0.0)
    for first, last in runs(gap < hysteresis):
        close = first + np.flatnonzero(gap[first : last + 1] < 1)
        if len(close) and time[close[-1]] - time[close[0]] >= min(min_seconds, time[-1] - time[0]):
            touching[close[0] : close[-1] + 1] = 1.0
    return touching
