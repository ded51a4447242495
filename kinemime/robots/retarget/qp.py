"""Building and solving one step's least squares under inequalities, by a dual active-set method."""

import math

from kinemime.common.geometry import Vector, clamp_nan_to_low, dot
from kinemime.common.jit import inner
from kinemime.robots.retarget.solver_records import MAX_ROWS, Record

RIGID = 1e-8  # the give of a row that must hold; some is needed where such rows conflict
_UNSEEN = 0
_IDLE = 1
_ACTIVE = 2
_TOLERANCE = 1e-6


@inner
def clear_tasks(problem: Record, start: int, stop: int) -> None:
    for i in range(start, stop):
        for j in range(problem.first[i], i + 1):
            problem.hessian[i, j] = 0.0
        problem.first[i] = i
        problem.pull[i] = 0.0
    problem.column_count = problem.row_count = 0


@inner
def add_spring(problem: Record, variable: int, distance: float, weight: float) -> None:
    problem.hessian[variable, variable] += weight
    problem.pull[variable] += weight * distance


@inner
def add_column(problem: Record, variable: int, column: Vector) -> None:
    """How the next task's three numbers change with one variable."""
    count = problem.column_count
    problem.column_variable[count] = variable
    problem.columns[count, 0], problem.columns[count, 1], problem.columns[count, 2] = column
    problem.column_count += 1


@inner
def add_task(problem: Record, error: Vector, weight: float) -> None:
    """Ask the columns given since the last task to make up `error`."""
    columns = problem.columns
    for a in range(problem.column_count):
        i = problem.column_variable[a]
        column = (columns[a, 0] * weight, columns[a, 1] * weight, columns[a, 2] * weight)
        problem.pull[i] += dot(column, error)
        for b in range(problem.column_count):
            j = problem.column_variable[b]
            if j <= i:
                problem.hessian[i, j] += dot(column, (columns[b, 0], columns[b, 1], columns[b, 2]))
                problem.first[i] = j if j < problem.first[i] else problem.first[i]
    problem.column_count = 0


@inner
def add_row(problem: Record, variables: int, floor: float, give: float) -> int:
    """A new inequality, whose normal the caller fills in. With no room left it takes the place of the last."""
    row = problem.row_count if problem.row_count < MAX_ROWS else MAX_ROWS - 1
    problem.row_count = row + 1
    problem.floor[row] = floor
    problem.give[row] = give
    problem.status[row] = _UNSEEN
    for variable in range(variables):
        problem.normal[row, variable] = 0.0
    return row


@inner
def solve(problem: Record, start: int, stop: int) -> bool:
    """Fill `step`, which keeps within `least` and `most` whatever happens. Returns whether the rigid rows hold too."""
    _factorize(problem, start, stop)
    step = problem.step
    active = 0
    rows = problem.row_count
    for attempt in range(40):
        for i in range(start, stop):
            step[i] = problem.unbound[i]
        for place in range(active):
            row = problem.active[place]
            force = problem.force[place]
            for i in range(problem.span[row, 0], problem.span[row, 1]):
                step[i] += force * problem.whitened[row, i]
        for i in range(stop - 1, start - 1, -1):
            step[i] *= problem.hessian[i, i]
            for j in range(problem.first[i], i):
                step[j] -= problem.hessian[i, j] * step[i]
        # Taking all broken rows at once is quick, but can go round in circles; one at a time does not.
        broken = _activate(problem, start, stop, active, attempt < 4)
        if broken == active:
            break
        active = _balance(problem, active, broken, attempt < 4)
    for i in range(start, stop):
        step[i] = clamp_nan_to_low(step[i], problem.least[i], problem.most[i])
    held = True
    for row in range(rows):
        held = held and (problem.give[row] > RIGID or _shortfall(problem, row, start, stop) < 5e-4)
    return held


@inner
def _factorize(problem: Record, start: int, stop: int) -> None:
    """H becomes its Cholesky factor L, with the diagonal inverted, and `unbound` becomes L⁻¹·pull."""
    matrix = problem.hessian
    for i in range(start, stop):
        first = problem.first[i]
        whitened = problem.pull[i]
        for j in range(first, i + 1):
            rest = matrix[i, j]
            for k in range(first if first > problem.first[j] else problem.first[j], j):
                rest -= matrix[i, k] * matrix[j, k]
            if j < i:
                matrix[i, j] = rest * matrix[j, j]
                whitened -= matrix[i, j] * problem.unbound[j]
            else:
                matrix[i, i] = 1 / math.sqrt(rest)
        problem.unbound[i] = whitened * matrix[i, i]
        problem.bound_row[i] = 0


@inner
def _shortfall(problem: Record, row: int, start: int, stop: int) -> float:
    shortfall = problem.floor[row]
    for i in range(start, stop):
        shortfall -= problem.normal[row, i] * problem.step[i]
    return shortfall


@inner
def _activate(problem: Record, start: int, stop: int, active: int, together: bool) -> int:
    """Add the rows that the step breaks to the active ones. A bound becomes a row when it is first broken."""
    for i in range(start, stop):
        side = 1 if problem.step[i] < problem.least[i] - _TOLERANCE else 0
        side = 2 if problem.step[i] > problem.most[i] + _TOLERANCE else side
        if side & ~problem.bound_row[i] and problem.row_count < MAX_ROWS:
            problem.bound_row[i] |= side
            row = add_row(problem, stop, problem.least[i] if side == 1 else -problem.most[i], RIGID / 100)
            problem.normal[row, i] = 1.0 if side == 1 else -1.0
    count = active
    worst = _TOLERANCE
    for row in range(problem.row_count):
        shortfall = 0.0 if problem.status[row] == _ACTIVE else _shortfall(problem, row, start, stop)
        if shortfall > worst:
            count, worst = (count + 1, worst) if together else (active + 1, shortfall)
            problem.active[count - 1] = row
    for place in range(active, count):
        row = problem.active[place]
        if problem.status[row] == _UNSEEN:
            _whiten(problem, row, start, stop)
        problem.status[row] = _ACTIVE
    return count


@inner
def _whiten(problem: Record, row: int, start: int, stop: int) -> None:
    """L⁻¹·normal, and how far the unbound step falls short of the row. A row that touches one arm stays in that arm."""
    first = stop
    last = start
    shortfall = problem.floor[row]
    for i in range(start, stop):
        rest = problem.normal[row, i]
        for j in range(max(problem.first[i], first), last):
            rest -= problem.hessian[i, j] * problem.whitened[row, j]
        problem.whitened[row, i] = rest * problem.hessian[i, i]
        if rest != 0:
            first = min(first, i)
            last = i + 1
            shortfall = shortfall - problem.whitened[row, i] * problem.unbound[i]
    problem.span[row, 0] = first
    problem.span[row, 1] = last
    problem.shortfall[row] = shortfall


@inner
def _balance(problem: Record, settled: int, active: int, together: bool) -> int:
    """Find the forces that make the active rows hold, letting go of any row that would have to pull.

    The first `settled` rows of their coupling's Cholesky factor are in place from the last time.
    """
    matrix = problem.coupling
    force = problem.force
    span = problem.span
    while active:
        for a in range(active):
            row = problem.active[a]
            coupled = a
            for b in range(a + 1 if a >= settled else 0):
                other = problem.active[b]
                rest = problem.give[row] if a == b else 0.0
                for i in range(max(span[row, 0], span[other, 0]), min(span[row, 1], span[other, 1])):
                    rest += problem.whitened[row, i] * problem.whitened[other, i]
                coupled = b if coupled == a and rest != 0 else coupled
                for k in range(coupled, b):
                    rest -= matrix[a, k] * matrix[b, k]
                matrix[a, b] = rest * matrix[b, b] if b < a else 1 / math.sqrt(rest if rest > 1e-12 else 1e-12)
            rest = problem.shortfall[row]
            for k in range(a):
                rest -= matrix[a, k] * force[k]
            force[a] = rest * matrix[a, a]
        settled = active - 1
        for a in range(active - 1, -1, -1):
            force[a] *= matrix[a, a]
            for k in range(a):
                force[k] -= matrix[a, k] * force[a]
            settled = a if force[a] < force[settled] else settled
        if not force[settled] < 0:
            break
        worst = settled
        kept = 0
        settled = active
        for a in range(active):
            if a == worst or (together and force[a] < 0):
                problem.status[problem.active[a]] = _IDLE
                settled = min(settled, a)
            else:
                problem.active[kept] = problem.active[a]
                kept = kept + 1
        active = kept
    return active
