"""The cubic B-spline on given knots that is nearest to the frames. A search for knots solves this many times over."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inlined, inner

Frames = NDArray[np.int64]
_Four = tuple[float, float, float, float]

_PINNED = 1e7  # the weight of an end that must meet its neighbour
_SMOOTHING = 1e-5  # keeps a spline with a knot on every frame determined


class Workspace(NamedTuple):
    """Polynomials are coefficients of 1, s, s² and s³, where s runs from 0 to 1 over an interval between knots."""

    cubics: Array  # (intervals, channels, 4), the result
    residuals: Array  # (frames, channels), the result less the values
    squares: Array  # (sides, frames), the squared length of each side's share of the residuals
    # By an interval's first frame, kept for as long as it ends at the same frame.
    summed_to: Frames
    power_sums: Array  # (frames, 7)
    moments: Array  # (frames, channels, 4)
    # The normal equations.
    basis: Array  # (intervals, 4, 4), the four B-splines over each interval
    band: Array  # (control points + 3, 4), the matrix from its diagonal on
    control: Array  # (control points + 3, channels)

    @classmethod
    def of(cls, frames: int, channels: int, sides: int) -> "Workspace":
        return cls(
            np.empty((frames, channels, 4)),
            np.empty((frames, channels)),
            np.empty((sides, frames)),
            np.zeros(frames, np.int64),
            np.empty((frames, 7)),
            np.empty((frames, channels, 4)),
            np.empty((frames, 4, 4)),
            np.empty((frames + 5, 4)),
            np.empty((frames + 5, channels)),
        )


@inner
def solve_spline(time: Array, values: Array, ends: Array, knots: Frames, work: Workspace) -> None:
    """`ends` holds the first value and rate, then the last; NaN leaves them free."""
    cubics, residuals, squares, summed_to, power_sums, moments, basis, band, control = work
    count = len(knots)
    width = values.shape[1]
    side_width = width // len(squares)
    for row in range(count + 5):
        band[row, 0] = band[row, 1] = band[row, 2] = band[row, 3] = 0.0
        for channel in range(width):
            control[row, channel] = 0.0

    for interval in range(count - 1):
        first = knots[interval]
        last = knots[interval + 1]
        if summed_to[first] != last:
            summed_to[first] = last
            _sum_interval(time, values, first, last, power_sums, moments)
        _fill_basis(time, knots, interval, basis)
        s0, s1, s2, s3 = _four(power_sums, first)
        s4, s5, s6 = power_sums[first, 4], power_sums[first, 5], power_sums[first, 6]
        for i in range(4):
            own = _four_of(basis, interval, i)
            weighted = (
                _dot(own, (s0, s1, s2, s3)),
                _dot(own, (s1, s2, s3, s4)),
                _dot(own, (s2, s3, s4 + 4 * _SMOOTHING, s5 + 6 * _SMOOTHING)),
                _dot(own, (s3, s4, s5 + 6 * _SMOOTHING, s6 + 12 * _SMOOTHING)),
            )
            for j in range(i, 4):
                band[interval + i, j - i] += _dot(weighted, _four_of(basis, interval, j))
            for channel in range(width):
                control[interval + i, channel] += _dot(own, _four_of(moments, first, channel))
    for end in range(4):
        interval = 0 if end < 2 else count - 2
        powers = ((1.0, 0.0, 0.0, 0.0), (0.0, 1.0, 0.0, 0.0), (1.0, 1.0, 1.0, 1.0), (0.0, 1.0, 2.0, 3.0))[end]
        scale = time[knots[interval + 1]] - time[knots[interval]] if end % 2 else 1.0
        for i in range(4 if math.isfinite(ends[end, 0]) else 0):
            weight = _PINNED * _dot(powers, _four_of(basis, interval, i))
            for j in range(i, 4):
                band[interval + i, j - i] += weight * _dot(powers, _four_of(basis, interval, j))
            for channel in range(width):
                control[interval + i, channel] += weight * ends[end, channel] * scale

    _solve_in_place(band, control, count + 2)

    for interval in range(count - 1):
        for channel in range(width):
            a, b = control[interval, channel], control[interval + 1, channel]
            c, d = control[interval + 2, channel], control[interval + 3, channel]
            for power in range(4):
                near = a * basis[interval, 0, power] + b * basis[interval, 1, power]
                cubics[interval, channel, power] = near + c * basis[interval, 2, power] + d * basis[interval, 3, power]
        first = knots[interval]
        last = knots[interval + 1]
        pace = 1 / (time[last] - time[first])
        for frame in range(max(first, 0), last + (interval == count - 2)):
            s = (time[frame] - time[first]) * pace
            powers = (1.0, s, s * s, s * s * s)
            for side in range(len(squares)):
                square = 0.0
                for channel in range(max(side * side_width, 0), (side + 1) * side_width):
                    residual = _dot(powers, _four_of(cubics, interval, channel)) - values[frame, channel]
                    residuals[frame, channel] = residual
                    square += residual * residual
                squares[side, frame] = square


@inlined
def _dot(a: _Four, b: _Four) -> float:
    return (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3])


@inlined
def _four(table: Array, row: int) -> _Four:
    return table[row, 0], table[row, 1], table[row, 2], table[row, 3]


@inlined
def _four_of(tables: Array, table: int, row: int) -> _Four:
    return tables[table, row, 0], tables[table, row, 1], tables[table, row, 2], tables[table, row, 3]


@inlined
def _fill_basis(time: Array, knots: Frames, interval: int, basis: Array) -> None:
    # Six knot times, with the interval from c to d.
    a = time[knots[max(interval - 2, 0)]]
    b = time[knots[max(interval - 1, 0)]]
    c = time[knots[interval]]
    d = time[knots[interval + 1]]
    e = time[knots[min(interval + 2, len(knots) - 1)]]
    f = time[knots[min(interval + 3, len(knots) - 1)]]
    square = (d - c) ** 2
    middle = 1 / ((e - b) * (d - b))
    first = square / ((d - b) * (d - a))
    last = square / ((f - c) * (e - c))
    cubed = -square * middle - last - square / ((e - c) * (e - b))
    third = ((c - b) ** 2 * middle, 3 * (d - c) * (c - b) * middle, 3 * square * middle, cubed)
    for power in range(4):
        basis[interval, 0, power] = falling = first * (1.0, -3.0, 3.0, -1.0)[power]
        basis[interval, 2, power] = third[power]
        basis[interval, 3, power] = rising = last if power == 3 else 0.0
        basis[interval, 1, power] = (power == 0) - falling - third[power] - rising


@inlined
def _sum_interval(time: Array, values: Array, first: int, last: int, power_sums: Array, moments: Array) -> None:
    """The sums of the powers of s, and of those times the values. A frame on a knot counts half on each side."""
    pace = 1 / (time[last] - time[first])
    s0 = 1.0
    s1 = s2 = s3 = s4 = s5 = s6 = 0.5
    for channel in range(values.shape[1]):
        for power in range(4):
            moments[first, channel, power] = (values[last, channel] + (power == 0) * values[first, channel]) / 2
    for frame in range(max(first + 1, 0), last):
        s = (time[frame] - time[first]) * pace
        square = s * s
        cube = square * s
        s0 += 1.0
        s1 += s
        s2 += square
        s3 += cube
        s4 += square * square
        s5 += square * cube
        s6 += cube * cube
        for channel in range(values.shape[1]):
            value = values[frame, channel]
            moments[first, channel, 0] += value
            moments[first, channel, 1] += s * value
            moments[first, channel, 2] += square * value
            moments[first, channel, 3] += cube * value
    for power in range(7):
        power_sums[first, power] = (s0, s1, s2, s3, s4, s5, s6)[power]


@inlined
def _solve_in_place(band: Array, right: Array, size: int) -> None:
    """By LDL, unrolled for this band: three times as fast as `solve_banded`. Both tables end in three rows of zeros."""
    for row in range(size):
        diagonal, a, b, c = _four(band, row)
        pivot = 1 / max(diagonal, 1e-300)
        band[row, 1] = one = a * pivot
        band[row, 2] = two = b * pivot
        band[row, 3] = three = c * pivot
        band[row + 1, 0] -= one * a
        band[row + 1, 1] -= one * b
        band[row + 1, 2] -= one * c
        band[row + 2, 0] -= two * b
        band[row + 2, 1] -= two * c
        band[row + 3, 0] -= three * c
        for column in range(right.shape[1]):
            value = right[row, column]
            right[row, column] = value * pivot
            right[row + 1, column] -= one * value
            right[row + 2, column] -= two * value
            right[row + 3, column] -= three * value
    for after in range(size):
        row = max(size - 1 - after, 0)
        _, one, two, three = _four(band, row)
        for column in range(right.shape[1]):
            far = two * right[row + 2, column] + three * right[row + 3, column]
            right[row, column] -= far + one * right[row + 1, column]
