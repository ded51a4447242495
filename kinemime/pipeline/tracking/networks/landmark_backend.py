"""The networks' side of tracking: raw landmarks for one frame after another."""

from collections.abc import Sequence
from pkgutil import resolve_name

import numpy as np

from kinemime.common.errors import UnknownNameError
from kinemime.motion.body import JOINTS
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.tracking.networks.hand_network import HandNetwork
from kinemime.pipeline.tracking.networks.landmarks import Landmarks
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.video_source import Frame

# Each is imported when it is needed, made with a number of threads, and has the methods that `LandmarkBackend` calls.
TRACKERS = {"onnx": "roi_tracker:RoiTracker", "mediapipe": "mediapipe_backend:MediaPipeBackend"}


class LandmarkBackend:
    def __init__(self, tracker: str, threads: int, hands: bool) -> None:
        if tracker not in TRACKERS:
            raise UnknownNameError("tracker", tracker, TRACKERS)
        self.joints = JOINTS if hands else MANNEQUIN_JOINTS
        self._follower = resolve_name(f"{__package__}.{TRACKERS[tracker]}")(threads)
        self._hands = HandNetwork(threads) if hands else None
        self.may_skip = False  # over some frames, for `look_again` to see to afterwards

    def warm_up(self) -> Landmarks:
        """Runs the networks on a blank frame, so that the first real one is not slow. Returns what they make of it."""
        blank = Frame(0.0, np.zeros((64, 64, 3), np.uint8), 0.0)
        return Landmarks(0.0, blank.size, self._follower.warm_up(blank))

    def move_region(self, right: float, down: float, clockwise: float) -> None:
        """Before the next frame, by these metres of a person of average build, and radians."""
        self._follower.move_region(right, down, clockwise)

    def exclude_regions(self, places: Sequence[tuple[float, Region]]) -> None:
        """Lets go of whoever is followed, and takes up nobody in each of these regions up to its time."""
        self._follower.exclude_regions(places)

    def find(self, frame: Frame) -> Landmarks | None:
        found = self._follower.follow(frame)
        self.may_skip = bool(found and found.confirmed and found.region and not self._hands)
        return self._hands.read(frame, found) if found and self._hands else found

    def refine(self, frame: Frame, guess: Landmarks) -> Landmarks:
        return self._follower.refine(frame, guess)
