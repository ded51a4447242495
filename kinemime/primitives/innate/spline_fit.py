"""Free-knot spline fitting: finds few knots for a chain of reaches, so that each cue is within the tolerance."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.innate.error_bounds import peak_factor
from kinemime.primitives.innate.spline import Frames, solve_spline

_SEARCH_FPS = 40  # knots are searched for on about this many frames a second, then checked on all
_REMOVAL_ROUNDS = 6
_SLIDES = 3
_FAR = 3.0  # times the tolerance

Marks = NDArray[np.int8]
_FREE, _VIA, _NEEDED, _CUT = range(4)  # what each frame is; a needed via point has been tried without


def fit_spline(
    time: Array, values: Array, cuts: Frames, tolerance: float, entry: State, exit_: State
) -> tuple[Frames, Path]:
    """The frames that are knots, and the spline. `cuts` are the frames where cues meet, both ends included.

    The spline starts and ends in the states given, where they are not NaN.
    """
    ends = np.array([*entry, *exit_])
    marks = np.zeros(len(time), np.int8)
    marks[cuts] = _CUT
    cubics = np.empty((len(time), 4, values.shape[1]))

    # Counting from each cut, not from the file's start, keeps the search the same wherever the file starts.
    since_cut = np.arange(len(time)) - cuts.repeat(np.diff(cuts, append=len(time)))
    searched = since_cut % max(1, int(len(time) / (time[-1] - time[0]) / _SEARCH_FPS)) == 0
    found = marks[searched]
    _search(time[searched], values[searched], ends, tolerance, _REMOVAL_ROUNDS, found, cubics)
    marks[searched] = found
    _search(time, np.ascontiguousarray(values), ends, tolerance, 0, marks, cubics)

    knots = np.flatnonzero(marks)
    cubics = cubics[: len(knots) - 1]
    spans = np.diff(time[knots])[:, None]
    points = np.vstack([cubics[:, 0], cubics[-1].sum(axis=0)])
    rates = np.vstack([cubics[:, 1] / spans, (0, 1, 2, 3) @ cubics[-1] / spans[-1]])
    return knots, Path(time[knots], points, rates)


@kernel
def _search(
    time: Array, values: Array, ends: Array, tolerance: float, removal_rounds: int, marks: Marks, cubics: Array
) -> None:
    """Split the cues that are off until none is. Then try each without a via point, several times over: later knots
    often make an early one needless. After each change, via points slide to where they do most good."""
    knots = np.empty(len(time), np.int64)
    cuts = np.empty(len(time), np.int64)
    excess = np.zeros(len(time) + 1)
    residuals = np.empty(values.shape)
    squares = np.empty(len(time))
    before = marks.copy()
    on_trial = np.zeros(len(time) + 1, np.bool_)
    bounds = (tolerance, tolerance * peak_factor(values.shape[1]))
    slides = 0
    rounds = 0
    while True:
        count, cues = _list_knots(marks, knots, cuts)
        solve_spline(time, values, ends, knots[:count], cubics, residuals)
        for frame in range(len(time)):
            squares[frame] = 0.0
            for channel in range(values.shape[1]):
                squares[frame] += residuals[frame, channel] ** 2
        is_off = False
        for cue in range(cues):
            first = knots[cuts[cue]]
            last = knots[cuts[cue + 1]]
            has_room = last - first > cuts[cue + 1] - cuts[cue]
            excess[cue] = _excess(squares, first, last, bounds) if has_room else 0.0
            is_off |= excess[cue] > 1

        if not is_off:
            if rounds == removal_rounds:
                return
            for cue in range(cues):
                on_trial[cue] = cue % 2 == rounds % 2 and _remove_weakest_knot(
                    time, knots, cuts[cue], cuts[cue + 1], cubics, marks, before
                )
            slides = _SLIDES
            rounds += 1
        elif slides:
            for cue in range(cues):
                is_near_excess = max(excess[cue - 1], excess[cue], excess[cue + 1]) > 1
                if (on_trial[cue] or not rounds) and is_near_excess and count > 3:
                    for knot in range(cuts[cue] + 1, cuts[cue + 1]):
                        _slide(time, knots[:count], knot, 0.05 * slides, cubics, residuals, marks)
            slides -= 1
        elif not _undo_failed_removals(knots, cuts[: cues + 1], excess, on_trial, marks, before):
            for cue in range(cues):
                # Beside a cue that is far worse, most of the error is due to that one.
                if excess[cue] > max(1.0, excess[cue - 1] / 2, excess[cue + 1] / 2):
                    _split(knots[cuts[cue] : cuts[cue + 1] + 1], excess[cue] > _FAR, bounds, squares, marks)
            slides = 1 if removal_rounds and not rounds else 0


@inner
def _list_knots(marks: Marks, knots: Frames, cuts: Frames) -> tuple[int, int]:
    """Fill the knots' frames and the cuts' places among the knots. Returns how many knots and cues there are."""
    count = 0
    cut_count = 0
    for frame in range(len(marks)):
        knots[count] = frame
        cuts[cut_count] = count
        count += marks[frame] != _FREE
        cut_count += marks[frame] == _CUT
    return count, cut_count - 1


@inner
def _jerk_jump(time: Array, knots: Frames, knot: int, cubics: Array, channel: int) -> float:
    before = time[knots[knot]] - time[knots[knot - 1]]
    after = time[knots[knot + 1]] - time[knots[knot]]
    return cubics[knot, 3, channel] / after**3 - cubics[knot - 1, 3, channel] / before**3


@inner
def _remove_weakest_knot(
    time: Array, knots: Frames, first: int, last: int, cubics: Array, marks: Marks, before: Marks
) -> bool:
    """Take out the cue's via point that bends the spline least, noting in `before` how to put things back."""
    weakest = -1
    least = math.inf
    for knot in range(first + 1, last):
        early = time[knots[knot]] - time[knots[knot - 1]]
        late = time[knots[knot + 1]] - time[knots[knot]]
        bend = 0.0
        for channel in range(cubics.shape[2]):
            bend += _jerk_jump(time, knots, knot, cubics, channel) ** 2 * (early * late) ** 2 * (early + late) ** 3
        if marks[knots[knot]] == _VIA and bend < least:
            weakest = knots[knot]
            least = bend
    if weakest >= 0:
        for frame in range(knots[first], knots[last]):
            before[frame] = marks[frame]
        marks[weakest] = _FREE
        before[weakest] = _NEEDED
    return weakest >= 0


@inner
def _undo_failed_removals(
    knots: Frames, cuts: Frames, excess: Array, on_trial: NDArray[np.bool_], marks: Marks, before: Marks
) -> bool:
    """Put back the via points of each cue that lost one and is now off, or else of those beside one that is."""
    has_undone = False
    for beside in range(2):
        for cue in range(len(cuts) - 1):
            if on_trial[cue] and max(excess[cue - beside], excess[cue + beside]) > 1:
                for frame in range(knots[cuts[cue]], knots[cuts[cue + 1]]):
                    marks[frame] = before[frame]
                on_trial[cue] = False
                has_undone = True
        if has_undone:
            break
    return has_undone


@inner
def _excess(squares: Array, first: int, last: int, bounds: tuple[float, float]) -> float:
    """The mean or the peak error as a multiple of its bound, whichever is worse."""
    total = 0.0
    peak = 0.0
    for frame in range(first, last + 1):
        total += math.sqrt(squares[frame])
        peak = max(peak, squares[frame])
    return max(total / (last + 1 - first) / bounds[0], math.sqrt(peak) / bounds[1])


@inner
def _split(knots: Frames, is_far_off: bool, bounds: tuple[float, float], squares: Array, marks: Marks) -> None:
    """Halve the error of the cue's worst interval, and of every bad one while the cue is far off."""
    best = -1
    most = -1.0
    for interval in range(len(knots) - 1):
        start = knots[interval]
        end = knots[interval + 1]
        if end - start < 2:
            continue
        total = 0.0
        for frame in range(start, end + 1):
            total += squares[frame]
        middle = start + 1
        passed = squares[start] + squares[start + 1]
        while middle < end - 1 and passed < total / 2:
            middle += 1
            passed += squares[middle]
        # A knot beside another adds little, so lean towards the interval's centre.
        middle = (2 * middle + (start + end) // 2 + 1) // 3
        excess = _excess(squares, start, end, bounds)
        if is_far_off and excess > _FAR:
            marks[middle] = _VIA
        if total * excess > most:
            best = middle
            most = total * excess
    marks[best] = _VIA


@inner
def _slide(time: Array, knots: Frames, knot: int, share: float, cubics: Array, residuals: Array, marks: Marks) -> None:
    """Move a via point downhill in squared error, by a share of the way to its neighbour.

    Moving a knot adds its jump in jerk times a one-sided parabola. The residuals are orthogonal to every spline on the
    present knots, so four one-sided cubics may be added too, chosen to cancel the parabola beyond the nearest knots.
    """
    first = min(knot - 1, len(knots) - 4)
    here = time[knots[knot]]
    u = (
        time[knots[first]] - here,
        time[knots[first + 1]] - here,
        time[knots[first + 2]] - here,
        time[knots[first + 3]] - here,
    )
    weights = (
        _cancelling_weight(u[0], u[1], u[2], u[3]),
        _cancelling_weight(u[1], u[0], u[2], u[3]),
        _cancelling_weight(u[2], u[0], u[1], u[3]),
    )
    gradient = 0.0
    for channel in range(residuals.shape[1]):
        overlap = 0.0
        for frame in range(knots[first] + 1, knots[first + 3]):
            t = time[frame] - here
            bump = max(t, 0.0) ** 2
            for i in range(3):
                bump += weights[i] * max(t - u[i], 0.0) ** 3
            overlap += bump * residuals[frame, channel]
        gradient += overlap * _jerk_jump(time, knots, knot, cubics, channel)
    room = knots[knot + (1 if gradient > 0 else -1)] - knots[knot]
    goal = knots[knot] + int(room * share + math.copysign(0.7, room))
    if marks[goal] == _FREE:
        marks[goal] = marks[knots[knot]]
        marks[knots[knot]] = _FREE


@inner
def _cancelling_weight(own: float, a: float, b: float, c: float) -> float:
    """A third of the slope at 0 of the cubic that is 1 at `own` and 0 at the others."""
    return (a * b + b * c + c * a) / (3 * (own - a) * (own - b) * (own - c))
