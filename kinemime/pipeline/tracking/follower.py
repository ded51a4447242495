"""Finds one performer and follows them from frame to frame."""

from kinemime.pipeline.tracking.landmarks import Landmarks
from kinemime.pipeline.tracking.networks import BodyNetwork, Detector
from kinemime.pipeline.tracking.region import Region
from kinemime.pipeline.video_source import Frame


class Follower:
    def __init__(self, threads: int) -> None:
        self._detector, self._network = Detector(threads), BodyNetwork(threads)
        self._region: Region | None = None

    def follow(self, frame: Frame) -> Landmarks | None:
        region, needed = self._region, 0.35
        self._region = None
        if region is None:
            height, width, _ = frame.image_bgr.shape
            found = self._detector.detect(frame.image_bgr, Region(width / 2, height / 2, max(width, height), 0), 0.5)
            if not found:
                return None
            region, needed = found[0].region, 0.7
        reading = self._network.read(frame.image_bgr, region)
        if reading.presence < 0.5 or reading.sharpness[:13].mean() < needed:
            return None
        self._region = reading.region
        return reading.landmarks
