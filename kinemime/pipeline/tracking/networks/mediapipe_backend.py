"""Landmarks from MediaPipe's own runtime. It gives no heatmaps, so visibility stands in for sharpness."""

import cv2
import numpy as np

from kinemime.common.errors import InputError, MissingExtraError
from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.networks.landmarks import COLUMNS, COUNT, Landmarks
from kinemime.pipeline.video_source import Frame

_TRACK_TIMEOUT = 3.0  # seconds without a detection, after which the next one is a new person


class MediaPipeBackend:
    networks = None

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
        """MediaPipe places its own region."""

    def exclude_regions(self, regions: object) -> None:
        """MediaPipe picks its own person."""

    def follow(self, guide: object, is_same_person: bool) -> None:
        raise InputError("The mediapipe tracker picks its own person. Leave out `tracker=` or `person=`.")

    def track(self, frame: Frame) -> Landmarks | None:
        result = self._pose.process(cv2.cvtColor(frame.image_bgr, cv2.COLOR_BGR2RGB))
        if result.pose_landmarks is None:
            return None
        width, height = frame.size
        pairs = zip(result.pose_landmarks.landmark, result.pose_world_landmarks.landmark, strict=True)
        rows = [(p.x * width, p.y * height, p.z * width, w.x, w.y, w.z, p.visibility, p.visibility) for p, w in pairs]
        self._number += frame.time - self._last_time > _TRACK_TIMEOUT
        self._last_time = frame.time
        return Landmarks(frame.time, frame.size, np.array(rows), self._number)
