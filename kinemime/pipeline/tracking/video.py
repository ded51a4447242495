"""A whole video file as a Motion, cleaned with hindsight."""

import itertools
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.motion.body import SIDES, Motion
from kinemime.motion.errors import InputError
from kinemime.motion.figure import FIGURE_JOINTS
from kinemime.motion.progress import Progress, quietly
from kinemime.pipeline.decoding import video_duration
from kinemime.pipeline.tracking.cleaning import Cleaner
from kinemime.pipeline.tracking.landmarks import Found
from kinemime.pipeline.tracking.tracker import open_finder, warm_up
from kinemime.pipeline.video_source import Frame, read_frames

_USEFUL_THREADS = 4


def track_video(
    path: str | Path, *, tracker: str = "onnx", threads: int | None = None, progress: Progress = quietly
) -> Motion:
    """A pose for each frame of the video. `threads` defaults to the cores that there are, up to four."""
    take = VideoTake(Path(path), tracker=tracker, threads=threads)
    take.track(progress)
    return take.motion()


class VideoTake:
    """The two steps of `track_video`, so that a caller who interrupts the first still gets the motion so far."""

    def __init__(self, path: Path, *, tracker: str = "onnx", threads: int | None = None) -> None:
        self._path, self._duration = path, video_duration(path)
        self._threads = threads or min(os.cpu_count() or 1, _USEFUL_THREADS)
        self._finder = open_finder(tracker, self._threads)
        warm_up(self._finder)
        self._frames: list[tuple[float, Found | None]] = []
        self.started = time.perf_counter()

    def track(self, progress: Progress = quietly) -> None:
        with closing(read_frames(self._path)) as frames, ThreadPoolExecutor(1) as decoder:
            for frame in _read_ahead(frames, decoder) if self._threads > 1 else frames:
                self._frames.append((frame.time, self._finder.follow(frame)))
                progress("Tracking", frame.time, self._duration)

    def motion(self) -> Motion:
        times = np.array([seconds for seconds, _ in self._frames])
        founds = _believed([found for _, found in self._frames])
        positions = np.full((len(times), len(FIGURE_JOINTS), 3), np.nan)
        confidence, people = np.zeros(positions.shape[:2]), 0
        for _, group in itertools.groupby(founds, lambda found: found.performer):
            theirs = list(group)
            body, rows = Cleaner(both_ways=True).clean(theirs), times.searchsorted([found.time for found in theirs])
            positions[rows], confidence[rows], people = body.positions, body.confidence, people + 1
        if not confidence.any():
            raise InputError(
                f"Nobody was found in {self._path}. The performer's head and shoulders must be in the picture."
            )
        motion = Motion(times, FIGURE_JOINTS, positions, confidence)
        return replace(motion, notes=tuple(_notes(motion, people)))


def _read_ahead(frames: Iterator[Frame], decoder: ThreadPoolExecutor) -> Iterator[Frame]:
    coming = decoder.submit(next, frames, None)
    while (frame := coming.result()) is not None:
        coming = decoder.submit(next, frames, None)
        yield frame


def _believed(founds: list[Found | None]) -> list[Found]:
    """With hindsight, the doubtful frames that led straight up to a sure one show that person too."""
    kept: list[Found] = []
    later = None
    for found in reversed(founds):
        later = found if found is None or found.sure else later and replace(found, performer=later.performer)
        kept += [later] if later else []
    return kept[::-1]


def _notes(motion: Motion, people: int) -> Iterator[str]:
    present = motion.confidence.any(axis=1)
    if not present.all():
        yield f"Nobody is seen in {(~present).sum()} of the {len(motion)} frames."
    if people > 1:
        yield f"It follows {people} people in turn, or one who left and came back."
    limbs = {"legs are": [f"{side}_knee" for side in SIDES]} | {f"{side} arm is": [f"{side}_wrist"] for side in SIDES}
    for limb, joints in limbs.items():
        unseen = np.mean([np.isnan(motion.path(joint)[present, 0]) for joint in joints])
        if unseen > 0.1:
            yield f"The {limb} unseen in {unseen:.0%} of the frames with a person; a robot rests what is unseen."
