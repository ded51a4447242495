"""Detects that the camera itself moves, from the Lucas-Kanade optical flow of corners in the background."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.pipeline.tracking.networks.landmarks import PIXELS, Landmarks
from kinemime.pipeline.video_source import Frame

_SIDE = 320  # pixels along the longer side of the images compared
_INTERVAL = 0.3  # seconds between comparisons
_KEYFRAME_SECONDS = 2.0  # for which one frame is the reference
_NOISE_PIXELS = 1.0
_MOVED_PIXELS = 8.0  # more than a camera held still by hand would drift
_MIN_CORNERS = 12
_FLOW: dict[str, Any] = {"minEigThreshold": 1e-6, "winSize": (15, 15), "maxLevel": 2}  # faint corners count too


class CameraMotionDetector:
    """`moved` becomes true, and stays so, once the background has shifted."""

    def __init__(self) -> None:
        self.moved = False
        self._next_time = -np.inf
        self._keyframe_time = -np.inf
        self._keyframe: NDArray | None = None
        self._corners: NDArray | None = None
        self._drift = np.zeros(2)  # pixels, from the first frame to the keyframe

    def update(self, frame: Frame, person: Landmarks | None) -> None:
        if self.moved or frame.time < self._next_time:
            return
        self._next_time = frame.time + _INTERVAL
        scale = _SIDE / max(frame.size)
        width, height = (max(round(side * scale), 1) for side in frame.size)
        grey = cv2.cvtColor(cv2.resize(frame.image_bgr, (2 * width, 2 * height)), cv2.COLOR_BGR2GRAY)
        grey = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA)
        drift = self._drift + self._shift(grey)
        self.moved = bool(np.hypot(*drift) > _MOVED_PIXELS)
        if frame.time > self._keyframe_time + _KEYFRAME_SECONDS:
            background = np.full(grey.shape, 255, np.uint8)
            if person:
                x, y = (person.landmarks[:, PIXELS : PIXELS + 2] * scale).T
                margin = 0.2 * max(np.ptp(x), np.ptp(y))
                left, top, right, bottom = np.clip(
                    [x.min(), y.min(), x.max(), y.max()] + margin * np.array([-1, -1, 1, 1]), 0, _SIDE
                ).astype(int)
                background[top:bottom, left:right] = 0
            self._corners = cv2.goodFeaturesToTrack(grey, 120, 0.002, 12, mask=background)
            self._keyframe = grey
            self._keyframe_time = frame.time
            self._drift = drift

    def _shift(self, grey: NDArray) -> NDArray:
        """The flow of the stillest part of the background, since people and shadows move before a fixed camera too."""
        if self._keyframe is None or self._corners is None or self._keyframe.shape != grey.shape:
            return np.zeros(2)
        tracked, found_forward, _ = cv2.calcOpticalFlowPyrLK(
            self._keyframe, grey, self._corners, self._corners.copy(), **_FLOW
        )
        # A forward-backward check rejects corners that someone now occludes.
        tracked_back, found_back, _ = cv2.calcOpticalFlowPyrLK(grey, self._keyframe, tracked, tracked.copy(), **_FLOW)
        consistent = (
            (found_forward == 1)
            & (found_back == 1)
            & (np.linalg.norm(tracked_back - self._corners, axis=2) < _NOISE_PIXELS)
        )
        shifts = (tracked - self._corners)[consistent]
        if len(shifts) < _MIN_CORNERS:
            return np.zeros(2)
        shift = shifts[np.argsort(np.hypot(*shifts.T))[len(shifts) // 5]]
        return shift if np.hypot(*shift) > _NOISE_PIXELS else np.zeros(2)
