"""Evaluates an oscillation: a Fourier series whose phase, size and centre drift along a cubic B-spline.

`shape` is (2 * harmonics, channels), with each harmonic's cosine and sine coefficients. `drift` is the B-spline's
control points, and `fraction` runs from 0 to 1 over the cue.
"""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inlined, kernel

# The columns of `drift`: the phase in cycles, the size as a multiple, then the centre of each channel.
PHASE = 0
SIZE = 1
CENTRE = 2


@inlined
def drift_weights(fraction: float, rows: int) -> tuple[int, tuple[float, float, float, float]]:
    """The weights of four rows from the one returned: a uniform cubic B-spline that starts and ends on its end rows."""
    interval = max(0, min(int(fraction * (rows - 1)), rows - 2))
    s = fraction * (rows - 1) - interval
    a = (1 - s) ** 3 / 6
    d = s**3 / 6
    b = (3 * s**3 - 6 * s * s + 4) / 6
    c = 1 - a - b - d
    if interval == 0:
        b += 2 * a
        c -= a
        a = 0.0
    if interval == rows - 2:
        b -= d
        c += 2 * d
        d = 0.0
    return interval - 1, (a, b, c, d)


@inlined
def drift_at(drift: Array, first: int, weights: tuple[float, float, float, float], column: int) -> float:
    total = 0.0
    for k in range(max(0, -first), min(4, len(drift) - first)):
        total += weights[k] * drift[first + k, column]
    return total


@inlined
def fill_waves(cycles: float, waves: Array) -> None:
    """The cosine and sine of each harmonic, in the order of a shape's rows."""
    cosine = math.cos(math.tau * cycles)
    sine = math.sin(math.tau * cycles)
    waves[0] = cosine
    waves[1] = sine
    for row in range(2, len(waves), 2):
        waves[row] = waves[row - 2] * cosine - waves[row - 1] * sine
        waves[row + 1] = waves[row - 1] * cosine + waves[row - 2] * sine


@kernel
def evaluate(fraction: Array, shape: Array, drift: Array, out: Array) -> None:
    """Fill the (frames, channels) `out` with the oscillation's values."""
    waves = np.empty(len(shape))
    for frame in range(len(fraction)):
        first, weights = drift_weights(fraction[frame], len(drift))
        fill_waves(drift_at(drift, first, weights, PHASE), waves)
        size = drift_at(drift, first, weights, SIZE)
        for channel in range(shape.shape[1]):
            wave = 0.0
            for row in range(len(shape)):
                wave += shape[row, channel] * waves[row]
            out[frame, channel] = size * wave + drift_at(drift, first, weights, CENTRE + channel)
