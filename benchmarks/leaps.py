"""Points that leap for a few frames: how many are mended, and whether true quick movements are left alone."""

import time
from collections.abc import Iterator
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime import Motion, load
from kinemime.common.batch_geometry import unit_rows
from kinemime.motion.gap_filling import without_leaps
from kinemime.motion.leaps import LeapFilter

TAKES = ("lafan1/*.bvh", "cmu/02_0[45].amc", "cmu/05_*.amc", "cmu/143_35.amc", "cmu/jumping_jacks.bvh")
QUICK = (
    "forward_punch",
    "side_boxing",
    "high_throw",
    "tennis_serve",
    "forward_kick",
    "boxing",
    "throw",
    "baseball_swing",
)
LEAPING = [f"{side}_{joint}" for side in ("left", "right") for joint in ("wrist", "elbow", "shoulder", "knee", "ankle")]


def run() -> Iterator[Figure]:
    with patch("kinemime.motion.gap_filling.find_leaps", return_value=[]):
        takes = [load(path) for pattern in TAKES for path in sorted(DATA.glob(f"mocap/{pattern}"))]
        kinect = [load(path) for name in QUICK for path in sorted(DATA.glob(f"gestures/*/{name}/*.csv"))[::2]]
    for rate, speed in ((30, 1), (15, 1), (30, 1.5), (30, 2)):
        yield from _changed(f"Mocap at {rate} Hz and {speed} times its speed", [_at(m, rate, speed) for m in takes])
    yield from _changed("Kinect's punches, throws and kicks", kinect)
    before, after = np.concatenate([_forearm_errors(motion) for motion in kinect], axis=1).mean(axis=1)
    yield Figure("There, a forearm's error of length where it was mended", f"{after:.1f} cm, from {before:.1f} cm")
    for metres in (0.3, 0.6):
        for frames in (1, 2, 3, 5):
            left = np.concatenate([_left_of_leaps(_at(m, 30, 1), metres, frames) for m in takes], axis=1)
            for name, share in zip(("offline", "live"), (left < metres / 2).mean(axis=1), strict=True):
                yield Figure(f"Leaps of {metres} m for {frames} frames at 30 Hz, mended {name}", f"{share:.0%}")
    cuts = [m.between(0, m.time[:600][-1]) for m in takes]
    started = time.process_time()
    for motion in cuts * 10:
        without_leaps(motion)
    seconds = (time.process_time() - started) / sum(map(len, cuts * 10))
    yield Figure("The search, for 600 frames", f"{600_000 * seconds:.2f} ms", "1 ms", 600 * seconds < 1e-3)


def _at(motion, rate, speed) -> Motion:
    rows = slice(None, None, max(round(motion.fps * speed / rate), 1))
    return Motion(motion.time[rows] / speed, motion.joints, motion.positions[rows].copy(), motion.confidence[rows])


def _live(motion) -> Motion:
    return Motion.from_poses(list(map(LeapFilter().push, motion)))


def _changed(name, takes) -> Iterator[Figure]:
    for way, mend in (("offline", without_leaps), ("live", _live)):
        changed = sum((np.abs(mend(m).positions - m.positions) > 0).any(axis=(1, 2)).sum() for m in takes)
        yield Figure(f"{name}: frames changed {way}", f"{changed} of {sum(map(len, takes))}")


def _forearm_errors(motion) -> np.ndarray:
    """Centimetres from the usual length, before and after. The search knows nothing of bones."""
    before, after = (
        np.array([np.linalg.norm(m.path(f"{s}_wrist") - m.path(f"{s}_elbow"), axis=1) for s in ("left", "right")])
        for m in (motion, without_leaps(motion))
    )
    errors = np.abs([before, after] - np.nanmedian(before, axis=1, keepdims=True))
    return 100 * errors[:, np.abs(before - after) > 0]


def _left_of_leaps(motion, metres, frames) -> np.ndarray:
    """The metres that are left of each leap, offline and live. One is made each half second, in a random direction."""
    random = np.random.default_rng(frames)
    spoilt = replace(motion, positions=motion.positions.copy())
    starts = range(15, len(motion) - 15, 15)
    leaps = [(slice(start, start + frames), motion.joints.index(random.choice(LEAPING))) for start in starts]
    for leap in leaps:
        spoilt.positions[leap] += metres * unit_rows(random.normal(size=3))
    errors = [np.linalg.norm(m.positions - motion.positions, axis=2) for m in (without_leaps(spoilt), _live(spoilt))]
    return np.array([[error[leap].max() for leap in leaps] for error in errors])
