"""The cues of a part while it is out of view. They have a confidence of 0."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from kinemime.motion.channels import REST
from kinemime.primitives.cubic_path import State
from kinemime.primitives.cue import Cue, channels_of, nan_as_null, rounded_list
from kinemime.primitives.innate.posture import Posture
from kinemime.primitives.innate.reach import Reach, without_origin
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.occlusion import CARRY_SECONDS, EASE_SECONDS, HOLD_SECONDS
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

_QUICKEST_EASE = 0.01  # seconds


def resting(part: str, start: float, end: float) -> Cue:
    return Cue(round(start, 4), round(float(end), 4), part, Posture.name, {"ease": EASE_SECONDS}, 0.0)


def while_unseen(part: str, lost: float | None, begin: float, found: Cue) -> Iterator[Cue]:
    """Hold, ease to rest, and reach back in time for the cue where the part is seen again."""
    since = round(float(begin), 4) if lost is None else lost
    if found.start - since < CARRY_SECONDS / 2:
        return
    returning = round(max(since, found.start - EASE_SECONDS), 4)
    if lost is not None and returning > lost + HOLD_SECONDS + 0.01:
        yield resting(part, lost + HOLD_SECONDS, returning)
    if not part.endswith("contacts"):
        rest = REST[channels_of(part)]
        goal = INNATE[found.primitive].play(found, State.still(rest)).values[0]
        to = nan_as_null(rounded_list(goal, 4))
        # Where a body stands before it is first seen is where it is then found, not the origin.
        origin = {"from": to} if lost is None and part == "root" else {}
        yield Cue(
            since if origin else returning,
            found.start,
            part,
            Reach.name,
            {**origin, "to": to, "ending": "through"},
            0.0,
        )


def with_unseen_cues_cut(score: Score) -> Score:
    """The same movement, with these cues too cut where moves meet. The others were fitted to end there."""
    borders = [move.start for move in score.moves[1:]]
    crossed = {
        index: inner
        for index, cue in enumerate(score.cues)
        if not cue.confidence
        and (inner := borders[bisect_right(borders, cue.start + 1e-3) : bisect_left(borders, cue.end - 1e-3)])
    }
    if not crossed:
        return score
    parts = {part for index in crossed for part in score.cues[index].parts}
    own = tuple(cue for cue in score.cues if not (cue.add or parts.isdisjoint(cue.parts)))
    poses = dict(zip(borders, play(replace(score, cues=own), np.array(borders)).values, strict=True))
    cues = [cue for index, cue in enumerate(score.cues) if index not in crossed]
    for index, inner in crossed.items():
        cue = score.cues[index]
        for start, end in pairwise([cue.start, *inner, cue.end]):
            piece = replace(cue if start == cue.start else without_origin(cue), start=start, end=end)
            if cue.primitive == Posture.name:
                ease = max(round(cue.start + EASE_SECONDS - start, 4), _QUICKEST_EASE)
                piece = replace(piece, parameters={"ease": ease})
            elif end < cue.end:
                # Free channels stay free.
                pose = poses[end][channels_of(cue.part)] + 0 * cue.numbers(cue.parameters["to"])
                piece = replace(piece, parameters=piece.parameters | {"to": nan_as_null(rounded_list(pose, 4))})
            cues.append(piece)
    return replace(score, cues=tuple(sorted(cues, key=lambda cue: cue.start)))
