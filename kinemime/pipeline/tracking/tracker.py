"""From one frame after another to clean poses, using only the past."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Protocol

import numpy as np

from kinemime.motion.body import Motion, Pose
from kinemime.motion.errors import UnknownNameError
from kinemime.motion.figure import FIGURE_JOINTS
from kinemime.motion.geometry import Array
from kinemime.pipeline.tracking.cleaning import Cleaner
from kinemime.pipeline.tracking.landmarks import Found
from kinemime.pipeline.video_source import Frame

# Each is a `Finder` that is made with a number of threads, and imported when it is needed.
TRACKERS = {"onnx": "follower:Follower", "mediapipe": "stock:StockFollower"}


class Finder(Protocol):
    def warm_up(self, frame: Frame) -> Array: ...

    def follow(self, frame: Frame) -> Found | None: ...

    def move_region(self, right: float, down: float, clockwise: float) -> None:
        """Before the next frame, by these metres of a person of average build, and radians."""


def open_finder(name: str, threads: int) -> Finder:
    if name not in TRACKERS:
        raise UnknownNameError("tracker", name, TRACKERS)
    return resolve_name(f"{__package__}.{TRACKERS[name]}")(threads)


def warm_up(finder: Finder) -> None:
    blank = Frame(0.0, np.zeros((64, 64, 3), np.uint8), 0.0)
    Cleaner(both_ways=False).clean([Found(0.0, blank.size, finder.warm_up(blank))])


@dataclass(frozen=True, eq=False)
class Sighting:
    pose: Pose
    image_points: Array  # (joints, 2) fractions of the picture's width and height, NaN where unseen


class Tracker:
    """Poses stand on the spot, facing +x when the performer faces the camera."""

    def __init__(self, name: str = "onnx", threads: int = 1) -> None:
        self.joints = FIGURE_JOINTS
        self._finder = open_finder(name, threads)
        self._performer, self._cleaner = -1, Cleaner(both_ways=False)

    def warm_up(self) -> None:
        """Pays the first frame's extra costs now."""
        warm_up(self._finder)

    def expect(self, foreseen: Motion) -> None:
        """Places the next region. `foreseen` is a figure in the last pose, and then in the one expected next."""
        hips, neck = foreseen.path("pelvis"), foreseen.path("neck")
        ((_, right, up),) = np.diff(hips - (foreseen.path("left_ankle") + foreseen.path("right_ankle")) / 2, axis=0)
        (turn,) = np.diff(np.arctan2(neck[:, 1] - hips[:, 1], np.maximum(neck[:, 2] - hips[:, 2], 0.25)))
        self._finder.move_region(right, -up, turn)

    def track(self, frame: Frame) -> Sighting:
        found = self._finder.follow(frame)
        if found is None or not found.sure:
            return Sighting(Pose.nobody(frame.time, self.joints), np.full((len(self.joints), 2), np.nan))
        if found.performer != self._performer:
            self._performer, self._cleaner = found.performer, Cleaner(both_ways=False)
        body = self._cleaner.clean([found])
        return Sighting(Pose(frame.time, self.joints, body.positions[0], body.confidence[0]), body.image_points[0])
