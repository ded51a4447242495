"""From one frame after another to clean poses, using only the past."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from kinemime.calibration.camera.lens import Size
from kinemime.calibration.camera.rig import Rig
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion, Pose
from kinemime.pipeline.tracking.cleaning.cleaner import Body, Cleaner, warm_up_cleaning
from kinemime.pipeline.tracking.cleaning.priors import Priors, camera_of
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.video_source import Frame

if TYPE_CHECKING:
    from kinemime.calibration.performer.performer import Performer


@dataclass(frozen=True, eq=False)
class TrackedPose:
    pose: Pose
    image_points: Array  # (joints, 2) fractions of the picture's width and height; NaN where unseen, and for fingers
    performer: int | None = None  # a new number for each new person


class Tracker:
    """Poses stand on the spot, facing +x when the performer faces the camera. `hands` adds the fingers.

    `cameras` holds this camera's calibration, or several of which the `source` names one.
    """

    def __init__(
        self,
        name: str = "onnx",
        threads: int = 1,
        *,
        hands: bool = False,
        cameras: Rig | None = None,
        performer: "Performer | None" = None,
        source: object = "this video",
    ) -> None:
        if cameras:
            camera_of(cameras, source)
        self._backend = LandmarkBackend(name, threads, hands)
        self.joints = self._backend.joints
        self._priors = lru_cache(1)(partial(Priors.of, cameras, source, performer=performer))
        self._following: tuple[int, Size] | None = None

    def warm_up(self) -> None:
        """Pays the first frame's extra costs now."""
        warm_up_cleaning(self._backend.warm_up())

    def expect(self, foreseen: Motion) -> None:
        """Places the next region. `foreseen` is a figure in the last pose, and then in the one expected next."""
        hips = foreseen.path("pelvis")
        neck = foreseen.path("neck")
        ((_, right, up),) = np.diff(hips - (foreseen.path("left_ankle") + foreseen.path("right_ankle")) / 2, axis=0)
        (turn,) = np.diff(np.arctan2(neck[:, 1] - hips[:, 1], np.maximum(neck[:, 2] - hips[:, 2], 0.25)))
        self._backend.move_region(right, -up, turn)

    def track(self, frame: Frame) -> TrackedPose:
        priors = self._priors(frame.size)
        found = self._backend.find(frame)
        if found is None or not found.confirmed:
            return TrackedPose(Pose.nobody(frame.time, self.joints), np.full((len(self.joints), 2), np.nan))
        if (found.performer, frame.size) != self._following:
            self._following = (found.performer, frame.size)
            self._cleaner = Cleaner(bidirectional=False, priors=priors)
        return tracked_pose(self._cleaner.clean([found]), frame.time, self.joints, found.performer)


def tracked_pose(body: Body, time: float, joints: tuple[str, ...], performer: int) -> TrackedPose:
    (positions,), (confidence,) = body.joints()
    image_points = np.full((len(joints), 2), np.nan)
    image_points[: body.image_points.shape[1]] = body.image_points[0]
    return TrackedPose(Pose(time, joints, positions, confidence), image_points, performer)
