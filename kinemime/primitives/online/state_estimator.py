"""Estimates the value and velocity of each channel of a live performer, and coasts through short occlusions."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Record, Records
from kinemime.motion.channels import CHANNELS
from kinemime.primitives.cubic_path import State
from kinemime.primitives.occlusion import CARRY_SECONDS, HOLD_SECONDS
from kinemime.primitives.online.history import History

# The velocity is a weighted sum of the last two slopes. Each channel fits the two gains by exponentially weighted
# least squares on the slope that followed, so a clean signal is extrapolated further than a noisy one.
_SLOPE_SECONDS = 0.028
_PREDICTED_SECONDS = 0.055
_FORGETTING_SECONDS = 2.0
_PRIOR_GAINS = (1.2, -0.4)
_PRIOR_WEIGHT = 0.02  # (rad/s)² · s
_TOP_RATE = 20.0  # rad/s: a channel that seems faster has leapt, as a swing does where it points straight back
_COASTING_SECONDS = 0.06  # an unseen channel slows this quickly, having most often left the picture at speed


class _Channel(Record):
    value: float
    rate: float
    seen_since: float
    last_seen: float
    sums: Annotated[Array, 5]  # the normal equations of the gains
    returned: bool
    lost: bool


class StateEstimator:
    """Its arrays have an entry for each channel, and `push` updates them in place."""

    def __init__(self) -> None:
        self.history = History()
        self.time = -math.inf
        self._channels = _Channel.zeros(len(CHANNELS))
        self._channels["value"] = math.nan
        self._channels["seen_since"] = math.inf
        self._channels["last_seen"] = -math.inf
        self.state = State(self._channels["value"], self._channels["rate"])  # NaN once lost
        self.seen_since: Array = self._channels["seen_since"]  # seconds; inf while unseen
        self.returned: NDArray[np.bool_] = self._channels["returned"]  # with the last frame, after too long to bridge
        self.lost: NDArray[np.bool_] = self._channels["lost"]  # with the last frame

    def push(self, time: float, values: Array) -> bool:
        """Take a frame of (channels,) values, NaN where unseen. Returns whether any channel returned or was lost."""
        self.history.append(time, values)
        recent = self.history.since(time - 0.2, at_least=4)
        step = min(time - self.time, HOLD_SECONDS)
        self.time = time
        return _update(*recent, step, self._channels)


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
def _adaptive_rate(time: Array, column: Array, step: float, sums: Array) -> float:
    """Update the fit of the slope `y` to the two before it, `a` and `b`, and apply it to the latest two."""
    now = len(time) - 1
    then = _earlier(time, now, _PREDICTED_SECONDS)
    a, b = _last_slopes(time, column, then)
    y = _slope(time, column, then, now)
    if math.isfinite(a + b + y):
        for index, product in enumerate((a * a, a * b, b * b, a * y, b * y)):
            sums[index] = sums[index] * math.exp(-step / _FORGETTING_SECONDS) + product * step
    aa = sums[0] + _PRIOR_WEIGHT
    ab = sums[1]
    bb = sums[2] + _PRIOR_WEIGHT
    ay = sums[3] + _PRIOR_WEIGHT * _PRIOR_GAINS[0]
    by = sums[4] + _PRIOR_WEIGHT * _PRIOR_GAINS[1]
    second_gain = min(max((aa * by - ab * ay) / (aa * bb - ab * ab), -1.2), 0.5)
    first_gain = min(max((ay - ab * second_gain) / aa, 0.0), 1.05 - second_gain)
    a, b = _last_slopes(time, column, now)
    return first_gain * a + second_gain * b if math.isfinite(a + b) else 0.0


@kernel
def _update(time: Array, rows: Array, step: float, channels: Records[_Channel]) -> bool:
    now = time[-1]
    decay = math.exp(-step / _COASTING_SECONDS)
    has_changed = False
    for column in range(len(channels)):
        channel = channels[column]
        is_unseen = math.isnan(rows[-1, column])
        unseen_for = now - channel.last_seen
        channel.returned = not is_unseen and unseen_for > CARRY_SECONDS
        channel.lost = is_unseen and unseen_for > HOLD_SECONDS and math.isfinite(channel.value)
        has_changed = has_changed or channel.returned or channel.lost
        if is_unseen:
            channel.seen_since = math.inf
            channel.value += channel.rate * _COASTING_SECONDS * (1 - decay)
            channel.rate *= decay
            if unseen_for > HOLD_SECONDS:
                channel.value = math.nan
                channel.rate = 0.0
        else:
            if step >= HOLD_SECONDS or math.isinf(channel.seen_since):
                channel.seen_since = now
            channel.value = rows[-1, column]
            channel.last_seen = now
            channel.rate = clamp(_adaptive_rate(time, rows[:, column], step, channel.sums), -_TOP_RATE, _TOP_RATE)
    return has_changed
