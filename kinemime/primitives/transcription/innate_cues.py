"""Transcribes one part over one stretch in which it was seen: rhythms and holds first, then reaches between them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.primitives.codebook.attention import attended_path
from kinemime.primitives.codebook.cut_points import reach_cuts
from kinemime.primitives.codebook.innate_codebook import CIRCLE, HOLD, OSCILLATION, SHAPES, classify, confidence
from kinemime.primitives.codebook.segmentation import STILLNESS, Rhythm, find_holds, find_rhythms
from kinemime.primitives.cue import Cue, plain
from kinemime.primitives.innate import oscillation, posture
from kinemime.primitives.innate.cubic_path import Path, State
from kinemime.primitives.innate.oscillation_fit import fit_oscillation
from kinemime.primitives.innate.spline_fit import fit_spline

_JOIN_SECONDS = 0.2  # left between two holds or rhythms, for the reach that joins them
_ROUNDING_MARGIN = 0.985
_CAN_OSCILLATE = ("arm", "hand", "leg", "trunk", "head")


class _Placed(NamedTuple):
    first: int
    last: int
    cue: Cue
    path: Path


@dataclass(frozen=True, eq=False)
class Stretch:
    part: str
    time: Array
    values: Array  # (frames, seen channels)
    tolerance: float  # in the channels' own units

    @property
    def decimals(self) -> int:
        return max(3, int(np.ceil(-np.log10(self.tolerance / 20))))

    def cue(self, first: int, last: int, primitive: str, parameters: dict[str, Any], sure: float) -> Cue:
        start, end = (round(float(self.time[frame]), 4) for frame in (first, last))
        return Cue(start, max(end, round(start + 1e-3, 4)), self.part, primitive, parameters, sure)


def stretch_cues(stretch: Stretch) -> list[Cue]:
    """Cues whose numbers are for the seen channels only."""
    time = stretch.time
    values = stretch.values
    if (pose := posture.match(time, values, stretch.tolerance)) is not None:
        return [stretch.cue(0, -1, "posture", {"pose": plain(pose, stretch.decimals)}, 1.0)]

    path = attended_path(stretch.part, values)
    taken = np.zeros(len(time), np.bool_)
    placed = sorted([*_rhythms(stretch, path, taken), *_holds(stretch, taken)], key=lambda one: one.first)

    cues = [one.cue for one in placed]
    for before, after in pairwise([None, *placed, None]):
        first = before.last if before else 0
        last = after.first if after else len(time) - 1
        if last > first:
            between = replace(stretch, time=time[first : last + 1], values=values[first : last + 1])
            entry = before.path.last if before else None
            exit_ = after.path.first if after else None
            cues += _reaches(between, path[first : last + 1], entry, exit_)
    return sorted(cues, key=lambda cue: cue.start)


def _claim(time: Array, taken: NDArray[np.bool_], first: int, last: int) -> None:
    before, after = np.searchsorted(time, (time[first] - _JOIN_SECONDS, time[last] + _JOIN_SECONDS))
    taken[max(before - 1, 0) : after + 1] = True


def _rhythms(stretch: Stretch, path: Array, taken: NDArray[np.bool_]) -> Iterator[_Placed]:
    time = stretch.time
    values = stretch.values
    if not stretch.part.endswith(_CAN_OSCILLATE):
        return
    # A wave is worth naming even where reaches would be shorter; a wobble of the wrist is not.
    fewest_cycles, most_rows_a_cycle = (1.9, 4.0) if stretch.part.endswith("arm") else (3.4, 1.0)
    waiting = find_rhythms(time, path, stretch.tolerance, fewest_cycles)[::-1]
    tried = set()
    while waiting:
        rhythm = waiting.pop()
        for a, b in runs(~taken[rhythm.first : rhythm.last + 1]):
            first = rhythm.first + a
            last = rhythm.first + b
            cycles = rhythm.cycles[a : b + 1]
            if cycles[-1] - cycles[0] < fewest_cycles or (first, last) in tried:
                continue
            tried.add((first, last))
            span = slice(first, last + 1)
            most_rows = min(most_rows_a_cycle, 1.25 * (cycles[-1] - cycles[0]))
            fit = fit_oscillation(time[span], values[span], cycles, stretch.tolerance * _ROUNDING_MARGIN, most_rows)
            if fit is None:
                half = int(np.searchsorted(cycles, np.round(cycles[0] + cycles[-1]) / 2))
                waiting.append(Rhythm(first + half, last, cycles[half:], rhythm.confidence))
                waiting.append(Rhythm(first, first + half, cycles[: half + 1], rhythm.confidence))
                continue
            cue = stretch.cue(first, last, "oscillation", {}, rhythm.confidence)
            cue = replace(cue, parameters=oscillation.describe(*fit, cue.duration, stretch.decimals))
            _claim(time, taken, first, last)
            yield _Placed(first, last, cue, oscillation.trace(*fit, cue.start, cue.duration, knots=2))


def _holds(stretch: Stretch, taken: NDArray[np.bool_]) -> Iterator[_Placed]:
    time = stretch.time
    values = stretch.values
    for hold in find_holds(time, values, stretch.tolerance):
        for a, b in runs(~taken[hold.first : hold.last + 1]):
            first = hold.first + a
            last = hold.first + b
            # A reach needs room to come to a stop.
            first = 0 if time[first] - time[0] < _JOIN_SECONDS else first
            last = len(time) - 1 if time[-1] - time[last] < _JOIN_SECONDS else last
            pose = posture.match(time[first : last + 1], values[first : last + 1], stretch.tolerance)
            if pose is not None and time[last] - time[first] > 0.5:
                _claim(time, taken, first, last)
                cue = stretch.cue(first, last, "posture", {"pose": plain(pose, stretch.decimals)}, hold.confidence)
                yield _Placed(first, last, cue, Path.still(cue.start, pose))


def _reaches(stretch: Stretch, path: Array, entry: State | None, exit_: State | None) -> Iterator[Cue]:
    time = stretch.time
    decimals = stretch.decimals
    # People edit the arms' cues, so those are cut at most pauses; longer cues take fewer numbers.
    cuts = reach_cuts(time, path, apart=0.6 if stretch.part.endswith("arm") else 1.3)
    ends = entry or _open_end(stretch, 0), exit_ or _open_end(stretch, -1)
    knots, spline = fit_spline(time, stretch.values, cuts, stretch.tolerance * _ROUNDING_MARGIN, *ends)
    matches = classify(time, path, time[cuts[:-1]], np.diff(time[cuts]), STILLNESS * stretch.tolerance)
    points = plain(spline.values, decimals)
    knot_times = spline.time.tolist()
    for index, (a, b) in enumerate(pairwise(np.searchsorted(knots, cuts).tolist())):
        parameters: dict[str, Any] = {}
        if a == 0 and entry is None:
            parameters |= {"from": points[0], **_rate("from_rate", spline.rates[0], decimals)}
        if b > a + 1:
            start = knot_times[a]
            seconds = knot_times[b] - knot_times[a]
            parameters["via"] = [
                [round((knot_times[k] - start) / seconds, decimals + 1), *points[k]] for k in range(a + 1, b)
            ]
        parameters["to"] = points[b]
        if b == len(knots) - 1 and exit_ is None:
            parameters |= _rate("to_rate", spline.rates[-1], decimals)
        else:
            parameters["ending"] = "through"
        shape = matches.shape[index]
        if shape not in (HOLD, OSCILLATION) and matches.similarity[index] > 0.8:
            parameters["shape"] = SHAPES[min(shape, CIRCLE)]
        yield stretch.cue(knots[a], knots[b], "reach", parameters, confidence(matches.similarity[index], 1))


def _open_end(stretch: Stretch, frame: int) -> State:
    """The stretch's first or last state, NaN where the fit may choose. One that is nearly still is taken as still."""
    time = stretch.time
    values = stretch.values
    near = np.abs(time - time[frame]) < 0.15
    is_still = near.sum() > 1 and np.linalg.norm(values[near] - values[frame], axis=1).max() < stretch.tolerance
    return State(np.full(values.shape[1], np.nan), np.full(values.shape[1], 0.0 if is_still else np.nan))


def _rate(name: str, rate: Array, decimals: int) -> dict[str, list[float]]:
    numbers = plain(rate, decimals - 1)
    return {name: numbers} if any(numbers) else {}
