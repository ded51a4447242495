"""The posture primitive: take a pose and hold it, under joint PD."""

import numpy as np

from kinemime.motion.geometry import Array
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.path import Path, State


def play(cue: Cue, entry: State) -> Path:
    """Without a pose, it lets the part go to the robot's own rest."""
    pose = cue.parameters.get("pose")
    return Path.still(cue.start, np.full(len(channels_of(cue.part)), np.nan) if pose is None else cue.numbers(pose))


def match(values: Array, tolerance: float) -> Array | None:
    """The pose that these (frames, channels) values hold, if they do. Stricter than the tolerance, to keep a nod."""
    pose = values.mean(axis=0)
    errors = np.linalg.norm(values - pose, axis=1)
    return pose if errors.mean() <= 0.7 * tolerance and errors.max() <= 2 * tolerance else None
