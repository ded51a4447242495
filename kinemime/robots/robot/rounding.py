"""Rounding for numbers that are printed or stored."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def rounded(values: ArrayLike, decimals: int) -> NDArray[np.float64]:
    """As `numpy.round`, but never -0.0, which adding zero turns into 0.0."""
    return np.asarray(values, np.float64).round(decimals) + np.float64(0)
