"""The pseudo-random ternary sequence (PRTS) in which a floor tilts for a test of balance."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from kinemime.common.geometry import Array


@dataclass(frozen=True)
class Prts:
    degrees: float = 1.0  # from peak to peak
    stages: int = 4  # of the shift register: 4 give 80 steps, 5 give 242
    step_seconds: float = 0.25

    @property
    def cycle_seconds(self) -> float:
        return len(ternary_rates(self.stages)) * self.step_seconds

    @property
    def speed(self) -> float:
        """Rad/s. The floor turns at this, one way or the other, or rests."""
        return math.radians(self.degrees) / np.ptp(np.cumsum(ternary_rates(self.stages))) / self.step_seconds

    def rate(self, time: Array) -> Array:
        """The floor's rad/s at these times, in seconds."""
        rates = ternary_rates(self.stages)
        return self.speed * rates[np.floor(time / self.step_seconds + 1e-9).astype(int) % len(rates)]

    def angle(self, time: Array) -> Array:
        """The floor's radians at these times, in seconds."""
        knots = np.concatenate([[0], np.cumsum(ternary_rates(self.stages))]) * self.speed * self.step_seconds
        return np.interp(time % self.cycle_seconds, np.arange(len(knots)) * self.step_seconds, knots)


@cache
def ternary_rates(stages: int = 4) -> Array:
    """One cycle of a maximal-length sequence of -1, 0 and 1."""
    taps = {4: (1, 1), 5: (1, 2)}[stages]
    states = [0] * (stages - 1) + [1]
    while len(states) < 3**stages - 1:
        states.append((taps[0] * states[1 - stages] + taps[1] * states[-stages]) % 3)
    return np.array([0.0, 1.0, -1.0])[states]
