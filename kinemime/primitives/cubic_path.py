"""Every primitive plays as a Path: a cubic Hermite spline, so position and velocity are continuous."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.motion.target import sample_features


class State(NamedTuple):
    value: Array  # (channels,)
    rate: Array  # (channels,), per second

    @classmethod
    def still(cls, value: Array) -> "State":
        return cls(value, np.zeros_like(value))


class Path(NamedTuple):
    time: Array  # (knots,), seconds, rising
    values: Array  # (knots, channels)
    rates: Array  # (knots, channels), per second

    @classmethod
    def still(cls, time: float, value: Array) -> "Path":
        return cls(np.array([time], np.float64), np.array([value]), np.zeros((1, len(value))))

    @property
    def first(self) -> State:
        return State(self.values[0], self.rates[0])

    @property
    def last(self) -> State:
        return State(self.values[-1], self.rates[-1])

    def at(self, time: Array) -> "Path":
        """The same path at other times. It is still before its first knot and after its last."""
        values, rates = np.empty((2, len(time), self.values.shape[1]))
        _sample(self.time, np.ascontiguousarray(self.values), np.ascontiguousarray(self.rates), time, values, rates)
        return Path(time, values, rates)

    def state(self, time: float) -> State:
        _, values, rates = self.at(np.array([time], np.float64))
        return State(values[0], rates[0])

    def eased_from(self, entry: State, seconds: float) -> "Path":
        """Starts in `entry` instead, and has joined this path after `seconds`."""
        start = self.time[0]
        path = self.at(np.union1d(self.time, [start + seconds]))
        zero = np.zeros_like(entry.value)
        offset = Path(
            np.array([start, start + seconds]),
            np.array([entry.value - self.values[0], zero]),
            np.array([entry.rate - self.rates[0], zero]),
        ).at(path.time)
        return Path(path.time, path.values + offset.values, path.rates + offset.rates)

    def coasting(self, seconds: float) -> "Path":
        """Slows evenly to a stop after the last knot."""
        value, rate = self.last
        if not rate.any():
            return self
        return Path(
            np.append(self.time, self.time[-1] + seconds),
            np.vstack([self.values, value + rate * seconds / 2]),
            np.vstack([self.rates, np.zeros_like(rate)]),
        )


@kernel
def _sample(knots: Array, values: Array, rates: Array, time: Array, out_values: Array, out_rates: Array) -> None:
    for index in range(len(time)):
        sample_features(knots, values, rates, time[index], out_values[index], out_rates[index])
        if time[index] == knots[-1]:
            for channel in range(values.shape[1]):
                out_rates[index, channel] = rates[-1, channel]


@kernel
def sample_channels(
    knots: Array, values: Array, rates: Array, wanted: NDArray[np.bool_], time: Array, tables: Array
) -> None:
    """Write a path's values and rates at these times into (2, times, channels) `tables`, on the wanted channels."""
    value = np.empty(len(wanted))
    rate = np.empty(len(wanted))
    for index in range(len(time)):
        sample_features(knots, values, rates, time[index], value, rate)
        for channel in range(len(wanted)):
            if wanted[channel]:
                tables[0, index, channel] = value[channel]
                tables[1, index, channel] = rate[channel]
