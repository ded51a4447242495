"""Runs the networks over one video file, and keeps what they find."""

import itertools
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
from kinemime.pipeline.tracking.cleaning.camera_motion import CameraMotionDetector
from kinemime.pipeline.tracking.cleaning.camera_view import View, ViewBuilder
from kinemime.pipeline.tracking.cleaning.cleaner import warm_up_cleaning
from kinemime.pipeline.tracking.frame_skipping import find_skipping_frames
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import Landmarks
from kinemime.pipeline.video_source import Frame, read_frames
from kinemime.pipeline.video_source.decoding import count_frames, video_duration

MAX_SECONDS = 2 * 3600
# To stay within 2 GB. With fingers, a frame counts twice.
MAX_FRAMES = 220_000
MAX_FRAMES_OF_VIEWS = 180_000  # in all of them together
_USEFUL_THREADS = 4


class CameraLandmarks:
    """What the networks found in one camera's frames."""

    def __init__(self, path: Path | str, backend: LandmarkBackend) -> None:
        self.path = path
        self.backend = backend
        self.camera = CameraMotionDetector()
        self.frames: list[tuple[float, Landmarks | None]] = []

    def add(self, frame: Frame, found: Landmarks | None) -> None:
        self.frames.append((frame.time, found and _compact(found)))
        self.camera.look(frame, found)

    @property
    def times(self) -> Array:
        return np.array([seconds for seconds, _ in self.frames])

    def people(self) -> list[list[Landmarks]]:
        """Each performer in turn. With hindsight, the doubtful frames that led straight up to a sure one count too."""
        kept: list[Landmarks] = []
        later = None
        for _, found in reversed(self.frames):
            later = found if found is None or found.confirmed else later and replace(found, performer=later.performer)
            kept += [later] if later else []
        return [list(detections) for _, detections in itertools.groupby(kept[::-1], lambda found: found.performer)]

    def view(self) -> View | None:
        """Of whoever is followed, or None if nobody ever is."""
        views = [ViewBuilder(bidirectional=True).observe(detections) for detections in self.people()]
        return View.joined(views) if any(view.seen.any() for view in views) else None


def _compact(found: Landmarks) -> Landmarks:
    """In the networks' own precision, which halves what a long take holds."""
    landmarks: np.ndarray = found.landmarks.astype(np.float32)
    hands: np.ndarray | None = None if found.hands is None else found.hands.astype(np.float32)
    return replace(found, landmarks=landmarks, hands=hands)


class VideoLandmarks(CameraLandmarks):
    path: Path

    def __init__(
        self,
        path: Path,
        tracker: str = "onnx",
        threads: int | None = None,
        hands: bool = False,
        every_frame: bool = False,
    ) -> None:
        self._duration = video_duration(path)
        if self._duration and self._duration > MAX_SECONDS:
            raise InputError(f"{path} lasts over {MAX_SECONDS / 3600:.0f} hours. Cut it into shorter takes.")
        is_worker = multiprocessing.parent_process() is not None  # in a batch, the other cores are taken
        self._threads = threads or (1 if is_worker else min(os.cpu_count() or 1, _USEFUL_THREADS))
        self._every_frame = every_frame
        self.hands = hands
        # The other threads decode, and fill in frames, which `hands` does not allow.
        self._new_backend = partial(
            LandmarkBackend, tracker, self._threads if hands else max(self._threads // 2, 1), hands
        )
        super().__init__(path, self._new_backend())
        warm_up_cleaning(self.backend.warm_up())

    def follow_another(self, progress: Progress) -> None:
        """Tracks the video again, passing over whoever was followed."""
        self.backend = self._new_backend()
        self.backend.exclude_regions(
            [(seconds, found.region) for seconds, found in self.frames if found and found.region]
        )
        self.frames = []
        self.camera = CameraMotionDetector()
        self.track(progress, f"Looking for someone else in {self.path.name}")

    def track(self, progress: Progress, stage: str = "Tracking") -> None:
        with (
            closing(read_frames(self.path, threads=self._threads)) as frames,
            closing(find_skipping_frames(self.backend, frames, self._threads, self._every_frame)) as findings,
        ):
            for frame, found in findings:
                self.add(frame, found)
                progress(stage, frame.time, self._duration)


def check_length(videos: Sequence[Path], hands: bool) -> None:
    """Refuses views of one take whose frames would not fit in memory."""
    most = (MAX_FRAMES if len(videos) == 1 else MAX_FRAMES_OF_VIEWS) // (2 if hands else 1)
    if sum(count_frames(video, most + 1) for video in videos) > most:
        names = ", ".join(map(str, videos))
        scope = (" in all views together" if len(videos) > 1 else "") + (" with --hands" if hands else "")
        raise InputError(
            f"{names}: That is over {most:,} frames, which is the most{scope}. "
            "Cut it into shorter takes, or lower its frame rate."
        )
