"""Saves a move of a score into a library."""

from pathlib import Path

import numpy as np

from kinemime.motion.channels import mirrored
from kinemime.motion.features import Features
from kinemime.pipeline.learn.from_files import teach_all
from kinemime.pipeline.performance import as_score
from kinemime.primitives.learned.library import Library
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score

_FPS = 30


def teach_move(
    library: Library | Path | str | None, score: Score | Path | str, number: int, name: str | None = None
) -> Library:
    """Adds a score's move, counted from 1, to the gesture of this name, which may be new. By default it is the move's.

    The move is learned as it plays, with its edits. Under its own name, a mirrored move is turned back first.
    """
    score = as_score(score)
    move = score.move(number)
    target = play(score, np.linspace(move.start, move.end, round(move.duration * _FPS) + 1))
    values = np.where(target.presence > 0.5, target.values, np.nan)
    name = name or move.name
    values = mirrored(values) if move.mirrored and name == move.name else values
    return teach_all(None if library is None else Library.load(library), name, [Features(target.time, values)])
