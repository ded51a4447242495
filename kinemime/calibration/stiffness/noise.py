"""Generalized Gaussian noise, and the odd cubic that approximates its score function.

Shape 2 is Gaussian. Below 2 the tails are heavy, and large errors should count for less. Above 2 the noise is nearly
bounded, and an error near the bound is the most informative.
"""

import math

import numpy as np

from kinemime.common.geometry import Array

SHAPES = np.geomspace(1.5, 8, 40)
_OUTLIER_DEVIATIONS = 6.0  # robust standard deviations
_LOG_DENSITY_DROP = 7.0  # errors are clipped where the log density has fallen this far


def moment_ratio(order: int, shape: float) -> float:
    """The paper's φ: an even moment over that power of the standard deviation."""
    half = order // 2
    return math.gamma((order + 1) / shape) * math.gamma(1 / shape) ** (half - 1) / math.gamma(3 / shape) ** half


_KURTOSES = np.array([moment_ratio(4, shape) for shape in SHAPES])


def fit_distribution(errors: Array) -> tuple[float, float]:
    """The standard deviation, with outliers clipped, and the shape from 1.5 to 8 that matches the kurtosis."""
    limit = _OUTLIER_DEVIATIONS * 1.48 * np.median(np.abs(errors)) + 1e-12
    squares = np.minimum(errors**2, limit**2) + 1e-30
    variance = squares.mean()
    return math.sqrt(variance), float(np.interp(-np.mean(squares**2) / variance**2, -_KURTOSES, SHAPES))


def robust_errors(errors: Array, deviation: float, shape: float) -> Array:
    """The errors through the cubic: the same sensitivity to the truth, with less variance. Shape 2 changes nothing."""
    fourth = moment_ratio(4, shape)
    sixth = moment_ratio(6, shape)
    linear = sixth - 3 * fourth
    cubic = 3 - fourth
    # Clip where the noise ends, or the cubic would amplify outliers, and at its peak, beyond which it turns back.
    limit = _LOG_DENSITY_DROP ** (1 / shape) * math.sqrt(math.gamma(1 / shape) / math.gamma(3 / shape))
    limit = min(limit, math.sqrt(linear / (-3 * cubic))) if cubic < 0 else limit
    clipped = np.clip(errors / deviation, -limit, limit)
    return deviation * clipped * (linear + cubic * clipped**2) / (linear + 3 * cubic)
