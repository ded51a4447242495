"""Gives moves the names of a library's gestures, and finds each performance of those within its move."""

from collections.abc import Sequence
from dataclasses import replace

from kinemime.common.progress import Progress
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.examples import between
from kinemime.primitives.learned.library import Library
from kinemime.primitives.recognition.move_names import STILL
from kinemime.primitives.recognition.moves import find_moves
from kinemime.primitives.recognition.offline_recognizer import Segment, find_gestures, recognize_features
from kinemime.primitives.recognition.open_set_classifier import classify_window
from kinemime.primitives.score.move import Move

_MIN_CONFIDENCE = 0.9  # for a move to be one performance as a whole
_FEWEST_FRAMES = 10


def named_moves(features: Features, library: Library, progress: Progress) -> tuple[Move, ...]:
    """What recognition names, with a sequence as its steps. A move that is left is then tried as a whole."""
    if len(features.time) < _FEWEST_FRAMES:
        return find_moves(features)
    segments = recognize_features(features, library, progress=progress).segments
    known = [
        Move(each.start, each.end, each.label) for whole in segments for each in whole.steps or (whole,) if each.label
    ]
    moves = find_moves(features, known)
    taken = {STILL, *(move.name for move in known)}
    wholes = [
        replace(move, name=library[whole.label or ""].label)
        for move in moves
        if move.name not in taken and (whole := _as_a_whole(between(features, move.start, move.end), library))
    ]
    return find_moves(features, sorted([*known, *wholes], key=lambda move: move.start)) if wholes else moves


def performances(
    features: Features, library: Library, moves: Sequence[Move], progress: Progress
) -> list[tuple[Move, Segment]]:
    """Each under the name of the primitive that is nearest to it, with the move that it lies in."""
    found = []
    for move in moves:
        own = between(features, move.start, move.end)
        if move.name in library and len(own.time) >= _FEWEST_FRAMES:
            whole = _as_a_whole(own, library)
            found += [(move, each) for each in ([whole] if whole else find_gestures(own, library, progress=progress))]
    return found


def _as_a_whole(features: Features, library: Library) -> Segment | None:
    if len(features.time) < _FEWEST_FRAMES:
        return None
    result = classify_window(library, Window.of(features))
    whole = Segment(float(features.time[0]), float(features.time[-1]), result.gesture.name, result.confidence)
    return whole if result.confidence >= _MIN_CONFIDENCE and result.in_tempo else None
