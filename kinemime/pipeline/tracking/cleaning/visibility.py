"""Which points count as seen. One that leaves the picture is dropped at once, and must stay in before it returns."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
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

# The least that a seen point gets. An elbow outside the picture gets it too when its wrist is inside, since the arm's
# lengths then place it: that is how a wave looks to a laptop.
LOW_CONFIDENCE = 0.3

# In shorter sides of the picture. The network tends to put what lies outside just inside the edge.
_ENTRY_MARGIN = 0.02
_EDGE = 0.08
_ENTERING, _FADING, _RESTING = 0.06, 0.2, 0.3  # seconds: clear before it is seen, hidden before it is not, and between

_NEEDS = np.arange(COUNT)  # the point that must be seen for each one to be
for _points, _parents in ((KNEE, HIP), (ANKLE, KNEE), (HEEL, ANKLE), (TOE, ANKLE)):
    _NEEDS[list(_points)] = _parents
for _points in (PINKY, INDEX, THUMB):
    _NEEDS[list(_points)] = WRIST

_SEEN, _AGREED, _CHANGED = range(3)  # a point's memory: its state, when the picture last agreed, when it last changed


class VisibilityFilter:
    def __init__(self) -> None:
        self._memory = np.full((COUNT, 3), -math.inf)

    def confidence(self, time: Array, sizes: Array, landmarks: Array) -> Array:
        """(frames, 33), and 0 for what is unseen."""
        confidence = np.empty((len(time), COUNT))
        _judge(time, sizes, landmarks, self._memory, confidence)
        return confidence


@kernel
def _judge(time: Array, sizes: Array, landmarks: Array, memory: Array, confidence: Array) -> None:
    for frame in range(len(time)):
        now = time[frame]
        row = confidence[frame]
        for index in range(COUNT):
            point = landmarks[frame, index]
            past = memory[index]
            inside = edge_distance(point, sizes[frame])
            visible = point[VISIBILITY]
            sharp = point[SHARPNESS]
            # An arm behind the body still has a sharp peak; a leg under a desk has none.
            strength = visible if inside < _EDGE else max(visible, 1.3 * sharp)
            was_seen = past[_SEEN] > 0
            wanted = inside > 0 and strength > 0.3 if was_seen else inside > _ENTRY_MARGIN and strength > 0.6
            if wanted == was_seen:
                past[_AGREED] = now
            elif (
                inside <= 0 or now - past[_AGREED] > _FADING
                if was_seen
                else now - past[_AGREED] > _ENTERING and now - past[_CHANGED] > _RESTING
            ):
                past[_SEEN], past[_AGREED], past[_CHANGED] = wanted, now, now
            row[index] = max((visible + sharp) / 2, LOW_CONFIDENCE) if past[_SEEN] > 0 else 0.0
        if not (row[HIP[0]] and row[HIP[1]]):
            row[HIP[0]] = row[HIP[1]] = 0.0
        for index in range(COUNT):
            row[index] = row[index] if row[_NEEDS[index]] else 0.0
        for side in range(2):
            if row[WRIST[side]] and not row[ELBOW[side]]:
                row[ELBOW[side]] = LOW_CONFIDENCE
