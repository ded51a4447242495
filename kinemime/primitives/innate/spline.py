"""Cubic splines with continuous acceleration: through given points, or by least squares on given knots."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.cholesky import solve_banded
from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.cubic_path import Path

Frames = NDArray[np.int64]

_PINNED = 1e7  # the weight of an end that must meet its neighbour
_SMOOTHING = 1e-5  # keeps a spline with a knot on every frame determined


def interpolating_spline(time: Array, values: Array, first_rate: Array, last_rate: Array | None = None) -> Path:
    """The clamped cubic spline through these (knots, channels) values. Without a last rate, it comes to a stop."""
    rates = np.zeros(values.shape)
    rates[0] = first_rate
    rates[-1] = 0.0 if last_rate is None else last_rate
    if len(time) > 2:
        _smoothest_rates(time, values, rates, np.zeros((len(time), 2)))
    return Path(time, values, rates)


@kernel
def _smoothest_rates(time: Array, values: Array, rates: Array, band: Array) -> None:
    """Fill the inner knots' rates so that acceleration is continuous, given the rates at both ends."""
    inner_knots = len(time) - 2
    for knot in range(1, inner_knots + 1):
        before = 1 / (time[knot] - time[knot - 1])
        after = 1 / (time[knot + 1] - time[knot])
        band[knot - 1, 0] = 2 * (before + after)
        band[knot - 1, 1] = after
        for channel in range(values.shape[1]):
            total = 3 * (values[knot, channel] - values[knot - 1, channel]) * before**2
            total += 3 * (values[knot + 1, channel] - values[knot, channel]) * after**2
            total -= rates[0, channel] * before if knot == 1 else 0.0
            total -= rates[-1, channel] * after if knot == inner_knots else 0.0
            rates[knot, channel] = total
    solve_banded(band, rates[1:], inner_knots)


@inner
def _fill_basis(time: Array, knots: Frames, count: int, interval: int, basis: Array) -> None:
    """The four cubic B-splines over an interval, as columns of coefficients of 1, s, s² and s³ for s from 0 to 1."""
    # Six knot times, with the interval from c to d.
    a = time[knots[max(interval - 2, 0)]]
    b = time[knots[max(interval - 1, 0)]]
    c = time[knots[interval]]
    d = time[knots[interval + 1]]
    e = time[knots[min(interval + 2, count - 1)]]
    f = time[knots[min(interval + 3, count - 1)]]
    square = (d - c) ** 2
    middle = (e - b) * (d - b)
    first = square / ((d - b) * (d - a))
    last = square / ((f - c) * (e - c))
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
def solve_spline(time: Array, values: Array, ends: Array, knots: Frames, cubics: Array, residuals: Array) -> None:
    """Fill each interval's (4, channels) coefficients of 1, s, s² and s³, and each frame's spline minus its value.

    `ends` holds the first value and rate, then the last; NaN leaves them free.
    """
    count = len(knots)
    width = values.shape[1]
    band = np.zeros((count + 2, 4))
    control = np.zeros((count + 2, width))
    basis = np.empty((4, 4))
    gram = np.empty((4, 4))
    cubic = np.empty((4, width))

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

    for interval in range(count - 1):
        first = knots[interval]
        last = knots[interval + 1]
        pace = 1 / (time[last] - time[first])
        _fill_basis(time, knots, count, interval, basis)
        for channel in range(width):
            for power in range(4):
                total = 0.0
                for i in range(4):
                    total += basis[power, i] * control[interval + i, channel]
                cubics[interval, power, channel] = total
            a = cubics[interval, 0, channel]
            b = cubics[interval, 1, channel]
            c = cubics[interval, 2, channel]
            d = cubics[interval, 3, channel]
            for frame in range(first, last + 1):
                s = (time[frame] - time[first]) * pace
                residuals[frame, channel] = a + s * (b + s * (c + s * d)) - values[frame, channel]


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
        s0 += w0
        s1 += w1
        s2 += w2
        s3 += w3
        s4 += w3 * s
        s5 += w3 * s * s
        s6 += w3 * s**3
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
