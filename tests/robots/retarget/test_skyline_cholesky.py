import numpy as np
import pytest

from kinemime.common.jit import kernel
from kinemime.robots.retarget.skyline_cholesky import LANES, factorize_rows, substitute_back


@kernel
def solve(band, ends, rhs, split):
    factorize_rows(band, ends, rhs, 0, split)
    factorize_rows(band, ends, rhs, split, len(rhs))
    substitute_back(band, ends, rhs, len(rhs))


@pytest.mark.parametrize("widest", [1, 15, 16, 17, 70])
def test_it_agrees_with_a_dense_solver_whatever_the_unused_memory_holds(widest):
    rng = np.random.default_rng(widest)
    rows = np.arange(150)
    ends = np.maximum.accumulate(rows + rng.integers(1, widest + 1, len(rows))).clip(max=len(rows))
    upper = np.triu(rng.normal(size=(150, 150)), 1) * (rows < ends[:, None])
    matrix = upper + upper.T + np.diag(np.abs(upper + upper.T).sum(axis=0) + 0.1)
    band = np.full((len(rows), widest + LANES), np.nan)
    for row, end in enumerate(ends):
        band[row, : end - row + LANES] = np.pad(matrix[row, row:end], (0, LANES))
    rhs = rng.normal(size=len(rows))
    expected = np.linalg.solve(matrix, rhs)
    solve(band, ends, rhs, 61)
    assert rhs == pytest.approx(expected, abs=1e-10)
