"""One camera's arms, legs and trunk against real people's 3D references, beside the raw landmarks and the release.

KINEMIME_MEASURED may name a folder of more people, a subfolder for each, with `NAME.mp4` and `NAME.reference.csv`.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime.calibration.body_model import SKELETON as SKELETON_NAMES
from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.channels import TRUNK
from kinemime.motion.mannequin import MANNEQUIN_JOINTS, mannequin_motion
from kinemime.motion.metrics import arm_directions_in_torso, arm_error_degrees, resampled, torso_axes
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.pipeline.rendering.pinhole_camera import Camera
from kinemime.pipeline.tracking.cleaning.cleaner import Cleaner
from kinemime.pipeline.tracking.cleaning.upright import LEVEL_CAMERA
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import METRES, SKELETON, stacked
from kinemime.pipeline.video_source import Frame, read_frames
from tests.movements import standing
from tests.pipeline.tracking.scenes import frames_of

VIDEOS = DATA / "video"
PEOPLE = {
    "Gestures": "measured/gesture_*.mp4",
    "Sit to stand": "measured/sit_to_stand.mp4",
    "Walk": "measured/walk.mp4",
    "Balancing": "balancing/cam*.mp4",
}
CHEST_UP = slice(111, 516)  # rows of the gestures' images
UNITS = {"arms": "°", "legs": "°", "trunk": "°", "jitter": "°", "lag": " ms"}
# The live figures of commit 95cf014's cleaning, on the same landmarks.
RELEASE = {
    "Gestures": {"arms": 13.04, "legs": 12.18, "trunk": 5.70, "jitter": 1.47, "lag": 14},
    "Sit to stand": {"arms": 16.15, "legs": 15.30, "trunk": 15.97, "jitter": 2.10, "lag": 116},
    "Walk": {"arms": 14.50, "legs": 11.75, "trunk": 4.75, "jitter": 2.67, "lag": 29},
    "Balancing": {"arms": 14.05, "legs": 15.42, "trunk": 12.79, "jitter": 1.88, "lag": 2},
    "Gestures, chest up": {"arms": 15.44, "jitter": 1.63, "lag": 18},
    "Signs, chest up": {"jitter": 1.84},
}
STOOPS = (0, 15, 25, 40)  # degrees
STOOP_VIEWS = {
    "ahead, at the hips' height": (3.4, 0.0, 1.0),
    "ahead, at the head's height": (3.2, 0.0, 1.7),
    "45°": (2.4, 2.4, 1.5),
    "the side": (0.0, 3.4, 1.5),
}


def run() -> Iterator[Figure]:
    people = {name: _person(VIDEOS.glob(pattern)) for name, pattern in PEOPLE.items()}
    for name, figures in people.items():
        yield from _figures(name, figures, RELEASE[name])
    yield from _figures("Mean", _mean(people.values()), _mean(RELEASE[name] for name in people))
    if folder := os.environ.get("KINEMIME_MEASURED"):
        more = {each.name: _person(each.glob("*.mp4")) for each in sorted(Path(folder).iterdir())}
        for name, figures in (more | {"Mean over everyone": _mean((people | more).values())}).items():
            yield from (Figure(f"{name}: {what}", _described(what, figures[what])) for what in UNITS)
    chest_up = _person(VIDEOS.glob(PEOPLE["Gestures"]), CHEST_UP)
    yield from _figures("Gestures, chest up", chest_up, RELEASE["Gestures, chest up"])
    yield from _figures("Signs, chest up", _person(VIDEOS.glob("sign_*.mkv")), RELEASE["Signs, chest up"])
    for name, position in STOOP_VIEWS.items():
        found = ", ".join(f"{_stoop(position, degrees):.0f}°" for degrees in STOOPS)
        yield Figure(f"A lasting stoop, from {name}", found, ", ".join(f"{degrees}°" for degrees in STOOPS))


def _figures(name: str, figures: dict[str, np.ndarray], release: dict[str, float]) -> Iterator[Figure]:
    for what, released in release.items():
        most = released + (2 if what == "arms" and name != "Mean" else 0)
        measured = f"{_described(what, figures[what])}; the release, live {released:.2f}{UNITS[what]}"
        yield Figure(f"{name}: {what}", measured, f"live {most:.2f}{UNITS[what]}", bool(figures[what][1] <= most))


def _described(what: str, values: np.ndarray) -> str:
    raw, live, offline = (f"{value:.{2 if what == 'jitter' else 1}f}{UNITS[what]}" for value in values)
    return f"{offline}; live {live}; raw {raw}"


def _mean(takes: Iterable[dict]) -> dict:
    takes = list(takes)
    return {what: np.mean([take[what] for take in takes], axis=0) for what in takes[0]}


def _person(videos: Iterable[Path], rows: slice = slice(None)) -> dict[str, np.ndarray]:
    return _mean(_take(path, rows) for path in sorted(videos))


def _take(path: Path, rows: slice) -> dict[str, list[float]]:
    """Each figure for the raw landmarks, live and offline."""
    motions = _motions(replace(frame, image_bgr=frame.image_bgr[rows]) for frame in read_frames(path))
    figures = {"jitter": [_jitter(motion) for motion in motions]}
    references = path.with_suffix(".reference.csv"), path.with_name("reference.csv")
    if reference := next((each for each in references if each.exists()), None):
        truth = load(reference)
        figures["arms"] = [np.nanmean(arm_error_degrees(truth, motion)) for motion in motions]
        figures["lag"] = [_lag_milliseconds(truth, motion) for motion in motions]
        if rows == slice(None):
            for part, directions in (("legs", _legs_in_torso), ("trunk", _trunk_in_heading)):
                found = (resampled(motion.time, directions(motion), truth.time) for motion in motions)
                figures[part] = [np.nanmean(degrees_between(directions(truth), each)) for each in found]
    return figures


def _motions(frames: Iterable[Frame]) -> list[Motion]:
    """The raw landmarks, live and offline."""
    backend = LandmarkBackend("onnx", 1, hands=False)
    detections = [found for frame in frames if (found := backend.find(frame)) and found.confirmed]
    time, _, landmarks = stacked(detections)
    raw = landmarks[:, SKELETON, METRES : METRES + 3] @ LEVEL_CAMERA.T
    bodies = (Cleaner(bidirectional).clean(detections) for bidirectional in (False, True))
    cleaned = [Motion(time, MANNEQUIN_JOINTS, body.positions, body.confidence) for body in bodies]
    return [Motion.of(time, dict(zip(SKELETON_NAMES, raw.swapaxes(0, 1), strict=True))), *cleaned]


def _jitter(motion: Motion) -> float:
    """The mean second difference of the arms' directions from frame to frame, in degrees."""
    return np.degrees(np.nanmean(np.linalg.norm(np.diff(arm_directions_in_torso(motion), 2, axis=0), axis=2)))


def _lag_milliseconds(truth: Motion, motion: Motion) -> float:
    """The shift at which the arms' error varies least. A constant error, which `arm_lag` counts, is left out."""
    true, found = arm_directions_in_torso(truth), arm_directions_in_torso(motion)
    is_seen = np.isfinite(found).any(axis=(0, 2))
    shifts = np.arange(-0.1, 0.2, 0.02)
    errors = (resampled(motion.time, found, truth.time + shift) - true for shift in shifts)
    spreads = np.array([np.nansum(np.nanvar(error[:, is_seen], axis=0)) for error in errors])
    least = spreads[1:-1].argmin()
    curvature, slope, _ = np.polyfit(shifts[least : least + 3], spreads[least : least + 3], 2)
    return -500 * slope / curvature


def _stoop(position: tuple[float, float, float], degrees: float) -> float:
    """The trunk's forward lean, live, of a drawn person who holds this stoop throughout."""
    time, values = standing(1, 10)
    values[:, TRUNK + 1] = np.radians(degrees)
    _, live, _ = _motions(frames_of(Camera(position, (0.0, 0.0, 1.0), 50), (mannequin_motion(time, values), "coral")))
    forward, _, up = _trunk_in_heading(live)[-1]
    return np.degrees(np.arctan2(forward, up))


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
