"""Cubic splines with continuous acceleration through given points."""

import numpy as np

from kinemime.common.cholesky import solve_banded
from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.primitives.cubic_path import Path


def interpolating_spline(time: Array, values: Array, first_rate: Array, last_rate: Array | None = None) -> Path:
    """The clamped cubic spline through these (knots, channels) values. Without a last rate, it comes to a stop."""
    rates = np.zeros(values.shape)
    rates[0] = first_rate
    rates[-1] = 0.0 if last_rate is None else last_rate
    if len(time) > 2:
        _smoothest_rates(time, values, rates, np.zeros((len(time), 2)))
    return Path(time, values, rates)


@kernel
def _smoothest_rates(time: Array, values: Array, rates: Array, band: Array) -> None:
    """Fill the inner knots' rates so that acceleration is continuous, given the rates at both ends."""
    inner_knots = len(time) - 2
    for knot in range(1, inner_knots + 1):
        before = 1 / (time[knot] - time[knot - 1])
        after = 1 / (time[knot + 1] - time[knot])
        band[knot - 1, 0] = 2 * (before + after)
        band[knot - 1, 1] = after
        for channel in range(values.shape[1]):
            total = 3 * (values[knot, channel] - values[knot - 1, channel]) * before**2
            total += 3 * (values[knot + 1, channel] - values[knot, channel]) * after**2
            total -= rates[0, channel] * before if knot == 1 else 0.0
            total -= rates[-1, channel] * after if knot == inner_knots else 0.0
            rates[knot, channel] = total
    solve_banded(band, rates[1:], inner_knots)
