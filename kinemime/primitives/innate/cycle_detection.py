"""Finds the periodic spans of one part's path, for the oscillation primitive to fit.

Neighbouring windows that the innate codebook matches at one frequency are merged, and then cut at turning points.
"""

import math
import statistics
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.primitives.codebook.cut_points import turning_points
from kinemime.primitives.codebook.innate_codebook import (
    PERIODIC_WINDOWS,
    STILLNESS,
    classify,
    confidence,
    is_periodic,
    sliding_windows,
)

_FEWEST_SWINGS = 4  # a swing is half a cycle
_SAME_FREQUENCY_RATIO = 1.4
_CLOSURE_SHARE = 0.8  # of a swing: how far from its start a cycle may end


class PeriodicSpan(NamedTuple):
    first: int
    last: int
    cycles: Array  # counted at each of its frames
    confidence: float


class PeriodicWindows(NamedTuple):
    starts: Array  # seconds
    lengths: Array
    moves: list[int]  # the one that each lies in
    continues: NDArray[np.bool_]  # it is the window before, slid on


def find_periodic_spans(
    time: Array, path: Array, borders: Sequence[int], tolerance: float, fewest_cycles: float, overlap: int
) -> list[PeriodicSpan]:
    """The longest first. They may overlap, being found at several time scales, but none runs across a border."""
    edges = [0, *borders, len(time) - 1]
    starts, lengths, moves, continues = periodic_windows(tuple(time[edges].tolist()), overlap)
    matches = classify(time, path, starts, lengths, STILLNESS * tolerance)
    by_move: list[list[PeriodicSpan]] = [[] for _ in edges]
    for a, b in _runs_of_one_frequency(matches.frequency, is_periodic(matches, lengths, tolerance), continues):
        period = 1 / statistics.median(matches.frequency[a : b + 1].tolist())
        matched = starts.item(a), starts.item(b) + lengths.item(b)
        if matched[1] - matched[0] < (fewest_cycles - 0.5) * period:
            continue
        # A rhythm shows at several time scales. Where an earlier one has found all of it, this one adds nothing.
        found = by_move[moves[a]]
        if any(_covers(time, span, matched, period) for span in found):
            continue
        certainty = confidence(statistics.fmean(matches.similarity[a : b + 1].tolist()), b + 1 - a)
        first = edges[moves[a]]
        own = slice(first, edges[moves[a] + 1] + 1)
        for span in _steady_swings(time[own], path[own], matched, period, fewest_cycles, certainty):
            found.append(span._replace(first=first + span.first, last=first + span.last))
    return sorted(chain(*by_move), key=lambda span: (span.cycles[0] - span.cycles[-1], span.first))


@lru_cache(maxsize=4)  # all parts of a take have the same
def periodic_windows(edges: tuple[float, ...], overlap: int) -> PeriodicWindows:
    """Windows of each length within each move, given the times at which moves begin and end."""
    rows: list[tuple[float, float, int, int]] = []
    for move, span in enumerate(pairwise(edges)):
        for length in PERIODIC_WINDOWS:
            if span[1] - span[0] < length / 2:
                break
            starts, lengths = sliding_windows(np.array(span), length, overlap)
            rows += zip(starts.tolist(), lengths.tolist(), repeat(move), range(len(starts)), strict=False)
    starts, lengths, moves, places = np.array(rows).reshape(-1, 4).T.copy()
    return PeriodicWindows(starts, lengths, moves.astype(int).tolist(), places > 0)


def _runs_of_one_frequency(
    frequency: Array, chosen: NDArray[np.bool_], continues: NDArray[np.bool_]
) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    hertz = frequency.tolist()
    for window in chosen.nonzero()[0].tolist():
        is_next = found and found[-1][1] == window - 1 and continues[window]
        if is_next and 1 / _SAME_FREQUENCY_RATIO <= hertz[window] / hertz[window - 1] <= _SAME_FREQUENCY_RATIO:
            found[-1] = found[-1][0], window
        else:
            found.append((window, window))
    return found


def _steady_swings(
    time: Array, path: Array, span: tuple[float, float], period: float, fewest_cycles: float, certainty: float
) -> Iterator[PeriodicSpan]:
    """Cut a matched span at its turning points, keeping the swings of about the matched size and period."""
    before, begin, end, after = time.searchsorted((span[0] - 2 * period, *span, span[1] + 2 * period)).tolist()
    matched = path[begin : end + 1 : max(1, int((end - begin) * period / (span[1] - span[0]) / 12))]
    if len(matched) < 5:
        return
    # Over half a period, a sine's root-mean-square steps add up to 1.11 times its swing.
    steps_a_swing = (len(matched) - 1) * period / 2 / (span[1] - span[0]) / 1.11
    turns = turning_points(path[before : after + 1], matched, 0.3 * steps_a_swing)
    # A swing cut short by the take's edge does not give the phase.
    frames = [before + turn for turn in turns if 0 < before + turn < len(time) - 1]
    if len(frames) < max(3, 2 * fewest_cycles - 2):
        return

    # A cycle comes back to where it began, in about the matched period.
    points = path[frames].tolist()
    times = time[frames].tolist()
    swings = list(map(math.dist, points, points[1:]))
    in_tempo = [0.4 < (later - earlier) / (period / 2) < 1.9 for earlier, later in pairwise(times)]
    is_cycle = [
        all(in_tempo[turn : turn + 2]) and closure_error < _CLOSURE_SHARE * max(swings[turn : turn + 2])
        for turn, closure_error in enumerate(map(math.dist, points, points[2:]))
    ]
    for a, b in runs(np.array(is_cycle)):
        marks = times[a : b + 3]
        size = statistics.fmean(swings[a : b + 2])
        pace = (marks[-1] - marks[0]) / (len(marks) - 1)
        first = frames[a]
        last = frames[b + 2]
        if marks[0] - time.item(0) < 1.3 * pace and _closes(time, path, 0, 2 * pace, size):
            first = 0
        if time.item(-1) - marks[-1] < 1.3 * pace and _closes(time, path, -1, -2 * pace, size):
            last = len(time) - 1
        if time.item(last) - time.item(first) >= (max(_FEWEST_SWINGS, 2 * fewest_cycles - 1) - 0.1) * pace:
            counts = [-1.0, *(turn / 2 for turn in range(len(marks))), (len(marks) + 1) / 2]
            cycles = np.interp(time[first : last + 1], [marks[0] - 2 * pace, *marks, marks[-1] + 2 * pace], counts)
            yield PeriodicSpan(first, last, cycles, certainty)


def _covers(time: Array, span: PeriodicSpan, matched: tuple[float, float], period: float) -> bool:
    start = time.item(span.first)
    end = time.item(span.last)
    ratio = (end - start) / (span.cycles.item(-1) - span.cycles.item(0)) / period
    is_within = start - period < matched[0] and matched[1] < end + period
    return is_within and 1 / _SAME_FREQUENCY_RATIO < ratio < _SAME_FREQUENCY_RATIO


def _closes(time: Array, path: Array, frame: int, seconds: float, swing: float) -> bool:
    other = min(int(time.searchsorted(time[frame] + seconds)), len(time) - 1)
    return math.dist(path[other].tolist(), path[frame].tolist()) < _CLOSURE_SHARE * swing
