"""The tracker's speed and accuracy beside stock MediaPipe's; and travel from one camera."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.figure import DATA, Figure
from benchmarks.stock_mediapipe import StockPose, stock_file_processor_seconds, stock_file_seconds
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.metrics import arm_directions_in_torso, arm_error_degrees, resampled
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.rendering.performer import Shot, render_performer
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.tracker import Tracker
from kinemime.pipeline.tracking.video import VideoTake, track_video
from kinemime.pipeline.tracking.video_landmarks import VideoLandmarks
from kinemime.pipeline.video_source import read_frames

REAL = {
    "Gestures": "measured/gesture_*.mp4",
    "Sit to stand": "measured/sit_to_stand.mp4",
    "Walk": "measured/walk.mp4",
    "Balancing": "balancing/cam*.mp4",
    "Signs": "sign_*.mkv",
    "Seated": "seated_gestures.mp4",
    "Two people": "two_people.mp4",
}
# A take, its first and last second, a look and a camera.
RENDERED = (
    ("mocap/cmu/143_35.amc", 0, 4, "teal", Shot("whole_body", 15, 5)),
    ("mocap/cmu/13_26.bvh", 12, 16, "navy", Shot("whole_body", 0, 0, 50)),
    ("mocap/cmu/02_05.amc", 8, 12, "coral", Shot("whole_body", -25, 12)),
    ("mocap/cmu/18_15.amc", 0, 3, "gold", Shot("chest_up", 5, 0, 45)),
)
WALKS = {
    "across the picture": ("mocap/cmu/02_01.amc", 0, 3, "navy", Shot("whole_body", 80, 0)),
    "towards the camera": ("mocap/formats/bvh/toolbox_walk01.bvh", 0, 4, "coral", Shot("whole_body", 10, 8, 50)),
    "a figure of eight": ("mocap/formats/bvh/pymo_walk.bvh", 0, 9, "gold", Shot("whole_body", -30, 12, 35)),
}


@dataclass
class Race:
    ours: Motion
    stock: Motion


def run() -> Iterator[Figure]:
    yield from _one_core()
    yield _all_cores()
    with tempfile.TemporaryDirectory() as folder:
        drawn = [_render(Path(folder) / f"{index}.mp4", *take)[:2] for index, take in enumerate(RENDERED)]
        yield from _accuracy("Rendered", drawn, {path: _race(path) for _, path in drawn})
        yield from _presence()
        for name, walk in WALKS.items():
            yield _travel(name, *_render(Path(folder) / "walk.mp4", *walk))


def _render(path, take, start, end, look, shot):
    motion = load(DATA / take)
    motion = replace(motion, time=motion.time - motion.time[0] - start).between(0, end - start)
    return motion, path, render_performer(motion, path, camera=shot, look=look, fps=30)


def _race(path) -> Race:
    tracker = Tracker()
    poses = []
    landmarks = []
    with StockPose() as stock:
        for frame in read_frames(path):
            poses.append(tracker.track(frame).pose)
            landmarks.append(stock.process(frame.image_bgr))
    motion = Motion.from_poses(poses)
    world = np.array(landmarks)[..., (2, 0, 1)] * (-1, 1, -1)
    points = {
        f"{side}_{name}": world[:, getattr(marks, name.upper())[index]]
        for name in ("shoulder", "elbow", "wrist", "hip")
        for index, side in enumerate(SIDES)
    }
    return Race(motion, Motion.of(motion.time, points))


def _one_core() -> Iterator[Figure]:
    """In processor time, with decoding included and start-up left out on both sides."""
    totals = np.zeros(4)
    with _pinned():
        track_video(DATA / "video/measured/walk.mp4", threads=1, end=0.5)
        for name, pattern in REAL.items():
            sums = np.sum([_costs(path) for path in sorted((DATA / "video").glob(pattern))], axis=0)
            totals += sums
            yield _speed(name, *sums)
    yield _speed("All real videos", *totals)


@contextmanager
def _pinned() -> Iterator[None]:
    """Keeps this process, and those that it starts, to one core."""
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[-1:])
    try:
        yield
    finally:
        process.cpu_affinity(cores)


def _costs(path) -> tuple[int, float, float, float]:
    """The frames, and the seconds for the file, for the live tracker and for stock."""
    tracker = Tracker()
    started = time.process_time()
    frames = sum(1 for _ in map(tracker.track, read_frames(path)))
    live = time.process_time() - started
    return frames, _file_seconds(path, 1, time.process_time), live, stock_file_processor_seconds(path)


def _speed(name, frames, file, live, stock) -> Figure:
    measured = "; ".join(
        f"{way} {1000 * seconds / frames:.1f} ms, {stock / seconds:.2f}x"
        for way, seconds in (("file", file), ("live", live))
    )
    return Figure(f"{name}, one core", f"{measured}; stock {1000 * stock / frames:.1f} ms", "2.5x", stock / file >= 2.5)


def _all_cores() -> Figure:
    paths = [path for pattern in REAL.values() for path in (DATA / "video").glob(pattern)]
    ours, stock = np.sum([(_file_seconds(p, None, time.perf_counter), stock_file_seconds(p)) for p in paths], axis=0)
    return Figure(
        "All real videos as files, on every core, by the clock", f"{stock / ours:.1f}x", "5x", stock >= 5 * ours
    )


def _file_seconds(path, threads, clock) -> float:
    video = VideoLandmarks(path, threads=threads)
    started = clock()
    take = VideoTake([video])
    take.track()
    take.motion()
    return clock() - started


def _accuracy(name, takes, races) -> Iterator[Figure]:
    """On the arms that all three see. The movement's error is what is left once each arm's mean error is removed."""
    errors = []
    movements = []
    for truth, path in takes:
        motions = track_video(path, threads=1), races[path].ours, races[path].stock
        error = np.array([arm_error_degrees(truth, motion) for motion in motions])
        unseen = np.isnan(error).any(axis=0)
        gaps = np.array([resampled(m.time, arm_directions_in_torso(m), truth.time) for m in motions])
        gaps -= arm_directions_in_torso(truth)
        gaps[:, unseen] = np.nan
        errors.append(error[:, ~unseen].mean(axis=1))
        movements.append(np.degrees(np.sqrt(np.nanvar(gaps, axis=1).sum(axis=2))).mean(axis=1))
    for what, values, most in (("arm error", errors, 0.8), ("error in the movement", movements, 1.0)):
        offline, live, stock = np.mean(values, axis=0)
        measured = f"{_against(offline, stock)}; live {_against(live, stock)}; stock {stock:.1f}°"
        yield Figure(f"{name}: {what}", measured, "20% less" if most < 1 else "no more", offline <= most * stock)


def _against(degrees, stock):
    return f"{degrees:.1f}° ({degrees / stock - 1:+.0%})"


def _presence() -> Iterator[Figure]:
    empty = _race(DATA / "video/no_person.mp4")
    ours, stock = (int(motion.confidence.any(axis=1).sum()) for motion in (empty.ours, empty.stock))
    yield Figure(
        "Frames with a person in `no_person.mp4`", f"{ours} of {len(empty.ours)}; stock {stock}", "0", not ours
    )
    delays = []
    for name in ("sign_book.mkv", "seated_gestures.mp4", "arms_overhead.mp4", "two_people.mp4"):
        tracker = Tracker()
        delays.append(
            next(n for n, frame in enumerate(read_frames(DATA / "video" / name)) if tracker.track(frame).pose.seen)
        )
    yield Figure("Frames before a person in view is found, live, in four videos", ", ".join(map(str, delays)))


def _travel(name, truth, path, camera) -> Figure:
    motion = track_video(path, threads=1)
    to_camera = np.array([np.cross(camera.axes[0], (0, 0, 1)), camera.axes[0]]).T @ (1, 1j)
    ours = [motion.path(f"{side}_hip") @ (1, 1j, 0) for side in SIDES]
    true = [resampled(truth.time, truth.path(f"{side}_hip"), motion.time) @ to_camera for side in SIDES]
    seen = np.isfinite(ours[0] + true[0])
    went, really = (np.abs(np.diff((left + right)[seen][::8] / 2)).sum() for left, right in (ours, true))
    heading = np.degrees(np.abs(np.angle((ours[0] - ours[1])[seen] / (true[0] - true[1])[seen]))).mean()
    measured = f"{went:.1f} m of {really:.1f} ({went / really - 1:+.0%}); heading {heading:.1f}°"
    return Figure(f"A rendered walk, {name}", measured, "15%; 10°", abs(went / really - 1) < 0.15 and heading < 10)
