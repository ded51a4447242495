"""The estimator as samples arrive, for a rig that shows stiffness while the arm moves."""

import numpy as np
from scipy.signal import sosfilt

from kinemime.calibration.stiffness import band_pass as band
from kinemime.calibration.stiffness import noise
from kinemime.calibration.stiffness.random_walk import SCALES, filtered, unknown
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

_MEMORY = 40  # updates, from whose errors the noise is described
_START, _FADING = 0.3, 0.05  # (N·m)² of the high-pass's answer to being started, and what is left of it a second on
_ALONE = np.diag((0.5 * SCALES) ** 2)


class OnlineEstimator:
    """`drift` is how fast the values wander: by this share of themselves in a second."""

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
        self._step = drift**2 * self._period
        self._high_state, self._low_state = (np.zeros((len(half), 2, 6)) for half in (self._high, self._low))
        self._values = np.zeros((2, 4))
        self._covariances = np.array([unknown(1.0)] * 2)
        self._waiting = np.zeros((0, 6))
        self._first = np.zeros(6)
        self._updates = 0
        self._errors = np.zeros((_MEMORY, self._stride, 2))
        self._noise = np.full(2, 0.01)
        self._described: list[tuple[float, float]] = []

    @property
    def stiffness(self) -> Array:
        return self._values[:, :2].copy()

    @property
    def viscosity(self) -> Array:
        return self._values[:, 2:].copy()

    @property
    def deviations(self) -> Array:
        """(2, 4): for each joint, of its two stiffnesses and its two viscosities."""
        return np.sqrt(np.einsum("jii->ji", self._covariances))

    def add(self, angles: Array, rates: Array, torque: Array) -> None:
        """One sample, or any number of them as rows. Each has the shoulder, then the elbow; torque is the muscles'."""
        samples = np.hstack(np.atleast_2d(np.negative(angles), np.negative(rates), torque))
        if samples.shape[1] != 6 or not np.isfinite(samples).all():
            raise InputError("A sample has two finite angles, two rates and two torques.")
        self._waiting = np.concatenate([self._waiting, samples])
        while len(self._waiting) >= self._stride:
            block = self._waiting[: self._stride]
            self._waiting = self._waiting[self._stride :]
            self._first = self._first if self._updates else block.mean(axis=0)
            block, self._high_state = sosfilt(self._high, block - self._first, 0, self._high_state)
            self._update(block)

    def _update(self, block: Array) -> None:
        errors = block[:, 4:] - block[:, :4] @ self._values.T
        self._errors[self._updates % _MEMORY] = errors
        self._updates = self._updates + 1
        if self._robust and self._updates >= _MEMORY:
            if self._updates % (_MEMORY // 4) == 0:
                self._described = [noise.describe(self._errors[..., joint].ravel()) for joint in range(2)]
            for joint, described in enumerate(self._described):
                block[:, 4 + joint] += noise.tempered(errors[:, joint], *described) - errors[:, joint]
        block, self._low_state = sosfilt(self._low, block, 0, self._low_state)
        share = 1 / min(self._updates + 2, _MEMORY)
        starting = _START * _FADING ** (self._updates * self._period)
        for joint, (value, variance) in enumerate(zip(self._values, (self._noise + starting).tolist(), strict=True)):
            # Bracing the arm raises all of a joint's values together, so that is how they mostly wander.
            steps = self._step * (_ALONE + value[:, None] * value) / variance
            covariance = self._covariances[joint] / variance
            surprise = filtered(block[-1:, :4], block[-1:, 4 + joint], steps, value, covariance).surprises[0]
            self._covariances[joint] = covariance * variance
            self._noise[joint] += share * (surprise**2 * self._noise[joint] / variance + 1e-8 - self._noise[joint])
