"""How short a score is, how near it stays to the take, and how quickly it is written and played."""

import time
import timeit
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.figure import DATA, Figure
from kinemime import load, transcribe
from kinemime.motion.mannequin import mannequin_motion
from kinemime.motion.metrics import arm_error_degrees
from kinemime.primitives.player import play

ADONIS_PARTS = ("trunk", "head", "left_arm", "right_arm", "left_hand", "right_hand", "hand_contacts")
TABLE_NUMBERS_A_SECOND = 20 * 30


def run() -> Iterator[Figure]:
    for name, folder in (("CMU takes", "mocap/cmu"), ("exercise takes", "segments")):
        takes = [load(path) for path in sorted((DATA / folder).iterdir()) if path.suffix in (".amc", ".bvh")]
        play(transcribe(takes[0]), takes[0].time)
        started = time.process_time()
        scores = [transcribe(take) for take in takes]
        written = time.process_time()
        targets = [play(score, take.time) for score, take in zip(scores, takes, strict=True)]
        played = time.process_time()

        ratio = TABLE_NUMBERS_A_SECOND * sum(take.duration for take in takes)
        ratio /= sum(score.count_numbers(ADONIS_PARTS) for score in scores)
        yield Figure(f"Fewer numbers than 20 joints at 30 Hz, {len(takes)} {name}", f"{ratio:.1f}x", "5x", ratio >= 5)
        errors = [
            arm_error_degrees(take, mannequin_motion(target.time, target.values))
            for take, target in zip(takes, targets, strict=True)
        ]
        yield Figure("The score's own arm error on them", f"{np.nanmean(np.concatenate(errors)):.1f}°")
        frames = sum(map(len, takes))
        speeds = f"{frames / (written - started):,.0f}, {frames / (played - written):,.0f}"
        yield Figure("Whole-body frames a second: transcribing, playing", speeds)
    yield _clip_speed()


def _clip_speed() -> Figure:
    """The least of three runs on each of two clips of each LAFAN1 take."""
    takes = [load(path) for path in sorted((DATA / "mocap/lafan1").glob("*.bvh"))]
    clips = [take.between(start - 0.01, start + 19.99) for take in takes for start in (3, 30)]
    times = [
        min(timeit.repeat(partial(transcribe, clip), timer=time.process_time, number=1, repeat=3)) for clip in clips
    ]
    median = 1000 * float(np.median(times))
    return Figure("Transcribing 20 s at 30 Hz, with its moves: the median", f"{median:.0f} ms", "30 ms", median <= 30)
