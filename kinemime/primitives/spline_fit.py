"""Finds few knots for the spline of a chain of reaches, so that each of its cues is within the tolerance."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.motion.compiled import inner, kernel
from kinemime.motion.geometry import Array
from kinemime.primitives.banded import solve_banded
from kinemime.primitives.path import Path, State

Frames = NDArray[np.int64]

PEAK_FACTOR = 3.0  # a cue's worst frame may be this many times the tolerance off

_PINNED = 1e7  # the weight of an end that must meet its neighbour
_SMOOTHING = 1e-5  # keeps a spline with a knot on every frame determined
_THINNING_ROUNDS = 6


def fit_spline(
    time: Array, values: Array, cuts: Frames, tolerance: float, entry: State | None, exit_: State | None
) -> tuple[Frames, Path]:
    """The frames that are knots, and the spline. `cuts` are the frames where cues meet, both ends included."""
    free = np.full((2, values.shape[1]), np.nan)
    ends = np.concatenate([free if state is None else np.array(state) for state in (entry, exit_)])
    is_knot = np.zeros(len(time), np.bool_)
    is_knot[cuts] = True
    knots = np.empty(len(time), np.int64)
    out = np.empty((2, len(time), values.shape[1]))
    count = _fit(time, np.ascontiguousarray(values), cuts, tolerance, ends, is_knot, knots, out)
    return knots[:count], Path(time[knots[:count]], out[0, :count], out[1, :count])


@kernel
def _fit(
    time: Array,
    values: Array,
    cuts: Frames,
    tolerance: float,
    ends: Array,
    is_knot: NDArray[np.bool_],
    knots: Frames,
    out: Array,
) -> int:
    errors, kinks = np.empty(len(time)), np.empty(len(time))
    removed = np.empty(len(cuts), np.int64)
    needed = np.zeros(len(time), np.bool_)
    for cue in range(len(cuts)):
        removed[cue], needed[cuts[cue]] = -1, True

    # Split until every cue is within the tolerance. Then try each cue without its least useful via point, a few
    # times over: later knots often make an early one needless.
    rounds = 0
    while True:
        count = _solve(time, values, ends, is_knot, knots, out, errors, kinks)
        changed = False
        for cue in range(len(cuts) - 1):
            excess = _excess(errors, cuts[cue], cuts[cue + 1], tolerance)
            if excess > 1:
                changed |= _restore(cue, removed, is_knot, needed) or _split(
                    cuts[cue], cuts[cue + 1], excess, tolerance, errors, is_knot
                )
        if changed:
            continue
        if rounds == _THINNING_ROUNDS:
            return count
        for cue in range(len(cuts) - 1):
            removed[cue] = _thin(cuts[cue], cuts[cue + 1], kinks, is_knot, needed) if cue % 2 == rounds % 2 else -1
        rounds += 1


@inner
def _excess(errors: Array, first: int, last: int, tolerance: float) -> float:
    total = peak = 0.0
    for frame in range(first, last + 1):
        total, peak = total + errors[frame], max(peak, errors[frame])
    return max(total / (last + 1 - first), peak / PEAK_FACTOR) / tolerance


@inner
def _restore(cue: int, removed: Frames, is_knot: NDArray[np.bool_], needed: NDArray[np.bool_]) -> bool:
    """Put back a knot whose removal spoilt this cue: its own, or else a neighbour's."""
    for other in (cue, cue + 1, cue - 1):
        if other >= 0 and removed[other] >= 0:
            is_knot[removed[other]] = needed[removed[other]] = True
            removed[other] = -1
            return True
    return False


@inner
def _split(first: int, last: int, excess: float, tolerance: float, errors: Array, is_knot: NDArray[np.bool_]) -> bool:
    """Halve the error of the cue's worst interval, and of every bad one while the cue is far off."""
    best, most, start = -1, 0.0, first
    for end in range(first + 1, last + 1):
        if not is_knot[end]:
            continue
        if end - start > 1:
            total = 0.0
            for frame in range(start, end + 1):
                total += errors[frame] ** 2
            middle, passed = start + 1, errors[start] ** 2 + errors[start + 1] ** 2
            while middle < end - 1 and passed < total / 2:
                middle += 1
                passed += errors[middle] ** 2
            # A knot beside another adds little, so lean towards the interval's centre.
            middle = (2 * middle + (start + end) // 2 + 1) // 3
            if excess > 3 and _excess(errors, start, end, tolerance) > 3:
                is_knot[middle] = True
            if total > most:
                best, most = middle, total
        start = end
    if best >= 0:
        is_knot[best] = True
    return best >= 0


@inner
def _thin(first: int, last: int, kinks: Array, is_knot: NDArray[np.bool_], needed: NDArray[np.bool_]) -> int:
    best = -1
    for frame in range(first + 1, last):
        if is_knot[frame] and not needed[frame] and (best < 0 or kinks[frame] < kinks[best]):
            best = frame
    if best >= 0:
        is_knot[best] = False
    return best


@inner
def _fill_basis(time: Array, knots: Frames, count: int, interval: int, basis: Array) -> None:
    """The four cubic B-splines over an interval, as columns of coefficients of 1, s, s² and s³ for s from 0 to 1."""
    a, b = time[knots[max(interval - 2, 0)]], time[knots[max(interval - 1, 0)]]
    c, d = time[knots[interval]], time[knots[interval + 1]]
    e, f = time[knots[min(interval + 2, count - 1)]], time[knots[min(interval + 3, count - 1)]]
    square, middle = (d - c) ** 2, (e - b) * (d - b)
    first, last = square / ((d - b) * (d - a)), square / ((f - c) * (e - c))
    third = ((c - b) ** 2 / middle, 3 * (d - c) * (c - b) / middle, 3 * square / middle, 0.0)
    for power in range(4):
        basis[power, 0] = first * (1.0, -3.0, 3.0, -1.0)[power]
        basis[power, 2] = third[power] if power < 3 else -square / middle - last - square / ((e - c) * (e - b))
        basis[power, 3] = last if power == 3 else 0.0
        basis[power, 1] = (power == 0) - basis[power, 0] - basis[power, 2] - basis[power, 3]


@inner
def _pin(gram: Array, moments: Array, powers: tuple[float, float, float, float], wanted: Array, scale: float) -> None:
    if math.isfinite(wanted[0]):
        for i in range(4):
            for j in range(4):
                gram[i, j] += _PINNED * powers[i] * powers[j]
            for channel in range(len(wanted)):
                moments[i, channel] += _PINNED * powers[i] * wanted[channel] * scale


@inner
def _solve(
    time: Array,
    values: Array,
    ends: Array,
    is_knot: NDArray[np.bool_],
    knots: Frames,
    out: Array,
    errors: Array,
    kinks: Array,
) -> int:
    """Least squares on the present knots. Fills each frame's error, and how much the spline needs each knot."""
    count, width = 0, values.shape[1]
    for frame in range(len(time)):
        knots[count] = frame
        count += is_knot[frame]
    band, control = np.zeros((count + 2, 4)), np.zeros((count + 2, width))
    basis, gram, cubic = np.empty((4, 4)), np.empty((4, 4)), np.empty((4, width))

    for interval in range(count - 1):
        _sum_interval(time, values, knots[interval], knots[interval + 1], gram, cubic)
        span = time[knots[interval + 1]] - time[knots[interval]]
        if interval == 0:
            _pin(gram, cubic, (1.0, 0.0, 0.0, 0.0), ends[0], 1.0)
            _pin(gram, cubic, (0.0, 1.0, 0.0, 0.0), ends[1], span)
        if interval == count - 2:
            _pin(gram, cubic, (1.0, 1.0, 1.0, 1.0), ends[2], 1.0)
            _pin(gram, cubic, (0.0, 1.0, 2.0, 3.0), ends[3], span)
        _fill_basis(time, knots, count, interval, basis)
        for i in range(4):
            for p in range(4):
                weighted = 0.0
                for q in range(4):
                    weighted += basis[q, i] * gram[q, p]
                for j in range(i, 4):
                    band[interval + i, j - i] += weighted * basis[p, j]
                for channel in range(width):
                    control[interval + i, channel] += basis[p, i] * cubic[p, channel]
    solve_banded(band, control, count + 2)

    jerk, last_span = np.zeros(width), 0.0
    for interval in range(count - 1):
        first, last = knots[interval], knots[interval + 1]
        span, kink = time[last] - time[first], 0.0
        _fill_basis(time, knots, count, interval, basis)
        for frame in range(first, last + 1):
            errors[frame] = 0.0
        for channel in range(width):
            a = b = c = d = 0.0
            for i in range(4):
                point = control[interval + i, channel]
                a, b, c, d = (
                    a + basis[0, i] * point,
                    b + basis[1, i] * point,
                    c + basis[2, i] * point,
                    d + basis[3, i] * point,
                )
            out[0, interval, channel], out[1, interval, channel] = a, b / span
            out[0, interval + 1, channel], out[1, interval + 1, channel] = a + b + c + d, (b + 2 * c + 3 * d) / span
            kink, jerk[channel] = kink + (d / span**3 - jerk[channel]) ** 2, d / span**3
            pace = 1 / span
            for frame in range(first, last + 1):
                s = (time[frame] - time[first]) * pace
                errors[frame] += (a + s * (b + s * (c + s * d)) - values[frame, channel]) ** 2
        for frame in range(first, last + 1):
            errors[frame] = math.sqrt(errors[frame])
        kinks[first], last_span = kink * (span * last_span) ** 2 * (span + last_span) ** 3, span
    return count


@inner
def _sum_interval(time: Array, values: Array, first: int, last: int, gram: Array, moments: Array) -> None:
    """The interval's normal equations in powers of s. A frame on a knot counts half on each side."""
    pace = 1 / (time[last] - time[first])
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = 0.0
    for power in range(4):
        for channel in range(values.shape[1]):
            moments[power, channel] = 0.0
    for frame in range(first, last + 1):
        s = (time[frame] - time[first]) * pace
        w0 = 1.0 if first < frame < last else 0.5
        w1 = w0 * s
        w2 = w1 * s
        w3 = w2 * s
        s0, s1, s2, s3, s4, s5, s6 = s0 + w0, s1 + w1, s2 + w2, s3 + w3, s4 + w3 * s, s5 + w3 * s * s, s6 + w3 * s**3
        for channel in range(values.shape[1]):
            value = values[frame, channel]
            moments[0, channel] += w0 * value
            moments[1, channel] += w1 * value
            moments[2, channel] += w2 * value
            moments[3, channel] += w3 * value
    sums = (s0, s1, s2, s3, s4, s5, s6)
    for i in range(4):
        for j in range(4):
            gram[i, j] = sums[i + j] + (_SMOOTHING * i * (i - 1) * j * (j - 1) / (i + j - 3) if min(i, j) > 1 else 0.0)
