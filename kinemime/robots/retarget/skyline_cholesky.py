"""Cholesky's method for a wide banded matrix whose width varies from row to row, on the processor's vector units.

LAPACK's banded solver takes three times as long on rows of a few dozen entries, and numba does not vectorize loops so
short, so the innermost one is written in LLVM's own vectors.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kinemime.common.geometry import Array, Indices
from kinemime.common.jit import inlined

LANES = 16


@inlined
def factorize_rows(band: Array, ends: Indices, rhs: Array, start: int, stop: int) -> None:
    """Replace these rows by the factor's, and substitute forward in `rhs`. The rows above must have been done.

    `band[i, k]` is the matrix at (i, i + k). Row i has no entries from column `ends[i]` on, which never decreases, and
    holds `LANES` zeros there. A matrix that is not positive definite gives NaN.
    """
    for row in range(start, stop):
        above = row
        for offset in range((ends[row] - row - 1) // LANES * LANES, -1, -LANES):
            while above > 0 and ends[above - 1] > row + offset:
                above -= 1
            _subtract_rows_above(band, row, offset, row - above)
        pivot = 1 / math.sqrt(band[row, 0])
        band[row, 0] = pivot
        solved = rhs[row] * pivot
        rhs[row] = solved
        for k in range(1, ends[row] - row):
            entry = band[np.uint64(row), np.uint64(k)] * pivot  # an unsigned index needs no test for being negative
            band[np.uint64(row), np.uint64(k)] = entry
            rhs[np.uint64(row + k)] -= entry * solved


@inlined
def substitute_back(band: Array, ends: Indices, rhs: Array, size: int) -> None:
    """Replace `rhs[:size]` by the solution, once all rows are factorized."""
    first = size
    for row in range(size - 1, -1, -1):
        while first > 0 and ends[first - 1] > row:
            first -= 1
        solved = rhs[row] * band[row, 0]
        rhs[row] = solved
        for k in range(1, row - first + 1):
            rhs[np.uint64(row - k)] -= band[np.uint64(row - k), np.uint64(k)] * solved


def _generate_subtraction(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    """For d from `count` down to 1, and `LANES` k from `offset`: band[row, k] -= band[row-d, d] * band[row-d, d+k]."""
    band = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, offset, count = arguments[1:]
    lanes = ir.VectorType(ir.DoubleType(), LANES)
    pitch = builder.extract_value(band.shape, 1)
    diagonal = builder.mul(row, pitch)

    def vector_at(index: Any) -> Any:
        return builder.bitcast(builder.gep(band.data, [builder.add(index, offset)]), lanes.as_pointer())

    total = cgutils.alloca_once_value(builder, builder.load(vector_at(diagonal), align=8))
    with cgutils.for_range(builder, count) as loop:
        index = builder.sub(diagonal, builder.mul(builder.sub(count, loop.index), builder.sub(pitch, pitch.type(1))))
        factor = builder.insert_element(lanes(None), builder.load(builder.gep(band.data, [index])), ir.IntType(32)(0))
        factors = builder.shuffle_vector(factor, factor, ir.VectorType(ir.IntType(32), LANES)(None))
        product = builder.fmul(factors, builder.load(vector_at(index), align=8), flags=["contract"])
        builder.store(builder.fsub(builder.load(total), product, flags=["contract"]), total)
    builder.store(builder.load(total), vector_at(diagonal), align=8)


def _type_subtraction(context: Any, band: Any, row: Any, offset: Any, count: Any) -> Any:
    return types.void(types.float64[:, ::1], types.intp, types.intp, types.intp), _generate_subtraction


_subtract_rows_above: Any = intrinsic(_type_subtraction)
