"""Lawson and Hanson's active-set method, for a kernel: few rows, many columns, and no allocation."""

from kinemime.common.cholesky import cholesky_factorize, cholesky_solve
from kinemime.common.geometry import Array, Indices
from kinemime.common.jit import inlined, inner

_TOLERANCE = 1e-4  # of the gradient, for rows that are scaled to about 1


@inner
def solve_nonnegative(
    columns: Array, shape: tuple[int, int], goal: Array, active: Indices, weights: Array, size: int, scratch: Array
) -> int:
    """Bring a nonnegative sum of `columns[:count, :rows]` nearest to `goal`, where `shape` is (count, rows).

    The sum is of the first `size` columns named in `active`, with their `weights`. It starts from that, and the new
    size is returned. `active` and `weights` have room for `rows` + 1, and `scratch` for (`rows` + 3, `rows` + 1).
    """
    count, rows = shape
    residual = scratch[-1]
    trial = scratch[-2]
    for _ in range(4 * rows):
        while size:
            for i in range(size):
                trial[i] = _dot(columns, active[i], goal, rows)
                for j in range(i + 1):
                    total = 0.0
                    for row in range(rows):
                        total += columns[active[i], row] * columns[active[j], row]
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

        for row in range(rows):
            residual[row] = goal[row]
            for i in range(size):
                residual[row] -= weights[i] * columns[active[i], row]
        best = -1
        steepest = _TOLERANCE
        for column in range(count):
            slope = _dot(columns, column, residual, rows)
            if slope > steepest:
                best = column
                steepest = slope
        if best < 0 or size >= rows:
            break
        active[size] = best
        weights[size] = 0.0
        size += 1
    return size


@inlined
def _dot(columns: Array, column: int, values: Array, rows: int) -> float:
    total = 0.0
    for row in range(rows):
        total += columns[column, row] * values[row]
    return total
