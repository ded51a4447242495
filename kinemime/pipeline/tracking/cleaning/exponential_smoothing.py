"""Running means over time. Live they look back; offline the same kernel also runs from the end."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel


class Smoother:
    """Looking back only, it takes frames in batches of any size and remembers each named signal between them."""

    def __init__(self, bidirectional: bool) -> None:
        self.bidirectional = bidirectional
        self._memories: dict[str, Array] = {}

    def mean(self, name: str, time: Array, values: Array, weights: Array, seconds: Array) -> Array:
        """Of (frames, signals, size) values with (frames, signals) weights, forgotten over (signals,) times.

        A signal that has had no weight yet is 0.
        """
        memory = self._memories.get(name)
        if memory is None:
            memory = self._memories[name] = np.zeros((values.shape[1], values.shape[2] + 2))
        means = np.empty(values.shape)
        _run(time, values, weights, seconds, self.bidirectional, memory, np.empty(weights.shape), means)
        return means


@kernel
def _run(
    time: Array,
    values: Array,
    weights: Array,
    seconds: Array,
    bidirectional: bool,
    memory: Array,
    totals: Array,
    means: Array,
) -> None:
    """A signal's memory is its weighted sums, then the sum of its weights, then the time of the last frame."""
    frames, signals, size = values.shape
    for signal in range(signals):
        sums = memory[signal]
        # Both ways, each side gets half the time, which leaves about as much detail.
        forgetting = seconds[signal] / 2 if bidirectional else seconds[signal]
        for step in range(2 * frames if bidirectional else frames):
            frame = step if step < frames else 2 * frames - 1 - step
            kept = 0.0 if step == frames else math.exp(-abs(time[frame] - sums[size + 1]) / forgetting)
            weight = weights[frame, signal]
            earlier = totals[frame, signal] if step >= frames else 0.0
            # On the way back, this frame is already in the mean.
            total = earlier + sums[size] * kept + (weight if step < frames else 0.0)
            for index in range(size):
                past = sums[index] * kept
                sums[index] = past + weight * values[frame, signal, index] if weight > 0 else past
                summed = sums[index] if step < frames else past + earlier * means[frame, signal, index]
                means[frame, signal, index] = summed / total if total > 1e-200 else 0.0
            sums[size] = sums[size] * kept + weight
            sums[size + 1] = time[frame]
            totals[frame, signal] = total
