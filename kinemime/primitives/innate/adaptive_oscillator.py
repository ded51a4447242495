"""Oscillators that lock to a performer's rhythm as it goes, and to each other."""

import math
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.primitives.innate import oscillation
from kinemime.primitives.innate.oscillation import AHEAD, OFFSET, SIZE
from kinemime.primitives.innate.oscillation_fit import refine

PREDICTED_SECONDS = 1.0

_CYCLES_HEARD = 2.0
_HARMONICS = 2
_LOCKING_SECONDS = 0.1  # how quickly the frequency follows the performer's
_COUPLING_RANGE = 0.12  # two oscillators whose frequencies are this close pull each other into step
_DRIFT_ROWS = 9
_STRAYING_SECONDS = 0.055  # a departure from the rhythm is measured over this long, and goes on for one drift row
_STRAYING_TRUST = 0.3  # from a camera, most of a departure is noise


class Oscillator:
    """Its phase and shape are those of the last two cycles, and its frequency is pulled by the phase's drift."""

    def __init__(self, frequency: float, began: float) -> None:
        self.frequency = frequency
        self.began = began
        self._time = np.empty(0)
        self._values = self._shape = self._drift = np.empty((0, 0))

    def listen_from(self, now: float) -> float:
        return max(self.began, now - _CYCLES_HEARD / self.frequency)

    def lock(self, time: Array, values: Array) -> None:
        """Takes the (frames, channels) since `listen_from`."""
        since_last = time[-1] - self._time[-1] if len(self._time) else math.inf
        self._time = time.copy()
        self._values = np.array(values, order="C")
        _, drift = self._fit(iterations=1 if math.isfinite(since_last) else 4)
        heard = (drift[1, AHEAD] - drift[0, AHEAD]) / (time[-1] - time[0])
        heard = min(max(heard, 0.8 * self.frequency), 1.25 * self.frequency)
        self.frequency += (heard - self.frequency) * -math.expm1(-since_last / _LOCKING_SECONDS)

    def couple(self, other: "Oscillator") -> None:
        if abs(math.log(self.frequency / other.frequency)) < _COUPLING_RANGE:
            self.frequency = other.frequency = (self.frequency + other.frequency) / 2

    def predict(self) -> None:
        """Go on from the last frame: with the rhythm, and for a moment with the performer's departure from it."""
        self._shape, heard = self._fit(iterations=0)
        time = self._time
        last_two = [max(int(time.searchsorted(time[-1] - _STRAYING_SECONDS)) - 1, 0), -1]
        fitted = np.empty((2, self._shape.shape[1]))
        oscillation.evaluate((time[last_two] - time[0]) / (time[-1] - time[0]), self._shape, heard, fitted)
        before, now = self._values[last_two] - fitted

        self._drift = drift = heard[1:].repeat(_DRIFT_ROWS, axis=0)
        row_seconds = PREDICTED_SECONDS / (_DRIFT_ROWS - 1)
        drift[:, AHEAD] += np.arange(_DRIFT_ROWS) * (self.frequency * row_seconds)
        drift[:, OFFSET:] += now
        drift[1:, OFFSET:] += (now - before) * (_STRAYING_TRUST * row_seconds / (time[-1] - time[last_two[0]]))

    def forecast(self, time: float) -> Array:
        foreseen = np.empty((1, self._shape.shape[1]))
        oscillation.evaluate(np.array([time - self._time[-1]]) / PREDICTED_SECONDS, self._shape, self._drift, foreseen)
        return foreseen[0]

    def parameters(self) -> dict[str, Any]:
        return oscillation.describe(self._shape, self._drift, PREDICTED_SECONDS, decimals=4)

    def _fit(self, iterations: int) -> tuple[Array, Array]:
        seconds = self._time[-1] - self._time[0]
        width = self._values.shape[1]
        fraction = (self._time - self._time[0]) / seconds
        shape = np.zeros((2 * _HARMONICS, width))
        drift = np.zeros((2, OFFSET + width))
        drift[1, AHEAD], drift[:, SIZE] = self.frequency * seconds, 1.0
        refine(fraction, self._values, 0.3 + fraction, shape, drift, True, iterations)
        return shape, drift
