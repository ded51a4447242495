"""Generalized-Gaussian noise, and the odd cubic of an error that makes the most of it.

Shape 2 is Gaussian. Below it large errors are common, and should count for less. Above it the noise has an edge, and
an error near that edge says the most.
"""

import math

import numpy as np

from kinemime.common.geometry import Array

SHAPES = np.geomspace(1.5, 8, 40)
_OUTLIER = 6.0  # times the usual error
_EDGE = 7.0  # the fall of the density's logarithm


def moment_ratio(order: int, shape: float) -> float:
    """The paper's φ: an even moment over that power of the standard deviation."""
    half = order // 2
    return math.gamma((order + 1) / shape) * math.gamma(1 / shape) ** (half - 1) / math.gamma(3 / shape) ** half


_KURTOSES = np.array([moment_ratio(4, shape) for shape in SHAPES])


def describe(errors: Array) -> tuple[float, float]:
    """The standard deviation, leaving outliers aside, and the shape from 1.5 to 8 that has their fourth moment."""
    most = _OUTLIER * 1.48 * np.median(np.abs(errors)) + 1e-12
    squares = np.minimum(errors**2, most**2) + 1e-30
    variance = squares.mean()
    return math.sqrt(variance), float(np.interp(-np.mean(squares**2) / variance**2, -_KURTOSES, SHAPES))


def tempered(errors: Array, deviation: float, shape: float) -> Array:
    """Errors that follow a change of the truth just as these do, with less noise. For shape 2 they are the same."""
    fourth = moment_ratio(4, shape)
    sixth = moment_ratio(6, shape)
    linear = sixth - 3 * fourth
    cubic = 3 - fourth
    # Beyond where the noise all but ends, the cubic would blow an outlier up; and beyond its peak, turn back.
    most = _EDGE ** (1 / shape) * math.sqrt(math.gamma(1 / shape) / math.gamma(3 / shape))
    most = min(most, math.sqrt(linear / (-3 * cubic))) if cubic < 0 else most
    held = np.clip(errors / deviation, -most, most)
    return deviation * held * (linear + cubic * held**2) / (linear + 3 * cubic)
