"""Edits of real takes: how exact they are, how the G1 moves at their joins, and how long they take."""

import time
from collections.abc import Iterator

import numpy as np

import kinemime
from benchmarks.figure import DATA, Figure
from benchmarks.whole_body import ROBOTS, _posed
from kinemime.motion.channels import FOOT_CONTACTS
from kinemime.primitives.player import play

TAKES = {
    "cmu/143_35.amc": (0, 11),
    "cmu/jumping_jacks.bvh": (0, 5),
    "cmu/13_26.bvh": (2, 20),
    "cmu/02_05.amc": (0, 15),
    "cmu/18_15.amc": (0, 12),
    "lafan1/walk.bvh": (20, 40),
    "lafan1/dance.bvh": (20, 40),
}
TRIALS = 20
FPS = 30
NEAR_SECONDS = 0.8


def run() -> Iterator[Figure]:
    rng = np.random.default_rng(1)
    scores = [
        kinemime.transcribe(kinemime.load(DATA / "mocap" / name).between(*span)).starting_at(0)
        for name, span in TAKES.items()
    ]

    def piece() -> tuple[kinemime.Score, kinemime.Score, float]:
        score = scores[rng.integers(len(scores))]
        start = round(rng.uniform(0, score.duration - 3), 1)
        return score.trim(start, start + 3), score, start

    errors = []
    for trimmed, score, start in (piece() for _ in range(TRIALS)):
        errors.append(np.abs(play(trimmed, trimmed.times()).values - play(score, trimmed.times() + start).values).max())
    yield Figure("A trim against its span: the most in any channel", f"{max(errors):.0e} rad")

    robot = kinemime.Robot.load(ROBOTS["G1"][0])
    for name, edit in {
        "joins": lambda: piece()[0].join(piece()[0]),
        "loops": lambda: piece()[0].loop(2),
        "stances": lambda: piece()[0].with_stance(),
    }.items():
        edited = [edit() for _ in range(TRIALS)]
        near, far = np.transpose([_on_robot(score, robot) for score in edited], (1, 2, 0))
        for place, (slides, speeds, accelerations) in (("at", near), ("away from", far)):
            yield Figure(f"G1, {place} {name}: a planted foot's slide", f"{100 * np.mean(slides):.1f} cm/s")
            yield Figure(f"G1, {place} {name}: the same, in the worst", f"{100 * max(slides):.1f} cm/s")
            yield Figure(f"G1, {place} {name}: the top joint speed, median", f"{np.median(speeds):.1f} rad/s")
            yield Figure(f"G1, {place} {name}: the top acceleration, median", f"{np.median(accelerations):.0f} rad/s²")
        if name != "stances":
            yield Figure(f"Time put in by {name}", f"{np.mean([score.duration - 6 for score in edited]):.2f} s")

    for times in (6, 60):
        started = time.process_time()
        looped = scores[0].loop(times)
        made = time.process_time()
        play(looped, looped.times(FPS))
        yield Figure(f"Looping the Macarena {times} times", f"{made - started:.2f} s")
        yield Figure(f"Playing those {looped.duration:.0f} s", f"{time.process_time() - made:.2f} s")


def _on_robot(score: kinemime.Score, robot: kinemime.Robot) -> list[list[float]]:
    """Near its joins and away from them: the slide of a planted sole's slowest corner, and the joints' top rates."""
    motion = kinemime.perform(score, robot, fps=FPS)
    moments = motion.time[1:-1]
    near = np.zeros(len(moments), bool)
    for section in score.sections:
        if section.start > score.start:
            near |= (moments > section.start - section.pause - NEAR_SECONDS) & (moments < section.start + NEAR_SECONDS)
    slides = FPS * np.linalg.norm(np.diff(_posed("G1", motion)[1][1:, ..., :2], axis=0), axis=-1).min(axis=-1)
    down = play(score, motion.time).values[:, FOOT_CONTACTS : FOOT_CONTACTS + 2] > 0.9
    planted = down[1:-1] & down[2:]
    speeds = FPS * np.abs(np.diff(motion.joint_pos[1:], axis=0))
    accelerations = FPS**2 * np.abs(np.diff(motion.joint_pos, 2, axis=0))
    return [[slides[own][planted[own]].mean(), speeds[own].max(), accelerations[own].max()] for own in (near, ~near)]
