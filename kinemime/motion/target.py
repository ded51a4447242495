"""What a score asks of a body over a stretch of time: the next half second live, the whole take offline."""

from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.motion.channels import PARTS, REST

# Values of `Target.gait`: a walking robot steps at its own natural rhythm, or in time with the Target's feet.
OWN_RHYTHM = 1.0
IN_STEP = 2.0


@dataclass(frozen=True, eq=False)
class Target:
    """Features at rising times. Between two times a body follows the cubic Hermite spline of the values and rates."""

    time: Array  # (samples,), seconds
    values: Array  # (samples, channels), always finite
    rates: Array  # (samples, channels), per second
    # (samples, channels), from 0 to 1. At 0 the score says nothing, and the body takes its own rest there.
    presence: Array
    # (samples, parts), from 0 (hold the joints by PD) to 1 (hold the hand by impedance).
    impedance: Array
    stiffness: Array  # (samples, parts), as a multiple of the robot's default stiffness
    gait: Array | None = None  # (samples,): OWN_RHYTHM or IN_STEP while a robot should walk the root's path, or 0

    @classmethod
    def from_features(cls, time: Array, values: Array) -> "Target":
        """Straight from features, NaN where unseen. Robots move from scores; this is for measuring a stage alone."""
        seen = np.isfinite(values)
        filled = np.where(seen, values, REST)
        rates = np.gradient(filled, time, axis=0) if len(time) > 1 else np.zeros_like(filled)
        ones = np.ones((len(time), len(PARTS)))
        return cls(time, filled, rates, seen.astype(np.float64), ones, ones)

    def rows(self, samples: slice | np.ndarray) -> "Target":
        """Only these samples."""
        return Target(**{name: table[samples] for name, table in vars(self).items() if table is not None})


@kernel
def sample_features(time: Array, values: Array, rates: Array, now: float, value: Array, rate: Array) -> float:
    """Fill `value` and `rate` for `now`, holding still outside the Target. Returns the fractional sample index."""
    if not time[0] <= now < time[-1]:
        end = 0 if now < time[0] else len(time) - 1
        for channel in range(len(value)):
            value[channel] = values[end, channel]
            rate[channel] = 0.0
        return float(end)
    before = 0
    after = len(time) - 1
    while after - before > 1:
        middle = (before + after) // 2
        if time[middle] <= now:
            before = middle
        else:
            after = middle
    span = time[after] - time[before]
    s = (now - time[before]) / span
    for channel in range(len(value)):
        step = values[after, channel] - values[before, channel]
        start_tangent = rates[before, channel] * span
        end_tangent = rates[after, channel] * span
        square = 3 * step - 2 * start_tangent - end_tangent
        cube = start_tangent + end_tangent - 2 * step
        value[channel] = values[before, channel] + s * (start_tangent + s * (square + s * cube))
        rate[channel] = (start_tangent + s * (2 * square + 3 * s * cube)) / span
    return before + s


@kernel
def sample_rows(rows: Array, index: float, out: Array) -> None:
    """Fill `out` from a Target's presence, impedance or stiffness at a fractional sample index."""
    before = int(index)
    after = min(before + 1, len(rows) - 1)
    for column in range(len(out)):
        out[column] = rows[before, column] + (index - before) * (rows[after, column] - rows[before, column])
