"""Where a live performer's channels are believed to be: seen, carried through a short loss, or given up."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.motion.channels import CHANNELS
from kinemime.primitives.innate.cubic_path import State
from kinemime.primitives.online.history import History

# A part that goes unseen is carried through a short gap; in a longer one it holds, then eases to rest.
CARRY_SECONDS = 0.5
HOLD_SECONDS = 1.0
EASE_SECONDS = 1.2

# The velocity to go on with is a mix of the last two slopes. Each channel learns the mix that has lately foretold
# the next slope best, so a clean signal is extrapolated boldly and a noisy one gently.
_SLOPE_SECONDS = 0.028
_FORETOLD_SECONDS = 0.055
_LEARNING_SECONDS = 2.0
_USUAL_MIX = (1.2, -0.4)
_USUAL_MIX_WEIGHT = 0.02  # (rad/s)² · s
_COASTING_SECONDS = 0.06  # an unseen channel slows this quickly, having most often left the picture at speed


class StateEstimator:
    def __init__(self) -> None:
        self.history = History()
        self.state = State(np.full(len(CHANNELS), np.nan), np.zeros(len(CHANNELS)))  # NaN once given up
        self.seen_since = np.full(len(CHANNELS), math.inf)  # inf while unseen
        self.last_seen = np.full(len(CHANNELS), -math.inf)
        # With the last frame: the channels that came back after too long to be carried, and those given up.
        self._changes = np.zeros((2, len(CHANNELS)), np.bool_)
        self.returned, self.given_up = self._changes
        self.time = -math.inf
        self._sums = np.zeros((len(CHANNELS), 5))

    def push(self, time: float, values: Array) -> bool:
        """Whether any channel has returned or was given up."""
        self.history.append(time, values)
        recent = self.history.since(time - 0.2, at_least=4)
        step = min(time - self.time, HOLD_SECONDS)
        self.time = time
        return _update(*recent, step, *self.state, self.seen_since, self.last_seen, self._sums, self._changes)


@inner
def _earlier(time: Array, frame: int, seconds: float) -> int:
    """The latest frame that is at least so much earlier, or else the first."""
    earlier = max(frame - 1, 0)
    while earlier > 0 and time[frame] - time[earlier] < seconds:
        earlier -= 1
    return earlier


@inner
def _slope(time: Array, column: Array, before: int, after: int) -> float:
    """NaN if either frame is unseen, or they are too near to tell."""
    seconds = time[after] - time[before]
    return (column[after] - column[before]) / seconds if seconds > _SLOPE_SECONDS / 2 else math.nan


@inner
def _last_slopes(time: Array, column: Array, frame: int) -> tuple[float, float]:
    middle = _earlier(time, frame, _SLOPE_SECONDS)
    return _slope(time, column, middle, frame), _slope(time, column, _earlier(time, middle, _SLOPE_SECONDS), middle)


@inner
def _foretell(time: Array, column: Array, step: float, sums: Array) -> float:
    now = len(time) - 1
    then = _earlier(time, now, _FORETOLD_SECONDS)
    (a, b) = _last_slopes(time, column, then)
    came = _slope(time, column, then, now)
    if math.isfinite(a + b + came):
        for index, product in enumerate((a * a, a * b, b * b, a * came, b * came)):
            sums[index] = sums[index] * math.exp(-step / _LEARNING_SECONDS) + product * step
    aa = sums[0] + _USUAL_MIX_WEIGHT
    ab = sums[1]
    bb = sums[2] + _USUAL_MIX_WEIGHT
    ay = sums[3] + _USUAL_MIX_WEIGHT * _USUAL_MIX[0]
    by = sums[4] + _USUAL_MIX_WEIGHT * _USUAL_MIX[1]
    second = min(max((aa * by - ab * ay) / (aa * bb - ab * ab), -1.2), 0.5)
    first = min(max((ay - ab * second) / aa, 0.0), 1.05 - second)
    a, b = _last_slopes(time, column, now)
    return first * a + second * b if math.isfinite(a + b) else 0.0


@kernel
def _update(
    time: Array,
    rows: Array,
    step: float,
    value: Array,
    rate: Array,
    seen_since: Array,
    last_seen: Array,
    sums: Array,
    changes: NDArray[np.bool_],
) -> bool:
    now = time[-1]
    slowing = math.exp(-step / _COASTING_SECONDS)
    has_changed = False
    for channel in range(len(value)):
        is_unseen = math.isnan(rows[-1, channel])
        unseen_for = now - last_seen[channel]
        changes[0, channel] = not is_unseen and unseen_for > CARRY_SECONDS
        changes[1, channel] = is_unseen and unseen_for > HOLD_SECONDS and math.isfinite(value[channel])
        has_changed = has_changed or changes[0, channel] or changes[1, channel]
        if is_unseen:
            seen_since[channel] = math.inf
            value[channel] += rate[channel] * _COASTING_SECONDS * (1 - slowing)
            rate[channel] *= slowing
            if unseen_for > HOLD_SECONDS:
                value[channel] = math.nan
                rate[channel] = 0.0
        else:
            if step >= HOLD_SECONDS or math.isinf(seen_since[channel]):
                seen_since[channel] = now
            value[channel] = rows[-1, channel]
            last_seen[channel] = now
            rate[channel] = _foretell(time, rows[:, channel], step, sums[channel])
    return has_changed
