"""Lawson and Hanson's active-set method, for a kernel: few rows, many columns, and no allocation."""

from kinemime.common.cholesky import cholesky_factorize, cholesky_solve
from kinemime.common.geometry import Array, Indices
from kinemime.common.jit import inner

_TOLERANCE = 1e-4  # of the gradient, for rows that are scaled to about 1


@inner
def solve_nonnegative(
    columns: Array, shape: tuple[int, int], goal: Array, active: Indices, weights: Array, size: int, scratch: Array
) -> int:
    """Bring a nonnegative sum of the columns of `columns[:rows, :count]` nearest to `goal`, for `shape` (rows, count).

    The sum is of the first `size` columns named in `active`, with their `weights`. It starts from that, and the new
    size is returned. `active` and `weights` have room for `rows` + 1, and `scratch` for (`rows` + 2, `rows` + 1).
    `columns` has a spare row at its end.
    """
    rows, count = shape
    slopes = len(columns) - 1
    trial = scratch[-1]
    for _ in range(4 * rows):
        while size:
            for i in range(size):
                trial[i] = 0.0
                for row in range(rows):
                    trial[i] += columns[row, active[i]] * goal[row]
                for j in range(i + 1):
                    total = 0.0
                    for row in range(rows):
                        total += columns[row, active[i]] * columns[row, active[j]]
                    scratch[i, j] = total
            cholesky_factorize(scratch, size, 1e-10)
            cholesky_solve(scratch, size, trial)
            # Go towards the unconstrained optimum until a weight reaches zero, and drop that column.
            step = 1.0
            blocking = -1
            for i in range(size):
                if trial[i] < 0 and weights[i] < step * (weights[i] - trial[i]):
                    step = weights[i] / (weights[i] - trial[i])
                    blocking = i
            for i in range(size):
                weights[i] += step * (trial[i] - weights[i])
            if blocking < 0:
                break
            size -= 1
            active[blocking] = active[size]
            weights[blocking] = weights[size]

        for column in range(count):
            columns[slopes, column] = 0.0
        for row in range(rows):
            residual = goal[row]
            for i in range(size):
                residual -= weights[i] * columns[row, active[i]]
            for column in range(count):
                columns[slopes, column] += columns[row, column] * residual
        best = -1
        steepest = _TOLERANCE
        for column in range(count):
            if columns[slopes, column] > steepest:
                best = column
                steepest = columns[slopes, column]
        if best < 0 or size >= rows:
            break
        active[size] = best
        weights[size] = 0.0
        size += 1
    return size
