"""The third-order Butterworth band-pass from 0.5 to 9.5 Hz, as a high-pass and a low-pass in second-order sections.

Voluntary movement lies below the band, and sensor noise above it. The low-pass makes any noise nearly Gaussian, so the
robust step, which exploits the noise's distribution, must come between the two filters.
"""

from functools import lru_cache

import numpy as np
from scipy.signal import butter

from kinemime.common.geometry import Array

_LOW_CUTOFF = 0.5  # Hz
_HIGH_CUTOFF = 9.5  # Hz
_EXTRA_CUTOFF = 50.0  # Hz: an acceleration's noise grows with frequency nearly as fast as the band's edge falls
DELAY = 0.04  # s, the low-pass's group delay
UPDATE_RATE = 20.0  # Hz: samples of the band at a higher rate are redundant


@lru_cache(4)
def high_pass(rate: float) -> Array:
    return butter(3, _LOW_CUTOFF, "highpass", fs=rate, output="sos")


@lru_cache(4)
def low_pass(rate: float) -> Array:
    sections = butter(3, min(_HIGH_CUTOFF, 0.4 * rate), fs=rate, output="sos")
    if rate > 4 * _EXTRA_CUTOFF:
        sections = np.vstack([sections, butter(2, _EXTRA_CUTOFF, fs=rate, output="sos")])
    return sections


def stride(rate: float) -> int:
    """The decimation factor from `rate`, in Hz, to about `UPDATE_RATE`."""
    return max(int(rate / UPDATE_RATE + 0.01), 1)
