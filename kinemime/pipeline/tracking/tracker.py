"""Live tracking: one clean pose for each camera frame, from that frame and earlier ones only."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from kinemime.calibration.camera.lens import Size
from kinemime.calibration.camera.rig import Rig
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion, Pose
from kinemime.pipeline.tracking.cleaning.cleaner import Body, Cleaner, warm_up_cleaning
from kinemime.pipeline.tracking.cleaning.live_travel import CameraTravel
from kinemime.pipeline.tracking.cleaning.priors import Priors, camera_of
from kinemime.pipeline.tracking.live_people import LivePeople, PeopleInView
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.video_source import Frame

if TYPE_CHECKING:
    from kinemime.calibration.performer.performer import Performer


@dataclass(frozen=True, eq=False)
class TrackedPose:
    """A pose, with its joints' positions in the image for drawing over it."""

    pose: Pose
    image_points: Array  # (joints, 2) fractions of the image's width and height; NaN where unseen, and for fingers
    performer: int | None = None  # a new number for each new person
    people: PeopleInView | None = None


class Tracker:
    """Tracks one performer through the frames of one camera.

    Poses are in metres with z up. They face +x when the performer faces the camera, and travel from the origin while
    the feet are in view and the camera is fixed. `name` chooses the landmark backend, and `hands` adds the fingers.
    `cameras` holds this camera's calibration; if it holds several, `source` picks one by name. `performer` gives
    calibrated bone lengths. `person` chooses among several, numbered from 1 as they appear and from left to right.
    """

    def __init__(
        self,
        name: str = "onnx",
        threads: int = 1,
        *,
        hands: bool = False,
        person: int | None = None,
        cameras: Rig | None = None,
        performer: "Performer | None" = None,
        source: object = "this video",
    ) -> None:
        if cameras:
            camera_of(cameras, source)  # raises if the source names none of them
        self._backend = LandmarkBackend(name, threads, hands)
        self._people = LivePeople(self._backend, person)
        self.joints = self._backend.joints
        self._priors = lru_cache(1)(partial(Priors.of, cameras, source, performer=performer))
        self._cleaner_key: tuple[int, Size] | None = None
        self._travel = CameraTravel()

    @property
    def notes(self) -> list[str]:
        return self._people.notes + self._travel.notes

    def warm_up(self) -> None:
        """Loads the networks and kernels now, so that the first frame is not slow."""
        warm_up_cleaning(self._backend.warm_up())

    def expect(self, predicted: Motion) -> None:
        """Moves the next region of interest by a prediction: two frames, of the last pose and the next."""
        hips = predicted.path("pelvis")
        neck = predicted.path("neck")
        ((_, right, up),) = np.diff(hips - (predicted.path("left_ankle") + predicted.path("right_ankle")) / 2, axis=0)
        (roll,) = np.diff(np.arctan2(neck[:, 1] - hips[:, 1], np.maximum(neck[:, 2] - hips[:, 2], 0.25)))
        self._backend.move_region(right, -up, roll)

    def track(self, frame: Frame) -> TrackedPose:
        """The pose in this frame. With nobody in it, every joint is NaN and has confidence 0."""
        priors = self._priors(frame.size)
        detection = self._backend.find(frame)
        people = self._people.update(frame, detection)
        if detection is None or not detection.confirmed:
            return TrackedPose(
                Pose.nobody(frame.time, self.joints), np.full((len(self.joints), 2), np.nan), None, people
            )
        if (detection.performer, frame.size) != self._cleaner_key:
            self._cleaner_key = (detection.performer, frame.size)
            self._cleaner = Cleaner(bidirectional=False, priors=priors)
            self._travel.restart()
        body = self._travel.follow(self._cleaner.clean([detection]), frame, detection, priors)
        return replace(tracked_pose(body, frame.time, self.joints, detection.performer), people=people)


def tracked_pose(body: Body, time: float, joints: tuple[str, ...], performer: int) -> TrackedPose:
    """From a body of one frame. `time` is in seconds."""
    (positions,), (confidence,) = body.joints()
    image_points = np.full((len(joints), 2), np.nan)
    image_points[: body.image_points.shape[1]] = body.image_points[0]
    return TrackedPose(Pose(time, joints, positions, confidence), image_points, performer)
