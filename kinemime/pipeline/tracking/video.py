"""A whole video file as a Motion, cleaned with hindsight."""

import itertools
import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.motion.body import SIDES, Motion
from kinemime.motion.errors import InputError
from kinemime.motion.geometry import Array
from kinemime.motion.progress import Progress, quietly
from kinemime.pipeline.decoding import video_duration
from kinemime.pipeline.formats.cleaning import fill_short_gaps
from kinemime.pipeline.tracking.camera_motion import CameraWatch
from kinemime.pipeline.tracking.cleaning import Cleaner
from kinemime.pipeline.tracking.finder import Finder
from kinemime.pipeline.tracking.landmarks import Found
from kinemime.pipeline.tracking.leaping import find_in_leaps
from kinemime.pipeline.tracking.travel import shows_the_feet, travelling
from kinemime.pipeline.tracking.visibility import LOW_CONFIDENCE
from kinemime.pipeline.video_source import read_frames

MAX_SECONDS = 2 * 3600
_USEFUL_THREADS = 4


def track_video(
    path: str | Path,
    *,
    tracker: str = "onnx",
    threads: int | None = None,
    hands: bool = False,
    every_frame: bool = False,
    progress: Progress = quietly,
) -> Motion:
    """A pose for each frame. `threads` defaults to the cores that there are, up to four; `hands` adds the fingers.

    `every_frame` runs the network even on frames whose neighbours foretell them.
    """
    take = VideoTake(Path(path), tracker=tracker, threads=threads, hands=hands, every_frame=every_frame)
    take.track(progress)
    return take.motion()


class VideoTake:
    """The two steps of `track_video`, so that a caller who interrupts the first still gets the motion so far."""

    def __init__(
        self,
        path: Path,
        *,
        tracker: str = "onnx",
        threads: int | None = None,
        hands: bool = False,
        every_frame: bool = False,
    ) -> None:
        self._path, self._duration = path, video_duration(path)
        if self._duration and self._duration > MAX_SECONDS:
            raise InputError(f"{path} lasts over {MAX_SECONDS / 3600:.0f} hours. Cut it into shorter takes.")
        is_worker = multiprocessing.parent_process() is not None  # in a batch, the other cores are taken
        self._threads = threads or (1 if is_worker else min(os.cpu_count() or 1, _USEFUL_THREADS))
        self._every_frame, self._camera = every_frame, CameraWatch()
        # The other threads decode, and fill in frames, which `hands` does not allow.
        self._finder = Finder(tracker, self._threads if hands else max(self._threads // 2, 1), hands)
        self._finder.warm_up()
        self._frames: list[tuple[float, Found | None]] = []
        self.started = time.perf_counter()

    def track(self, progress: Progress = quietly) -> None:
        with (
            closing(read_frames(self._path, threads=self._threads)) as frames,
            closing(find_in_leaps(self._finder, frames, self._threads, self._every_frame)) as findings,
        ):
            for frame, found in findings:
                self._frames.append((frame.time, found))
                self._camera.look(frame, found)
                progress("Tracking", frame.time, self._duration)

    def motion(self) -> Motion:
        times, joints = np.array([seconds for seconds, _ in self._frames]), self._finder.joints
        positions, confidence = np.full((len(times), len(joints), 3), np.nan), np.zeros((len(times), len(joints)))
        believed = _believed([found for _, found in self._frames])
        people = [list(founds) for _, founds in itertools.groupby(believed, lambda found: found.performer)]
        for founds in people:
            body = Cleaner(both_ways=True).clean(founds)
            if not self._camera.moved and shows_the_feet(body):
                body = travelling(founds, body)
            rows = times.searchsorted(body.time)
            positions[rows], confidence[rows] = body.joints()
        if not confidence.any():
            raise InputError(
                f"Nobody was found in {self._path}. The performer's head and shoulders must be in the picture."
            )
        _bridge_dropouts(times, positions, confidence)
        motion = Motion(times, joints, positions, confidence)
        return replace(motion, notes=tuple(_notes(motion, len(people), self._camera.moved)))


def _bridge_dropouts(times: Array, positions: Array, confidence: Array) -> None:
    """Where the whole performer was lost for a moment. A joint that left the picture by itself stays unseen."""
    lost = confidence.max(axis=1) == 0
    for joint in range(positions.shape[1]) if lost.any() else ():
        path = positions[:, joint].copy()
        filled = fill_short_gaps(times, path)
        filled = filled[lost[filled]]
        positions[filled, joint], confidence[filled, joint] = path[filled], LOW_CONFIDENCE


def _believed(founds: list[Found | None]) -> list[Found]:
    """With hindsight, the doubtful frames that led straight up to a sure one show that person too."""
    kept: list[Found] = []
    later = None
    for found in reversed(founds):
        later = found if found is None or found.sure else later and replace(found, performer=later.performer)
        kept += [later] if later else []
    return kept[::-1]


def _notes(motion: Motion, people: int, camera_moved: bool) -> Iterator[str]:
    if camera_moved:
        yield "The camera moves, so the performer's path cannot be told and they stay on the spot."
    present = motion.confidence.any(axis=1)
    if not present.all():
        yield f"Nobody is seen in {(~present).sum()} of the {len(motion)} frames."
    if people > 1:
        yield f"It follows {people} people in turn, or one who left and came back."
    limbs = {"legs are": [f"{side}_knee" for side in SIDES]} | {f"{side} arm is": [f"{side}_wrist"] for side in SIDES}
    if "left_index_tip" in motion.joints:
        limbs |= {f"{side} fingers are": [f"{side}_index_tip"] for side in SIDES}
    for limb, joints in limbs.items():
        unseen = np.mean([np.isnan(motion.path(joint)[present, 0]) for joint in joints])
        if unseen > 0.1:
            yield f"The {limb} unseen in {unseen:.0%} of the frames with a person; a robot rests what is unseen."
