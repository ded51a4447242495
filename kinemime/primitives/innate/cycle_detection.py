"""Finds the periodic spans of one part's path, for the oscillation primitive to fit.

Neighbouring windows that the innate codebook matches at one frequency are merged, and then cut at turning points.
"""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, repeat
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
    time: Array, path: Array, borders: Sequence[int], tolerance: float, fewest_cycles: float
) -> list[PeriodicSpan]:
    """The longest first. They may overlap, being found at several time scales, but none runs across a border."""
    edges = [0, *borders, len(time) - 1]
    starts, lengths, moves, continues = periodic_windows(tuple(time[edges].tolist()))
    matches = classify(time, path, starts, lengths, STILLNESS * tolerance)
    found: list[PeriodicSpan] = []
    for a, b in _runs_of_one_frequency(matches.frequency, is_periodic(matches, lengths, tolerance), continues):
        period = 1 / statistics.median(matches.frequency[a : b + 1].tolist())
        matched = starts[a], starts[b] + lengths[b]
        if matched[1] - matched[0] < (fewest_cycles - 0.5) * period:
            continue
        certainty = confidence(statistics.fmean(matches.similarity[a : b + 1].tolist()), b + 1 - a)
        first = edges[moves[a]]
        own = slice(first, edges[moves[a] + 1] + 1)
        for span in _steady_swings(time[own], path[own], matched, period, certainty):
            found.append(span._replace(first=first + span.first, last=first + span.last))
    return sorted(found, key=lambda span: (span.cycles[0] - span.cycles[-1], span.first))


@lru_cache(maxsize=4)  # all parts of a take have the same
def periodic_windows(edges: tuple[float, ...]) -> PeriodicWindows:
    """Windows of each length within each move, given the times at which moves begin and end."""
    rows = []
    for move, span in enumerate(pairwise(edges)):
        for length in PERIODIC_WINDOWS:
            starts, lengths = sliding_windows(np.array(span), length, overlap=3)
            rows += zip(starts.tolist(), lengths.tolist(), repeat(move), range(len(starts)), strict=False)
    starts, lengths, moves, places = np.array(rows).reshape(-1, 4).T.copy()
    return PeriodicWindows(starts, lengths, moves.astype(int).tolist(), places > 0)


def _runs_of_one_frequency(
    frequency: Array, chosen: NDArray[np.bool_], continues: NDArray[np.bool_]
) -> Iterable[tuple[int, int]]:
    if not chosen.any():
        return ()
    alike = np.abs(np.log((frequency[1:] + 1e-9) / (frequency[:-1] + 1e-9))) <= np.log(_SAME_FREQUENCY_RATIO)
    joined = chosen[1:] & chosen[:-1] & alike & continues[1:]
    firsts = np.flatnonzero(chosen & np.append(True, ~joined))
    lasts = np.flatnonzero(chosen & np.append(~joined, True))
    return zip(firsts.tolist(), lasts.tolist(), strict=True)


def _steady_swings(
    time: Array, path: Array, span: tuple[float, float], period: float, certainty: float
) -> Iterator[PeriodicSpan]:
    """Cut a matched span at its turning points, keeping the swings of about the matched size and period."""
    before, begin, end, after = np.searchsorted(time, (span[0] - 2 * period, *span, span[1] + 2 * period)).tolist()
    matched = path[begin : end + 1 : max(1, int((end - begin) * period / (span[1] - span[0]) / 12))]
    steps = matched[1:] - matched[:-1]
    if len(steps) < 4:
        return
    energies, axes = np.linalg.eigh(steps.T @ steps)
    # Over half a period, a sine's root-mean-square steps add up to 1.11 times its swing.
    swing = np.sqrt(energies[-1] * len(steps)) * period / 2 / (span[1] - span[0]) / 1.11
    turns = before + turning_points(path[before : after + 1] @ axes[:, -1], 0.3 * swing)
    # A swing cut short by the take's edge does not give the phase.
    turns = turns[(turns > 0) & (turns < len(time) - 1)]
    if len(turns) < 3:
        return

    # A cycle comes back to where it began, in about the matched period.
    points = path[turns]
    paces = (time[turns[1:]] - time[turns[:-1]]) / (period / 2)
    swings, closure_errors = (np.linalg.norm(points[apart:] - points[:-apart], axis=1) for apart in (1, 2))
    in_tempo = (paces > 0.4) & (paces < 1.9)
    for a, b in runs(
        in_tempo[1:] & in_tempo[:-1] & (closure_errors < _CLOSURE_SHARE * np.maximum(swings[1:], swings[:-1]))
    ):
        marks = time[turns[a : b + 3]]
        size = swings[a : b + 2].mean()
        pace = (marks[-1] - marks[0]) / (len(marks) - 1)
        first = int(turns[a])
        last = int(turns[b + 2])
        if marks[0] - time[0] < 1.3 * pace and _closes(time, path, 0, 2 * pace, size):
            first = 0
        if time[-1] - marks[-1] < 1.3 * pace and _closes(time, path, -1, -2 * pace, size):
            last = len(time) - 1
        if time[last] - time[first] >= (_FEWEST_SWINGS - 0.1) * pace:
            marks = np.concatenate([[marks[0] - 2 * pace], marks, [marks[-1] + 2 * pace]])
            counts = np.array([-2, *range(len(marks) - 2), len(marks) - 1]) / 2
            yield PeriodicSpan(first, last, np.interp(time[first : last + 1], marks, counts), certainty)


def _closes(time: Array, path: Array, frame: int, seconds: float, swing: float) -> bool:
    other = min(int(time.searchsorted(time[frame] + seconds)), len(time) - 1)
    return bool(np.linalg.norm(path[other] - path[frame]) < _CLOSURE_SHARE * swing)
