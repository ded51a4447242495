"""Open-set classification of a window: the nearest gesture of a library, and the probability that it is right."""

import math
from dataclasses import dataclass

import numpy as np

from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.learned_codebook import Match
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.passes import phase_along

ACCEPT_CONFIDENCE = 0.5  # the confidence from which a movement is called by its name

SLOWEST = 2.8  # times its learned duration: half the tempo, by someone who is slow anyway

_LEAST_PROGRESS = 0.35  # of a gesture, that a window must go through
_LEAST_OF_SEQUENCE = 0.75  # less of a sequence is better named by its moves
_CLOSED_SHARPNESS = 12.0  # where it must be a known gesture, the odds are the ratio of costs to this power
_FLOOR = 0.02  # no cost counts as lower: tracking is no better than this
_LEAST_MOVEMENT = 0.02
_LEAST_IN_VIEW = 0.3
# With few examples, a gesture's mean misfit leans on this share of its own spread, as if from two more examples.
_PRIOR_MISFIT = 0.22
_PRIOR_EXAMPLES = 2
_MISFIT_SHARE = 0.3  # what a misfit counts beside a disagreement in direction
# Logistic weights on `_evidence`. They assume that about one movement in four is unknown.
_ODDS = (0.25, 4.7, 2.8, -1.6, -3.0)
_UNFINISHED_ODDS = (-0.8, 3.0, 3.1, -1.0, -1.5)


@dataclass(frozen=True, eq=False)
class Classification:
    gesture: Gesture  # the nearest, whether or not it is near enough
    confidence: float
    states: Integers  # of its codeword, that the window's samples take
    moves: bool  # whether the window shows any movement to speak of
    pace: float  # as a multiple of the gesture's own
    in_tempo: bool  # whether the window goes through enough of the gesture, at a pace that could be it


def classify_window(
    library: Library, window: Window, *, closed_set: bool = False, unfinished: bool = False
) -> Classification:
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
        odds = sum(weight * term for weight, term in zip(weights, _evidence(library, window, match), strict=True))
        confidence = 1 / (1 + math.exp(-odds))
    states = match.paths[0] - library.codebook.starts[word]
    progress, seconds = _progress(gesture, window, states)
    pace = progress * gesture.primitive.duration / max(seconds, 1e-3)
    least = _LEAST_OF_SEQUENCE if gesture.sequence and not unfinished else _LEAST_PROGRESS
    in_tempo = progress >= least and 1 / SLOWEST <= pace <= SLOWEST
    return Classification(gesture, confidence, states, bool(match.movements.max() >= _LEAST_MOVEMENT), pace, in_tempo)


def closed_set_odds(match: Match) -> list[float]:
    costs = match.costs.tolist()
    return [((costs[0] + _FLOOR) / (cost + _FLOOR)) ** _CLOSED_SHARPNESS for cost in costs]


def _progress(gesture: Gesture, window: Window, states: Integers) -> tuple[float, float]:
    """How far the window goes through the gesture or round its cycle, and in how many seconds."""
    if not gesture.primitive.rhythmic:
        return float(gesture.phases[states[-1]] - gesture.phases[states[0]]), window.duration
    phase = phase_along(gesture.codeword, gesture.phases, states)
    looping = np.isfinite(phase).nonzero()[0]
    if not len(looping):
        return 0.0, window.duration
    return float(phase[looping[-1]] - phase[looping[0]]), float(window.time[looping[-1]] - window.time[looping[0]])


def _evidence(library: Library, window: Window, match: Match) -> tuple[float, ...]:
    """The features of the logistic model of confidence.

    They are a constant; the log ratios of the best and of the mean alternative's cost to this gesture's;
    the log ratio of its misfit to its own examples'; and one over the library's size, since few are easily beaten.
    The gesture was chosen by positions. Directions of movement vary less between people, so they weigh most here.
    """
    gesture = library.gestures[match.words[0]]
    misfit = float(match.misfits[0]) + _FLOOR
    directions = library.codebook.direction_errors(match, window.seen)
    cost, *alternatives = (match.costs - (1 - _MISFIT_SHARE) * match.misfits + directions + _FLOOR).tolist()
    still = (float(match.movements[0]) + _FLOOR) / misfit  # standing still is an alternative in every library
    ratios = [min(alternative / cost, still) for alternative in alternatives] + [still] * (4 - len(alternatives))
    examples = len(gesture.examples) - 1
    expected = (examples * gesture.mean_misfit + _PRIOR_EXAMPLES * _PRIOR_MISFIT * match.spreads[0]) / (
        examples + _PRIOR_EXAMPLES
    )
    return (
        1.0,
        math.log(min(ratios)),
        math.log(sum(ratios) / len(ratios)),
        math.log(misfit / (expected + _FLOOR)),
        1 / len(library),
    )
