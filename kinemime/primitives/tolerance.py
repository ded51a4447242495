"""How far a cue may be off on average. Commands import this at start-up, so it needs nothing heavy."""

import math

from kinemime.common.errors import InputError

DEFAULT_TOLERANCE_DEGREES = 5.0
_FINEST_DEGREES = 0.02


def tolerance_radians(degrees: float) -> float:
    if not 0 <= degrees <= 90:
        raise InputError(f"The tolerance must be from 0 to 90 degrees, not {degrees:g}.")
    return math.radians(max(degrees, _FINEST_DEGREES))
