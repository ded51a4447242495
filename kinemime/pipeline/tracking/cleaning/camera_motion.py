"""Notices when the camera itself moves, by how corners of the background shift."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.pipeline.tracking.networks.landmarks import PIXELS, Landmarks
from kinemime.pipeline.video_source import Frame

_SIDE = 320  # pixels along the longer side of the pictures compared
_PAUSE, _KEY_LIFE = 0.3, 2.0  # seconds between comparisons, and for which the picture compared with is kept
_STEADY, _MOVED = 1.0, 8.0  # of those pixels: noise, and more than a hand holding still would drift
_MIN_CORNERS = 12
_FLOW: dict[str, Any] = {"minEigThreshold": 1e-6, "winSize": (15, 15), "maxLevel": 2}  # faint corners count too


class CameraMotionDetector:
    def __init__(self) -> None:
        self.moved = False
        self._next_time = self._key_time = -np.inf
        self._key: NDArray | None = None
        self._corners: NDArray | None = None
        self._drift = np.zeros(2)  # from the first picture to the key

    def look(self, frame: Frame, found: Landmarks | None) -> None:
        if self.moved or frame.time < self._next_time:
            return
        self._next_time = frame.time + _PAUSE
        scale = _SIDE / max(frame.size)
        width, height = (max(round(side * scale), 1) for side in frame.size)
        grey = cv2.cvtColor(cv2.resize(frame.image_bgr, (2 * width, 2 * height)), cv2.COLOR_BGR2GRAY)
        grey = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
        drift = self._drift + self._shift(grey)
        self.moved = bool(np.hypot(*drift) > _MOVED)
        if frame.time > self._key_time + _KEY_LIFE:
            background = np.full(grey.shape, 255, np.uint8)
            if found:
                x, y = (found.landmarks[:, PIXELS : PIXELS + 2] * scale).T
                margin = 0.2 * max(np.ptp(x), np.ptp(y))
                left, top, right, bottom = np.clip(
                    [x.min(), y.min(), x.max(), y.max()] + margin * np.array([-1, -1, 1, 1]), 0, _SIDE
                ).astype(int)
                background[top:bottom, left:right] = 0
            self._corners = cv2.goodFeaturesToTrack(grey, 120, 0.002, 12, mask=background)
            self._key = grey
            self._key_time = frame.time
            self._drift = drift

    def _shift(self, grey: NDArray) -> NDArray:
        """Of the stillest part of the background, since people and shadows move in front of a fixed camera too."""
        if self._key is None or self._corners is None or self._key.shape != grey.shape:
            return np.zeros(2)
        places, followed, _ = cv2.calcOpticalFlowPyrLK(self._key, grey, self._corners, self._corners.copy(), **_FLOW)
        # A corner that someone now hides is followed to some other place, from which the way back leads elsewhere.
        returns, returned, _ = cv2.calcOpticalFlowPyrLK(grey, self._key, places, places.copy(), **_FLOW)
        trusted = (followed == 1) & (returned == 1) & (np.linalg.norm(returns - self._corners, axis=2) < _STEADY)
        shifts = (places - self._corners)[trusted]
        if len(shifts) < _MIN_CORNERS:
            return np.zeros(2)
        shift = shifts[np.argsort(np.hypot(*shifts.T))[len(shifts) // 5]]
        return shift if np.hypot(*shift) > _STEADY else np.zeros(2)
