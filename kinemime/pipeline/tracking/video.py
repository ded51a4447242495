"""A whole video file, or several views of one take, as a Motion that is cleaned with hindsight."""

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
from kinemime.motion.gap_filling import fill_short_gaps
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
    every_frame: bool = False,
    progress: Progress = no_progress,
) -> Motion:
    """A pose for each frame. Several videos are views of one take, and are triangulated through their `cameras`.

    `threads` defaults to the cores that there are, up to four; `hands` adds the fingers. `every_frame` runs the network
    even on frames whose neighbours foretell them.
    """
    footage = [VideoLandmarks(Path(path), tracker, threads, hands, every_frame) for path in paths]
    take = VideoTake(footage, *load_calibrations(cameras, performer))
    take.track(progress)
    return take.motion()


class VideoTake:
    """The two steps of `track_video`, so that a caller who interrupts the first still gets the motion so far."""

    def __init__(
        self, footage: list[VideoLandmarks], rig: Rig | None = None, performer: "Performer | None" = None
    ) -> None:
        self._footage = footage
        self._rig = rig
        self._performer = performer
        paths = [each.path for each in footage]
        # What cannot work is refused now, and not after the tracking.
        check_length(paths, footage[0].hands)
        if len(paths) > 1:
            rig_cameras(rig, paths)
        elif rig:
            camera_of(rig, paths[0])
        if rig:
            for path in paths:
                cameras_for_size(rig, path, rig.cameras, first_frame(path).size)
        self.started = time.perf_counter()

    def track(self, progress: Progress = no_progress) -> None:
        for each in self._footage:
            each.track(progress, f"Tracking {each.path.name}" if len(self._footage) > 1 else "Tracking")
        if len(self._footage) > 1:
            self._pass_over_bystanders(progress)

    def _pass_over_bystanders(self, progress: Progress) -> None:
        """A view that fits no other may follow the wrong person. The first view is doubted last."""
        fitting = self._fitting()
        for index, each in reversed(list(enumerate(self._footage))):
            if index not in fitting and each.people():
                before = each.frames, each.camera
                try:
                    each.follow_another(progress)
                    fitting = max(fitting, self._fitting(), key=len)
                finally:
                    if index not in fitting:
                        each.frames, each.camera = before

    def _fitting(self) -> list[int]:
        views, paths, given = _views(self._footage, self._rig)
        found = self._rig and match_rig(self._rig, paths, given, list(views.values()), MAX_OFFSET)
        return [list(views)[row] for row in found[0]] if found else []

    def motion(self) -> Motion:
        return motion_from_landmarks(self._footage, self._rig, self._performer)


def motion_from_landmarks(footage: Sequence[CameraLandmarks], rig: Rig | None, performer: "Performer | None") -> Motion:
    views, paths, given = _views(footage, rig) if len(footage) > 1 else ({}, [], None)
    notes = [f"Nobody was found in {each.path}." for i, each in enumerate(footage) if views and i not in views]
    if rig and len(views) > 1:
        clocks = [footage[index].times for index in views]
        take = triangulate_take(rig, paths, given, clocks, list(views.values()), bones_of(performer))
        times = take.time
        positions = take.positions
        confidence = take.confidence
        notes += take.notes + [f"The camera of {each.path} moves." for each in footage if each.camera.moved]
    else:
        alone = min(views, default=0)
        if rig and len(footage) > 1:
            rig = replace(rig, cameras=(given[0],)) if given else None
        times, positions, confidence = _from_one_camera(footage[alone], rig, performer, notes)
    if not confidence.any():
        raise InputError(
            f"Nobody was found in {' or '.join(str(each.path) for each in footage)}. The performer's head and "
            "shoulders must be in the picture."
        )
    _bridge_dropouts(times, positions, confidence)
    motion = Motion(times, footage[0].backend.joints, positions, confidence)
    return replace(motion, notes=(*notes, *_notes(motion)))


def _views(
    footage: Sequence[CameraLandmarks], rig: Rig | None
) -> tuple[dict[int, View], list[object], list[RigCamera] | None]:
    """Those with someone in them, by index; their names; and their cameras, as far as names or order tell."""
    given = rig_cameras(rig, [each.path for each in footage])
    views = {index: view for index, each in enumerate(footage) if (view := each.view())}
    return views, [footage[index].path for index in views], given and [given[index] for index in views]


def _from_one_camera(
    footage: CameraLandmarks, rig: Rig | None, performer: "Performer | None", notes: list[str]
) -> tuple[Array, Array, Array]:
    """Times, positions and confidence. It adds to `notes`."""
    times = footage.times
    people = footage.people()
    moved = footage.camera.moved
    confidence = np.zeros((len(times), len(footage.backend.joints)))
    positions = np.zeros((*confidence.shape, 3))  # these take no memory until they are filled
    is_empty = np.ones(len(times), bool)
    for detections in people:
        priors = Priors.of(rig, footage.path, detections[0].size, performer)
        priors = replace(priors, tilt=None) if moved else priors
        body = clean_offline(detections, priors) if moved else clean_with_root_travel(detections, priors)
        rows = times.searchsorted(body.time)
        positions[rows], confidence[rows] = body.joints()
        is_empty[rows] = False
    positions[is_empty] = np.nan
    if moved:
        notes.append("The camera moves, so the performer's path cannot be told and they stay on the spot.")
    if len(people) > 1:
        notes.append(f"It follows {len(people)} people in turn, or one who left and came back.")
    return times, positions, confidence


def _bridge_dropouts(times: Array, positions: Array, confidence: Array) -> None:
    """Where the whole performer was lost for a moment. A joint that left the picture by itself stays unseen."""
    lost = confidence.max(axis=1) == 0
    for joint in range(positions.shape[1]) if lost.any() else ():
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
