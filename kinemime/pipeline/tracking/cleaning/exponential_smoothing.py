"""Weighted exponential moving averages. Live they are causal; offline the same kernel also runs backwards."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel


class Smoother:
    """When causal, it takes frames in batches of any size, and keeps each named signal's state between them."""

    def __init__(self, bidirectional: bool) -> None:
        self.bidirectional = bidirectional
        self._states: dict[str, Array] = {}

    def mean(self, name: str, time: Array, values: Array, weights: Array, time_constants: Array) -> Array:
        """Smooths (frames, signals, size) values, with (frames, signals) weights and (signals,) time constants.

        Times are in seconds. A signal that has had no weight yet is 0.
        """
        state = self._states.get(name)
        if state is None:
            state = np.zeros((values.shape[1], values.shape[2] + 2))
            self._states[name] = state
        means = np.empty(values.shape)
        _smooth(time, values, weights, time_constants, self.bidirectional, state, np.empty(weights.shape), means)
        return means


# The arrays are passed singly: this runs ten times a frame, and a named tuple for each call is slower.
@kernel
def _smooth(
    time: Array,
    values: Array,
    weights: Array,
    time_constants: Array,
    bidirectional: bool,
    state: Array,
    totals: Array,
    means: Array,
) -> None:
    """A signal's state is its weighted sums, then the sum of its weights, then the time of the last frame."""
    frames, signals, size = values.shape
    for signal in range(signals):
        sums = state[signal]
        # Each direction gets half the time constant, which keeps about as much detail.
        time_constant = time_constants[signal] / 2 if bidirectional else time_constants[signal]
        for step in range(2 * frames if bidirectional else frames):
            frame = step if step < frames else 2 * frames - 1 - step
            decay = 0.0 if step == frames else math.exp(-abs(time[frame] - sums[size + 1]) / time_constant)
            weight = weights[frame, signal]
            earlier = totals[frame, signal] if step >= frames else 0.0
            # On the way back, this frame is already in the mean.
            total = earlier + sums[size] * decay + (weight if step < frames else 0.0)
            for index in range(size):
                past = sums[index] * decay
                sums[index] = past + weight * values[frame, signal, index] if weight > 0 else past
                summed = sums[index] if step < frames else past + earlier * means[frame, signal, index]
                means[frame, signal, index] = summed / total if total > 1e-200 else 0.0
            sums[size] = sums[size] * decay + weight
            sums[size + 1] = time[frame]
            totals[frame, signal] = total
