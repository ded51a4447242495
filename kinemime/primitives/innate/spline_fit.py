"""Free-knot spline fitting: finds few knots for a chain of reaches, so that each cue is within the tolerance."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inlined, inner, kernel
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.innate.error_bounds import peak_factor
from kinemime.primitives.innate.spline_least_squares import Frames, Workspace, solve_spline

_SEARCH_FPS = 40  # knots are searched for on about this many frames a second, then checked on all
_REMOVAL_ROUNDS = 4
_SLIDES = 3  # tried after each change, before a cue gets another via point
_SLIDE = 0.1  # of the way to the next knot
_FAR = 3.0  # times the tolerance
_AT_THE_END = np.array([[1.0, 0, 0, 0], [1, 1, 0, 0], [1, 2, 0, 0], [1, 3, 0, 0]])  # a cubic's value and slope at s = 1

Marks = NDArray[np.int8]
_FREE, _VIA, _NEEDED, _CUT = range(4)  # what each frame is; a needed via point has been tried without


def fit_spline(
    time: Array, values: Array, cuts: Frames, tolerance: float, entry: State, exit_: State, sides: int = 1
) -> tuple[Frames, Path]:
    """The frames that are knots, and the spline. `cuts` are the frames where cues meet, both ends included.

    The spline starts and ends in the states given, where they are not NaN. The channels of a pair are two `sides`,
    each of which is held to the tolerance.
    """
    ends = np.array([*entry, *exit_])
    marks = np.zeros(len(time), np.int8)
    marks[cuts] = _CUT
    work = Workspace.of(len(values), values.shape[1], sides)
    stride = int(len(time) / (time[-1] - time[0]) / _SEARCH_FPS)
    if stride > 1:
        # Counting from each cut, not from the file's start, keeps the search the same wherever the file starts.
        searched = (np.arange(len(time)) - cuts.repeat(np.diff(cuts, append=len(time)))) % stride == 0
        found = marks[searched]
        _search(time[searched], values[searched], ends, tolerance, _REMOVAL_ROUNDS, found, work)
        marks[searched] = found
        work.summed_to[:] = 0
    _search(time, np.ascontiguousarray(values), ends, tolerance, 0 if stride > 1 else _REMOVAL_ROUNDS, marks, work)

    knots = marks.nonzero()[0]
    times = time[knots]
    spans = times[1:] - times[:-1]
    cubics = work.cubics[: len(knots)]
    cubics[-1] = cubics[-2] @ _AT_THE_END
    return knots, Path(times, cubics[:, :, 0], cubics[:, :, 1] / np.append(spans, spans[-1])[:, None])


@kernel
def _search(
    time: Array, values: Array, ends: Array, tolerance: float, removal_rounds: int, marks: Marks, work: Workspace
) -> None:
    """Split the cues that are off until none is. Then try each without a via point, several times over: later knots
    often make an early one needless. After each change, via points slide to where they do most good."""
    knots = np.empty(len(time), np.int64)
    cuts = np.empty(len(time), np.int64)
    excess = np.zeros(len(time) + 1)
    worse_side = np.zeros(len(time), np.int64)
    before = np.zeros(len(time), np.int8)
    on_trial = np.zeros(len(time) + 1, np.bool_)
    cubics = work.cubics
    residuals = work.residuals
    squares = work.squares
    bounds = (tolerance, tolerance * peak_factor(values.shape[1] // len(squares)))
    slides_left = 0
    rounds = 0
    while True:
        count, cues = _list_knots(marks, knots, cuts)
        solve_spline(time, values, ends, knots[:count], work)
        is_off = False
        for cue in range(cues):
            first = knots[cuts[cue]]
            last = knots[cuts[cue + 1]]
            has_room = last - first > cuts[cue + 1] - cuts[cue]
            excess[cue] = 0.0
            for side in range(len(squares) if has_room else 0):
                own = _excess(squares[side], first, last, bounds)
                if own > excess[cue]:
                    excess[cue] = own
                    worse_side[cue] = side
            is_off |= excess[cue] > 1

        if not is_off:
            if rounds == removal_rounds:
                return
            for cue in range(cues):
                on_trial[cue] = _remove_weakest_knot(time, knots, cuts[cue], cuts[cue + 1], cubics, marks, before)
            slides_left = _SLIDES
            rounds += 1
        elif slides_left:
            for cue in range(cues):
                is_near_excess = max(excess[cue - 1], excess[cue], excess[cue + 1]) > 1
                if (on_trial[cue] or not rounds) and is_near_excess and count > 3:
                    for knot in range(cuts[cue] + 1, cuts[cue + 1]):
                        _slide(time, knots[:count], knot, cubics, residuals, marks)
            slides_left -= 1
        elif not _undo_failed_removals(knots, cuts[: cues + 1], excess, on_trial, marks, before):
            for cue in range(cues):
                # Beside a cue that is far worse, most of the error is due to that one.
                if excess[cue] > max(1.0, excess[cue - 1] / 2, excess[cue + 1] / 2):
                    worse = squares[worse_side[cue]]
                    _split(knots[:count], cuts[cue], cuts[cue + 1], excess[cue] > _FAR, bounds, worse, marks)
            slides_left = _SLIDES if removal_rounds > 0 and not rounds else 0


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
        for channel in range(cubics.shape[1]):
            bend += (cubics[knot, channel, 3] / late**3 - cubics[knot - 1, channel, 3] / early**3) ** 2
        bend *= (early * late) ** 2 * (early + late) ** 3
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


@inlined
def _excess(squares: Array, first: int, last: int, bounds: tuple[float, float]) -> float:
    """The mean or the peak error as a multiple of its bound, whichever is worse."""
    total = 0.0
    peak = 0.0
    for frame in range(first, last + 1):
        total += math.sqrt(squares[frame])
        peak = max(peak, squares[frame])
    return max(total / (last + 1 - first) / bounds[0], math.sqrt(peak) / bounds[1])


@inlined
def _split(
    knots: Frames, first: int, last: int, is_far_off: bool, bounds: tuple[float, float], squares: Array, marks: Marks
) -> None:
    """Halve the error of the worst interval between these knots, and of every bad one while the cue is far off."""
    worst = first
    most = -1.0
    for interval in range(first, last):
        excess = _excess(squares, knots[interval], knots[interval + 1], bounds)
        total = 0.0
        for frame in range(knots[interval], knots[interval + 1] + 1):
            total += squares[frame]
        if is_far_off and excess > _FAR:
            _halve(knots[interval], knots[interval + 1], squares, marks)
        if total * excess > most:
            worst = interval
            most = total * excess
    # One that has no frame to spare is being pulled off by the nearest that has, which may be another cue's.
    for step in range(2 * len(knots)):
        interval = worst + (step + 1) // 2 * (1 if step % 2 else -1)
        if 0 <= interval < len(knots) - 1 and _halve(knots[interval], knots[interval + 1], squares, marks):
            break


@inlined
def _halve(start: int, end: int, squares: Array, marks: Marks) -> bool:
    """Put a via point about where half the interval's error is on each side, if there is a frame for it."""
    if end - start < 2:
        return False
    total = 0.0
    for frame in range(start, end + 1):
        total += squares[frame]
    middle = start + 1
    passed = squares[start] + squares[start + 1]
    while middle < end - 1 and passed < total / 2:
        middle += 1
        passed += squares[middle]
    # A knot beside another adds little, so lean towards the interval's centre.
    marks[(2 * middle + (start + end) // 2 + 1) // 3] = _VIA
    return True


@inlined
def _slide(time: Array, knots: Frames, knot: int, cubics: Array, residuals: Array, marks: Marks) -> None:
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
    early = 1 / (here - time[knots[knot - 1]]) ** 3
    late = 1 / (time[knots[knot + 1]] - here) ** 3
    gradient = 0.0
    for frame in range(max(knots[first] + 1, 0), knots[first + 3]):
        t = time[frame] - here
        bump = max(t, 0.0) ** 2
        for i in range(3):
            bump += weights[i] * max(t - u[i], 0.0) ** 3
        overlap = 0.0
        for channel in range(residuals.shape[1]):
            jerk_jump = cubics[knot, channel, 3] * late - cubics[knot - 1, channel, 3] * early
            overlap += jerk_jump * residuals[frame, channel]
        gradient += bump * overlap
    room = knots[knot + (1 if gradient > 0 else -1)] - knots[knot]
    goal = knots[knot] + int(room * _SLIDE + math.copysign(0.7, room))
    if marks[goal] == _FREE:
        marks[goal] = marks[knots[knot]]
        marks[knots[knot]] = _FREE


@inner
def _cancelling_weight(own: float, a: float, b: float, c: float) -> float:
    """A third of the slope at 0 of the cubic that is 1 at `own` and 0 at the others."""
    return (a * b + b * c + c * a) / (3 * (own - a) * (own - b) * (own - c))
