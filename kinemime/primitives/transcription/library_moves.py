"""Gives moves the names of a library's gestures, and finds each performance of those within its move."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinemime.common.progress import Progress
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.cue import channels_of
from kinemime.primitives.learned.examples import between
from kinemime.primitives.learned.library import Library
from kinemime.primitives.recognition.move_names import STILL
from kinemime.primitives.recognition.moves import find_moves
from kinemime.primitives.recognition.offline_recognizer import Segment, find_gestures, recognize_features
from kinemime.primitives.recognition.open_set_classifier import SLOWEST, classify_window
from kinemime.primitives.score.move import Move

_MIN_CONFIDENCE = 0.9  # for a move to be one performance as a whole
_LEAST_CONFIDENCE = 0.75  # for a name to be written into a score
_FEWEST_FRAMES = 10
_SHORTEST_RUN = 2.0  # seconds
_LEAST_OVERLAP = 0.3  # seconds


def named_moves(features: Features, library: Library, progress: Progress) -> tuple[Move, ...]:
    """What recognition names, with a sequence as its steps. A move that is left is then tried as a whole."""
    if len(features.time) < _FEWEST_FRAMES:
        return find_moves(features)
    unnamed = find_moves(features)
    segments = recognize_features(features, library, progress=progress).segments
    known = [move for segment in segments for move in _known_spans(features, library, segment, unnamed)]
    moves = find_moves(features, known) if known else unnamed
    taken = {STILL, *(move.name for move in known)}
    wholes = [
        replace(move, name=library[whole.label or ""].label)
        for move in moves
        if move.name not in taken and (whole := _as_a_whole(between(features, move.start, move.end), library))
    ]
    return find_moves(features, sorted([*known, *wholes], key=lambda move: move.start)) if wholes else moves


def _known_spans(features: Features, library: Library, segment: Segment, unnamed: Sequence[Move]) -> list[Move]:
    """Recognition is sure of a name sooner than of where it ends, so the take's own moves have a say in that."""
    if segment.label is None or (segment.confidence or 0.0) < _LEAST_CONFIDENCE:
        return []
    if segment.steps:
        return _spans_of_steps(features, library, segment.steps, unnamed)
    runs = [move for move in unnamed if _overlap(move, segment) > _SHORTEST_RUN]
    if len(runs) < 2 or not library[segment.label].primitive.rhythmic:
        return [Move(segment.start, segment.end, segment.label)]
    # A rhythm's codeword can loop on through the next exercise.
    found = ((run, recognize_features(between(features, run.start, run.end), library)) for run in runs)
    return [
        Move(max(run.start, segment.start), min(run.end, segment.end), segment.label)
        for run, own in found
        if own.label == segment.label and own.confidence >= _LEAST_CONFIDENCE
    ]


def _spans_of_steps(
    features: Features, library: Library, steps: Sequence[Segment], unnamed: Sequence[Move]
) -> list[Move]:
    """Each step of a sequence names the move in which its parts move most. Its span also holds what lay between."""
    spans = []
    claims = []
    for index, aligned in enumerate(steps):
        gesture = library[aligned.label or ""]
        longest = SLOWEST * gesture.primitive.duration
        step = replace(aligned, end=min(aligned.end, aligned.start + longest))
        moves = [move for move in unnamed if _overlap(move, step) > _LEAST_OVERLAP and move.duration < longest]
        if not moves:
            spans.append(Move(step.start, step.end, gesture.name))
        for move in moves:
            values = between(features, max(move.start, step.start), min(move.end, step.end)).values
            travel = np.nansum(np.abs(np.diff(values[:, channels_of("+".join(gesture.parts))], axis=0)))
            claims.append((float(travel), index, replace(move, name=gesture.name, mirrored=False)))
    named: dict[int, Move] = {}
    for _, index, move in sorted(claims, key=lambda claim: -claim[0]):
        if index not in named and all(move.start != other.start for other in named.values()):
            named[index] = move
    return sorted([*spans, *named.values()], key=lambda move: move.start)


def _overlap(move: Move, segment: Segment) -> float:
    return min(move.end, segment.end) - max(move.start, segment.start)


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
