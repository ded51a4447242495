"""The third-order band-pass from 0.5 to 9.5 Hz, as two halves of second-order sections.

Below the band lies what the person means to do; above it, the sensors' noise. The low-pass averages any noise into
Gaussian noise, so whatever is to be gained from its shape must be gained between the halves.
"""

from functools import lru_cache

import numpy as np
from scipy.signal import butter

from kinemime.common.geometry import Array

LOWEST = 0.5  # Hz
HIGHEST = 9.5  # Hz
_FAR_ABOVE = 50.0  # Hz: an acceleration's noise grows with frequency nearly as fast as the band's edge falls
DELAY = 0.04  # s, of the low-pass
UPDATE_RATE = 20.0  # Hz: samples of the band any closer than this repeat each other


@lru_cache(4)
def high_pass(rate: float) -> Array:
    return butter(3, LOWEST, "highpass", fs=rate, output="sos")


@lru_cache(4)
def low_pass(rate: float) -> Array:
    sections = butter(3, min(HIGHEST, 0.4 * rate), fs=rate, output="sos")
    if rate > 4 * _FAR_ABOVE:
        sections = np.vstack([sections, butter(2, _FAR_ABOVE, fs=rate, output="sos")])
    return sections


def stride(rate: float) -> int:
    return max(int(rate / UPDATE_RATE + 0.01), 1)
