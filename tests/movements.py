"""Movements with known answers, as feature channels on the average figure."""

import numpy as np

from kinemime.motion.channels import FLOOR_CONTACTS, REST, SLICES
from kinemime.motion.mannequin import mannequin_motion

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
