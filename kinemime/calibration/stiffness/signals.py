"""The filtered signals of a recording: the regressors, and the muscles' torque as `measured + terms @ inertia`."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from scipy.signal import sosfilt, sosfiltfilt

from kinemime.calibration.stiffness import band_pass as band
from kinemime.calibration.stiffness.arm import inertial_terms
from kinemime.calibration.stiffness.arm_recording import ArmRecording
from kinemime.common.geometry import Array

_LOW_PASS_SETTLING = 0.15  # s
_HIGH_PASS_SETTLING = 5.0  # s
_MIN_SEGMENT_SECONDS = 0.5  # between gaps


class Signals:
    """Signals named `wide` are only high-passed. The rest are band-passed and decimated, and zero where not `valid`."""

    def __init__(self, recording: ArmRecording) -> None:
        self.rate = recording.rate
        self.kept = slice(None, None, band.stride(recording.rate))
        self.wide_time = recording.time
        self.time = recording.time[self.kept]
        self.period = float(self.time[1] - self.time[0])
        self.wide_valid = np.zeros(len(recording.time), bool)
        self._high = band.high_pass(self.rate)
        self._low = band.low_pass(self.rate)
        table = raw_signals(recording)
        wide = np.zeros_like(table)
        edges = [0, *np.flatnonzero(np.diff(recording.seen)) + 1, len(table)]
        for first, last in pairwise(edges):
            if recording.seen[first] and last - first > _MIN_SEGMENT_SECONDS * self.rate:
                wide[first:last] = self._high_passed(table[first:last])
                self.wide_valid[first + round(_LOW_PASS_SETTLING * self.rate) : last] = True
        self.valid = self.wide_valid[self.kept]
        self.wide_regressors, self.wide_terms, self.wide_measured = _split_columns(wide)
        self.regressors, self.terms, self.measured = _split_columns(self.low_passed(wide))

    def low_passed(self, wide: Array) -> Array:
        return (sosfilt(self._low, wide, 0)[self.kept].T * self.valid).T

    def _high_passed(self, table: Array) -> Array:
        """High-passed, minus the transient of starting the filter in the middle of a slow movement."""
        filtered = sosfilt(self._high, table - table[0], 0)
        count = min(round(_HIGH_PASS_SETTLING * self.rate), len(table))
        transients = sosfilt(self._high, np.vander(np.linspace(0, 1, count), 3), 0)
        weights = np.sqrt(np.hanning(count))[:, None]
        filtered[:count] -= (
            transients @ np.linalg.lstsq(weights * transients, weights * filtered[:count], rcond=None)[0]
        )
        return filtered


def raw_signals(recording: ArmRecording) -> Array:
    """(samples, 12): four regressors, the (2, 3) inertial terms and the two measured torques."""
    rates, accelerations = recording.derivatives()
    external = sum((each for each in (recording.applied, recording.weight) if each is not None), np.zeros_like(rates))
    terms = inertial_terms(recording.angles, rates, accelerations).reshape(-1, 6)
    return np.hstack([-recording.angles, -rates, terms, -external if recording.muscle is None else recording.muscle])


def detect_taps(recording: ArmRecording, inertia: Array) -> NDArray[np.bool_]:
    """The samples at which an unmeasured impulse hit a free arm: the torque is then far from any spring's."""
    table = raw_signals(recording)
    regressors, terms, measured = _split_columns(sosfiltfilt(band.low_pass(recording.rate), table, 0))
    regressors = np.column_stack([regressors, np.ones(len(table))])
    torque = measured + terms @ inertia
    tapped = np.zeros(len(table), bool)
    for _ in range(3):
        untapped = recording.seen & ~tapped
        size = np.linalg.norm(
            torque - regressors @ np.linalg.lstsq(regressors[untapped], torque[untapped], rcond=None)[0], axis=1
        )
        peaks = size > np.maximum(8 * np.median(size), 0.4 * maximum_filter1d(size, round(2 * recording.rate)))
        tapped = maximum_filter1d(peaks, round(0.08 * recording.rate) + 1)
    return tapped & (tapped.mean() < 0.2)


def _split_columns(table: Array) -> tuple[Array, Array, Array]:
    return table[:, :4], table[:, 4:10].reshape(-1, 2, 3), table[:, 10:]
