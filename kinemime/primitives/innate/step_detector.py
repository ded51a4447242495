"""Detects the steps of walking and marching: feet that rise in turn, at a steady cadence. It is causal."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.motion.channels import HEADING, LEG, SIDE_SIGNS
from kinemime.motion.contacts import MEASURED_FOOT

_LIFTED = MEASURED_FOOT.height  # leg lengths by which one foot is above the other
_HIP_WIDTH = 0.2  # leg lengths
_SQUATTING = 0.8  # leg lengths from the hips down to the lower foot
_SHORTEST_PERIOD = 0.2  # s
_LONGEST_PERIOD = 1.4  # s
_MOST_PERIOD_RATIO = 1.8  # the most that one step period is longer than the next, as a ratio
_FEWEST_STEPS = 3
_AVERAGED_STEPS = 8
_OVERDUE = 1.35  # step periods
_HIDDEN_SECONDS = 2.0  # that a walk is assumed to go on for with the legs out of sight


class StepDetector:
    def __init__(self) -> None:
        self.lifts: list[float] = []  # when each step of the present walk began
        self._side = 0.0
        self._last_seen = -np.inf

    def push(self, time: float, higher: float) -> None:
        """`higher` is from `left_foot_higher`."""
        if not math.isfinite(higher):
            return
        self._last_seen = time
        lifts = self.lifts
        if abs(higher) < _LIFTED or (higher * self._side > 0 and time - lifts[-1] < _LONGEST_PERIOD):
            return
        period = time - lifts[-1] if lifts else np.inf
        if higher * self._side > 0 or not _SHORTEST_PERIOD < period < _LONGEST_PERIOD:
            self.lifts = []
        elif len(lifts) > 1 and not 1 / _MOST_PERIOD_RATIO < period / (lifts[-1] - lifts[-2]) < _MOST_PERIOD_RATIO:
            self.lifts = lifts[-1:]
        self.lifts.append(time)
        self._side = higher

    def step_period(self, time: float) -> float | None:
        """The mean seconds between recent steps, if a walk is going on at this time."""
        if len(self.lifts) < _FEWEST_STEPS:
            return None
        recent = self.lifts[-_AVERAGED_STEPS:]
        period = (recent[-1] - recent[0]) / (len(recent) - 1)
        if self._last_seen > recent[-1] + _OVERDUE * period or time > self._last_seen + _HIDDEN_SECONDS:
            return None
        return period


@kernel
def left_foot_higher(frames: Array) -> Array:
    """The left foot's height above the right, in leg lengths, for (frames, channels) features. It is 0 in a squat."""
    higher = np.empty(len(frames))
    for frame in range(len(frames)):
        values = frames[frame]
        roll = 0.0 if math.isnan(values[HEADING + 1]) else values[HEADING + 1]
        pitch = 0.0 if math.isnan(values[HEADING + 2]) else values[HEADING + 2]
        left = _drop(values, 0, roll, pitch)
        right = _drop(values, 1, roll, pitch)
        higher[frame] = (_HIP_WIDTH * math.sin(roll) + right - left) * (max(left, right) > _SQUATTING)
    return higher


@inner
def _drop(values: Array, side: int, roll: float, pitch: float) -> float:
    """How far the foot is below its hip."""
    thigh = values[LEG[side]] - pitch
    out = values[LEG[side] + 1] + SIDE_SIGNS[side] * roll
    return math.cos(out) * (math.cos(thigh) + math.cos(thigh + values[LEG[side] + 2])) / 2


def find_walks(time: Array, values: Array) -> list[list[float]]:
    """For each walk in (frames, channels) features, the times at which its steps began."""
    higher = left_foot_higher(np.require(values, np.float64, ["C", "W"]))
    detector = StepDetector()
    walks: list[list[float]] = []
    lifted = np.flatnonzero(np.abs(higher) >= _LIFTED)
    # Of one foot's frames in a row, the detector ignores all but the first, until that step is overdue.
    is_first = np.diff(higher[lifted] > 0, prepend=higher[lifted[:1]] < 0)
    since = time[lifted] - np.maximum.accumulate(np.where(is_first, time[lifted], -np.inf))
    heeded = lifted[is_first | (since >= _LONGEST_PERIOD)]
    for frame in zip(time[heeded].tolist(), higher[heeded].tolist(), strict=True):
        detector.push(*frame)
        if len(detector.lifts) == _FEWEST_STEPS and not (walks and walks[-1] is detector.lifts):
            walks.append(detector.lifts)
    return walks
