"""Fits the simulated pendulum to measured frequency responses, with a confidence interval for each parameter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.calibration.balance.frequency_response import Complex, Response
from kinemime.calibration.balance.pendulum import (
    FIT_HIGH,
    FIT_LOW,
    PERIOD,
    PRIOR_STD,
    TRUNK_IN_LEAN,
    TRUNK_IN_MOMENTUM,
    simulate_sway,
    toppling_rate,
    uncompensated_share,
)
from kinemime.common.geometry import Array

_SAMPLES = round(30 / PERIOD)
_MODEL_ERROR = 0.01  # of the gain: however long the recording, it is not matched more closely
_INITIAL_DAMPING = 1e-3
_COST_TOLERANCE = 0.01


class SwayModel:
    """The pendulum's frequency responses at the bands of the measured ones.

    A PRTS turns the platform at one speed or not at all, so a threshold removes the same share of every step. The
    response at any frequency then follows from the simulated response to one step there and back.
    """

    def __init__(self, responses: Sequence[Response], height: float) -> None:
        self.responses = responses
        self.height = height
        self._no_tilt = np.zeros(_SAMPLES)
        self._step = np.zeros(_SAMPLES)
        self._step[:2] = (1, -1)
        self._impulse = np.zeros(_SAMPLES)
        self._impulse[0] = 1e-3
        fade = np.cos(np.linspace(-np.pi / 2, np.pi / 2, _SAMPLES).clip(0)) ** 2
        self._per_step = []
        self._per_impulse = []
        for each in responses:
            band_ends = 2 * np.pi * (each.frequency + np.outer((-1, 1), each.width))
            waves = np.exp(-1j * PERIOD * band_ends[..., None] * np.arange(_SAMPLES))
            tilt = waves @ ((np.cumsum(self._step) - self._step / 2) * PERIOD * each.speed)
            self._per_step.append(_real_rows((waves / tilt[..., None]).mean(axis=0) * fade))
            # A trunk that bends has more momentum than its lean accounts for, which acts like a torque on the ankles.
            torque = (band_ends / toppling_rate(height)) ** 2 * (TRUNK_IN_MOMENTUM - TRUNK_IN_LEAN) * each.bend
            self._per_impulse.append(_real_rows((waves * (torque / self._impulse[0])[..., None]).mean(axis=0) * fade))
        self._bends = any(each.bend.any() for each in responses)
        self.measured = np.concatenate([each.sway for each in responses])
        self.error = np.hypot(np.concatenate([each.error for each in responses]), _MODEL_ERROR * np.abs(self.measured))

    def sway(self, parameters: Array) -> list[Complex]:
        impulse_response = self._impulse_response(parameters) if self._bends else None
        found = []
        for each, per_step, per_impulse in zip(self.responses, self._per_step, self._per_impulse, strict=True):
            parts = per_step @ simulate_sway(parameters, self.height, each.speed * self._step)[0]
            found.append(
                (parts if impulse_response is None else parts + per_impulse @ impulse_response).view(np.complex128)
            )
        return found

    def residuals(self, parameters: Array) -> Array:
        """The real and imaginary parts of model minus measurement, in standard errors."""
        return ((np.concatenate(self.sway(parameters)) - self.measured) / self.error).view(np.float64)

    def is_stable(self, parameters: Array) -> bool:
        """Whether the response to an impulse dies away."""
        sway = np.abs(self._impulse_response(parameters))
        return bool(sway[-_SAMPLES // 4 :].max() < 0.1 * sway.max())

    def _impulse_response(self, parameters: Array) -> Array:
        return simulate_sway(parameters, self.height, self._no_tilt, self._impulse)[0]


def _real_rows(matrix: Complex) -> Array:
    """A row for each row's real part and one for its imaginary part."""
    return np.stack([matrix.real, matrix.imag], axis=1).reshape(2 * len(matrix), -1)


@dataclass(frozen=True, eq=False)
class SwayFit:
    parameters: Array
    deviations: Array  # standard deviations
    sway: list[Complex]  # the fitted model's, at the frequencies of each response
    explained: float  # the share of the responses' power that it accounts for
    rms_residual: float  # in standard errors
    steps: int

    @property
    def intervals(self) -> Array:
        """(parameters, 2) confidence intervals at 95%."""
        return np.clip(self.parameters + np.outer((-1.96, 1.96), self.deviations), FIT_LOW, FIT_HIGH).T

    @property
    def determined(self) -> list[bool]:
        """For each parameter, whether the data narrow it to under half the prior's standard deviation."""
        return (self.deviations < 0.5 * PRIOR_STD).tolist()

    def uncompensated(self, speed: float) -> float:
        return uncompensated_share(self.parameters, speed)


def refine(model: SwayModel, start: Array, max_steps: int = 20, start_std: float = 1.0) -> SwayFit:
    """Levenberg-Marquardt from a stable `start`, accepting only stable steps.

    A Gaussian prior about the start holds the parameters that the data cannot determine. `start_std` is its width, as a
    multiple of `PRIOR_STD`. The intervals do not rely on it.
    """
    parameters = start
    damping = _INITIAL_DAMPING
    steps = 0
    residuals = model.residuals(parameters)
    prior = np.eye(len(start)) / start_std**2

    def cost(residuals: Array, parameters: Array) -> float:
        return float(residuals @ residuals + (((parameters - start) / PRIOR_STD / start_std) ** 2).sum())

    while True:
        jacobian = (
            np.array([model.residuals(parameters + delta) - residuals for delta in np.diag(1e-4 * PRIOR_STD)]) / 1e-4
        )
        hessian = jacobian @ jacobian.T
        descent = -jacobian @ residuals - prior @ ((parameters - start) / PRIOR_STD)
        free = ~(((parameters <= FIT_LOW) & (descent < 0)) | ((parameters >= FIT_HIGH) & (descent > 0)))
        system = (hessian + prior)[np.ix_(free, free)]
        improvement = 0.0
        while steps < max_steps and damping < 1e4 and improvement <= 0:
            candidate = parameters.copy()
            candidate[free] += PRIOR_STD[free] * np.linalg.solve(
                system + damping * np.diag(system.diagonal()), descent[free]
            )
            candidate = candidate.clip(FIT_LOW, FIT_HIGH)
            candidate_residuals = model.residuals(candidate)
            improvement = (
                cost(residuals, parameters) - cost(candidate_residuals, candidate)
                if model.is_stable(candidate)
                else 0.0
            )
            if improvement > 0:
                parameters = candidate
                residuals = candidate_residuals
                steps += 1
            damping *= 0.2 if improvement > 0 else 5
        if improvement < _COST_TOLERANCE or steps == max_steps:
            break
    # Residuals that are larger than the data's errors widen the intervals in proportion.
    rms_residual = float(np.sqrt(residuals @ residuals / (len(residuals) - len(start))))
    deviations = PRIOR_STD * np.sqrt(np.linalg.inv(hessian / max(rms_residual, 1) ** 2 + np.eye(len(start))).diagonal())
    sway = model.sway(parameters)
    squared_errors = np.abs(np.concatenate(sway) - model.measured) ** 2
    return SwayFit(
        parameters,
        deviations,
        sway,
        float(1 - squared_errors.sum() / (np.abs(model.measured) ** 2).sum()),
        rms_residual,
        steps,
    )
