"""Decides which landmarks are seen, with hysteresis. One that leaves the image is dropped at once."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.common.records import Record, Records
from kinemime.pipeline.tracking.networks.landmarks import (
    ANKLE,
    COUNT,
    ELBOW,
    HEEL,
    HIP,
    INDEX,
    KNEE,
    PINKY,
    SHARPNESS,
    THUMB,
    TOE,
    VISIBILITY,
    WRIST,
    edge_distance,
)

# The least confidence of a seen point. An elbow outside the image gets it when its wrist is inside, since the arm's
# lengths then place it: that is how a wave looks to a laptop.
LOW_CONFIDENCE = 0.3

# In shorter sides of the image. The network tends to put what lies outside just inside the edge.
_ENTRY_MARGIN = 0.02
_EDGE = 0.08
_ENTRY_DELAY = 0.06  # seconds that a landmark must be visible before it is seen
_EXIT_DELAY = 0.2  # seconds that it must be occluded before it is unseen
_MIN_UNSEEN = 0.3  # seconds that it then stays unseen

_PARENTS = np.arange(COUNT)  # the point that must be seen for each one to be
for _points, _parents in ((KNEE, HIP), (ANKLE, KNEE), (HEEL, ANKLE), (TOE, ANKLE)):
    _PARENTS[list(_points)] = _parents
for _points in (PINKY, INDEX, THUMB):
    _PARENTS[list(_points)] = WRIST


class _LandmarkState(Record):
    is_seen: bool
    agreed_at: float  # when a frame last agreed with `is_seen`
    changed_at: float


class VisibilityFilter:
    def __init__(self) -> None:
        self._states = _LandmarkState.zeros(COUNT)
        self._states["agreed_at"] = -math.inf
        self._states["changed_at"] = -math.inf

    def confidence(self, time: Array, sizes: Array, landmarks: Array) -> Array:
        """(frames, 33) confidence in the landmarks, and 0 for those that are unseen."""
        confidence = np.empty((len(time), COUNT))
        _update(time, sizes, landmarks, self._states, confidence)
        return confidence


@kernel
def _update(time: Array, sizes: Array, landmarks: Array, states: Records[_LandmarkState], confidence: Array) -> None:
    for frame in range(len(time)):
        now = time[frame]
        row = confidence[frame]
        for index in range(COUNT):
            point = landmarks[frame, index]
            state = states[index]
            inside = edge_distance(point, sizes[frame])
            visible = point[VISIBILITY]
            sharpness = point[SHARPNESS]
            # An arm behind the body still has a sharp peak; a leg under a desk has none.
            strength = visible if inside < _EDGE else max(visible, 1.3 * sharpness)
            if state.is_seen:
                looks_seen = inside > 0 and strength > 0.3
                may_change = inside <= 0 or now - state.agreed_at > _EXIT_DELAY
            else:
                looks_seen = inside > _ENTRY_MARGIN and strength > 0.6
                may_change = now - state.agreed_at > _ENTRY_DELAY and now - state.changed_at > _MIN_UNSEEN
            if looks_seen == state.is_seen:
                state.agreed_at = now
            elif may_change:
                state.is_seen = looks_seen
                state.agreed_at = now
                state.changed_at = now
            row[index] = max((visible + sharpness) / 2, LOW_CONFIDENCE) if state.is_seen else 0.0
        if not (row[HIP[0]] and row[HIP[1]]):
            row[HIP[0]] = 0.0
            row[HIP[1]] = 0.0
        for index in range(COUNT):
            row[index] = row[index] if row[_PARENTS[index]] else 0.0
        for side in range(2):
            if row[WRIST[side]] and not row[ELBOW[side]]:
                row[ELBOW[side]] = LOW_CONFIDENCE
