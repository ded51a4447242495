"""A stick figure for each move of a score, in the pose that tells most about it."""

import numpy as np

from kinemime.motion.body import SIDES
from kinemime.motion.channels import HEADING, REST, ROOT
from kinemime.motion.mannequin import mannequin_motion
from kinemime.primitives.cue import channels_of
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

_SAMPLES = 16  # of each move
_LIMBS = channels_of("arms+legs+trunk")
_AZIMUTH = 0.4  # radians from the front, so that arms held ahead show
_LINES = {
    "trunk": ("left_hip", "left_shoulder", "right_shoulder", "right_hip", "left_hip"),
    **{f"{side}_leg": tuple(f"{side}_{joint}" for joint in ("hip", "knee", "ankle", "foot")) for side in SIDES},
    **{f"{side}_arm": tuple(f"{side}_{joint}" for joint in ("shoulder", "elbow", "hand")) for side in SIDES},
    "head": ("head",),
}


def move_figures(score: Score) -> list[dict[str, list[list[int]]]]:
    """For each move, a line for each body part, as points in centimetres: to the right, and up from the floor."""
    if not score.moves:
        return []
    # Uneven steps, which no rhythm keeps time with. A move's first part still shows the move before it.
    shares = 0.4 + 0.6 * np.sort(np.arange(_SAMPLES) * 0.618 % 1)
    time = np.concatenate([move.start + shares * move.duration for move in score.moves])
    target = play(score, time)
    speeds = np.linalg.norm(target.rates[:, _LIMBS], axis=1).reshape(-1, _SAMPLES)
    distances = np.linalg.norm((target.values - REST)[:, _LIMBS], axis=1).reshape(-1, _SAMPLES)
    # The pose that is farthest from rest, and best held.
    merits = distances / (speeds + speeds.mean(axis=1, keepdims=True) + 1e-6)
    values = target.values[_SAMPLES * np.arange(len(merits)) + merits.argmax(axis=1)]
    values[:, [ROOT, ROOT + 1, HEADING]] = 0
    body = mannequin_motion(np.arange(len(values), dtype=np.float64), values)
    view = 100 * np.array([[-np.sin(_AZIMUTH), np.cos(_AZIMUTH), 0], [0, 0, 1]])
    columns = {part: [body.joints.index(joint) for joint in joints] for part, joints in _LINES.items()}
    figures = np.rint(body.positions @ view.T).astype(int)
    return [{part: points[rows].tolist() for part, rows in columns.items()} for points in figures]
