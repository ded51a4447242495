"""The quadratic program (QP) of one Gauss-Newton step: building it, and solving it by a dual active-set method."""

import math

from kinemime.common.geometry import Vector, clamp_nan_to_low, dot
from kinemime.common.jit import inner
from kinemime.robots.retarget.solver_records import MAX_CONSTRAINTS, QuadraticProgram

HARD = 1e-8  # the compliance of a row that must hold; some is needed where such rows conflict
# A row's status.
_NOT_WHITENED = 0
_INACTIVE = 1
_ACTIVE = 2
# The flags of `bounds_with_rows`.
_MIN_BOUND = 1
_MAX_BOUND = 2

_TOLERANCE = 1e-6
_MAX_ITERATIONS = 40
_BLOCK_ITERATIONS = 4


@inner
def clear_qp(qp: QuadraticProgram, start: int, stop: int) -> None:
    """Remove all rows, and the tasks of the variables from `start` up to `stop`."""
    for i in range(start, stop):
        for j in range(qp.first_nonzero[i], i + 1):
            qp.hessian[i, j] = 0.0
        qp.first_nonzero[i] = i
        qp.rhs[i] = 0.0
    qp.column_count = 0
    qp.row_count = 0


@inner
def add_joint_task(qp: QuadraticProgram, variable: int, error: float, weight: float) -> None:
    """Ask one variable to step by `error`. With an error of zero, this damps it."""
    qp.hessian[variable, variable] += weight
    qp.rhs[variable] += weight * error


@inner
def add_column(qp: QuadraticProgram, variable: int, column: Vector) -> None:
    """Give one column of the next task's Jacobian."""
    count = qp.column_count
    qp.column_variable[count] = variable
    qp.columns[count, 0], qp.columns[count, 1], qp.columns[count, 2] = column
    qp.column_count += 1


@inner
def add_task(qp: QuadraticProgram, error: Vector, weight: float) -> None:
    """Add the cost `weight` * |J·step - error|² / 2, where J holds the columns given since the last task."""
    columns = qp.columns
    for a in range(qp.column_count):
        i = qp.column_variable[a]
        column = (columns[a, 0] * weight, columns[a, 1] * weight, columns[a, 2] * weight)
        qp.rhs[i] += dot(column, error)
        for b in range(qp.column_count):
            j = qp.column_variable[b]
            if j <= i:
                qp.hessian[i, j] += dot(column, (columns[b, 0], columns[b, 1], columns[b, 2]))
                qp.first_nonzero[i] = j if j < qp.first_nonzero[i] else qp.first_nonzero[i]
    qp.column_count = 0


@inner
def add_row(qp: QuadraticProgram, variable_count: int, bound: float, compliance: float) -> int:
    """A new inequality, whose normal the caller fills in. With no room left it takes the place of the last."""
    row = qp.row_count if qp.row_count < MAX_CONSTRAINTS else MAX_CONSTRAINTS - 1
    qp.row_count = row + 1
    qp.bound[row] = bound
    qp.compliance[row] = compliance
    qp.status[row] = _NOT_WHITENED
    for variable in range(variable_count):
        qp.normal[row, variable] = 0.0
    return row


@inner
def solve_qp(qp: QuadraticProgram, start: int, stop: int) -> bool:
    """Fill `step` from `start` up to `stop`, always within its bounds. Returns whether the hard rows hold too."""
    _factorize(qp, start, stop)
    step = qp.step
    active_count = 0
    given_rows = qp.row_count
    for iteration in range(_MAX_ITERATIONS):
        for i in range(start, stop):
            step[i] = qp.whitened_rhs[i]
        for slot in range(active_count):
            row = qp.active[slot]
            multiplier = qp.multipliers[slot]
            for i in range(qp.span[row, 0], qp.span[row, 1]):
                step[i] += multiplier * qp.whitened_normal[row, i]
        for i in range(stop - 1, start - 1, -1):  # back substitution
            step[i] *= qp.hessian[i, i]
            for j in range(qp.first_nonzero[i], i):
                step[j] -= qp.hessian[i, j] * step[i]
        # Adding all violated rows at once is quick, but can cycle. Adding one at a time does not.
        in_blocks = iteration < _BLOCK_ITERATIONS
        enlarged_count = _activate_violated(qp, start, stop, active_count, in_blocks)
        if enlarged_count == active_count:
            break
        active_count = _solve_multipliers(qp, active_count, enlarged_count, in_blocks)
    for i in range(start, stop):
        step[i] = clamp_nan_to_low(step[i], qp.min_step[i], qp.max_step[i])
    is_feasible = True
    for row in range(given_rows):
        is_feasible = is_feasible and (qp.compliance[row] > HARD or _violation(qp, row, start, stop) < 5e-4)
    return is_feasible


@inner
def _factorize(qp: QuadraticProgram, start: int, stop: int) -> None:
    """Replace H by its skyline Cholesky factor L, with the diagonal inverted, and fill `whitened_rhs`."""
    matrix = qp.hessian
    for i in range(start, stop):
        first = qp.first_nonzero[i]
        whitened = qp.rhs[i]
        for j in range(first, i + 1):
            remainder = matrix[i, j]
            for k in range(first if first > qp.first_nonzero[j] else qp.first_nonzero[j], j):
                remainder -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = remainder * matrix[j, j]
                whitened -= matrix[i, j] * qp.whitened_rhs[j]
            else:
                matrix[i, i] = 1 / math.sqrt(remainder)
        qp.whitened_rhs[i] = whitened * matrix[i, i]
        qp.bounds_with_rows[i] = 0


@inner
def _violation(qp: QuadraticProgram, row: int, start: int, stop: int) -> float:
    violation = qp.bound[row]
    for i in range(start, stop):
        violation -= qp.normal[row, i] * qp.step[i]
    return violation


@inner
def _activate_violated(qp: QuadraticProgram, start: int, stop: int, active_count: int, in_blocks: bool) -> int:
    """Add all violated rows to the active set, or only the worst. Returns the set's new size.

    A bound on the step becomes a row when it is first violated.
    """
    for i in range(start, stop):
        side = _MIN_BOUND if qp.step[i] < qp.min_step[i] - _TOLERANCE else 0
        side = _MAX_BOUND if qp.step[i] > qp.max_step[i] + _TOLERANCE else side
        if side & ~qp.bounds_with_rows[i] and qp.row_count < MAX_CONSTRAINTS:
            qp.bounds_with_rows[i] |= side
            row = add_row(qp, stop, qp.min_step[i] if side == _MIN_BOUND else -qp.max_step[i], HARD / 100)
            qp.normal[row, i] = 1.0 if side == _MIN_BOUND else -1.0
    count = active_count
    threshold = _TOLERANCE
    for row in range(qp.row_count):
        violation = 0.0 if qp.status[row] == _ACTIVE else _violation(qp, row, start, stop)
        if violation > threshold:
            if in_blocks:
                count += 1
            else:
                count = active_count + 1
                threshold = violation
            qp.active[count - 1] = row
    for slot in range(active_count, count):
        row = qp.active[slot]
        if qp.status[row] == _NOT_WHITENED:
            _whiten(qp, row, start, stop)
        qp.status[row] = _ACTIVE
    return count


@inner
def _whiten(qp: QuadraticProgram, row: int, start: int, stop: int) -> None:
    """Fill a row's `whitened_normal`, `span` and `free_violation`. A row that touches one arm stays in that arm."""
    first = stop
    last = start
    violation = qp.bound[row]
    for i in range(start, stop):
        remainder = qp.normal[row, i]
        for j in range(max(qp.first_nonzero[i], first), last):
            remainder -= qp.hessian[i, j] * qp.whitened_normal[row, j]
        qp.whitened_normal[row, i] = remainder * qp.hessian[i, i]
        if remainder != 0:
            first = min(first, i)
            last = i + 1
            violation -= qp.whitened_normal[row, i] * qp.whitened_rhs[i]
    qp.span[row, 0] = first
    qp.span[row, 1] = last
    qp.free_violation[row] = violation


@inner
def _solve_multipliers(qp: QuadraticProgram, factorized: int, active_count: int, in_blocks: bool) -> int:
    """Find the multipliers that make the active rows hold, dropping rows with negative ones. Returns how many are left.

    The first `factorized` rows of `schur_factor` are in place from the last call.
    """
    matrix = qp.schur_factor
    multipliers = qp.multipliers
    span = qp.span
    while active_count:
        for a in range(active_count):
            row = qp.active[a]
            first_coupled = a
            for b in range(a + 1 if a >= factorized else 0):
                other = qp.active[b]
                remainder = qp.compliance[row] if a == b else 0.0
                for i in range(max(span[row, 0], span[other, 0]), min(span[row, 1], span[other, 1])):
                    remainder += qp.whitened_normal[row, i] * qp.whitened_normal[other, i]
                first_coupled = b if first_coupled == a and remainder != 0 else first_coupled
                for k in range(first_coupled, b):
                    remainder -= matrix[a, k] * matrix[b, k]
                if b < a:
                    matrix[a, b] = remainder * matrix[b, b]
                else:
                    matrix[a, a] = 1 / math.sqrt(remainder if remainder > 1e-12 else 1e-12)
            remainder = qp.free_violation[row]
            for k in range(a):
                remainder -= matrix[a, k] * multipliers[k]
            multipliers[a] = remainder * matrix[a, a]
        lowest = active_count - 1
        for a in range(active_count - 1, -1, -1):
            multipliers[a] *= matrix[a, a]
            for k in range(a):
                multipliers[k] -= matrix[a, k] * multipliers[a]
            lowest = a if multipliers[a] < multipliers[lowest] else lowest
        if not multipliers[lowest] < 0:
            break
        kept = 0
        factorized = active_count
        for a in range(active_count):
            if a == lowest or (in_blocks and multipliers[a] < 0):
                qp.status[qp.active[a]] = _INACTIVE
                factorized = min(factorized, a)
            else:
                qp.active[kept] = qp.active[a]
                kept += 1
        active_count = kept
    return active_count
