"""Taking turns and grading, on people seen by a Kinect."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import kinemime
from benchmarks.figure import Figure
from benchmarks.gesture_clips import SETS, Clips
from kinemime.motion.features import Features
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.pipeline.live.answers.grading import grade_attempt
from kinemime.pipeline.live.answers.movement_detector import MovementDetector
from kinemime.pipeline.live.answers.prepared_move import PreparedMove
from kinemime.primitives.transcription.transcribe import transcribe_features

_CLIPS = 80  # of each set, drawn at random


def _turns(motion: kinemime.Motion) -> list[Features]:
    """The clip's first frame is held before it and its last after it, as `live` does with a file."""
    poses = [replace(motion.pose(0), time=motion.time[0] + step / 30) for step in range(-24, 0)] + list(motion)
    poses += [replace(poses[-1], time=motion.time[-1] + step / 15) for step in range(1, 45)]
    imitator = kinemime.Imitator()
    detector = MovementDetector(30)
    turns = []
    for pose in poses:
        imitation = imitator.push(pose)
        turns.append(detector.add(pose.time, imitator.features, imitation))
    return [turn for turn in turns if turn]


def _taking_turns(clips: Clips, chosen: np.ndarray) -> Iterator[Figure]:
    errors = []
    seconds = []
    for index in chosen:
        if len(turns := _turns(clips.motions[index])) == 1:
            began = time.process_time()
            score = transcribe_features(turns[0])
            seconds.append(time.process_time() - began)
            played = kinemime.score_target(score)
            repeated = mannequin_motion(played.time, played.values)
            errors.append(np.nanmean(arm_error_degrees(clips.motions[index], repeated)))
    yield Figure(f"{clips.title}: gestures taken as exactly one turn", f"{len(errors) / len(chosen):.0%}")
    yield Figure(f"{clips.title}: arm error of the repeated score", f"{np.mean(errors):.1f}°")
    yield Figure(f"{clips.title}: transcribing a turn, median", f"{1000 * np.median(seconds):.0f} ms")


def _grading(clips: Clips, chosen: np.ndarray, random: np.random.Generator) -> Iterator[Figure]:
    verdicts: dict[str, Counter] = {}
    for index in chosen:
        move = PreparedMove.of("shown", transcribe_features(clips.features[index]))
        is_gesture = (clips.names == clips.names[index]) & (np.arange(len(clips.names)) != index)
        is_person = clips.people == clips.people[index]
        attempts = {
            "the same person again": is_gesture & is_person,
            "another person's try": is_gesture & ~is_person,
            "another gesture": clips.names != clips.names[index],
        }
        for kind, is_attempt in attempts.items():
            for other in random.permutation(np.flatnonzero(is_attempt))[:4]:
                verdicts.setdefault(kind, Counter())[grade_attempt(move, clips.features[other]).verdict] += 1
    for kind, counts in verdicts.items():
        for verdict in ("close", "fair", "far"):
            yield Figure(f"{clips.title}: {kind} is graded {verdict}", f"{counts[verdict] / counts.total():.0%}")


def _starter_moves(clips: Clips) -> Iterator[Figure]:
    """These people made their own wave or clap, and had not been shown the starter's."""
    starter = kinemime.Library.load("starter")
    for name, labels in (("wave", ("wave", "high_arm_wave")), ("clap", ("clap", "hand_clap"))):
        move = PreparedMove.of(name, kinemime.score_of(starter[name]))
        grades = [grade_attempt(move, clips.features[index]) for index in np.flatnonzero(np.isin(clips.names, labels))]
        share = np.mean([grade.verdict in ("close", "fair") for grade in grades])
        yield Figure(f"{clips.title}: people's own {name} is fair or close to the starter's", f"{share:.0%}")


def run() -> Iterator[Figure]:
    for title in SETS:
        clips = Clips.read(title)
        random = np.random.default_rng(0)
        chosen = random.permutation(len(clips.names))[:_CLIPS]
        yield from _taking_turns(clips, chosen)
        yield from _grading(clips, chosen, random)
        yield from _starter_moves(clips)
