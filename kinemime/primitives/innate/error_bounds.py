"""What it means for a cue to be within the tolerance."""

import math

from kinemime.common.jit import inner

ROUNDING_MARGIN = 0.985  # of the tolerance, for a fit; the rest is for rounding the cue's numbers


@inner
def peak_factor(channels: int) -> float:
    """The bound on a cue's peak error, as a multiple of the tolerance. In a limb's four, two bones' errors add up."""
    return 3 / math.sqrt(2) if channels == 4 else 3.0
