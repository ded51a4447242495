"""One camera's arms, legs and trunk against real people's 3D references, beside the body network's own estimate."""

from collections.abc import Iterator

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime.calibration.body_model import SKELETON as SKELETON_NAMES
from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.motion.metrics import arm_error_degrees, resampled, torso_axes
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.tracking.cleaning.cleaner import Cleaner
from kinemime.pipeline.tracking.cleaning.upright import LEVEL_CAMERA
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import METRES, SKELETON, stacked
from kinemime.pipeline.video_source import read_frames

PEOPLE = {
    "Gestures": "measured/gesture_*.mp4",
    "Sit to stand": "measured/sit_to_stand.mp4",
    "Walk": "measured/walk.mp4",
    "Balancing": "balancing/cam*.mp4",
}


def run() -> Iterator[Figure]:
    for name, pattern in PEOPLE.items():
        takes = [_errors(path) for path in sorted((DATA / "video").glob(pattern))]
        for part in takes[0]:
            raw, live, offline = np.nanmean(np.hstack([take[part] for take in takes]), axis=1)
            yield Figure(f"{name}: {part}", f"{offline:.1f}°; live {live:.1f}°; raw {raw:.1f}°")


def _errors(path) -> dict[str, np.ndarray]:
    """For each part, (3, samples) degrees: of the raw landmarks, live and offline."""
    own = path.with_suffix(".reference.csv")
    truth = load(own if own.exists() else path.with_name("reference.csv"))
    backend = LandmarkBackend("onnx", 1, hands=False)
    detections = [found for frame in read_frames(path) if (found := backend.find(frame))]
    time, _, landmarks = stacked(detections)
    raw = landmarks[:, SKELETON, METRES : METRES + 3] @ LEVEL_CAMERA.T
    motions = [Motion.of(time, dict(zip(SKELETON_NAMES, raw.swapaxes(0, 1), strict=True)))]
    for bidirectional in (False, True):
        body = Cleaner(bidirectional).clean(detections)
        motions.append(Motion(time, MANNEQUIN_JOINTS, body.positions, body.confidence))
    errors = {"arms": np.array([arm_error_degrees(truth, motion).ravel() for motion in motions])}
    for part, directions in (("legs", _legs_in_torso), ("trunk", _trunk_in_heading)):
        found = [resampled(time, directions(motion), truth.time) for motion in motions]
        errors[part] = degrees_between(directions(truth), np.array(found)).reshape(3, -1)
    return errors


def _legs_in_torso(motion: Motion) -> np.ndarray:
    ends = [(f"{side}_{a}", f"{side}_{b}") for side in SIDES for a, b in (("hip", "knee"), ("knee", "ankle"))]
    bones = np.stack([motion.path(end) - motion.path(start) for start, end in ends], axis=1)
    return bones @ torso_axes(motion).swapaxes(1, 2)


def _trunk_in_heading(motion: Motion) -> np.ndarray:
    """From the hips to the shoulders, in a frame that has z up and turns with both."""
    hips, shoulders = ([motion.path(f"{side}_{joint}") for side in SIDES] for joint in ("hip", "shoulder"))
    left = unit_rows((hips[0] - hips[1] + shoulders[0] - shoulders[1]) * (1, 1, 0))
    spine = sum(shoulders) - sum(hips)
    return np.column_stack([(spine * np.cross(left, (0, 0, 1))).sum(axis=1), (spine * left).sum(axis=1), spine[:, 2]])
