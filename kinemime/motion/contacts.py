"""Offline contact detection: what bears on the floor, and when a hand touches the other hand, the head or a hip."""

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import SIDES, Motion

# A contact begins where its gap, as a share of these, is under 1, and lasts while it is under the hysteresis.
_FOOT_HEIGHT = 0.06  # leg lengths
_FOOT_SPEED = 0.3  # leg lengths a second
_HAND_TO_HAND = 0.23  # arm lengths between centres, as are the next two
_HAND_TO_HEAD = 0.34
_HAND_TO_HIP = 0.26
_FOOT_HYSTERESIS = 1.8
_HAND_HYSTERESIS = 1.15
# Speed is taken over a short span for a running foot, and a long one for a standing foot in a noisy recording. Each is
# seconds back and ahead, and a factor that keeps a shuffle from averaging out. One-sided spans find its ends.
_SPEED_SPANS = ((0.03, 0.0, 1.0), (0.0, 0.03, 1.0), (0.3, 0.3, 2.5))
# How high a joint is above the floor when the flesh round it lies there, in leg lengths.
_CLEARANCE = {
    "foot": 0.02,
    "heel": 0.02,
    "ankle": 0.1,
    "knee": 0.07,
    "wrist": 0.05,
    "elbow": 0.06,
    "hip": 0.12,
    "shoulder": 0.1,
    "head": 0.12,
}
_BODY_HEIGHT = 0.06  # leg lengths above that clearance
_BODY_HYSTERESIS = 1.4


def foot_contacts(motion: Motion, leg_length: float) -> Array:
    """(frames, 2): 1 while some point of the foot is still and at its floor level, NaN while the foot is unseen."""
    time = motion.time
    gaps = np.full((2, len(time)), np.nan)
    floor = _floor_level(_heights(motion, leg_length))
    for point in ("ankle", "foot", "heel"):
        paths = np.stack([motion.path(f"{side}_{point}") for side in SIDES])
        if np.isfinite(paths).any():
            # Skeletons differ in how high these points stand, but feet that are held up throughout are not planted.
            highest_level = floor + (_CLEARANCE[point] + _FOOT_HEIGHT) * leg_length
            height = paths[..., 2] - min(_floor_level(paths[..., 2]), highest_level)
            speed = np.fmin.reduce([factor * _speed(time, paths, *span) for *span, factor in _SPEED_SPANS])
            gaps = np.fmin(gaps, np.fmax(height / _FOOT_HEIGHT, speed / _FOOT_SPEED) / leg_length)
    return np.column_stack([_touching(time, gap, _FOOT_HYSTERESIS, min_seconds=0.06) for gap in gaps])


def floor_contacts(motion: Motion, leg_length: float) -> Array:
    """(frames, 9), in the order of the part's channels: 1 while on the floor. NaN throughout if no leg is ever seen."""
    if not leg_length > 0:
        return np.full((len(motion), 9), np.nan)
    heights = _heights(motion, leg_length)
    gaps = (heights - _floor_level(heights)) / (_BODY_HEIGHT * leg_length)
    gap = dict(zip(_CLEARANCE, np.nan_to_num(gaps, nan=np.inf), strict=True))
    parts = (
        *gap["knee"],
        *gap["wrist"],
        *gap["elbow"],
        *(gap[name].min(axis=0) for name in ("hip", "shoulder", "head")),
    )
    return np.column_stack([_touching(motion.time, part, _BODY_HYSTERESIS, min_seconds=0.1) for part in parts])


def _heights(motion: Motion, leg_length: float) -> Array:
    """(joints, sides, frames): the level in metres of the floor that each joint of `_CLEARANCE` would lie on."""
    return np.array(
        [
            [motion.path(joint if joint == "head" else f"{side}_{joint}")[:, 2] - gap * leg_length for side in SIDES]
            for joint, gap in _CLEARANCE.items()
        ]
    )


def _floor_level(heights: Array) -> float:
    """The level that the lowest of (..., frames) heights is usually at, or NaN if none is ever seen."""
    lowest = np.fmin.reduce(heights.reshape(-1, heights.shape[-1]))
    seen = np.sort(lowest[np.isfinite(lowest)])
    return float(seen[len(seen) // 5]) if len(seen) else np.nan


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


def _speed(time: Array, paths: Array, back: float, ahead: float) -> Array:
    before = np.searchsorted(time, time - back, "right").clip(1) - 1
    after = np.searchsorted(time, time + ahead).clip(max=len(time) - 1)
    return _distance(paths[:, after], paths[:, before]) / np.where(after > before, time[after] - time[before], np.nan)


def _distance(a: Array, b: Array) -> Array:
    return np.sqrt(np.square(a - b) @ np.ones(3))


def _touching(time: Array, gap: Array, hysteresis: float, min_seconds: float) -> NDArray[np.float64]:
    touching = np.where(np.isnan(gap), np.nan, 0.0)
    for first, last in runs(gap < hysteresis):
        close = first + np.flatnonzero(gap[first : last + 1] < 1)
        if len(close) and time[close[-1]] - time[close[0]] >= min(min_seconds, time[-1] - time[0]):
            touching[close[0] : close[-1] + 1] = 1.0
    return touching
