"""The entry point to the networks: raw landmarks for one frame after another."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from kinemime.common.errors import UnknownNameError
from kinemime.motion.body import JOINTS
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.tracking.networks.hand_network import HandNetwork
from kinemime.pipeline.tracking.networks.landmarks import Landmarks
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.video_source import Frame

if TYPE_CHECKING:
    from kinemime.pipeline.tracking.networks.body_network import BodyNetwork, Detector
    from kinemime.pipeline.tracking.networks.roi_tracker import Guide

# Each is imported on demand, takes a number of threads, and has the methods that `LandmarkBackend` calls.
TRACKERS = {"onnx": "roi_tracker:RoiTracker", "mediapipe": "mediapipe_backend:MediaPipeBackend"}


class LandmarkBackend:
    """One of `TRACKERS` for the body, and optionally the hand network."""

    def __init__(self, tracker: str, threads: int, hands: bool) -> None:
        if tracker not in TRACKERS:
            raise UnknownNameError("tracker", tracker, TRACKERS)
        self.joints = JOINTS if hands else MANNEQUIN_JOINTS
        self._tracker = resolve_name(f"{__package__}.{TRACKERS[tracker]}")(threads)
        self.networks: tuple[Detector, BodyNetwork] | None = self._tracker.networks  # for a census to share
        self._hands = HandNetwork(threads) if hands else None
        self.may_skip = False  # whether the next few frames may be skipped, and given to `refine` afterwards

    def warm_up(self) -> Landmarks:
        """Runs the networks on a blank frame, so that the first real one is not slow. Returns what they make of it."""
        blank = Frame(0.0, np.zeros((64, 64, 3), np.uint8), 0.0)
        return Landmarks(0.0, blank.size, self._tracker.warm_up(blank))

    def move_region(self, right: float, down: float, clockwise: float) -> None:
        """Moves the next region of interest, in metres at a person of average size, and in radians."""
        self._tracker.move_region(right, down, clockwise)

    def exclude_regions(self, regions: Sequence[tuple[float, Region]]) -> None:
        """Drops the tracked person, and ignores anyone in each of these regions up to its time in seconds."""
        self._tracker.exclude_regions(regions)

    def follow(self, guide: "Guide", is_same_person: bool = False) -> None:
        """Tracks only the person whom the guide points to. Unless that `is_same_person`, the last one is dropped."""
        self._tracker.follow(guide, is_same_person)

    def sees_another(self, frame: Frame, performer: Region) -> bool:
        """Whether anyone is plainly in view besides the person in this region."""
        return self._tracker.sees_another(frame, performer)

    def find(self, frame: Frame) -> Landmarks | None:
        """The tracked person's landmarks in the next frame, or None."""
        detection = self._tracker.track(frame)
        self.may_skip = bool(detection and detection.confirmed and detection.region and not self._hands)
        return self._hands.add_hands(frame, detection) if detection and self._hands else detection

    def refine(self, frame: Frame, interpolated: Landmarks) -> Landmarks:
        """Runs the network on a skipped frame, in its interpolated region. Any thread may call this."""
        return self._tracker.refine(frame, interpolated)
