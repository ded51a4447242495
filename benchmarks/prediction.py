"""What live primitives foretell, on the exercise takes at 30 frames a second.

Each take is followed with a library learned from the labelled spans of the others. Errors are the wrists' distances
from where they really were, from the shoulder, on a figure of average build.
"""

import csv
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime import Imitator, Library, Motion, load
from kinemime.motion.body import SIDES
from kinemime.motion.features import extract_features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import torso_axes
from kinemime.pipeline.learn.from_files import teach

FPS = 30
AHEAD, HIDDEN = 6, 15  # frames: 200 ms and 0.5 s
HIDDEN_JOINTS = ("right_elbow", "right_wrist", "right_hand", "right_index", "right_pinky")
RHYTHMS = ("formats/bvh/bandai_wave_both_hands.bvh", "cmu/jumping_jacks.bvh", "cmu/02_05.amc")


def run() -> Iterator[Figure]:
    paths = sorted((DATA / "segments").glob("13_*.amc"))
    takes = [_at_video_rate(load(path)) for path in paths]
    libraries = [_learned([pair for pair in zip(paths, takes, strict=True) if pair[0] != path]) for path in paths]
    rhythms = [_at_video_rate(load(DATA / "mocap" / name)) for name in RHYTHMS]
    for what, cases in (
        ("learned exercises", list(zip(takes, libraries, strict=True))),
        ("rhythms, no library", [(take, None) for take in rhythms]),
    ):
        ours, holding, straight = np.concatenate([_ahead(*case) for case in cases]).mean(axis=0) * 100
        measured = f"{ours:.1f} cm; holding {holding:.1f}, constant velocity {straight:.1f}"
        yield Figure(f"Wrist 200 ms ahead, {what}", measured, "half the better", ours <= min(holding, straight) / 2)
        ours, holding = np.concatenate([_hidden(*case) for case in cases]).mean(axis=0) * 100
        measured = f"{ours:.1f} cm; holding {holding:.1f}"
        yield Figure(f"Wrist and elbow hidden for 0.5 s, {what}", measured, "half", ours <= holding / 2)


def _at_video_rate(motion: Motion) -> Motion:
    step = round(motion.fps / FPS)
    return replace(
        motion, time=motion.time[::step], positions=motion.positions[::step], confidence=motion.confidence[::step]
    )


def _learned(takes: list[tuple[Path, Motion]]) -> Library | None:
    library = None
    for path, take in takes:
        for span in csv.DictReader(path.with_suffix(".labels.csv").read_text().splitlines()):
            library = teach(library, span["label"], take.between(float(span["start"]), float(span["end"])))
    return library


def _wrists(figure: Motion) -> np.ndarray:
    """(frames, sides, 3) in the torso's frame."""
    arms = np.stack([figure.path(f"{side}_wrist") - figure.path(f"{side}_shoulder") for side in SIDES], axis=1)
    return np.einsum("fij,fsj->fsi", torso_axes(figure), arms)


def _true_wrists(take: Motion) -> np.ndarray:
    return _wrists(mannequin_motion(take.time, extract_features(take).values))


def _ahead(take: Motion, library: Library | None) -> np.ndarray:
    """Each frame's errors for us, holding and constant velocity, after the first two seconds."""
    imitator = Imitator(library)
    true = _true_wrists(take)
    foreseen = []
    for pose in take:
        imitator.push(pose, delay=0.1)
        foreseen.append(_wrists(imitator.foresee(AHEAD / FPS))[0])
    now = np.arange(2 * FPS, len(take) - AHEAD)
    guesses = np.array(foreseen)[now], true[now], true[now] + AHEAD * (true[now] - true[now - 1])
    return np.column_stack([np.linalg.norm(guess - true[now + AHEAD], axis=2).mean(axis=1) for guess in guesses])


def _hidden(take: Motion, library: Library | None) -> np.ndarray:
    """Each hidden frame's errors for us and holding. The right arm is hidden every 2.3 s."""
    true = _true_wrists(take)[:, 1]
    errors = []
    for first in (60, 83, 106):
        since = (np.arange(len(take)) - first) % 69
        is_hidden = (np.arange(len(take)) >= first) & (since < HIDDEN)
        confidence = take.confidence * ~np.outer(is_hidden, np.isin(take.joints, HIDDEN_JOINTS))
        imitator = Imitator(library)
        for frame, pose in enumerate(replace(take, confidence=confidence)):
            imitator.push(pose, delay=0.03)
            if is_hidden[frame]:
                guesses = _wrists(imitator.foresee(0.0))[0, 1], true[frame - since[frame] - 1]
                errors.append(np.linalg.norm(guesses - true[frame], axis=1))
    return np.array(errors)
