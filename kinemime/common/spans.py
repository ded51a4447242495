"""Runs of consecutive frames in which a condition holds."""

import numpy as np
from numpy.typing import NDArray


def runs(chosen: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """The first and last index of each run of True."""
    padded = np.concatenate([[False], chosen, [False]])
    edges = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    return [(first, after - 1) for first, after in zip(edges[::2], edges[1::2], strict=True)]
