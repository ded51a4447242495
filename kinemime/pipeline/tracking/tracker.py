"""From one frame after another to clean poses, using only the past."""

from dataclasses import dataclass

import numpy as np

from kinemime.motion.body import Motion, Pose
from kinemime.motion.geometry import Array
from kinemime.pipeline.tracking.cleaning import Cleaner
from kinemime.pipeline.tracking.finder import Finder
from kinemime.pipeline.video_source import Frame


@dataclass(frozen=True, eq=False)
class Sighting:
    pose: Pose
    image_points: Array  # (joints, 2) fractions of the picture's width and height; NaN where unseen, and for fingers
    performer: int | None = None  # a new number for each new person


class Tracker:
    """Poses stand on the spot, facing +x when the performer faces the camera. `hands` adds the fingers."""

    def __init__(self, name: str = "onnx", threads: int = 1, *, hands: bool = False) -> None:
        self._finder = Finder(name, threads, hands)
        self.joints = self._finder.joints
        self._performer, self._cleaner = -1, Cleaner(both_ways=False)

    def warm_up(self) -> None:
        """Pays the first frame's extra costs now."""
        self._finder.warm_up()

    def expect(self, foreseen: Motion) -> None:
        """Places the next region. `foreseen` is a figure in the last pose, and then in the one expected next."""
        hips, neck = foreseen.path("pelvis"), foreseen.path("neck")
        ((_, right, up),) = np.diff(hips - (foreseen.path("left_ankle") + foreseen.path("right_ankle")) / 2, axis=0)
        (turn,) = np.diff(np.arctan2(neck[:, 1] - hips[:, 1], np.maximum(neck[:, 2] - hips[:, 2], 0.25)))
        self._finder.move_region(right, -up, turn)

    def track(self, frame: Frame) -> Sighting:
        found, image_points = self._finder.find(frame), np.full((len(self.joints), 2), np.nan)
        if found is None or not found.sure:
            return Sighting(Pose.nobody(frame.time, self.joints), image_points)
        if found.performer != self._performer:
            self._performer, self._cleaner = found.performer, Cleaner(both_ways=False)
        body = self._cleaner.clean([found])
        positions, confidence = body.joints()
        image_points[: body.image_points.shape[1]] = body.image_points[0]
        return Sighting(Pose(frame.time, self.joints, positions[0], confidence[0]), image_points, found.performer)
