"""The tracker beside stock MediaPipe, which gets the same frames in turn; and travel from one camera."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from benchmarks.stock_mediapipe import StockPose, stock_file_seconds
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.metrics import arm_directions_in_torso, arm_error_degrees, resampled
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.rendering.performer import Shot, render_performer
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.tracker import Tracker
from kinemime.pipeline.tracking.video import VideoTake, track_video
from kinemime.pipeline.tracking.video_landmarks import VideoLandmarks
from kinemime.pipeline.video_source import read_frames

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
    milliseconds: np.ndarray  # (frames, 2): ours and stock's


def run() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        reference = load(DATA / "video/balancing/reference.csv")
        real = [(reference, DATA / f"video/balancing/{name}.mp4") for name in ("cam01", "cam02")]
        drawn = [_render(Path(folder) / f"{index}.mp4", *take)[:2] for index, take in enumerate(RENDERED)]
        races = {path: _race(path) for _, path in (*real, *drawn)}
        for size, takes in (("720p", drawn), ("1080p", real)):
            ours, stock = np.median(np.concatenate([races[path].milliseconds for _, path in takes]), axis=0)
            measured = f"{ours:.1f} ms; stock {stock:.1f} ms: {stock / ours:.2f}x"
            yield Figure(f"Tracking and cleaning a {size} frame, one thread", measured, "2.5x", stock / ours >= 2.5)
        yield from _whole_files([path for _, path in drawn])
        for name, takes in (("Balancing, camera 1", real[:1]), ("Balancing, camera 2", real[1:]), ("Rendered", drawn)):
            yield from _accuracy(name, takes, races)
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
    seconds = []
    tracker.warm_up()
    with StockPose() as stock:
        for frame in read_frames(path):
            started = time.process_time()
            poses.append(tracker.track(frame).pose)
            ours = time.process_time() - started
            theirs, points = stock.process(frame.image_bgr)
            landmarks.append(points)
            seconds.append((ours, theirs))
    motion = Motion.from_poses(poses)
    world = np.array(landmarks)[..., (2, 0, 1)] * (-1, 1, -1)
    points = {
        f"{side}_{name}": world[:, getattr(marks, name.upper())[index]]
        for name in ("shoulder", "elbow", "wrist", "hip")
        for index, side in enumerate(SIDES)
    }
    return Race(motion, Motion.of(motion.time, points), 1000 * np.array(seconds))


def _whole_files(rendered) -> Iterator[Figure]:
    """By the clock, with every core, decoding included and start-up left out."""
    real = [DATA / "video" / name for name in ("arms_overhead.mp4", "seated_gestures.mp4", "two_people.mp4")]
    for name, paths in (("rendered 720p takes", rendered), ("real videos", real)):
        seconds = np.zeros(3)
        gaps = []
        for path in paths:
            (leaping, one) = _timed_file(path, every_frame=False)
            (every, other) = _timed_file(path, every_frame=True)
            seconds += leaping, every, stock_file_seconds(path)
            gaps.append(arm_error_degrees(other, one).ravel())
        leaping, every = seconds[2] / seconds[:2]
        gap = np.nanmean(np.concatenate(gaps))
        measured = f"{leaping:.1f}x stock; {every:.1f}x with every frame, from which its arms are {gap:.1f}°"
        yield Figure(f"Whole files, {name}", measured, "5x", leaping >= 5)


def _timed_file(path, every_frame):
    take = VideoTake([VideoLandmarks(path, every_frame=every_frame)])
    take.track()
    motion = take.motion()
    return time.perf_counter() - take.started, motion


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
