"""The frequency response from platform tilt to body sway, by the FFT of each window of constant tilt amplitude."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.balance.pendulum import PERIOD
from kinemime.common.geometry import Array

Complex = NDArray[np.complex128]

BAND_EDGES = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1.0, 1.2, 1.5, 1.9, 2.5])  # Hz
SHORTEST_WINDOW = 40.0  # s
_TAPER_SAMPLES = 1600  # a shorter taper leaks between the harmonics of a PRTS
_BLOCK_SAMPLES = 500
_SPEED_SPAN = 15  # samples: long enough to see past a sensor's noise, and shorter than a step of any PRTS
_SPEED_CHANGE = 1.4  # a tilt this many times as fast starts a new window
_MIN_EXCITATION = 2e-3  # as a share of the power of the tilt's rate in its strongest band


@dataclass(frozen=True, eq=False)
class Response:
    """The response to a tilt of one amplitude. Each array has a value for each frequency band."""

    speed: float  # rad/s at which the platform turns
    frequency: Array  # Hz
    width: Array  # the standard deviation of the frequencies that each value is the mean over
    sway: Complex  # the centre of mass's lean over the tilt
    error: Array  # the standard error of its real part, and of its imaginary part
    bend: Complex  # the trunk's lean less the legs', over the tilt; zero if that is not known


def published_response(speed: float, frequency: Array, sway: Complex, bend: Complex) -> Response:
    """A response from published means, which come without errors. They are assumed to be about 2%."""
    return Response(speed, frequency, np.zeros_like(frequency), sway, 0.02 * (np.abs(sway) + np.abs(sway).max()), bend)


def windows(tilt: Array) -> list[slice]:
    """The spans in which the platform moves at one speed. `tilt` has a sample every `PERIOD`."""
    rates = np.abs(tilt[_SPEED_SPAN:] - tilt[:-_SPEED_SPAN])
    blocks = rates[: len(rates) // _BLOCK_SAMPLES * _BLOCK_SAMPLES].reshape(-1, _BLOCK_SAMPLES)
    if not len(blocks):
        return []
    speeds = np.quantile(blocks, 0.85, axis=1)
    swings = np.ptp(tilt[: blocks.size].reshape(-1, _BLOCK_SAMPLES), axis=1)
    moving = np.concatenate([[False], swings > 0.025 * swings.max(), [False]])
    edges = np.flatnonzero(np.diff(moving)).reshape(-1, 2)
    cuts = [first + _change_points(np.log(speeds[first:end] + 1e-12)) for first, end in edges]
    found = [slice(first * _BLOCK_SAMPLES, end * _BLOCK_SAMPLES) for each in cuts for first, end in pairwise(each)]
    # The last block is short of the span over which rates are taken.
    found = [slice(each.start, len(tilt)) if each.stop == blocks.size else each for each in found]
    return [each for each in found if (each.stop - each.start) * PERIOD >= SHORTEST_WINDOW - PERIOD]


def _change_points(levels: Array) -> NDArray[np.int64]:
    """Both ends, and each index where the level changes. A median over 25 s bridges a PRTS's rests and keeps edges."""
    filtered = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(levels, 2, "reflect"), 5), axis=1)
    cuts = [0]
    for block in range(len(levels)):
        if abs(filtered[block] - np.median(filtered[cuts[-1] : block + 1])) > np.log(_SPEED_CHANGE):
            cuts.append(block)
    return np.array([*cuts, len(levels)])


def tilt_speed(tilt: Array) -> float:
    """The speed in rad/s at which the platform does most of its travel. A PRTS does all of it at one speed."""
    rates = np.sort(np.abs(tilt[_SPEED_SPAN::3] - tilt[:-_SPEED_SPAN:3]))
    travel = np.cumsum(rates)
    return float(rates[np.searchsorted(travel, 0.6 * travel[-1])] / (_SPEED_SPAN * PERIOD))


def measure_response(tilt: Array, lean: Array, bend: Array) -> Response:
    """The H1 estimate for one window of angles in radians. Bands that the tilt hardly excites are left out."""
    signals = np.array([tilt, lean, bend])
    signals -= signals.mean(axis=1, keepdims=True)
    taper = np.sin(np.linspace(0, np.pi / 2, _TAPER_SAMPLES)) ** 2
    signals[:, :_TAPER_SAMPLES] *= taper
    signals[:, -_TAPER_SAMPLES:] *= taper[::-1]
    edges = np.ceil(BAND_EDGES * len(tilt) * PERIOD).astype(int)
    tilt_spectrum, lean_spectrum, bend_spectrum = np.fft.rfft(signals)[:, edges[0] : edges[-1]]
    hertz = np.arange(edges[0], edges[-1]) / (len(tilt) * PERIOD)
    counts = np.diff(edges)

    def band_sum(values: NDArray) -> NDArray:
        return np.add.reduceat(values, edges[:-1] - edges[0])

    weights = np.abs(tilt_spectrum) ** 2 + 1e-30
    power = band_sum(weights)
    frequency = band_sum(weights * hertz) / power
    sway = band_sum(lean_spectrum * tilt_spectrum.conj()) / power
    offset = hertz - frequency.repeat(counts)
    variance = band_sum(weights * offset**2) / power
    # The remnant is the person's spontaneous sway: what the response and its slope across the band leave unexplained.
    slope = band_sum(lean_spectrum * tilt_spectrum.conj() * offset) / (power * variance + 1e-30)
    remnant = band_sum(
        np.abs(lean_spectrum - tilt_spectrum * (sway.repeat(counts) + slope.repeat(counts) * offset)) ** 2
    )
    error = np.sqrt(remnant / np.maximum(counts - 2.5, 0.5) / power / 2)
    excitation = power * frequency**2 / counts
    kept = excitation > _MIN_EXCITATION * excitation.max()
    bands = (frequency, np.sqrt(variance), sway, error, band_sum(bend_spectrum * tilt_spectrum.conj()) / power)
    return Response(tilt_speed(tilt), *(values[kept] for values in bands))
