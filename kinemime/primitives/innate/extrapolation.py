"""Damped velocity extrapolation, by which a live reach predicts, and its blend with a path from the past."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel

STOPPING_SECONDS = 0.35  # in which the velocity falls linearly to zero
VIA_SECONDS = np.array([3, 6, 9, 12, 16, 20]) / 30  # how far ahead the points of a recalled path lie

# The rows of the table that `extrapolate` fills. The via points follow from VIA on.
VALUE, GOAL, RATE, DAMPED_AHEAD, RECALLED_AHEAD, VIA = range(6)


@inner
def _travel(seconds: float) -> float:
    """The distance covered after so long, for each unit of initial velocity."""
    moving = min(seconds, STOPPING_SECONDS)
    return moving * (1 - moving / STOPPING_SECONDS / 2)


@kernel
def extrapolate(value: Array, rate: Array, ahead: float, weight: float, recalled: Array, table: Array) -> None:
    """Fill the (rows, channels) table, with forecasts for `ahead` seconds from now.

    The via points are `weight` of the (VIA_SECONDS, channels) `recalled` points, and the rest the damped extrapolation.
    """
    for channel in range(len(value)):
        table[VALUE, channel] = value[channel]
        table[RATE, channel] = rate[channel]
        table[GOAL, channel] = value[channel] + rate[channel] * _travel(STOPPING_SECONDS)
        table[DAMPED_AHEAD, channel] = value[channel] + rate[channel] * _travel(ahead)
        before = value[channel]
        since = 0.0
        for point in range(len(VIA_SECONDS)):
            damped = value[channel] + rate[channel] * _travel(VIA_SECONDS[point])
            after = weight * recalled[point, channel] + (1 - weight) * damped
            table[VIA + point, channel] = after
            if since < ahead:
                change = (after - before) * (ahead - since) / (VIA_SECONDS[point] - since)
                table[RECALLED_AHEAD, channel] = before + change
            before = after
            since = VIA_SECONDS[point]
