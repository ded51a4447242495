"""The causal estimator, for a rig that shows stiffness while the arm moves."""

import numpy as np
from scipy.signal import sosfilt

from kinemime.calibration.stiffness import band_pass as band
from kinemime.calibration.stiffness import noise
from kinemime.calibration.stiffness.random_walk import SCALES, kalman_filter, prior_covariance
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

_NOISE_WINDOW = 40  # updates, to whose errors the noise's distribution is fitted
_TRANSIENT_VARIANCE = 0.3  # (N·m)², from starting the high-pass
_TRANSIENT_DECAY = 0.05  # the share of it that is left after a second
_INDEPENDENT_DRIFT = np.diag((0.5 * SCALES) ** 2)


class OnlineEstimator:
    """`rate` is the sampling rate in Hz. `drift` is the expected relative change of the values in a second."""

    def __init__(self, rate: float, *, drift: float = 0.15, robust: bool = True) -> None:
        if not (15 <= rate <= 1e5 and 0 <= drift <= 10):
            raise InputError(
                f"The rate must be from 15 to 100,000 Hz and the drift from 0 to 10, not {rate:g} and {drift:g}."
            )
        self._stride = band.stride(rate)
        self._period = band.stride(rate) / rate
        self._robust = robust
        self._high = band.high_pass(rate)
        self._low = band.low_pass(rate)
        self._drift_variance = drift**2 * self._period
        self._high_state, self._low_state = (np.zeros((len(half), 2, 6)) for half in (self._high, self._low))
        self._values = np.zeros((2, 4))
        self._covariances = np.array([prior_covariance(1.0)] * 2)
        self._pending = np.zeros((0, 6))
        self._baseline = np.zeros(6)
        self._updates = 0
        self._errors = np.zeros((_NOISE_WINDOW, self._stride, 2))
        self._noise = np.full(2, 0.01)
        self._distributions: list[tuple[float, float]] = []

    @property
    def stiffness(self) -> Array:
        """(2, 2) in N·m/rad, shoulder then elbow."""
        return self._values[:, :2].copy()

    @property
    def viscosity(self) -> Array:
        """(2, 2) in N·m·s/rad, shoulder then elbow."""
        return self._values[:, 2:].copy()

    @property
    def deviations(self) -> Array:
        """(2, 4) standard deviations: for each joint, of its two stiffnesses and its two viscosities."""
        return np.sqrt(np.einsum("jii->ji", self._covariances))

    def add(self, angles: Array, rates: Array, torque: Array) -> None:
        """Add one sample or (samples, 2) rows, shoulder then elbow: radians, rad/s, and the muscles' torque in N·m."""
        samples = np.hstack(np.atleast_2d(np.negative(angles), np.negative(rates), torque))
        if samples.shape[1] != 6 or not np.isfinite(samples).all():
            raise InputError("A sample has two finite angles, two rates and two torques.")
        self._pending = np.concatenate([self._pending, samples])
        while len(self._pending) >= self._stride:
            block = self._pending[: self._stride]
            self._pending = self._pending[self._stride :]
            if not self._updates:
                self._baseline = block.mean(axis=0)
            block, self._high_state = sosfilt(self._high, block - self._baseline, 0, self._high_state)
            self._update(block)

    def _update(self, block: Array) -> None:
        errors = block[:, 4:] - block[:, :4] @ self._values.T
        self._errors[self._updates % _NOISE_WINDOW] = errors
        self._updates += 1
        if self._robust and self._updates >= _NOISE_WINDOW:
            if self._updates % (_NOISE_WINDOW // 4) == 0:
                self._distributions = [noise.fit_distribution(self._errors[..., joint].ravel()) for joint in range(2)]
            for joint, distribution in enumerate(self._distributions):
                block[:, 4 + joint] += noise.robust_errors(errors[:, joint], *distribution) - errors[:, joint]
        block, self._low_state = sosfilt(self._low, block, 0, self._low_state)
        share = 1 / min(self._updates + 2, _NOISE_WINDOW)
        transient = _TRANSIENT_VARIANCE * _TRANSIENT_DECAY ** (self._updates * self._period)
        for joint, (value, variance) in enumerate(zip(self._values, (self._noise + transient).tolist(), strict=True)):
            # Bracing the arm raises all of a joint's values together, so they mostly drift together.
            process_noise = self._drift_variance * (_INDEPENDENT_DRIFT + value[:, None] * value) / variance
            covariance = self._covariances[joint] / variance
            innovation = kalman_filter(
                block[-1:, :4], block[-1:, 4 + joint], process_noise, value, covariance
            ).innovations[0]
            self._covariances[joint] = covariance * variance
            self._noise[joint] += share * (innovation**2 * self._noise[joint] / variance + 1e-8 - self._noise[joint])
