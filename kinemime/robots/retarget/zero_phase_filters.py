"""Filters with no lag, for a signal over a whole take. `seconds` is how far they look to each side."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import frame_rate


def smoothed(time: Array, signal: Array, seconds: float) -> Array:
    """The Hann-weighted moving average of a (frames,) signal."""
    window = _hann_window(time, seconds)
    return np.convolve(np.pad(signal, len(window) // 2, "edge"), window, "valid")


def moving_max(time: Array, signal: Array, seconds: float) -> Array:
    """The moving maximum of a (frames,) signal."""
    radius = round(seconds * frame_rate(time))
    return np.lib.stride_tricks.sliding_window_view(np.pad(signal, radius, "edge"), 2 * radius + 1).max(axis=1)


def low_pass(time: Array, signals: Array, seconds: float = 0.09) -> Array:
    """(frames, columns) with what is faster than a person's movement taken out. Unlike `smoothed`, it keeps peaks."""
    window = _hann_window(time, seconds)
    # Tukey's twicing: adding back the smoothed remainder makes the pass band flat.
    window = 2 * np.pad(window, len(window) // 2) - np.convolve(window, window)
    padded = np.pad(signals.T, ((0, 0), (len(window) // 2,) * 2), "reflect", reflect_type="odd")
    filtered = np.empty(signals.shape)
    for column, signal in enumerate(padded):
        filtered[:, column] = np.convolve(signal, window, "valid")
    return filtered


def _hann_window(time: Array, seconds: float) -> Array:
    radius = seconds * frame_rate(time)
    window = np.cos(np.arange(-int(radius), int(radius) + 1) / radius * np.pi / 2) ** 2
    return window / window.sum()
