import gc

import numba
import numpy as np
import pytest

from kinemime.common.jit import counting_compilations, inlined, inner, kernel


@inlined
def square(value):
    return value * value


@inner
def squares(values):
    if len(values) == 0:
        raise ValueError("no values")
    result = np.empty(len(values))
    for index in range(len(values)):
        result[index] = square(values[index])
    return result


@inner
def sum_of_squares(values):
    return squares(values).sum()


@kernel
def shares(values):
    total = sum_of_squares(values)
    result = squares(values)
    for index in range(len(values)):
        result[index] /= total
    return result


def test_a_kernel_links_nested_functions_that_allocate_and_raise():
    assert shares(np.array([3.0, 4.0])) == pytest.approx([0.36, 0.64])
    with pytest.raises(ValueError, match="no values"):
        shares(np.zeros(0))
    assert gc.isenabled()


def test_compilations_are_counted_and_calls_are_not():
    counts = []
    halved = numba.njit(lambda value: value / 2)
    with counting_compilations(counts.append):
        assert halved(1.0) == halved(1.0) == 0.5
    assert counts == [1]
