"""An adaptive frequency oscillator, which locks to a live performer's periodic movement."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.primitives.innate.oscillation_fit import refine
from kinemime.primitives.innate.oscillation_model import CENTRE, PHASE, SIZE, evaluate

_WINDOW_CYCLES = 2.0
_HARMONICS = 2
_LOCKING_SECONDS = 0.1  # how quickly the frequency follows the performer's
_COUPLING_RANGE = 0.12  # oscillators share a frequency while the log of their ratio is below this
_DRIFT_ROWS = 9
_RESIDUAL_SECONDS = 0.055  # the residual's rate is measured over this long, and is extrapolated for one drift row
_RESIDUAL_GAIN = 0.3  # from a camera, most of that rate is noise


class AdaptiveOscillator:
    """Its phase and shape are fitted to the last two cycles, and its frequency (Hz) follows the phase's rate."""

    def __init__(self, frequency: float, start: float) -> None:
        self.frequency = frequency
        self.start = start
        self._time = np.empty(0)
        self._values = np.empty((0, 0))
        self.shape = np.empty((0, 0))
        self.drift = np.empty((0, 0))
        self._horizon = 0.0

    def window_start(self, now: float) -> float:
        return max(self.start, now - _WINDOW_CYCLES / self.frequency)

    def lock(self, time: Array, values: Array) -> None:
        """Adapt the frequency to the times and (frames, channels) values since `window_start`."""
        since_last = time[-1] - self._time[-1] if len(self._time) else math.inf
        self._time = time.copy()
        self._values = np.array(values, order="C")
        _, drift = self._fit(iterations=1 if math.isfinite(since_last) else 4)
        measured = (drift[1, PHASE] - drift[0, PHASE]) / (time[-1] - time[0])
        measured = min(max(measured, 0.8 * self.frequency), 1.25 * self.frequency)
        self.frequency += (measured - self.frequency) * -math.expm1(-since_last / _LOCKING_SECONDS)

    def couple(self, other: "AdaptiveOscillator") -> None:
        if abs(math.log(self.frequency / other.frequency)) < _COUPLING_RANGE:
            self.frequency = other.frequency = (self.frequency + other.frequency) / 2

    def extrapolate(self, horizon: float) -> None:
        """Set `shape` and `drift` for the next `horizon` seconds: the fit continued, plus the last frame's residual."""
        self.shape, past_drift = self._fit(iterations=0)
        time = self._time
        last_two = [max(int(time.searchsorted(time[-1] - _RESIDUAL_SECONDS)) - 1, 0), -1]
        fitted = np.empty((2, self.shape.shape[1]))
        evaluate((time[last_two] - time[0]) / (time[-1] - time[0]), self.shape, past_drift, fitted)
        before, now = self._values[last_two] - fitted

        drift = past_drift[1:].repeat(_DRIFT_ROWS, axis=0)
        self._horizon = horizon
        row_seconds = horizon / (_DRIFT_ROWS - 1)
        drift[:, PHASE] += np.arange(_DRIFT_ROWS) * (self.frequency * row_seconds)
        drift[:, CENTRE:] += now
        drift[1:, CENTRE:] += (now - before) * (_RESIDUAL_GAIN * row_seconds / (time[-1] - time[last_two[0]]))
        self.drift = drift

    def forecast(self, time: float) -> Array:
        """The (channels,) values at this time, after `extrapolate`."""
        predicted = np.empty((1, self.shape.shape[1]))
        evaluate(np.array([time - self._time[-1]]) / self._horizon, self.shape, self.drift, predicted)
        return predicted[0]

    def _fit(self, iterations: int) -> tuple[Array, Array]:
        seconds = self._time[-1] - self._time[0]
        width = self._values.shape[1]
        fraction = (self._time - self._time[0]) / seconds
        shape = np.zeros((2 * _HARMONICS, width))
        drift = np.zeros((2, CENTRE + width))
        drift[1, PHASE] = self.frequency * seconds
        drift[:, SIZE] = 1.0
        refine(fraction, self._values, 0.3 + fraction, shape, drift, True, iterations)
        return shape, drift
