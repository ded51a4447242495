"""Choosing one of several people, in rendered crowds that cross, hide each other and leave the picture."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime import Tracker
from kinemime.common.progress import no_progress
from kinemime.motion.mannequin import mannequin_motion
from kinemime.pipeline.rendering.video_files import write_mp4
from kinemime.pipeline.tracking.video_landmarks import VideoLandmarks
from kinemime.pipeline.tracking.video_people import VideoPeople
from kinemime.pipeline.video_source import read_frames
from tests.movements import waving
from tests.pipeline.tracking.scenes import FRONT, SIZE, frames_of, shifted

FPS = 15
SECONDS = 5
# Each person's look, and their metres to the image's right at even steps of time. In the order of their numbers.
CROWDS = {
    "two change places": (("teal", (-1, 1)), ("coral", (1, -1))),
    "two meet and turn back": (("navy", (-1, 0, -1)), ("gold", (1, 0, 1))),
    "two dressed alike cross": (("teal", (-1.1, 1.1)), ("teal", (1.1, -1.1))),
    "one passes two": (("gold", (-1.4, 1.4)), ("navy", (-0.4, -0.4)), ("coral", (0.6, 0.6))),
    "one leaves and returns": (("coral", (-1, -3.2, -3.2, -1, -1)), ("teal", (0.3, 0.3))),
    "one takes another's place": (("navy", (0, 0, -3.5, -3.5, -3.5)), ("gold", (3.5, 3.5, 0, 0))),
}
_DEPTHS = (-0.5, 0.3, -0.1)  # m towards the camera
_NEAR = 0.25  # m from a person's middle, within which it is they who are followed


def run() -> Iterator[Figure]:
    for name in ("two_people", "people_come_and_go", "seated_gestures", "no_person"):
        started = time.process_time()
        count = len(VideoPeople(DATA / f"video/{name}.mp4").people)
        yield Figure(f"People in `{name}`", f"{count}, in {time.process_time() - started:.1f} s")
    with tempfile.TemporaryDirectory() as scratch:
        for name, crowd in CROWDS.items():
            yield from crowd_figures(name, crowd, Path(scratch) / "crowd.mp4")


def crowd_figures(name, crowd, path) -> Iterator[Figure]:
    motion = mannequin_motion(*waving(SECONDS, fps=FPS))
    places = np.array([np.interp(motion.time, np.linspace(0, SECONDS, len(way)), way) for _, way in crowd])
    depths = np.array(_DEPTHS[: len(crowd)])
    people = [(shifted(motion, [(depths[i], y, 0) for y in places[i]]), crowd[i][0]) for i in depths.argsort()]
    write_mp4(path, (frame.image_bgr[..., ::-1].copy() for frame in frames_of(FRONT, *people)), SIZE, FPS)
    pixels_a_metre = FRONT.focal_pixels(SIZE) / (FRONT.position[0] - depths[:, None])
    columns = SIZE[0] / 2 + places * pixels_a_metre
    yield Figure(f"{name}: numbers given", f"{len(VideoPeople(path).people)}", f"{len(crowd)}")
    for way, follow in (("file", _from_file), ("live", _live)):
        found = np.array([follow(path, index + 1) for index in range(len(crowd))])
        is_right = np.abs(found - columns) < _NEAR * pixels_a_metre
        in_view = np.abs(columns / SIZE[0] - 0.5) < 0.45
        yield Figure(f"{name}, {way}: frames in view that are followed", f"{is_right[in_view].mean():.0%}")
        yield Figure(f"{name}, {way}: frames on someone else", f"{(np.isfinite(found) & ~is_right).sum()}", "0")


def _from_file(path, person) -> list[float]:
    video = VideoLandmarks(path, threads=1, person=person)
    video.track(no_progress)
    columns = {found.time: found.landmarks[11:13, 0].mean() for each in video.people() for found in each}
    return [columns.get(seconds, np.nan) for seconds in video.times]


def _live(path, person) -> list[float]:
    tracker = Tracker(person=person)
    columns = []
    for frame in read_frames(path):
        columns.append(SIZE[0] * tracker.track(frame).image_points[tracker.joints.index("neck"), 0])
        time.sleep(1 / FPS)
    return columns
