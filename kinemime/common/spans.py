"""Runs of consecutive frames in which a condition holds."""

import numpy as np
from numpy.typing import NDArray


def runs(chosen: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first and last index of each run of True."""
    padded = np.zeros(len(chosen) + 2, np.bool_)
    padded[1:-1] = chosen
    edges = (padded[1:] != padded[:-1]).nonzero()[0].tolist()
    return [(first, after - 1) for first, after in zip(edges[::2], edges[1::2], strict=True)]
