"""Filters with no lag for a signal over a whole take. `seconds` is how far they look to each side."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import frame_rate


def eased(share: Array) -> Array:
    """From 0 to 1 as `share` goes from 0 to 1, with no jump in speed or acceleration."""
    share = np.clip(share, 0.0, 1.0)
    return share**3 * (10 + share * (6 * share - 15))


def smoothed(time: Array, signal: Array, seconds: float) -> Array:
    window = _window(time, seconds)
    return np.convolve(np.pad(signal, len(window) // 2, "edge"), window, "valid")


def widened(time: Array, signal: Array, seconds: float) -> Array:
    """The largest value nearby."""
    reach = round(seconds * frame_rate(time))
    return np.lib.stride_tricks.sliding_window_view(np.pad(signal, reach, "edge"), 2 * reach + 1).max(axis=1)


def calmed(time: Array, signals: Array, seconds: float = 0.09) -> Array:
    """(frames, columns) with what is faster than a person's movement taken out. Unlike `smoothed`, it keeps peaks."""
    window = _window(time, seconds)
    # Adding back the smoothed remainder makes the pass band flat.
    window = 2 * np.pad(window, len(window) // 2) - np.convolve(window, window)
    padded = np.pad(signals.T, ((0, 0), (len(window) // 2,) * 2), "reflect", reflect_type="odd")
    return np.stack([np.convolve(signal, window, "valid") for signal in padded], axis=1)


def _window(time: Array, seconds: float) -> Array:
    reach = seconds * frame_rate(time)
    window = np.cos(np.arange(-int(reach), int(reach) + 1) / reach * np.pi / 2) ** 2
    return window / window.sum()
