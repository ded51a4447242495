"""From one frame after another to clean poses, using only the past."""

from dataclasses import dataclass

import numpy as np

from kinemime.motion.body import SIDES, Pose
from kinemime.motion.errors import UnknownNameError
from kinemime.motion.geometry import Array
from kinemime.pipeline.tracking import landmarks as points
from kinemime.pipeline.tracking.follower import Follower
from kinemime.pipeline.video_source import Frame

TRACKERS = ("onnx",)
_PAIRS = {
    "shoulder": points.SHOULDER,
    "elbow": points.ELBOW,
    "wrist": points.WRIST,
    "hip": points.HIP,
    "knee": points.KNEE,
    "ankle": points.ANKLE,
    "foot": points.TOE,
    "heel": points.HEEL,
    "ear": points.EAR,
    "index": points.INDEX,
    "pinky": points.PINKY,
}
_JOINTS = ("nose", *(f"{side}_{name}" for name in _PAIRS for side in SIDES))
_ROWS = [points.NOSE, *(row for pair in _PAIRS.values() for row in pair)]


@dataclass(frozen=True, eq=False)
class Sighting:
    pose: Pose
    image_points: Array  # (joints, 2) fractions of the picture's width and height, NaN where unseen


class Tracker:
    def __init__(self, name: str = "onnx", threads: int = 1) -> None:
        if name not in TRACKERS:
            raise UnknownNameError("tracker", name, TRACKERS)
        self._follower = Follower(threads)

    def warm_up(self) -> None:
        self._follower.follow(Frame(0.0, np.zeros((64, 64, 3), np.uint8), 0.0))

    def track(self, frame: Frame) -> Sighting:
        found = self._follower.follow(frame)
        if found is None:
            return Sighting(Pose.nobody(frame.time, _JOINTS), np.full((len(_JOINTS), 2), np.nan))
        fractions = found.pixels[_ROWS, :2] / frame.image_bgr.shape[1::-1]
        seen = (np.abs(fractions - 0.5) < 0.5).all(axis=1)
        positions = found.metres[_ROWS][:, (2, 0, 1)] * (-1, 1, -1) + (0, 0, 0.9)
        positions[~seen] = fractions[~seen] = np.nan
        return Sighting(Pose(frame.time, _JOINTS, positions, np.where(seen, 1.0, 0.0)), fractions)
