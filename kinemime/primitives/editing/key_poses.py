"""Key poses: a part passes through a given pose at a given time, and then goes on as it did."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kinemime.common.errors import InputError
from kinemime.primitives.cue import Cue, channels_of, rounded_list
from kinemime.primitives.editing.cue_edits import add_cue, delete_cue
from kinemime.primitives.editing.transforms import tidy
from kinemime.primitives.innate.posture import Posture
from kinemime.primitives.innate.reach import Reach
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

_SAME_KEY = 0.02  # seconds
_SHORTEST_REACH = 0.1  # seconds


def set_pose(score: Score, time: float, part: str, pose: ArrayLike) -> Score:
    score.check_time(time)
    channels = channels_of(part)
    goal = Cue(0, 1, part, Posture.name).numbers(pose)
    if goal.shape != channels.shape or not np.isfinite(goal).all():
        raise InputError(f"A pose of {part} is {len(channels)} numbers.")
    keys = [index for index, cue in enumerate(score.cues) if _is_key(cue, part, score.start)]
    for index in reversed([index for index in keys if abs(_time_of(score.cues[index]) - time) < _SAME_KEY]):
        score = delete_cue(score, index)

    at = np.array([time])
    beneath = play(replace(score, cues=tuple(cue for cue in score.cues if not cue.add)), at).values[0, channels]
    goal = goal - (play(score, at).values[0, channels] - beneath)
    others = [_time_of(cue) for cue in score.cues if _is_key(cue, part, score.start)]
    seconds = 0.3 + 0.15 * float(np.linalg.norm(goal - beneath))
    start = tidy(round(max(time - seconds, score.start, *(other for other in others if other < time)), 4))
    if time - score.start < _SHORTEST_REACH:
        opening = Cue(
            score.start, tidy(score.start + _SHORTEST_REACH), part, Posture.name, {"pose": rounded_list(goal, 3)}
        )
        return add_cue(score, opening)
    keyed = add_cue(score, Cue(start, tidy(time), part, Reach.name, {"to": rounded_list(goal, 3)}))
    return _with_later_keys_on_top(keyed, part, time)


def _is_key(cue: Cue, part: str, opening: float) -> bool:
    if cue.part != part or cue.add:
        return False
    if cue.primitive == Posture.name:
        return cue.start == opening and abs(cue.duration - _SHORTEST_REACH) < 1e-6
    return cue.primitive == Reach.name and cue.parameters.keys() <= {"to", "stiffness", "tempo"}


def _time_of(key: Cue) -> float:
    return key.start if key.primitive == Posture.name else key.end


def _with_later_keys_on_top(score: Score, part: str, time: float) -> Score:
    """A key that follows soon must still be met, so it starts from the new one and lies over that one's fade."""
    top = max(cue.layer for cue in score.cues)
    cues = list(score.cues)
    later = [
        i for i, cue in enumerate(cues) if cue.layer and _is_key(cue, part, score.start) and cue.end > time + _SAME_KEY
    ]
    for layer, index in enumerate(sorted(later, key=lambda index: cues[index].end), top + 1):
        cues[index] = replace(cues[index], start=max(cues[index].start, tidy(time)), layer=layer)
    return replace(score, cues=tuple(cues))
