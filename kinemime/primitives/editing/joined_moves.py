"""Keeps the moves of joined scores true: every piece is in one, and two of one name are alike."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from kinemime.motion.channels import mirrored
from kinemime.motion.target import Target
from kinemime.primitives.cue import channels_of
from kinemime.primitives.player import Player
from kinemime.primitives.score.move import Move
from kinemime.primitives.score.score import Score

_MADE_UP = re.compile(r"move_\d+")
_CHANNELS = channels_of("arms+legs+trunk")
_SHARES = np.sort(np.arange(32) * 0.618034 % 1)  # of a move's time; golden steps cannot alias with a rhythm
_ALIKE = 1.0  # radians, over all those channels


def with_distinct_moves(scores: Sequence[Score]) -> Iterator[Score]:
    """Each take counts its made-up names from 1, so a later score's gets a new number unless it is the same move.

    A score with no moves becomes one, if others have any. Arranging or splitting would otherwise lose it.
    """
    taken = {move.name for score in scores for move in score.moves}
    if not taken or len(scores) == 1:
        yield from scores
        return
    free = (f"move_{number}" for number in count(1) if f"move_{number}" not in taken)
    meanings: dict[str, list[tuple[str, Target]]] = {}  # by a name as it came: the names given for it, and their poses
    for score in scores:
        if not score.moves and score.duration:
            yield replace(score, moves=(Move(score.start, score.end, next(free)),))
            continue
        names = {}
        for name, poses in _made_up_poses(score).items():
            known = meanings.setdefault(name, [])
            alike = next((given for given, others in known if _distance(poses, others) < _ALIKE), None)
            names[name] = alike or (next(free) if known else name)
            known += [] if alike else [(names[name], poses)]
        yield replace(score, moves=tuple(replace(move, name=names.get(move.name, move.name)) for move in score.moves))


def _made_up_poses(score: Score) -> dict[str, Target]:
    """From the longest move of each made-up name."""
    moves = sorted(score.moves, key=lambda move: move.duration)
    longest = {move.name: move for move in moves if _MADE_UP.fullmatch(move.name)}
    player = Player(score)
    return {name: player.play(move.start + move.duration * _SHARES) for name, move in longest.items()}


def _distance(one: Target, other: Target) -> float:
    """From each one's poses to the nearest of the other's. The shorter may be a part that a trim left of the longer."""
    short, long = sorted((one, other), key=lambda each: float(np.ptp(each.time)))
    covered = np.ptp(short.time) / np.ptp(long.time)
    distances = []
    for image in (long.values, mirrored(long.values)):
        apart = np.linalg.norm(short.values[:, None, _CHANNELS] - image[:, _CHANNELS], axis=-1)
        distances.append(max(apart.min(axis=1).mean(), covered * apart.min(axis=0).mean()))
    return float(min(distances))
