"""Gives a window a name from a library, or none, and says how likely that name is to be right."""

import math
from dataclasses import dataclass

import numpy as np

from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.passes import phase_along
from kinemime.primitives.recognition.alignment import Integers
from kinemime.primitives.recognition.codebook import Match
from kinemime.primitives.recognition.windows import Window

KNOWN = 0.5  # the confidence from which a movement is called by its name

SLOWEST = 2.8  # times its usual duration: half the tempo, by someone who is slow anyway

_LEAST_PROGRESS = 0.35
_CLOSED_SHARPNESS = 12.0  # where it must be a known gesture, the odds are the ratio of costs to this power
_FLOOR = 0.02  # no cost counts as lower: tracking is no better than this
_LEAST_MOVEMENT = 0.02
_LEAST_IN_VIEW = 0.3
# With few examples, a gesture's usual misfit leans on this share of its own spread, as if from two more examples.
_PRIOR_MISFIT, _PRIOR_EXAMPLES = 0.22, 2
# The log odds that a name is right, from `evidence`. They suppose that about one movement in four is unknown.
_ODDS = (0.8, 4.1, 2.7, -1.1, -1.6)
_UNFINISHED_ODDS = (-1.0, 4.2, 3.4, -0.6, -0.8)


@dataclass(frozen=True, eq=False)
class Naming:
    gesture: Gesture  # the nearest, whether or not it is near enough
    confidence: float
    states: Integers  # of its codeword, that the window's samples take
    moves: bool  # whether the window shows any movement to speak of
    pace: float  # as a multiple of the gesture's own
    in_tempo: bool  # whether the window goes through enough of the gesture, at a pace that could be it


def name_window(library: Library, window: Window, *, closed_set: bool = False, unfinished: bool = False) -> Naming:
    """With `closed_set` the confidence takes it for granted that the movement is one of the library's."""
    match = library.codebook.match(window, unfinished=unfinished)
    word = int(match.words[0])
    gesture = library.gestures[word]
    if closed_set:
        confidence = 1 / sum(closed_set_odds(match))
    elif match.movements[0] < _LEAST_MOVEMENT or match.in_view[0] < _LEAST_IN_VIEW:
        confidence = 0.0
    else:
        weights = _UNFINISHED_ODDS if unfinished else _ODDS
        odds = sum(weight * sign for weight, sign in zip(weights, evidence(match, gesture), strict=True))
        confidence = 1 / (1 + math.exp(-odds))
    states = match.paths[0] - library.codebook.starts[word]
    progress, seconds = _progress(gesture, window, states)
    pace = progress * gesture.primitive.duration / max(seconds, 1e-3)
    in_tempo = progress >= _LEAST_PROGRESS and 1 / SLOWEST <= pace <= SLOWEST
    return Naming(gesture, confidence, states, bool(match.movements.max() >= _LEAST_MOVEMENT), pace, in_tempo)


def closed_set_odds(match: Match) -> list[float]:
    costs = match.costs.tolist()
    return [((costs[0] + _FLOOR) / (cost + _FLOOR)) ** _CLOSED_SHARPNESS for cost in costs]


def _progress(gesture: Gesture, window: Window, states: Integers) -> tuple[float, float]:
    """How far the window goes through the gesture or round its cycle, and in how many seconds."""
    if not gesture.primitive.rhythmic:
        return float(gesture.phases[states[-1]] - gesture.phases[states[0]]), window.duration
    phase = phase_along(gesture.codeword, gesture.phases, states)
    looping = np.flatnonzero(np.isfinite(phase))
    if not len(looping):
        return 0.0, window.duration
    return float(phase[looping[-1]] - phase[looping[0]]), float(window.time[looping[-1]] - window.time[looping[0]])


def evidence(match: Match, gesture: Gesture) -> tuple[float, ...]:
    """Logs of how much better the gesture fits than its nearest rival, than its rivals at large and than standing
    still, and of how much worse than it fits its own examples."""
    cost, *rivals = (match.costs + _FLOOR).tolist()
    misfit = float(match.misfits[0]) + _FLOOR
    still = (float(match.movements[0]) + _FLOOR) / misfit
    ratios = [min(rival / cost, still) for rival in rivals] + [still] * (4 - len(rivals))
    examples = len(gesture.examples) - 1
    usual = (examples * gesture.usual_misfit + _PRIOR_EXAMPLES * _PRIOR_MISFIT * match.spreads[0]) / (
        examples + _PRIOR_EXAMPLES
    )
    return (
        1.0,
        math.log(ratios[0]),
        math.log(sum(ratios) / len(ratios)),
        math.log(still),
        math.log(misfit / (usual + _FLOOR)),
    )
