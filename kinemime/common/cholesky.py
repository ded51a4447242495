"""Cholesky solvers for kernels: in place, without allocating, for symmetric positive definite matrices."""

import math

from kinemime.common.geometry import Array
from kinemime.common.jit import inner


@inner
def cholesky_factorize(matrix: Array, size: int, min_pivot: float = -math.inf) -> None:
    """Replace the lower triangle of `matrix[:size, :size]` by its Cholesky factor, with the diagonal inverted.

    A singular matrix gives infinities or NaN, unless a positive `min_pivot` regularizes it.
    """
    for row in range(size):
        for column in range(row + 1):
            total = matrix[row, column]
            for k in range(column):
                total -= matrix[row, k] * matrix[column, k]
            if column < row:
                matrix[row, column] = total * matrix[column, column]
            else:
                matrix[row, row] = 1 / math.sqrt(min_pivot if total < min_pivot else total)


@inner
def cholesky_solve(factor: Array, size: int, x: Array) -> None:
    """Replace the right-hand side `x[:size]` by the solution, given the result of `cholesky_factorize`."""
    for row in range(size):
        total = x[row]
        for k in range(row):
            total -= factor[row, k] * x[k]
        x[row] = total * factor[row, row]
    for row in range(size - 1, -1, -1):
        total = x[row]
        for k in range(row + 1, size):
            total -= factor[k, row] * x[k]
        x[row] = total * factor[row, row]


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
