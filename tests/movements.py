"""Movements with known answers, as feature channels on the average figure."""

import numpy as np

from kinemime.motion.channels import FLOOR_CONTACTS, REST, ROOT, SLICES, TRUNK
from kinemime.motion.mannequin import SHIN, THIGH, mannequin_motion
from kinemime.primitives.cue import Cue
from kinemime.primitives.innate.gait import GAIT_PART
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

RAISED = np.array([0.3, -0.2, 0.0, 1.5])  # an arm out to the side with the forearm up


def standing(seconds, fps=30):
    time = np.arange(round(seconds * fps) + 1) / fps
    return time, np.tile(REST, (len(time), 1))


def waving(seconds, frequency=1.5, fps=30, parts=("right_arm",)):
    time, values = standing(seconds, fps)
    for part in parts:
        values[:, SLICES[part]] = RAISED + np.outer(np.sin(2 * np.pi * frequency * time), (0, 0.1, 0, 0.5))
    return time, values


def smooth_step(time, start, end):
    s = np.clip((time - start) / (end - start), 0, 1)
    return s**3 * (10 - 15 * s + 6 * s * s)


def wandering(seed, seconds=6, fps=30, size=0.25):
    """Every channel is a sum of slow sines of unrelated frequencies."""
    rng = np.random.default_rng(seed)
    time, values = standing(seconds, fps)
    frequency, phase = rng.uniform(0.1, 1.2, (4, FLOOR_CONTACTS)), rng.uniform(0, 7, (4, FLOOR_CONTACTS))
    values[:, :FLOOR_CONTACTS] += size / 2 * np.sin(2 * np.pi * frequency * time[:, None, None] + phase).sum(axis=1)
    return time, values


def performed(time, values, hidden=(), during=(0, np.inf)):
    """The figure's motion, with some joints unseen for a while."""
    motion = mannequin_motion(time, values)
    cells = np.ix_((time >= during[0]) & (time < during[1]), [motion.joints.index(joint) for joint in hidden])
    motion.positions[cells], motion.confidence[cells] = np.nan, 0.0
    return motion


def walking(seconds, fps=30, speed=0.8, turn=0.0):
    """It stands for half a second at each end. `speed` is in leg lengths a second."""
    time, _ = standing(seconds + 1, fps)
    score = Score(seconds + 1, fps, (Cue(0.5, seconds + 0.5, GAIT_PART, "gait", {"speed": speed, "turn": turn}),))
    return time, play(score, time).values


def crouched(values, bend):
    """Bends both legs by these (frames,) radians, over feet that stay where they are."""
    for side in ("left", "right"):
        values[:, SLICES[f"{side}_leg"].start] = bend
        values[:, SLICES[f"{side}_leg"].start + 2] = -2 * bend
    values[:, TRUNK + 1] = bend / 2
    values[:, ROOT + 2] = np.cos(bend)
    return values


def squatting(seconds=3, fps=30):
    time, values = standing(seconds, fps)
    return time, crouched(values, smooth_step(time, 0.5, seconds / 2) - smooth_step(time, seconds / 2, seconds - 0.5))


def jumping(rise, drop=0.0, fps=30):
    """It takes off at 1.2 s from `drop` metres over the floor, rises by `rise` metres, and lands on the floor."""
    time, values = standing(3, fps)
    speed = np.sqrt(2 * 9.81 * rise)
    seconds = (speed + np.sqrt(speed**2 + 2 * 9.81 * drop)) / 9.81
    flown = (time - 1.2).clip(0, seconds)
    crouched(values, 0.6 * np.exp(-np.square((time - [[0.95], [1.4 + seconds]]) / 0.15)).sum(axis=0))
    values[:, ROOT + 2] += (drop + speed * flown - 9.81 * flown**2 / 2) / (THIGH + SHIN)
    return time, values
