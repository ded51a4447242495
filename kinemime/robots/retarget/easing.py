"""The quintic smoothstep, which rises from 0 to 1 with no jump in speed or acceleration."""

import numpy as np

from kinemime.common.geometry import Array, clamp_nan_to_low
from kinemime.common.jit import inner


@inner
def smoothstep(value: float, start: float, end: float) -> float:
    """0 at `start`, and 1 at `end`."""
    s = clamp_nan_to_low((value - start) / (end - start), 0.0, 1.0)
    return s * s * s * (10 + s * (6 * s - 15))


def smoothstep_array(share: Array) -> Array:
    """0 where `share` is 0 or less, and 1 where it is 1 or more."""
    share = np.clip(share, 0.0, 1.0)
    return share**3 * (10 + share * (6 * share - 15))
