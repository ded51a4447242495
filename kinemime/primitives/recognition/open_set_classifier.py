"""Open-set classification of a window: the nearest gesture of a library, and the probability that it is right."""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.learned_codebook import LEAST_DISTANCE, LEAST_IN_VIEW, Match
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.passes import phase_along

ACCEPT_CONFIDENCE = 0.5  # the confidence from which a movement is called by its name

SLOWEST = 2.8  # times its learned duration: half the tempo, by someone who is slow anyway

WEIGHTS_FILE = Path(__file__).with_name("open_set_weights.json")

_LEAST_PROGRESS = 0.35  # of a gesture, that a window must go through
_LEAST_OF_SEQUENCE = 0.75  # less of a sequence is better named by its moves
_CLOSED_SHARPNESS = 12.0  # where it must be one of the codewords, the odds are the ratio of costs to this power
_LEAST_MOVEMENT = 0.02
_RUNNERS_UP = 4
_FARTHEST_RUNNER_UP = 2.0  # times the distance of ordinary movement; it also stands in for those that a library lacks
_WHOLE_RHYTHM = 1.5  # cycles that are as good evidence as a whole discrete gesture
# The prior odds that a movement is one of the library's. Whoever teaches few gestures mostly does other things.
_ODDS_OF_ONE = 0.05
_ODDS_EXPONENT = 1.75  # of the number of gestures
_MOST_ODDS = 2.0


class Evidence(NamedTuple):
    """The terms of the logistic model of confidence. All but the last are logarithms."""

    own_spread: float  # the window's distance from the gesture, over that expected of another showing
    ordinary: float  # the distance of the nearest ordinary movement, over the gesture's
    runner_up: float  # the same for the nearest alternative, be it another gesture or ordinary movement
    runners_up: float  # the same for the mean of the next few gestures
    rarity: float  # the distance of the nearest ordinary movement itself
    prior: float  # the odds that a movement is one of the library's
    progress: float  # the share of the gesture that has been seen
    constant: float = 1.0


@dataclass(frozen=True, eq=False)
class Classification:
    gesture: Gesture  # the nearest, whether or not it is near enough
    confidence: float
    states: Integers  # of its codeword, that the window's samples take
    moves: bool  # whether the window shows any movement to speak of
    pace: float  # as a multiple of the gesture's own
    in_tempo: bool  # whether the window goes through enough of the gesture, at a pace that could be it
    share_seen: float  # of the gesture
    evidence: Evidence | None  # None in a closed set, and where the window cannot be the gesture


def classify_window(
    library: Library, window: Window, *, closed_set: bool = False, unfinished: bool = False
) -> Classification:
    """With `closed_set` the confidence takes it for granted that the movement is one of the library's."""
    match = library.codebook.match(window, unfinished=unfinished)
    word = int(match.words[0])
    gesture = library.gestures[word]
    states = match.paths[0] - library.codebook.starts[word]
    progress, seconds = _progress(gesture, window, states)
    pace = progress * gesture.primitive.duration / max(seconds, 1e-3)
    least = _LEAST_OF_SEQUENCE if gesture.sequence and not unfinished else _LEAST_PROGRESS
    in_tempo = progress >= least and 1 / SLOWEST <= pace <= SLOWEST
    whole = _WHOLE_RHYTHM if gesture.primitive.rhythmic else float(gesture.phases[-1] - gesture.phases[0])
    share_seen = progress / max(whole, progress, 1e-6)
    is_rival = np.array([library.gestures[other].label != gesture.label for other in match.words])
    confidence = 0.0
    evidence = None
    if closed_set:
        odds = np.array(closed_set_odds(match))
        confidence = float(odds[~is_rival].sum() / odds.sum())
    elif in_tempo and match.movements[0] >= _LEAST_MOVEMENT and match.in_view[0] >= LEAST_IN_VIEW:
        distances = library.codebook.distances(match, window.seen)
        distance = float(distances[0])
        ordinary = library.ordinary_movement.least_distance(window, unfinished=unfinished)
        evidence = _evidence(library, word, distance, distances[is_rival].tolist(), ordinary, share_seen)
        log_odds = sum(weight * term for weight, term in zip(_weights(unfinished), evidence, strict=True))
        confidence = 1 / (1 + math.exp(-log_odds))
        # Standing still is a counter-example in every library. Its misfit would be all of the window's movement.
        confidence /= 1 + max(float(match.misfits[0] / match.movements[0]), 0.0) ** _CLOSED_SHARPNESS
        if library.counter_examples:
            counter = library.counter_codebook.least_distance(window, unfinished=unfinished)
            confidence /= 1 + (distance / counter) ** _CLOSED_SHARPNESS
    moves = bool(match.movements.max() >= _LEAST_MOVEMENT)
    return Classification(gesture, confidence, states, moves, pace, in_tempo, share_seen, evidence)


def closed_set_odds(match: Match) -> list[float]:
    costs = match.costs.tolist()
    return [((costs[0] + LEAST_DISTANCE) / (cost + LEAST_DISTANCE)) ** _CLOSED_SHARPNESS for cost in costs]


def known_share(gestures: int) -> float:
    """The prior probability that a movement is one of a library's, which holds so many gestures."""
    odds = min(_ODDS_OF_ONE * gestures**_ODDS_EXPONENT, _MOST_ODDS)
    return float(odds / (1 + odds))


def _progress(gesture: Gesture, window: Window, states: Integers) -> tuple[float, float]:
    """How far the window goes through the gesture or round its cycle, and in how many seconds."""
    if not gesture.primitive.rhythmic:
        return float(gesture.phases[states[-1]] - gesture.phases[states[0]]), window.duration
    phase = phase_along(gesture.codeword, gesture.phases, states)
    looping = np.isfinite(phase).nonzero()[0]
    if not len(looping):
        return 0.0, window.duration
    return float(phase[looping[-1]] - phase[looping[0]]), float(window.time[looping[-1]] - window.time[looping[0]])


def _evidence(
    library: Library, word: int, distance: float, others: list[float], ordinary: float, share_seen: float
) -> Evidence:
    farthest = _FARTHEST_RUNNER_UP * ordinary
    runners_up = [min(other, farthest) for other in others] + [farthest] * (_RUNNERS_UP - len(others))
    known = known_share(len(library))
    return Evidence(
        own_spread=math.log(distance / library.expected_distance(word)),
        ordinary=math.log(ordinary / distance),
        runner_up=math.log(min(ordinary, *runners_up) / distance),
        runners_up=math.log(sum(runners_up) / len(runners_up) / distance),
        rarity=math.log(ordinary),
        prior=math.log(known / (1 - known)),
        progress=math.log(share_seen),
    )


@cache
def _weights(unfinished: bool) -> Evidence:
    return Evidence(**json.loads(WEIGHTS_FILE.read_text("utf-8"))["unfinished" if unfinished else "finished"])
