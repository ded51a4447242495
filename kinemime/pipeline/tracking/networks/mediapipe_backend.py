"""MediaPipe's own runtime as the finder of landmarks. The cleaning is the same, but it has no heatmap to judge by."""

import cv2
import numpy as np

from kinemime.common.errors import MissingExtraError
from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.networks.landmarks import COLUMNS, COUNT, Landmarks
from kinemime.pipeline.video_source import Frame

_PATIENCE = 3.0  # seconds of nobody, after which it is taken to be someone new


class MediaPipeBackend:
    def __init__(self, threads: int) -> None:
        """MediaPipe chooses its own threads."""
        try:
            from mediapipe.python.solutions.pose import Pose
        except ImportError:
            raise MissingExtraError("The mediapipe tracker", "mediapipe") from None
        self._pose = Pose(model_complexity=1, smooth_landmarks=False)
        self._number = 0
        self._last_time = 0.0

    def warm_up(self, frame: Frame) -> Array:
        self._pose.process(frame.image_bgr)
        return np.ones((COUNT, COLUMNS))

    def move_region(self, right: float, down: float, clockwise: float) -> None:
        """The stock runtime places its own."""

    def exclude_regions(self, places: object) -> None:
        """The stock runtime picks its own person."""

    def follow(self, frame: Frame) -> Landmarks | None:
        result = self._pose.process(cv2.cvtColor(frame.image_bgr, cv2.COLOR_BGR2RGB))
        if result.pose_landmarks is None:
            return None
        width, height = frame.size
        pairs = zip(result.pose_landmarks.landmark, result.pose_world_landmarks.landmark, strict=True)
        rows = [(p.x * width, p.y * height, p.z * width, w.x, w.y, w.z, p.visibility, p.visibility) for p, w in pairs]
        self._number += frame.time - self._last_time > _PATIENCE
        self._last_time = frame.time
        return Landmarks(frame.time, frame.size, np.array(rows), self._number)
