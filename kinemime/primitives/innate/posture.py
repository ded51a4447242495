"""The posture primitive: take a pose and hold it, under joint PD."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.innate.cubic_path import Path, State
from kinemime.primitives.innate.spline_fit import peak_factor

_JITTER_SECONDS = 0.15


def play(cue: Cue, entry: State) -> Path:
    """Without a pose, it lets the part go to the robot's own rest."""
    pose = cue.parameters.get("pose")
    return Path.still(cue.start, np.full(len(channels_of(cue.part)), np.nan) if pose is None else cue.numbers(pose))


def match(time: Array, values: Array, tolerance: float) -> Array | None:
    """The pose that these (frames, channels) values hold, if they do.

    Jitter may use the whole tolerance, but the movement under it much less, so that a small nod is kept.
    """
    pose = values.mean(axis=0)
    offsets = values - pose
    errors = np.linalg.norm(offsets, axis=1)
    if errors.mean() > tolerance or errors.max() > peak_factor(values.shape[1]) * tolerance:
        return None
    blocks = np.unique(time.searchsorted(np.arange(time[0], time[-1] - _JITTER_SECONDS / 2, _JITTER_SECONDS)))
    if len(blocks) > 1:
        errors = np.linalg.norm(np.add.reduceat(offsets, blocks), axis=1) / np.diff(blocks, append=len(time))
    return pose if errors.mean() <= 0.6 * tolerance and errors.max() <= 1.5 * tolerance else None
