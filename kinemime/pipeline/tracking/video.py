"""Offline tracking: a whole video file, or several views of one take, as a Motion."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.synchronization import MAX_OFFSET
from kinemime.calibration.camera.view_matching import cameras_for_size
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.gap_filling import fill_short_gaps, without_leaps
from kinemime.pipeline.calibrations import load_calibrations
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.cleaning.cleaner import clean_offline
from kinemime.pipeline.tracking.cleaning.priors import Priors, bones_of, camera_of
from kinemime.pipeline.tracking.cleaning.root_travel import clean_with_root_travel
from kinemime.pipeline.tracking.cleaning.visibility import LOW_CONFIDENCE
from kinemime.pipeline.tracking.multi_view.rig_offline import match_rig, rig_cameras, triangulate_take
from kinemime.pipeline.tracking.video_landmarks import CameraLandmarks, VideoLandmarks, check_length
from kinemime.pipeline.video_source import first_frame

if TYPE_CHECKING:
    from kinemime.calibration.performer.performer import Performer


def track_video(
    *paths: str | Path,
    cameras: Rig | Path | str | None = None,
    performer: "Performer | Path | str | None" = None,
    tracker: str = "onnx",
    threads: int | None = None,
    hands: bool = False,
    person: int | None = None,
    every_frame: bool = False,
    start: float | None = None,
    end: float | None = None,
    progress: Progress = no_progress,
) -> Motion:
    """Tracks a video and returns a pose for each frame, in metres with z up, smoothed both ways in time.

    Several videos are views of one take, and are triangulated with the calibration in `cameras`. `performer` gives
    calibrated bone lengths, and `hands` adds the fingers. `threads` defaults to the number of cores, up to four.
    `every_frame` runs the network even on frames that could be interpolated. `start` and `end`, in seconds, track
    only a span, which keeps its times. `person` chooses whom to follow in the first video, by their number from 1:
    people are numbered as they appear, and from left to right if they appear together.
    """
    videos = [
        VideoLandmarks(Path(path), tracker, threads, hands, every_frame, start, end, None if index else person)
        for index, path in enumerate(paths)
    ]
    take = VideoTake(videos, *load_calibrations(cameras, performer))
    take.track(progress)
    return take.motion()


class VideoTake:
    """The two steps of `track_video`, so that a caller who interrupts the first still gets the motion so far."""

    def __init__(
        self, videos: list[VideoLandmarks], rig: Rig | None = None, performer: "Performer | None" = None
    ) -> None:
        self._videos = videos
        self._rig = rig
        self._performer = performer
        paths = [video.path for video in videos]
        # What cannot work is refused now, and not after the tracking.
        check_length(paths, videos[0].hands, videos[0].share)
        if len(paths) > 1:
            rig_cameras(rig, paths)
        elif rig:
            camera_of(rig, paths[0])
        if rig:
            for path in paths:
                cameras_for_size(rig, path, rig.cameras, first_frame(path).size)
        self.started = time.perf_counter()

    def track(self, progress: Progress = no_progress) -> None:
        for video in self._videos:
            video.track(progress, f"Tracking {video.path.name}" if len(self._videos) > 1 else "Tracking")
        if len(self._videos) > 1:
            self._retrack_unmatched_views(progress)
        self._videos[0].note_whom_it_followed(progress)

    def _retrack_unmatched_views(self, progress: Progress) -> None:
        """A view that matches no other may have tracked a bystander. The first view is retried last."""
        matched = self._matched_views()
        for index, video in reversed(list(enumerate(self._videos))):
            if index not in matched and video.people() and not video.person:
                before = video.frames, video.camera_motion
                try:
                    video.track_another_person(progress)
                    matched = max(matched, self._matched_views(), key=len)
                finally:
                    if index not in matched:
                        video.frames, video.camera_motion = before

    def _matched_views(self) -> list[int]:
        """The indices of the videos whose views match each other."""
        if self._rig is None:
            return []
        views, paths, named_cameras = _views(self._videos, self._rig)
        found = match_rig(self._rig, paths, named_cameras, list(views.values()), MAX_OFFSET)
        return [list(views)[row] for row in found[0]] if found else []

    def motion(self) -> Motion:
        return motion_from_landmarks(self._videos, self._rig, self._performer)


def motion_from_landmarks(videos: Sequence[CameraLandmarks], rig: Rig | None, performer: "Performer | None") -> Motion:
    """Cleans one camera's landmarks, or triangulates those of several."""
    views, paths, named_cameras = _views(videos, rig) if len(videos) > 1 else ({}, [], None)
    notes = [f"Nobody was found in {video.path}." for i, video in enumerate(videos) if views and i not in views]
    notes += videos[0].notes
    if rig and len(views) > 1:
        clocks = [videos[index].times for index in views]
        take = triangulate_take(rig, paths, named_cameras, clocks, list(views.values()), bones_of(performer))
        times = take.time
        positions = take.positions
        confidence = take.confidence
        notes += take.notes + [f"The camera of {video.path} moves." for video in videos if video.camera_motion.moved]
    else:
        only = min(views, default=0)
        if rig and len(videos) > 1:
            rig = replace(rig, cameras=(named_cameras[0],)) if named_cameras else None
        times, positions, confidence = _from_one_camera(videos[only], rig, performer, notes)
    if not confidence.any():
        raise InputError(
            f"Nobody was found in {' or '.join(str(video.path) for video in videos)}. The performer's head and "
            "shoulders must be in the picture."
        )
    _fill_dropouts(times, positions, confidence)
    motion = Motion(times, videos[0].backend.joints, positions, confidence)
    return without_leaps(replace(motion, notes=(*notes, *_notes(motion))))


def _views(
    videos: Sequence[CameraLandmarks], rig: Rig | None
) -> tuple[dict[int, View], list[object], list[RigCamera] | None]:
    """The views with someone in them, by index; their paths; and their cameras, if names or order identify them."""
    named_cameras = rig_cameras(rig, [video.path for video in videos])
    views = {index: view for index, video in enumerate(videos) if (view := video.view())}
    cameras = [named_cameras[index] for index in views] if named_cameras else None
    return views, [videos[index].path for index in views], cameras


def _from_one_camera(
    video: CameraLandmarks, rig: Rig | None, performer: "Performer | None", notes: list[str]
) -> tuple[Array, Array, Array]:
    """Times, positions and confidence. Appends its remarks to `notes`."""
    times = video.times
    people = video.people()
    moved = video.camera_motion.moved
    confidence = np.zeros((len(times), len(video.backend.joints)))
    positions = np.zeros((*confidence.shape, 3))  # these take no memory until they are filled
    is_empty = np.ones(len(times), bool)
    for detections in people:
        priors = Priors.of(rig, video.path, detections[0].size, performer)
        priors = replace(priors, tilt=None) if moved else priors
        body = clean_offline(detections, priors) if moved else clean_with_root_travel(detections, priors)
        rows = times.searchsorted(body.time)
        positions[rows], confidence[rows] = body.joints()
        is_empty[rows] = False
    positions[is_empty] = np.nan
    if moved:
        notes.append("The camera moves, so the performer's path cannot be told and they stay on the spot.")
    if len(people) > 1 and not video.person:
        notes.append(
            f"It follows {len(people)} people in turn, or one who left and came back. Choose one with `person=`; "
            "`kinemime people` shows their numbers."
        )
    return times, positions, confidence


def _fill_dropouts(times: Array, positions: Array, confidence: Array) -> None:
    """Interpolates, in place, where the whole body was lost briefly. A joint that left the image stays unseen."""
    lost = confidence.max(axis=1) == 0
    if not lost.any():
        return
    for joint in range(positions.shape[1]):
        path = positions[:, joint].copy()
        filled = fill_short_gaps(times, path)
        filled = filled[lost[filled]]
        positions[filled, joint] = path[filled]
        confidence[filled, joint] = LOW_CONFIDENCE


def _notes(motion: Motion) -> Iterator[str]:
    present = motion.confidence.any(axis=1)
    if not present.all():
        yield f"Nobody is seen in {(~present).sum()} of the {len(motion)} frames."
    limbs = {"legs are": [f"{side}_knee" for side in SIDES]} | {f"{side} arm is": [f"{side}_wrist"] for side in SIDES}
    if "left_index_tip" in motion.joints:
        limbs |= {f"{side} fingers are": [f"{side}_index_tip"] for side in SIDES}
    for limb, joints in limbs.items():
        unseen = np.mean([np.isnan(motion.path(joint)[present, 0]) for joint in joints])
        if unseen > 0.1:
            yield f"The {limb} unseen in {unseen:.0%} of the frames with a person; a robot rests what is unseen."
