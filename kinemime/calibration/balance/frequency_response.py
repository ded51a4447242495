"""Sway over tilt by frequency, from the FFT of each window of a recording in which the tilt keeps its size."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.balance.pendulum import PERIOD
from kinemime.common.geometry import Array

Complex = NDArray[np.complex128]

BANDS = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1.0, 1.2, 1.5, 1.9, 2.5])  # their edges, in Hz
SHORTEST_WINDOW = 40.0  # s
_TAPER = 1600  # periods: a shorter one leaks between the harmonics of a PRTS
_BLOCK = 500  # periods
_SPEED_SPAN = 15  # periods: long enough to see past a sensor's noise, and shorter than a step of any PRTS
_OTHER_SIZE = 1.4  # times as fast
_LEAST_EXCITED = 2e-3  # of the power of the tilt's rate in its strongest band


@dataclass(frozen=True, eq=False)
class Response:
    """To a tilt of one size."""

    speed: float  # rad/s at which the floor turns
    frequency: Array  # Hz
    width: Array  # the standard deviation of the frequencies that each value is the mean over
    sway: Complex  # the centre of mass's lean over the tilt
    error: Array  # the standard error of its real part, and of its imaginary part
    bend: Complex  # the trunk's lean less the legs', over the tilt; zero if that is not known


def published_response(speed: float, frequency: Array, sway: Complex, bend: Complex) -> Response:
    """From published means, which come without their errors."""
    return Response(speed, frequency, 0 * frequency, sway, 0.02 * (np.abs(sway) + np.abs(sway).max()), bend)


def windows(tilt: Array) -> list[slice]:
    """The stretches in which the floor moves and keeps its speed. The tilt has a sample every PERIOD."""
    rates = np.abs(tilt[_SPEED_SPAN:] - tilt[:-_SPEED_SPAN])
    blocks = rates[: len(rates) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    if not len(blocks):
        return []
    speeds = np.quantile(blocks, 0.85, axis=1)
    swings = np.ptp(tilt[: blocks.size].reshape(-1, _BLOCK), axis=1)
    moving = np.concatenate([[False], swings > 0.025 * swings.max(), [False]])
    edges = np.flatnonzero(np.diff(moving)).reshape(-1, 2)
    cuts = [first + _cuts(np.log(speeds[first:end] + 1e-12)) for first, end in edges]
    found = [slice(first * _BLOCK, end * _BLOCK) for each in cuts for first, end in pairwise(each)]
    # The last block is short of the span over which rates are taken.
    found = [slice(each.start, len(tilt)) if each.stop == blocks.size else each for each in found]
    return [each for each in found if (each.stop - each.start) * PERIOD >= SHORTEST_WINDOW - PERIOD]


def _cuts(levels: Array) -> NDArray[np.int64]:
    """The ends, and where the level changes: a median over 25 s sees past a PRTS's rests and keeps the edges."""
    steady = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(levels, 2, "reflect"), 5), axis=1)
    cuts = [0]
    for block in range(len(levels)):
        if abs(steady[block] - np.median(steady[cuts[-1] : block + 1])) > np.log(_OTHER_SIZE):
            cuts.append(block)
    return np.array([*cuts, len(levels)])


def tilt_speed(tilt: Array) -> float:
    """Rad/s: most of the floor's travel is made at about this. A PRTS makes all of it at one speed."""
    rates = np.sort(np.abs(tilt[_SPEED_SPAN::3] - tilt[:-_SPEED_SPAN:3]))
    travel = np.cumsum(rates)
    return float(rates[np.searchsorted(travel, 0.6 * travel[-1])] / (_SPEED_SPAN * PERIOD))


def measure_response(tilt: Array, lean: Array, bend: Array) -> Response:
    """Of one window. Bands in which the floor hardly moves are left out."""
    signals = np.array([tilt, lean, bend])
    signals -= signals.mean(axis=1, keepdims=True)
    taper = np.sin(np.linspace(0, np.pi / 2, _TAPER)) ** 2
    signals[:, :_TAPER] *= taper
    signals[:, -_TAPER:] *= taper[::-1]
    edges = np.ceil(BANDS * len(tilt) * PERIOD).astype(int)
    cause, effect, bending = np.fft.rfft(signals)[:, edges[0] : edges[-1]]
    hertz = np.arange(edges[0], edges[-1]) / (len(tilt) * PERIOD)
    counts = np.diff(edges)

    def total(values: NDArray) -> NDArray:
        return np.add.reduceat(values, edges[:-1] - edges[0])

    weights = np.abs(cause) ** 2 + 1e-30
    power = total(weights)
    frequency = total(weights * hertz) / power
    sway = total(effect * cause.conj()) / power
    off = hertz - frequency.repeat(counts)
    variance = total(weights * off**2) / power
    # What is left of the sway, once the response and its slope across the band are taken out, is the person's own.
    slope = total(effect * cause.conj() * off) / (power * variance + 1e-30)
    own = total(np.abs(effect - cause * (sway.repeat(counts) + slope.repeat(counts) * off)) ** 2)
    error = np.sqrt(own / np.maximum(counts - 2.5, 0.5) / power / 2)
    excited = power * frequency**2 / counts
    kept = excited > _LEAST_EXCITED * excited.max()
    bands = (frequency, np.sqrt(variance), sway, error, total(bending * cause.conj()) / power)
    return Response(tilt_speed(tilt), *(values[kept] for values in bands))
