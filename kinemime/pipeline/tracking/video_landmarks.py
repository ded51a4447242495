"""Runs the networks over a video file, and collects the landmarks of each frame."""

import itertools
import math
import multiprocessing
import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.progress import Progress
from kinemime.pipeline.source_names import check_person
from kinemime.pipeline.tracking.cleaning.camera_motion import CameraMotionDetector
from kinemime.pipeline.tracking.cleaning.camera_view import View, ViewBuilder
from kinemime.pipeline.tracking.cleaning.cleaner import warm_up_cleaning
from kinemime.pipeline.tracking.frame_skipping import find_skipping_frames
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import Landmarks
from kinemime.pipeline.tracking.video_people import NUMBERING_SECONDS, VideoPeople, number_of
from kinemime.pipeline.video_source import Frame, read_deferred_frames
from kinemime.pipeline.video_source.decoding import count_frames, video_duration

MAX_SECONDS = 2 * 3600
# These keep tracking within 2 GB of memory. With fingers, a frame counts twice.
MAX_FRAMES = 220_000
MAX_FRAMES_OF_VIEWS = 180_000  # in all views together
_MAX_USEFUL_THREADS = 4
_COUNT_INTERVAL = 3.0  # seconds between looks for a second person
_LATEST_NUMBERING = 60.0  # seconds; numbers count from the file's beginning, which is not worth reading for more


class CameraLandmarks:
    """The landmarks of each of one camera's frames, with the frame's time in seconds. None is nobody."""

    def __init__(self, path: Path | str, backend: LandmarkBackend) -> None:
        self.path = path
        self.backend = backend
        self.camera_motion = CameraMotionDetector()
        self.frames: list[tuple[float, Landmarks | None]] = []
        self.person: int | None = None  # who was chosen
        self.notes: list[str] = []

    def add(self, frame: Frame, detection: Landmarks | None) -> None:
        self.frames.append((frame.time, None if detection is None else _as_float32(detection)))
        self.camera_motion.update(frame, detection)

    @property
    def times(self) -> Array:
        return np.array([seconds for seconds, _ in self.frames])

    def people(self) -> list[list[Landmarks]]:
        """The detections of each performer in turn. Tentative ones count if they lead straight to a confirmed one."""
        kept: list[Landmarks] = []
        following = None  # the next frame's detection, if that was kept
        for _, detection in reversed(self.frames):
            if detection is None or detection.confirmed:
                following = detection
            elif following:
                following = replace(detection, performer=following.performer)
            if following:
                kept.append(following)
        return [list(group) for _, group in itertools.groupby(kept[::-1], lambda detection: detection.performer)]

    def view(self) -> View | None:
        """The view of whoever was tracked, or None if nobody was."""
        views = [ViewBuilder(bidirectional=True).observe(detections) for detections in self.people()]
        return View.joined(views) if any(view.seen.any() for view in views) else None


def _as_float32(detection: Landmarks) -> Landmarks:
    """In the networks' own precision, which halves the memory of a long take."""
    landmarks: np.ndarray = detection.landmarks.astype(np.float32)
    hands: np.ndarray | None = None if detection.hands is None else detection.hands.astype(np.float32)
    return replace(detection, landmarks=landmarks, hands=hands)


class VideoLandmarks(CameraLandmarks):
    """The landmarks of a video file, which `track` fills in."""

    path: Path

    def __init__(
        self,
        path: Path,
        tracker: str = "onnx",
        threads: int | None = None,
        hands: bool = False,
        every_frame: bool = False,
        start: float | None = None,
        end: float | None = None,
        person: int | None = None,
    ) -> None:
        check_person(person)
        self._start = max(start or 0.0, 0.0)
        self._end = math.inf if end is None else end
        whole = video_duration(path)
        self._duration = whole and min(self._end, whole) - self._start
        if whole and self._duration is not None and self._duration <= 0:
            raise InputError(f"{path}: It lasts {whole:.2f} s. Choose `start=` and `end=` within that.")
        self.share = self._duration / whole if whole and self._duration else 1.0  # of the file, which is tracked
        if self._duration and self._duration > MAX_SECONDS:
            raise InputError(
                f"{path} lasts over {MAX_SECONDS / 3600:.0f} hours. Convert a span of it, with `start=` and `end=`."
            )
        is_worker = multiprocessing.parent_process() is not None  # in a batch, the other cores are taken
        self._threads = threads or (1 if is_worker else min(os.cpu_count() or 1, _MAX_USEFUL_THREADS))
        self._every_frame = every_frame
        self.hands = hands
        # The other threads decode and refine skipped frames. With `hands`, no frame is skipped.
        self._new_backend = partial(
            LandmarkBackend, tracker, self._threads if hands else max(self._threads // 2, 1), hands
        )
        super().__init__(path, self._new_backend())
        warm_up_cleaning(self.backend.warm_up())
        self._beside_another: Landmarks | None = None  # the performer, when someone else was first seen too
        self._next_count = -math.inf
        self.person = person
        if person:
            self.backend.follow(lambda time: self._people.guidance(person, time))

    def track_another_person(self, progress: Progress) -> None:
        """Tracks the video again, excluding the person who was tracked the first time."""
        self.backend = self._new_backend()
        self.backend.exclude_regions(
            [(seconds, detection.region) for seconds, detection in self.frames if detection and detection.region]
        )
        self.frames = []
        self._beside_another = None
        self.camera_motion = CameraMotionDetector()
        self.track(progress, f"Looking for someone else in {self.path.name}")

    def track(self, progress: Progress, stage: str = "Tracking") -> None:
        if self.person:
            self._people: VideoPeople = VideoPeople(self.path, self._end + NUMBERING_SECONDS, progress)
            self._people.check(self.person, self._start, self._end)
        with (
            closing(read_deferred_frames(self.path, threads=self._threads, start=self._start, end=self._end)) as frames,
            closing(find_skipping_frames(self.backend, frames, self._threads, self._every_frame)) as results,
        ):
            for frame, detection in results:
                self.add(frame, detection)
                self._count(frame, detection)
                progress(stage, frame.time - self._start, self._duration)

    def note_whom_it_followed(self, progress: Progress) -> None:
        """Adds a note if there was a choice of people, and none was made."""
        if not ((performer := self._beside_another) and (region := performer.region)):
            return
        number = number_of(self.path, performer.time, region, progress) if performer.time < _LATEST_NUMBERING else None
        side = ("on the left", "in the middle", "on the right")[min(max(int(3 * region.x / performer.size[0]), 0), 2)]
        self.notes.append(
            f"It shows several people, and {f'person {number}' if number else 'one'} was followed, who is {side} at "
            f"{performer.time:.1f} s. Choose another with `person=`; `kinemime people` shows their numbers."
        )

    def _count(self, frame: Frame, detection: Landmarks | None) -> None:
        is_due = not (self.person or self._beside_another) and frame.time >= self._next_count
        if is_due and detection and detection.confirmed and detection.region:
            self._next_count = frame.time + _COUNT_INTERVAL
            if self.backend.sees_another(frame, detection.region):
                self._beside_another = detection


def check_length(videos: Sequence[Path], hands: bool, share: float = 1.0) -> None:
    """Refuses views of one take whose frames would not fit in memory. Only this `share` of each is tracked."""
    limit = (MAX_FRAMES if len(videos) == 1 else MAX_FRAMES_OF_VIEWS) // (2 if hands else 1)
    if share * sum(count_frames(video, int(limit / share) + 1) for video in videos) > limit:
        names = ", ".join(map(str, videos))
        scope = (" in all views together" if len(videos) > 1 else "") + (" with `hands=True`" if hands else "")
        raise InputError(
            f"{names}: That is over {limit:,} frames, which is the most{scope}. "
            "Cut it into shorter takes, or lower its frame rate."
        )
