"""A recording as the filter sees it: the regressors, and the muscles' torque as `known + terms @ inertia`."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d
from scipy.signal import sosfilt, sosfiltfilt

from kinemime.calibration.stiffness import band_pass as band
from kinemime.calibration.stiffness.arm import inertial_terms
from kinemime.calibration.stiffness.arm_recording import ArmRecording
from kinemime.common.geometry import Array

_SETTLING, _FORGETTING = 0.15, 5.0  # s after a start, for the low-pass and for the high-pass
_SHORTEST = 0.5  # s, of a stretch between gaps


class Signals:
    """Those named `wide` have had only the high-pass. The rest are in the band, and are zero where not `valid`."""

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
            if recording.seen[first] and last - first > _SHORTEST * self.rate:
                wide[first:last] = self._lifted(table[first:last])
                self.wide_valid[first + round(_SETTLING * self.rate) : last] = True
        self.valid = self.wide_valid[self.kept]
        self.wide_regressors, self.wide_terms, self.wide_known = _parts(wide)
        self.regressors, self.terms, self.known = _parts(self.banded(wide))

    def banded(self, wide: Array) -> Array:
        return (sosfilt(self._low, wide, 0)[self.kept].T * self.valid).T

    def _lifted(self, table: Array) -> Array:
        """High-passed, less the filter's answer to being started in the middle of a slow movement."""
        lifted = sosfilt(self._high, table - table[0], 0)
        count = min(round(_FORGETTING * self.rate), len(table))
        starts = sosfilt(self._high, np.vander(np.linspace(0, 1, count), 3), 0)
        weights = np.sqrt(np.hanning(count))[:, None]
        lifted[:count] -= starts @ np.linalg.lstsq(weights * starts, weights * lifted[:count], rcond=None)[0]
        return lifted


def raw_signals(recording: ArmRecording) -> Array:
    rates, accelerations = recording.derivatives()
    outside = sum((each for each in (recording.applied, recording.weight) if each is not None), 0 * rates)
    terms = inertial_terms(recording.angles, rates, accelerations).reshape(-1, 6)
    return np.hstack([-recording.angles, -rates, terms, -outside if recording.muscle is None else recording.muscle])


def knocks(recording: ArmRecording, inertia: Array) -> NDArray[np.bool_]:
    """When something that was not measured pushed a free arm briefly: the torque then is far from any spring's."""
    table = raw_signals(recording)
    regressors, terms, known = _parts(sosfiltfilt(band.low_pass(recording.rate), table, 0))
    regressors = np.column_stack([regressors, np.ones(len(table))])
    torque = known + terms @ inertia
    knocked = np.zeros(len(table), bool)
    for _ in range(3):
        calm = recording.seen & ~knocked
        size = np.linalg.norm(
            torque - regressors @ np.linalg.lstsq(regressors[calm], torque[calm], rcond=None)[0], axis=1
        )
        peaks = size > np.maximum(8 * np.median(size), 0.4 * maximum_filter1d(size, round(2 * recording.rate)))
        knocked = maximum_filter1d(peaks, round(0.08 * recording.rate) + 1)
    return knocked & (knocked.mean() < 0.2)


def _parts(table: Array) -> tuple[Array, Array, Array]:
    return table[:, :4], table[:, 4:10].reshape(-1, 2, 3), table[:, 10:]
