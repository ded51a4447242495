"""A Kalman filter for one joint's two stiffnesses and two viscosities, which are modelled as a random walk.

The measurement is `torque = regressors @ values`. Variances are in units of the measurement variance, so that it need
not be known beforehand.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel

SCALES = np.array([20.0, 20.0, 1.0, 1.0])  # typical values, in N·m/rad and N·m·s/rad
# The hyperparameters are the log drift of stiffness and of viscosity (shares of `SCALES` a second), and 3 * lag.
_BOUNDS = ((-7.0, 0.0), (-7.0, 0.0), (0.0, 9.0))
_DRIFT_INDEX = np.array([0, 0, 1, 1])
_STARTS = np.array([(drift, drift, lag) for drift in (-5.0, -3.0, -1.0) for lag in (0.0, 2.5, 5.5)])


class FilterOutput(NamedTuple):
    values: Array  # (samples, 4)
    covariances: Array  # (samples, 4, 4)
    innovations: Array  # (samples,), each divided by its standard deviation
    log_deviations: Array  # (samples,): the logarithms of those standard deviations


def kalman_filter(
    regressors: Array, torque: Array, process_noise: Array, value: Array, covariance: Array
) -> FilterOutput:
    """Filter (samples, 4) regressors and (samples,) torques. `value` and `covariance` are updated in place."""
    out = FilterOutput(np.empty((len(torque), 4)), np.empty((len(torque), 4, 4)), *np.empty((2, len(torque))))
    _filter(
        np.ascontiguousarray(regressors),
        np.ascontiguousarray(torque),
        process_noise,
        value,
        covariance,
        np.empty(4),
        out,
    )
    return out


class RandomWalk(NamedTuple):
    """The model's noise parameters. A row of regressors that is all zero marks a missing sample."""

    process_noise: Array  # (4, 4) covariance per sample
    # Voluntary torque that leaks into the band is slow. Differencing of this fractional order, up to 3, whitens it.
    lag: float
    noise: float  # the measurement variance
    cost: float  # the negative log-likelihood per sample
    hyperparameters: Array  # see `_BOUNDS`

    @classmethod
    def fit(cls, regressors: Array, torque: Array, period: float, initial: "RandomWalk | None" = None) -> "RandomWalk":
        """By maximum likelihood: a grid search, unless there is an `initial` model, and then Nelder-Mead."""
        guess = initial.noise if initial else 0.01 * float(np.mean(torque**2)) + 1e-12
        lagged = _lagged(regressors, torque)
        unit = np.diag(SCALES**2 * period / guess)
        degrees_of_freedom = max(int(lagged[0].any(axis=0).sum()) - 4, 1)
        value = np.zeros(4)
        covariance = prior_covariance(guess)

        def evaluate(hyperparameters: Array) -> "RandomWalk":
            process_noise = unit * np.exp(2 * hyperparameters[_DRIFT_INDEX])
            lag = hyperparameters[2] / 3
            run = kalman_filter(*_whitened(lagged, lag), process_noise, value.copy(), covariance.copy())
            variance = max(float(run.innovations @ run.innovations) / degrees_of_freedom, 1e-3 * guess)
            return cls(
                process_noise,
                lag,
                variance,
                math.log(variance) / 2 + run.log_deviations.sum() / degrees_of_freedom,
                hyperparameters,
            )

        if initial is None:
            coarse = min(map(evaluate, _STARTS), key=lambda walk: walk.cost)
            # The same walk, in units of the noise that it leaves.
            hyperparameters = coarse.hyperparameters + np.array([1, 1, 0]) * math.log(coarse.noise / guess) / 2
            return cls.fit(
                regressors,
                torque,
                period,
                coarse._replace(hyperparameters=hyperparameters.clip(*np.transpose(_BOUNDS))),
            )
        start = initial.hyperparameters
        simplex = np.vstack([start, start + 0.5 * np.eye(3)])
        options = {"initial_simplex": simplex, "xatol": 0.3, "fatol": 3e-3}
        found = minimize(lambda x: evaluate(x).cost, start, method="Nelder-Mead", bounds=_BOUNDS, options=options)
        return evaluate(found.x)

    def filter(self, regressors: Array, torque: Array) -> FilterOutput:
        return kalman_filter(
            *_whitened(_lagged(regressors, torque), self.lag),
            self.process_noise,
            np.zeros(4),
            prior_covariance(self.noise),
        )

    def smooth(self, regressors: Array, torque: Array) -> tuple[Array, Array]:
        """The (samples, 4) values and their standard deviations, by a two-filter smoother."""
        regressors, torque = _whitened(_lagged(regressors, torque), self.lag)
        forward, backward = (
            kalman_filter(
                regressors[::direction],
                torque[::direction],
                self.process_noise,
                np.zeros(4),
                prior_covariance(self.noise),
            )
            for direction in (1, -1)
        )
        later = np.concatenate([backward.values[-2::-1], np.zeros((1, 4))])
        later_covariance = (
            np.concatenate([backward.covariances[-2::-1], [prior_covariance(self.noise)]]) + self.process_noise
        )
        gain = np.linalg.solve(forward.covariances + later_covariance, forward.covariances).swapaxes(1, 2)
        values = forward.values + np.einsum("nij,nj->ni", gain, later - forward.values)
        return values, np.sqrt(np.abs(np.einsum("nij,nji->ni", gain, later_covariance)) * self.noise)


def _lagged(regressors: Array, torque: Array) -> Array:
    """(4, 5, samples): regressors and torque, delayed by 0 to 3 samples. Zero unless all four samples were seen."""
    table = np.vstack([regressors.T, torque])
    lagged = np.array([np.roll(table, lag, axis=1) for lag in range(4)])
    return lagged * (lagged[:, 0] != 0).all(axis=0)


def _whitened(lagged: Array, lag: float) -> tuple[Array, Array]:
    a, b, c = (min(max(lag - order, 0.0), 0.95) for order in range(3))
    table = np.dot((1, -a - b - c, a * b + b * c + c * a, -a * b * c), lagged.reshape(4, -1)).reshape(5, -1)
    return table[:4].T, table[4]


def prior_covariance(noise: float) -> Array:
    """The covariance before any measurement, in units of this measurement variance."""
    return np.diag((10 * SCALES) ** 2 / noise)


@kernel
def _filter(
    regressors: Array,
    torque: Array,
    process_noise: Array,
    value: Array,
    covariance: Array,
    gain: Array,
    out: FilterOutput,
) -> None:
    values, covariances, innovations, log_deviations = out
    for sample in range(len(torque)):
        variance = 1.0
        innovation = torque[sample]
        for row in range(4):
            gain[row] = 0.0
            for column in range(4):
                covariance[row, column] += process_noise[row, column]
                gain[row] += covariance[row, column] * regressors[sample, column]
            variance += gain[row] * regressors[sample, row]
            innovation -= value[row] * regressors[sample, row]
        for row in range(4):
            value[row] += gain[row] * innovation / variance
            values[sample, row] = value[row]
            for column in range(4):
                covariance[row, column] -= gain[row] * gain[column] / variance
                covariances[sample, row, column] = covariance[row, column]
        innovations[sample] = innovation / math.sqrt(variance)
        log_deviations[sample] = math.log(variance) / 2
