"""Fits an oscillation's shape and drift to a stretch of movement, by Gauss-Newton."""

import math

import numpy as np

from kinemime.common.cholesky import solve_banded
from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.innate.error_bounds import peak_factor
from kinemime.primitives.innate.oscillation_model import (
    CENTRE,
    PHASE,
    SIZE,
    drift_at,
    drift_weights,
    evaluate,
    fill_waves,
)

_ITERATIONS = 3
_FRAMES_A_CYCLE = 12  # enough to fit on; the error is checked on every frame
_FRAMES_A_ROW = 3
_ROWS_A_CYCLE = (0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 4.0)
# Enough drift can follow anything. A true rhythm leaves less than this share of its own size unexplained with one
# row a cycle, and never dies away.
_IRREGULARITY = 0.45
_SMALLEST_SIZE = 0.3
_SIZE_PRIOR = 0.1  # how strongly the size is drawn to its mean


def fit_oscillation(
    time: Array, values: Array, cycles: Array, tolerance: float, most_rows_a_cycle: float
) -> tuple[Array, Array] | None:
    """The simplest shape and drift within the tolerance. `cycles` is a first guess of the count at each frame."""
    fraction = (time - time[0]) / (time[-1] - time[0])
    count = cycles.item(-1) - cycles.item(0)
    width = values.shape[1]
    played = np.empty(values.shape)
    fits: dict[float, tuple[Array, Array, float, float]] = {}

    def errors(shape: Array, drift: Array) -> tuple[float, float]:
        """The error as a multiple of its bound, and its mean square."""
        evaluate(fraction, shape, drift, played)
        mean, peak, mean_square = _error_summary(played, values)
        return max(mean, peak / peak_factor(width)) / tolerance, mean_square

    def fit(rows_a_cycle: float) -> tuple[Array, Array, float, float]:
        if rows_a_cycle not in fits:
            frames = min(len(time), int(count * (_FRAMES_A_CYCLE + _FRAMES_A_ROW * rows_a_cycle)))
            subset = np.empty(frames), np.empty((frames, width)), np.empty(frames)
            drift = np.zeros((2 + int(rows_a_cycle * count), CENTRE + width))
            shape = np.zeros((4, width))
            _set_out(fraction, values, cycles, *subset, drift)
            refine(*subset, shape, drift, rows_a_cycle == 0, _ITERATIONS)
            fits[rows_a_cycle] = shape, drift, *errors(shape, drift)
        return fits[rows_a_cycle]

    shape, drift, excess, mean_square = fit(1.0)
    if mean_square > _IRREGULARITY**2 * np.vdot(shape[:2], shape[:2]) / 2:
        return None
    # Where it is far off, the next budget will not do either.
    budgets = _ROWS_A_CYCLE[:3] if excess <= 1 else _ROWS_A_CYCLE[2 + math.ceil(excess - 0.5) :]
    for rows_a_cycle in (rows for rows in budgets if rows <= most_rows_a_cycle):
        shape, drift, excess, _ = fit(rows_a_cycle)
        if excess <= 1 and drift[:, SIZE].min() > _SMALLEST_SIZE * drift[:, SIZE].mean():
            is_sinusoid = np.linalg.norm(shape[2:]) < tolerance / 2 and errors(shape[:2], drift)[0] <= 1
            return (shape[:2] if is_sinusoid else shape), drift
    return None


@kernel
def _set_out(
    fraction: Array, values: Array, cycles: Array, fractions: Array, points: Array, weights: Array, drift: Array
) -> None:
    """Fill an even subset of the frames to fit on, and the drift's first guess."""
    for row in range(len(points)):
        frame = row * (len(values) - 1) // (len(points) - 1)
        fractions[row] = fraction[frame]
        weights[row] = 1.0
        for channel in range(values.shape[1]):
            points[row, channel] = values[frame, channel]
    frame = 0
    for row in range(len(drift)):
        wanted = row / (len(drift) - 1)
        while frame < len(fraction) - 2 and fraction[frame + 1] < wanted:
            frame += 1
        share = (wanted - fraction[frame]) / (fraction[frame + 1] - fraction[frame])
        drift[row, PHASE] = cycles[frame] + share * (cycles[frame + 1] - cycles[frame])
        drift[row, SIZE] = 1.0


@kernel
def _error_summary(played: Array, values: Array) -> tuple[float, float, float]:
    """The mean, the peak and the mean square of the frames' distances."""
    total = 0.0
    squares = 0.0
    peak = 0.0
    for frame in range(len(values)):
        square = 0.0
        for channel in range(values.shape[1]):
            square += (played[frame, channel] - values[frame, channel]) ** 2
        total += math.sqrt(square)
        squares += square
        peak = max(peak, square)
    return total / len(values), math.sqrt(peak), squares / len(values)


@kernel
def refine(
    fraction: Array, values: Array, weights: Array, shape: Array, drift: Array, steady: bool, iterations: int
) -> None:
    """Improve `shape` and `drift` in place. A steady oscillation keeps one size and one centre."""
    for _ in range(iterations):
        _fit_shape(fraction, values, weights, shape, drift)
        _step_drift(fraction, values, weights, shape, drift, steady)
    _fit_shape(fraction, values, weights, shape, drift)


@inner
def _fit_shape(fraction: Array, values: Array, weights: Array, shape: Array, drift: Array) -> None:
    """Linear least squares for the harmonics, and for a shift of the whole centre."""
    terms = len(shape) + 1
    width = values.shape[1]
    band = np.zeros((terms, terms))
    solution = np.zeros((terms, width))
    waves = np.empty(terms)
    for frame in range(len(fraction)):
        first, mix = drift_weights(fraction[frame], len(drift))
        fill_waves(drift_at(drift, first, mix, PHASE), waves[:-1])
        size = drift_at(drift, first, mix, SIZE)
        for i in range(terms):
            waves[i] = waves[i] * size if i < terms - 1 else 1.0
        for i in range(terms):
            for j in range(i, terms):
                band[i, j - i] += weights[frame] * waves[i] * waves[j]
        for channel in range(width):
            offset = weights[frame] * (values[frame, channel] - drift_at(drift, first, mix, CENTRE + channel))
            for i in range(terms):
                solution[i, channel] += waves[i] * offset
    for i in range(terms):
        band[i, 0] += 1e-3
    solve_banded(band, solution, terms)
    for channel in range(width):
        for i in range(terms - 1):
            shape[i, channel] = solution[i, channel]
        for row in range(len(drift)):
            drift[row, CENTRE + channel] += solution[-1, channel]


@inner
def _step_drift(fraction: Array, values: Array, weights: Array, shape: Array, drift: Array, steady: bool) -> None:
    """One Gauss-Newton step on the drift, whose normal equations are banded."""
    rows = len(drift)
    columns = 1 if steady else drift.shape[1]
    width = values.shape[1]
    band = np.zeros((rows * columns, 4 * columns))
    step = np.zeros((rows * columns, 1))
    waves = np.empty(len(shape))
    jacobian = np.empty((2, width))
    gradient = np.empty(drift.shape[1])
    size_prior = 0.0
    for channel in range(width):
        size_prior += _SIZE_PRIOR * (shape[0, channel] ** 2 + shape[1, channel] ** 2) / 2
    for frame in range(len(fraction)):
        first, mix = drift_weights(fraction[frame], rows)
        fill_waves(drift_at(drift, first, mix, PHASE), waves)
        size = drift_at(drift, first, mix, SIZE)
        phase_phase = 0.0
        phase_size = 0.0
        size_size = 0.0
        gradient[PHASE] = 0.0
        gradient[SIZE] = 0.0
        for channel in range(width):
            wave = 0.0
            phase_slope = 0.0
            for i in range(0, len(shape), 2):
                wave += shape[i, channel] * waves[i] + shape[i + 1, channel] * waves[i + 1]
                phase_slope += (i // 2 + 1) * (shape[i + 1, channel] * waves[i] - shape[i, channel] * waves[i + 1])
            phase_slope *= math.tau * size
            error = values[frame, channel] - size * wave - drift_at(drift, first, mix, CENTRE + channel)
            jacobian[PHASE, channel] = phase_slope
            jacobian[SIZE, channel] = wave
            gradient[CENTRE + channel] = error
            phase_phase += phase_slope * phase_slope
            phase_size += phase_slope * wave
            size_size += wave * wave
            gradient[PHASE] += phase_slope * error
            gradient[SIZE] += wave * error
        gradient[SIZE] += size_prior * (1 - size)
        size_size += size_prior
        for a in range(max(0, -first), min(4, rows - first)):
            at = (first + a) * columns
            for column in range(columns):
                step[at + column, 0] += weights[frame] * mix[a] * gradient[column]
            for b in range(a, min(4, rows - first)):
                apart = (b - a) * columns
                weight = weights[frame] * mix[a] * mix[b]
                band[at, apart] += weight * phase_phase
                if steady:
                    continue
                band[at, apart + 1] += weight * phase_size
                band[at + 1, apart] += weight * size_size
                if b > a:
                    band[at + 1, apart - 1] += weight * phase_size
                for channel in range(width):
                    band[at + CENTRE + channel, apart] += weight
                    for k in range(CENTRE):
                        band[at + k, apart + CENTRE + channel - k] += weight * jacobian[k, channel]
                        if b > a:
                            band[at + CENTRE + channel, apart + k - CENTRE - channel] += weight * jacobian[k, channel]
    # Damping, because a quickly drifting centre can stand in for timing and size.
    for i in range(len(band)):
        band[i, 0] = band[i, 0] * (1.0 if steady else 1.02) + 1e-9
    solve_banded(band, step, len(band))
    for row in range(rows):
        for column in range(columns):
            drift[row, column] += step[row * columns + column, 0]
