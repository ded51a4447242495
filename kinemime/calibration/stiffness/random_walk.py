"""One joint's two stiffnesses and two viscosities as a random walk, seen through `torque = regressors @ values`.

Variances are in units of the noise's, so that the noise need not be known beforehand.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel

SCALES = np.array([20.0, 20.0, 1.0, 1.0])  # a usual stiffness and viscosity
# The search is over three times the lag, after the logarithms of how far each wanders in a second, as a share of those.
_BOUNDS = ((-7.0, 0.0), (-7.0, 0.0), (0.0, 9.0))
_KINDS = np.array([0, 0, 1, 1])
_STARTS = np.array([(drift, drift, lag) for drift in (-5.0, -3.0, -1.0) for lag in (0.0, 2.5, 5.5)])


class Filtered(NamedTuple):
    values: Array  # (samples, 4)
    covariances: Array  # (samples, 4, 4)
    surprises: Array  # (samples,): innovations, over their deviations in units of the noise's
    spreads: Array  # (samples,): the logarithms of those deviations


def filtered(regressors: Array, torque: Array, steps: Array, value: Array, covariance: Array) -> Filtered:
    """A Kalman filter. `steps` is the walk's covariance for each sample. `value` and `covariance` are carried on."""
    out = Filtered(np.empty((len(torque), 4)), np.empty((len(torque), 4, 4)), *np.empty((2, len(torque))))
    _filter(np.ascontiguousarray(regressors), np.ascontiguousarray(torque), steps, value, covariance, np.empty(4), *out)
    return out


class Walk(NamedTuple):
    """The walk that makes a recording likeliest. Rows of regressors that are all zero were not seen."""

    steps: Array
    # What is left of the person's intention in the band is slow. Differences of this order, up to 3, take it out.
    lag: float
    noise: float  # variance
    misfit: float  # minus the log-likelihood, for each sample
    settings: Array  # as they were searched for

    @classmethod
    def fit(cls, regressors: Array, torque: Array, period: float, near: "Walk | None" = None) -> "Walk":
        guess = near.noise if near else 0.01 * float(np.mean(torque**2)) + 1e-12
        lagged = _lagged(regressors, torque)
        unit = np.diag(SCALES**2 * period / guess)
        told = max(int(lagged[0].any(axis=0).sum()) - 4, 1)
        value = np.zeros(4)
        covariance = unknown(guess)

        def tried(settings: Array) -> "Walk":
            steps = unit * np.exp(2 * settings[_KINDS])
            lag = settings[2] / 3
            run = filtered(*_whitened(lagged, lag), steps, value.copy(), covariance.copy())
            variance = max(float(run.surprises @ run.surprises) / told, 1e-3 * guess)
            return cls(steps, lag, variance, math.log(variance) / 2 + run.spreads.sum() / told, settings)

        if near is None:
            rough = min(map(tried, _STARTS), key=lambda walk: walk.misfit)
            # The same walk, in units of the noise that it leaves.
            settings = rough.settings + np.array([1, 1, 0]) * math.log(rough.noise / guess) / 2
            return cls.fit(regressors, torque, period, rough._replace(settings=settings.clip(*np.transpose(_BOUNDS))))
        start = near.settings
        simplex = np.vstack([start, start + 0.5 * np.eye(3)])
        options = {"initial_simplex": simplex, "xatol": 0.3, "fatol": 3e-3}
        found = minimize(lambda x: tried(x).misfit, start, method="Nelder-Mead", bounds=_BOUNDS, options=options)
        return tried(found.x)

    def filter(self, regressors: Array, torque: Array) -> Filtered:
        return filtered(*_whitened(_lagged(regressors, torque), self.lag), self.steps, np.zeros(4), unknown(self.noise))

    def smooth(self, regressors: Array, torque: Array) -> tuple[Array, Array]:
        """The values and their standard deviations, from the filter run both ways."""
        regressors, torque = _whitened(_lagged(regressors, torque), self.lag)
        ahead, back = (
            filtered(regressors[::way], torque[::way], self.steps, np.zeros(4), unknown(self.noise)) for way in (1, -1)
        )
        later = np.concatenate([back.values[-2::-1], np.zeros((1, 4))])
        doubt = np.concatenate([back.covariances[-2::-1], [unknown(self.noise)]]) + self.steps
        gain = np.linalg.solve(ahead.covariances + doubt, ahead.covariances).swapaxes(1, 2)
        values = ahead.values + np.einsum("nij,nj->ni", gain, later - ahead.values)
        return values, np.sqrt(np.abs(np.einsum("nij,nji->ni", gain, doubt)) * self.noise)


def _lagged(regressors: Array, torque: Array) -> Array:
    """(4, 5, samples): both, from 0 to 3 samples before; zero unless all of those were seen."""
    table = np.vstack([regressors.T, torque])
    lagged = np.array([np.roll(table, lag, axis=1) for lag in range(4)])
    return lagged * (lagged[:, 0] != 0).all(axis=0)


def _whitened(lagged: Array, lag: float) -> tuple[Array, Array]:
    a, b, c = (min(max(lag - order, 0.0), 0.95) for order in range(3))
    table = np.dot((1, -a - b - c, a * b + b * c + c * a, -a * b * c), lagged.reshape(4, -1)).reshape(5, -1)
    return table[:4].T, table[4]


def unknown(noise: float) -> Array:
    """The covariance before anything is seen."""
    return np.diag((10 * SCALES) ** 2 / noise)


@kernel
def _filter(
    regressors: Array,
    torque: Array,
    steps: Array,
    value: Array,
    covariance: Array,
    gain: Array,
    values: Array,
    covariances: Array,
    surprises: Array,
    spreads: Array,
) -> None:
    for sample in range(len(torque)):
        variance = 1.0
        innovation = torque[sample]
        for row in range(4):
            gain[row] = 0.0
            for column in range(4):
                covariance[row, column] += steps[row, column]
                gain[row] += covariance[row, column] * regressors[sample, column]
            variance += gain[row] * regressors[sample, row]
            innovation -= value[row] * regressors[sample, row]
        for row in range(4):
            value[row] += gain[row] * innovation / variance
            values[sample, row] = value[row]
            for column in range(4):
                covariance[row, column] -= gain[row] * gain[column] / variance
                covariances[sample, row, column] = covariance[row, column]
        surprises[sample] = innovation / math.sqrt(variance)
        spreads[sample] = math.log(variance) / 2
