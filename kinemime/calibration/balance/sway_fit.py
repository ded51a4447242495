"""Direct fitting of the simulated pendulum to measured responses, and how well they pin each parameter down."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.calibration.balance.frequency_response import Complex, Response
from kinemime.calibration.balance.pendulum import (
    LEAST,
    MOST,
    PERIOD,
    SPREAD,
    TRUNK_IN_LEAN,
    TRUNK_IN_MOMENTUM,
    followed_share,
    simulate_sway,
    toppling_rate,
)
from kinemime.common.geometry import Array

_PERIODS = round(30 / PERIOD)
_MODEL_ERROR = 0.01  # of the gain: however long the recording, it is not matched more closely
_FIRST_DAMPING = 1e-3
_SETTLED = 0.01


class Model:
    """The pendulum's responses at the bands of these measured ones.

    A PRTS turns the floor at one speed or not at all, so a threshold takes the same share of every step. Its response
    is then that to one step there and back, at any frequency.
    """

    def __init__(self, responses: Sequence[Response], height: float) -> None:
        self.responses = responses
        self.height = height
        self._step, self._nudge = np.zeros((2, _PERIODS))
        self._step[:2] = (1, -1)
        self._nudge[0] = 1e-3
        fade = np.cos(np.linspace(-np.pi / 2, np.pi / 2, _PERIODS).clip(0)) ** 2
        self._per_step = []
        self._per_nudge = []
        for each in responses:
            sides = 2 * np.pi * (each.frequency + np.outer((-1, 1), each.width))
            waves = np.exp(-1j * PERIOD * sides[..., None] * np.arange(_PERIODS))
            tilt = waves @ ((np.cumsum(self._step) - self._step / 2) * PERIOD * each.speed)
            self._per_step.append(_parts((waves / tilt[..., None]).mean(axis=0) * fade))
            # A trunk that bends has more momentum than its lean accounts for, which acts like a torque on the ankles.
            torque = (sides / toppling_rate(height)) ** 2 * (TRUNK_IN_MOMENTUM - TRUNK_IN_LEAN) * each.bend
            self._per_nudge.append(_parts((waves * (torque / self._nudge[0])[..., None]).mean(axis=0) * fade))
        self._bends = any(each.bend.any() for each in responses)
        self.measured = np.concatenate([each.sway for each in responses])
        self.error = np.hypot(np.concatenate([each.error for each in responses]), _MODEL_ERROR * np.abs(self.measured))

    def sway(self, parameters: Array) -> list[Complex]:
        nudged = simulate_sway(parameters, self.height, 0 * self._step, self._nudge)[0] if self._bends else None
        found = []
        for each, per_step, per_nudge in zip(self.responses, self._per_step, self._per_nudge, strict=True):
            parts = per_step @ simulate_sway(parameters, self.height, each.speed * self._step)[0]
            found.append((parts if nudged is None else parts + per_nudge @ nudged).view(np.complex128))
        return found

    def misfit(self, parameters: Array) -> Array:
        """In standard errors."""
        return ((np.concatenate(self.sway(parameters)) - self.measured) / self.error).view(np.float64)

    def stands(self, parameters: Array) -> bool:
        sway = np.abs(simulate_sway(parameters, self.height, 0 * self._step, self._nudge)[0])
        return bool(sway[-_PERIODS // 4 :].max() < 0.1 * sway.max())


def _parts(matrix: Complex) -> Array:
    """A row for each row's real part and one for its imaginary part."""
    return np.stack([matrix.real, matrix.imag], axis=1).reshape(2 * len(matrix), -1)


@dataclass(frozen=True, eq=False)
class Fit:
    parameters: Array
    deviations: Array  # standard ones
    sway: list[Complex]  # the fitted pendulum's, beside each response
    explained: float  # the share of the responses' power that it accounts for
    scatter: float  # what it misses by, in standard errors
    steps: int

    @property
    def intervals(self) -> Array:
        """(parameters, 2), at 95%."""
        return np.clip(self.parameters + np.outer((-1.96, 1.96), self.deviations), LEAST, MOST).T

    @property
    def determined(self) -> list[bool]:
        """Whether the data say much more of each than that it is a person's."""
        return (self.deviations < 0.5 * SPREAD).tolist()

    def followed(self, speed: float) -> float:
        return followed_share(self.parameters, speed)


def polish(model: Model, start: Array, most_steps: int = 20, doubt: float = 1.0) -> Fit:
    """Levenberg-Marquardt, from a pendulum that stands to others that do.

    A pull towards the start keeps what the data cannot tell from running away. `doubt` is how far off the start may be,
    in the spread among people. The intervals do not count on it.
    """
    parameters = start
    damping = _FIRST_DAMPING
    steps = 0
    misfit = model.misfit(parameters)
    pull = np.eye(len(start)) / doubt**2

    def cost(misfit: Array, parameters: Array) -> float:
        return float(misfit @ misfit + (((parameters - start) / SPREAD / doubt) ** 2).sum())

    while True:
        slopes = np.array([model.misfit(parameters + nudge) - misfit for nudge in np.diag(1e-4 * SPREAD)]) / 1e-4
        curvature = slopes @ slopes.T
        downhill = -slopes @ misfit - pull @ ((parameters - start) / SPREAD)
        free = ~(((parameters <= LEAST) & (downhill < 0)) | ((parameters >= MOST) & (downhill > 0)))
        system = (curvature + pull)[np.ix_(free, free)]
        gained = 0.0
        while steps < most_steps and damping < 1e4 and gained <= 0:
            moved = parameters.copy()
            moved[free] += SPREAD[free] * np.linalg.solve(system + damping * np.diag(system.diagonal()), downhill[free])
            moved = moved.clip(LEAST, MOST)
            tried = model.misfit(moved)
            gained = cost(misfit, parameters) - cost(tried, moved) if model.stands(moved) else 0.0
            if gained > 0:
                parameters = moved
                misfit = tried
                steps = steps + 1
            damping *= 0.2 if gained > 0 else 5
        if gained < _SETTLED or steps == most_steps:
            break
    # Where the pendulum misses by more than the data's errors, the intervals widen with that.
    scatter = float(np.sqrt(misfit @ misfit / (len(misfit) - len(start))))
    deviations = SPREAD * np.sqrt(np.linalg.inv(curvature / max(scatter, 1) ** 2 + np.eye(len(start))).diagonal())
    sway = model.sway(parameters)
    missed = np.abs(np.concatenate(sway) - model.measured) ** 2
    return Fit(
        parameters, deviations, sway, float(1 - missed.sum() / (np.abs(model.measured) ** 2).sum()), scatter, steps
    )
