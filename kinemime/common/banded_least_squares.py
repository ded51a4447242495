"""Least squares whose normal equations are banded, as they are for anything fitted along time."""

import math

from kinemime.common.geometry import Array
from kinemime.common.jit import inner


@inner
def solve_banded(band: Array, right: Array, size: int) -> None:
    """Solve by Cholesky, in place. `band[i, k]` is the matrix at (i, i + k); `right` has a column for each problem."""
    width = band.shape[1]
    for row in range(size):
        pivot = 1.0 / math.sqrt(max(band[row, 0], 1e-300))
        reach = min(width, size - row)
        for k in range(1, reach):
            band[row, k] *= pivot
        band[row, 0] = pivot
        for column in range(right.shape[1]):
            right[row, column] *= pivot
        for k in range(1, reach):
            factor = band[row, k]
            for j in range(k, reach):
                band[row + k, j - k] -= factor * band[row, j]
            for column in range(right.shape[1]):
                right[row + k, column] -= factor * right[row, column]
    for row in range(size - 1, -1, -1):
        for column in range(right.shape[1]):
            total = right[row, column]
            for k in range(1, min(width, size - row)):
                total -= band[row, k] * right[row + k, column]
            right[row, column] = total * band[row, 0]
