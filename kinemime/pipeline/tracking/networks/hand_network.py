"""MediaPipe's hand network, run where the body's landmarks say that each hand is."""

import math
from dataclasses import replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.gpu import fastest_session
from kinemime.pipeline.tracking.networks.landmarks import METRES, PIXEL_DEPTH_SCALE, PIXELS, Landmarks, edge_distance
from kinemime.pipeline.tracking.networks.model_files import HAND
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.video_source import Frame

_PIXELS = 224
# The wrist is point 0; then come four points of each finger, from the thumb.
_INDEX = 5
_MIDDLE = 9
_PINKY = 17
_PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]
_FIRST_LOOK = 0.36  # metres across
_SMALLEST = 40  # pixels across; in fewer there are no fingers to see


class HandNetwork:
    def __init__(self, threads: int) -> None:
        self._session = fastest_session(HAND, threads)
        self._last: list[Array | None] = [None, None]

    def read(self, frame: Frame, found: Landmarks) -> Landmarks:
        """With its hands, whose palms also replace the body network's rougher ones."""
        hands = np.full((2, 21, 3), np.nan)
        landmarks = found.landmarks.copy()
        for side in range(2):
            points = self._last[side] = self._find(frame, found.landmarks, side)
            if points is not None:
                hands[side] = points
                palm = (points[[_INDEX, _INDEX, _PINKY]] - points[0]) / (1, 1, PIXEL_DEPTH_SCALE)
                rows = [marks.THUMB[side], marks.INDEX[side], marks.PINKY[side]]
                landmarks[rows, PIXELS : PIXELS + 3] = landmarks[marks.WRIST[side], PIXELS : PIXELS + 3] + palm
        return replace(found, landmarks=landmarks, hands=hands)

    def _find(self, frame: Frame, landmarks: Array, side: int) -> Array | None:
        region = _near_wrist(landmarks, side)
        last = self._last[side]
        if region.size < _SMALLEST or edge_distance(landmarks[marks.WRIST[side]], np.array(frame.size)) < -0.05:
            return None
        points = self._look(frame, region, landmarks, side) if last is None else last
        return None if points is None else self._look(frame, _around(points), landmarks, side)

    def _look(self, frame: Frame, region: Region, landmarks: Array, side: int) -> Array | None:
        """(21, 3) pixels, if that region holds this side's hand."""
        rows, presence, is_right = self._session.run(None, {"picture": region.cut(frame.image_bgr, _PIXELS)[None]})
        fractions = rows.reshape(21, 3) / _PIXELS
        points = np.column_stack([region.to_picture(fractions[:, :2]), fractions[:, 2] * region.size])
        own, other = (
            math.dist(points[0, :2], landmarks[marks.WRIST[s], PIXELS : PIXELS + 2]) for s in (side, 1 - side)
        )
        inside = ((points[:, :2] > 0) & (points[:, :2] < frame.size)).all(axis=1).mean()
        if presence.item() < 0.5 or own > 0.35 * region.size or inside < 0.8:
            return None
        if (is_right.item() > 0.5) != side:
            # It is the other hand, if that one is near. If not, the network took the palm for the back.
            return None if other < 0.35 * region.size else points * (1, 1, -1)
        return points


def _near_wrist(landmarks: Array, side: int) -> Region:
    upper = landmarks[marks.SHOULDER[0] : marks.WRIST[1] + 1]
    pixels = upper[:, PIXELS : PIXELS + 2]
    metres = upper[:, METRES : METRES + 2]
    per_metre = math.sqrt(pixels.var(axis=0).sum() / (metres.var(axis=0).sum() + 1e-9))
    wrist = landmarks[marks.WRIST[side], PIXELS : PIXELS + 2]
    knuckles = landmarks[[marks.INDEX[side], marks.PINKY[side]], PIXELS : PIXELS + 2].mean(axis=0)
    right, down = knuckles - wrist
    return Region(
        knuckles[0], knuckles[1], max(_FIRST_LOOK * per_metre, 3 * math.hypot(right, down)), math.atan2(right, -down)
    )


def _around(points: Array) -> Region:
    """As the network was trained: twice the palm, with the fingers up."""
    right, down = points[_MIDDLE, :2] - points[0, :2]
    upright = Region(0.0, 0.0, 1.0, math.atan2(right, -down))
    palm = points[_PALM, :2] @ upright.axes.T
    extent = np.ptp(palm, axis=0)
    x, y = (palm.min(axis=0) + extent * (0.5, 0.4)) @ upright.axes
    return Region(x, y, max(2 * extent.max(), _SMALLEST), upright.angle)
