"""The estimator as samples arrive, for a rig that shows stiffness while the arm moves."""

import numpy as np
from scipy.signal import sosfilt

from kinemime.calibration.stiffness import band, noise
from kinemime.calibration.stiffness.random_walk import SCALES, filtered, unknown
from kinemime.motion.errors import InputError
from kinemime.motion.geometry import Array

_MEMORY = 2.0  # s of errors, from which the noise is described


class OnlineEstimator:
    """`drift` is how fast the values wander: in a second, by this share of 20 N·m/rad and of 1 N·m·s/rad."""

    def __init__(self, rate: float, *, drift: float = 0.15, robust: bool = True) -> None:
        self._stride, self._robust, self._remembered = band.stride(rate), robust, round(_MEMORY * rate)
        self._high, self._low = band.high_pass(rate), band.low_pass(rate)
        self._high_state, self._low_state = (np.zeros((len(half), 2, 6)) for half in (self._high, self._low))
        self._steps, self._share = (drift * SCALES) ** 2 * self._stride / rate, self._stride / self._remembered
        self._values, self._covariances = np.zeros((2, 4)), np.array([unknown(1.0)] * 2)
        self._waiting, self._errors, self._first = np.zeros((0, 6)), np.zeros((0, 2)), np.zeros(6)
        self._noise, self._updates = np.full(2, 0.01), 0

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
            block, self._waiting = np.split(self._waiting, [self._stride])
            self._first = self._first if self._updates else block.mean(axis=0)
            block, self._high_state = sosfilt(self._high, block - self._first, 0, self._high_state)
            self._update(block)

    def _update(self, block: Array) -> None:
        errors = block[:, 4:] - block[:, :4] @ self._values.T
        self._errors, self._updates = np.concatenate([self._errors, errors])[-self._remembered :], self._updates + 1
        for joint in range(2 if self._robust and len(self._errors) == self._remembered else 0):
            own = errors[:, joint]
            block[:, 4 + joint] += noise.tempered(own, *noise.describe(self._errors[:, joint])) - own
        block, self._low_state = sosfilt(self._low, block, 0, self._low_state)
        for joint, variance in enumerate(self._noise):
            covariance = self._covariances[joint] / variance
            run = filtered(
                block[-1:, :4], block[-1:, 4 + joint], self._steps / variance, self._values[joint], covariance
            )
            self._covariances[joint] = covariance * variance
            self._noise[joint] += max(self._share, 1 / (self._updates + 2)) * (run.surprises[0] ** 2 + 1e-8 - variance)
