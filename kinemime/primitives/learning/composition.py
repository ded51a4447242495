"""Finds what is made of other gestures: sequences that recur, and superpositions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinemime.motion.channels import CHANNELS, HEADING, REST
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.examples import between
from kinemime.primitives.learned.library import Library
from kinemime.primitives.recognition.offline_recognizer import find_gestures
from kinemime.primitives.recognition.open_set_classifier import classify_window

_LONGEST_PAUSE = 1.5  # seconds between two moves of a sequence
_MIN_COOCCURRENCE = 0.65  # two moves belong together if each comes with the other at least this often
_MIN_CONFIDENCE = 0.7
_LIMB = np.array(
    [
        [c.startswith(side) and c.split(".")[0].endswith(("arm", "hand", "fingers")) for c in CHANNELS]
        for side in ("left", "right")
    ]
)


@dataclass(frozen=True)
class Token:
    """A stretch of a recording, with the name that it has been given."""

    take: int
    start: float
    end: float
    name: str = ""
    layers: tuple[str, ...] = ()
    is_example: bool = True  # whether its name is certain enough to learn from

    def of(self, takes: Sequence[Features]) -> Features:
        return between(takes[self.take], self.start, self.end)


Chain = tuple[tuple[str, ...], Token]


def recurring_sequences(tokens: Sequence[Token]) -> dict[tuple[str, ...], list[Token]]:
    """The longest runs of moves that keep coming in one order, with their spans.

    The most frequent pair of neighbours is joined again and again, as long as neither is often seen without the other.
    """
    chains: list[Chain] = []
    for token in tokens:
        if chains and chains[-1][0] == (token.name,) and _follows(chains[-1][1], token):
            chains[-1] = (chains[-1][0], replace(chains[-1][1], end=token.end))
        else:
            chains.append(((token.name,), token))
    while True:
        alone = Counter(moves for moves, _ in chains)
        pairs = Counter((a, b) for (a, first), (b, second) in pairwise(chains) if a != b and _follows(first, second))
        bound = [
            pair
            for pair, times in pairs.most_common()
            if times >= max(2, _MIN_COOCCURRENCE * max(map(alone.__getitem__, pair)))
        ]
        if not bound:
            break
        chains = _with_pair_joined(chains, bound[0])
    spans: dict[tuple[str, ...], list[Token]] = {}
    for moves, span in chains:
        spans.setdefault(moves, []).append(span)
    # Two moves fall together twice by chance.
    return {moves: own for moves, own in spans.items() if min(len(moves), len(own)) > 1 and len(moves) + len(own) > 4}


def _follows(first: Token, second: Token) -> bool:
    return first.take == second.take and second.start - first.end <= _LONGEST_PAUSE


def _with_pair_joined(chains: list[Chain], pair: tuple[tuple[str, ...], tuple[str, ...]]) -> list[Chain]:
    joined: list[Chain] = []
    for moves, span in chains:
        if joined and (joined[-1][0], moves) == pair and _follows(joined[-1][1], span):
            joined[-1] = (pair[0] + moves, replace(joined[-1][1], end=span.end))
        else:
            joined.append((moves, span))
    return joined


def layers_of(piece: Features, library: Library) -> tuple[str, ...]:
    """The gesture of an arm or two, and the gesture that the rest of the body does meanwhile; or nothing."""
    for arms in (*_LIMB, _LIMB.any(axis=0)):
        # Each layer is judged as if the other were not there.
        body = np.where(arms, np.nan, piece.values)
        limbs = np.where(arms | np.isnan(piece.values), piece.values, REST)
        limbs[:, HEADING] = 0.0
        results = [classify_window(library, Window.of(Features(piece.time, values))) for values in (limbs, body)]
        first, second = (result.gesture for result in results)
        if all(result.confidence >= _MIN_CONFIDENCE and result.in_tempo for result in results) and first is not second:
            whole = classify_window(library, Window.of(piece))
            # A gesture that is known as a whole is not two of its own parts.
            if whole.gesture in (first, second) or whole.gesture.layers or whole.confidence < _MIN_CONFIDENCE:
                return first.name, second.name
    return ()


def with_sequences_spelt_out(library: Library, names: Sequence[str]) -> Library:
    """Notes which of the named gestures run through the library's shorter ones, as a dance through its moves."""
    gestures = []
    for gesture in library.gestures:
        shorter = tuple(each for each in library.gestures if 2 * each.primitive.duration < gesture.primitive.duration)
        if gesture.name in names and len(shorter) > 1 and gesture.primitive.duration > 3:
            example = gesture.examples[-1]
            found = find_gestures(example, replace(library, gestures=shorter))
            moves = [each.label or "" for each in found]
            moves = [move for move, before in zip(moves, ["", *moves], strict=False) if move != before]
            if len(moves) > 1 and sum(each.end - each.start for each in found) > 0.6 * example.time[-1]:
                gesture = replace(gesture, sequence=tuple(moves))
        gestures.append(gesture)
    return replace(library, gestures=tuple(gestures))
