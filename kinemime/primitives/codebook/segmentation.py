"""Finds the holds and the rhythms in one part's movement, by merging neighbouring windows that match alike."""

import statistics
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.primitives.codebook.cut_points import turning_points
from kinemime.primitives.codebook.innate_codebook import CIRCLE, HOLD, Matches, classify, confidence
from kinemime.primitives.innate import posture

HOLD_WINDOW = 0.8  # seconds
STILLNESS = 0.3  # a hold's spread, as a share of the tolerance
RHYTHM_WINDOWS = (0.8, 1.6, 3.2, 6.4, 12.8)

_SHORTEST_HOLD = 1.0
_LONGEST_MERGE = 120.0  # each merge checks the whole hold again
_FEWEST_SWINGS = 4  # two cycles
_LIKE_FREQUENCY = 1.4
_STRAYING = 0.8  # of a swing


class Hold(NamedTuple):
    first: int
    last: int
    confidence: float


class Rhythm(NamedTuple):
    first: int
    last: int
    cycles: Array  # counted at each of its frames
    confidence: float


def is_rhythm(matches: Matches, lengths: Array, tolerance: float) -> NDArray[np.bool_]:
    return (
        (matches.shape >= CIRCLE)
        & (matches.frequency * lengths > 1.4)
        & (matches.similarity > 0.72)
        & (matches.spread > tolerance)
    )


def _windows(time: Array, length: float, overlap: int) -> tuple[Array, Array]:
    """Starts and lengths that cover the time from end to end."""
    spare = time[-1] - time[0] - length
    if spare < -length / 2:
        return np.empty(0), np.empty(0)
    starts = time[0] + np.linspace(0, max(spare, 0), 1 + int(np.ceil(max(spare, 0) * overlap / length)))
    return starts, np.full(len(starts), length + min(spare, 0))


def find_holds(time: Array, values: Array, tolerance: float) -> list[Hold]:
    def is_held(span: slice) -> bool:
        return posture.match(time[span], values[span], tolerance) is not None

    starts, lengths = _windows(time, HOLD_WINDOW, overlap=4)
    matches = classify(time, values, starts, lengths, STILLNESS * tolerance)
    holds: list[Hold] = []
    for a, b in runs(matches.shape == HOLD):
        first, last = np.searchsorted(time, (starts[a] - 1e-9, starts[b] + lengths[b] - 1e-9)).tolist()
        sure = confidence(matches.similarity[a : b + 1].mean(), b + 1 - a)
        if holds and time[first] - time[holds[-1].first] < _LONGEST_MERGE and is_held(slice(holds[-1].first, last + 1)):
            holds[-1] = holds[-1]._replace(last=last)
        elif is_held(slice(first, last + 1)):
            holds.append(Hold(first, last, sure))
    return [hold for hold in holds if time[hold.last] - time[hold.first] >= _SHORTEST_HOLD]


def find_rhythms(time: Array, path: Array, tolerance: float, fewest_cycles: float) -> list[Rhythm]:
    """The longest first. They may overlap, being found at several time scales."""
    found: list[Rhythm] = []
    for length in RHYTHM_WINDOWS:
        starts, lengths = _windows(time, length, overlap=3)
        if not len(starts):
            break
        matches = classify(time, path, starts, lengths, STILLNESS * tolerance)
        for a, b in _runs_of_one_frequency(matches.frequency, is_rhythm(matches, lengths, tolerance)):
            period = 1 / statistics.median(matches.frequency[a : b + 1].tolist())
            if starts[b] + lengths[b] - starts[a] < (fewest_cycles - 0.5) * period:
                continue
            sure = confidence(matches.similarity[a : b + 1].mean(), b + 1 - a)
            found += _steady_swings(time, path, (starts[a], starts[b] + lengths[b]), period, sure)
    return sorted(found, key=lambda rhythm: (rhythm.cycles[0] - rhythm.cycles[-1], rhythm.first))


def _runs_of_one_frequency(frequency: Array, chosen: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    alike = np.abs(np.log((frequency[1:] + 1e-9) / (frequency[:-1] + 1e-9))) <= np.log(_LIKE_FREQUENCY)
    joined = chosen[1:] & chosen[:-1] & alike
    firsts = np.flatnonzero(chosen & np.append(True, ~joined))
    lasts = np.flatnonzero(chosen & np.append(~joined, True))
    return zip(firsts.tolist(), lasts.tolist(), strict=True)


def _steady_swings(time: Array, path: Array, span: tuple[float, float], period: float, sure: float) -> Iterator[Rhythm]:
    """Cut a matched span at its turning points, keeping the swings of about the usual size and pace."""
    before, begin, end, after = np.searchsorted(time, (span[0] - 2 * period, *span, span[1] + 2 * period)).tolist()
    matched = path[begin : end + 1 : max(1, int((end - begin) * period / (span[1] - span[0]) / 12))]
    steps = matched[1:] - matched[:-1]
    if len(steps) < 4:
        return
    energies, axes = np.linalg.eigh(steps.T @ steps)
    # Over half a period, a sine's root-mean-square steps add up to 1.11 times its swing.
    swing = np.sqrt(energies[-1] * len(steps)) * period / 2 / (span[1] - span[0]) / 1.11
    turns = before + turning_points(path[before : after + 1] @ axes[:, -1], 0.3 * swing)
    # A swing cut short by the take's edge does not tell the time.
    turns = turns[(turns > 0) & (turns < len(time) - 1)]
    if len(turns) < 3:
        return

    # A cycle comes back to where it began, at about the usual pace.
    points = path[turns]
    paces = (time[turns[1:]] - time[turns[:-1]]) / (period / 2)
    swings, strays = (np.linalg.norm(points[apart:] - points[:-apart], axis=1) for apart in (1, 2))
    usual = (paces > 0.4) & (paces < 1.9)
    for a, b in runs(usual[1:] & usual[:-1] & (strays < _STRAYING * np.maximum(swings[1:], swings[:-1]))):
        marks = time[turns[a : b + 3]]
        size = swings[a : b + 2].mean()
        pace = (marks[-1] - marks[0]) / (len(marks) - 1)
        first = int(turns[a])
        last = int(turns[b + 2])
        if marks[0] - time[0] < 1.3 * pace and _comes_back(time, path, 0, 2 * pace, size):
            first = 0
        if time[-1] - marks[-1] < 1.3 * pace and _comes_back(time, path, -1, -2 * pace, size):
            last = len(time) - 1
        if time[last] - time[first] >= (_FEWEST_SWINGS - 0.1) * pace:
            marks = np.concatenate([[marks[0] - 2 * pace], marks, [marks[-1] + 2 * pace]])
            counts = np.array([-2, *range(len(marks) - 2), len(marks) - 1]) / 2
            yield Rhythm(first, last, np.interp(time[first : last + 1], marks, counts), sure)


def _comes_back(time: Array, path: Array, frame: int, seconds: float, swing: float) -> bool:
    other = min(int(time.searchsorted(time[frame] + seconds)), len(time) - 1)
    return bool(np.linalg.norm(path[other] - path[frame]) < _STRAYING * swing)
