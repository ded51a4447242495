"""Estimates the value and velocity of each channel of a live performer, and coasts through short occlusions."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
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
_COASTING_SECONDS = 0.06  # an unseen channel slows this quickly, having most often left the picture at speed


class _Estimate(Record):
    value: Annotated[Array, len(CHANNELS)]
    rate: Annotated[Array, len(CHANNELS)]
    seen_since: Annotated[Array, len(CHANNELS)]
    last_seen: Annotated[Array, len(CHANNELS)]
    sums: Annotated[Array, len(CHANNELS), 5]  # the normal equations of the gains
    returned: Annotated[NDArray[np.bool_], len(CHANNELS)]
    lost: Annotated[NDArray[np.bool_], len(CHANNELS)]


class StateEstimator:
    """Its arrays have an entry for each channel, and `push` updates them in place."""

    def __init__(self) -> None:
        self.history = History()
        self.time = -math.inf
        self._estimates = _Estimate.zeros()
        estimate = self._estimates[0]
        estimate["value"] = math.nan
        estimate["seen_since"] = math.inf
        estimate["last_seen"] = -math.inf
        self.state = State(estimate["value"], estimate["rate"])  # NaN once lost
        self.seen_since: Array = estimate["seen_since"]  # seconds; inf while unseen
        self.returned: NDArray[np.bool_] = estimate["returned"]  # with the last frame, after too long to bridge
        self.lost: NDArray[np.bool_] = estimate["lost"]  # with the last frame

    def push(self, time: float, values: Array) -> bool:
        """Take a frame of (channels,) values, NaN where unseen. Returns whether any channel returned or was lost."""
        self.history.append(time, values)
        recent = self.history.since(time - 0.2, at_least=4)
        step = min(time - self.time, HOLD_SECONDS)
        self.time = time
        return _update(*recent, step, self._estimates)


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
def _update(time: Array, rows: Array, step: float, estimates: Records[_Estimate]) -> bool:
    estimate = estimates[0]
    now = time[-1]
    decay = math.exp(-step / _COASTING_SECONDS)
    has_changed = False
    for channel in range(len(estimate.value)):
        is_unseen = math.isnan(rows[-1, channel])
        unseen_for = now - estimate.last_seen[channel]
        estimate.returned[channel] = not is_unseen and unseen_for > CARRY_SECONDS
        estimate.lost[channel] = is_unseen and unseen_for > HOLD_SECONDS and math.isfinite(estimate.value[channel])
        has_changed = has_changed or estimate.returned[channel] or estimate.lost[channel]
        if is_unseen:
            estimate.seen_since[channel] = math.inf
            estimate.value[channel] += estimate.rate[channel] * _COASTING_SECONDS * (1 - decay)
            estimate.rate[channel] *= decay
            if unseen_for > HOLD_SECONDS:
                estimate.value[channel] = math.nan
                estimate.rate[channel] = 0.0
        else:
            if step >= HOLD_SECONDS or math.isinf(estimate.seen_since[channel]):
                estimate.seen_since[channel] = now
            estimate.value[channel] = rows[-1, channel]
            estimate.last_seen[channel] = now
            estimate.rate[channel] = _adaptive_rate(time, rows[:, channel], step, estimate.sums[channel])
    return has_changed
