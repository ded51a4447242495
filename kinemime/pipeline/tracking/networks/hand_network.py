"""MediaPipe's hand network, run on a region around each of the body's wrists."""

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
_SEARCH_SIZE = 0.36  # metres across the first region, before a hand is found
_MIN_PIXELS = 40  # pixels across; in fewer there are no fingers to see


class HandNetwork:
    def __init__(self, threads: int) -> None:
        self._session = fastest_session(HAND, threads)
        self._last: list[Array | None] = [None, None]

    def add_hands(self, frame: Frame, body: Landmarks) -> Landmarks:
        """The body's landmarks with both hands. The hands' palms replace the body network's rougher ones."""
        hands = np.full((2, 21, 3), np.nan)
        landmarks = body.landmarks.copy()
        for side in range(2):
            points = self._find(frame, body.landmarks, side)
            self._last[side] = points
            if points is not None:
                hands[side] = points
                palm = (points[[_INDEX, _INDEX, _PINKY]] - points[0]) / (1, 1, PIXEL_DEPTH_SCALE)
                rows = [marks.THUMB[side], marks.INDEX[side], marks.PINKY[side]]
                landmarks[rows, PIXELS : PIXELS + 3] = landmarks[marks.WRIST[side], PIXELS : PIXELS + 3] + palm
        return replace(body, landmarks=landmarks, hands=hands)

    def _find(self, frame: Frame, landmarks: Array, side: int) -> Array | None:
        region = _region_at_wrist(landmarks, side)
        last = self._last[side]
        if region.size < _MIN_PIXELS or edge_distance(landmarks[marks.WRIST[side]], np.array(frame.size)) < -0.05:
            return None
        points = self._estimate(frame, region, landmarks, side) if last is None else last
        return None if points is None else self._estimate(frame, _region_around_hand(points), landmarks, side)

    def _estimate(self, frame: Frame, region: Region, landmarks: Array, side: int) -> Array | None:
        """(21, 3) landmarks in pixels, or None if the region does not hold this side's hand."""
        rows, presence, is_right = self._session.run(None, {"picture": region.crop(frame.image_bgr, _PIXELS)[None]})
        fractions = rows.reshape(21, 3) / _PIXELS
        points = np.column_stack([region.to_image(fractions[:, :2]), fractions[:, 2] * region.size])
        to_own_wrist, to_other_wrist = (
            math.dist(points[0, :2], landmarks[marks.WRIST[s], PIXELS : PIXELS + 2]) for s in (side, 1 - side)
        )
        inside = ((points[:, :2] > 0) & (points[:, :2] < frame.size)).all(axis=1).mean()
        if presence.item() < 0.5 or to_own_wrist > 0.35 * region.size or inside < 0.8:
            return None
        if (is_right.item() > 0.5) != side:
            # It is the other hand, if that one is near. If not, the network took the palm for the back.
            return None if to_other_wrist < 0.35 * region.size else points * (1, 1, -1)
        return points


def _region_at_wrist(landmarks: Array, side: int) -> Region:
    upper = landmarks[marks.SHOULDER[0] : marks.WRIST[1] + 1]
    pixels = upper[:, PIXELS : PIXELS + 2]
    metres = upper[:, METRES : METRES + 2]
    per_metre = math.sqrt(pixels.var(axis=0).sum() / (metres.var(axis=0).sum() + 1e-9))
    wrist = landmarks[marks.WRIST[side], PIXELS : PIXELS + 2]
    knuckles = landmarks[[marks.INDEX[side], marks.PINKY[side]], PIXELS : PIXELS + 2].mean(axis=0)
    right, down = knuckles - wrist
    return Region(
        knuckles[0], knuckles[1], max(_SEARCH_SIZE * per_metre, 3 * math.hypot(right, down)), math.atan2(right, -down)
    )


def _region_around_hand(points: Array) -> Region:
    """Twice the palm's size, with the fingers up, as in the network's training."""
    right, down = points[_MIDDLE, :2] - points[0, :2]
    upright = Region(0.0, 0.0, 1.0, math.atan2(right, -down))
    palm = points[_PALM, :2] @ upright.axes.T
    extent = np.ptp(palm, axis=0)
    x, y = (palm.min(axis=0) + extent * (0.5, 0.4)) @ upright.axes
    return Region(x, y, max(2 * extent.max(), _MIN_PIXELS), upright.angle)
