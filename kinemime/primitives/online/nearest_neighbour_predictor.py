"""Nearest-neighbour prediction: find when the performer last moved as they do now, and recall what came next."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.cue import channels_of
from kinemime.primitives.innate.extrapolation import VIA_SECONDS
from kinemime.primitives.innate.reach import RecalledPath
from kinemime.primitives.online.history import History

_RATE = 30  # hertz, at which the past is resampled
_SEARCHED_STEPS = 240
_COMPARED_STEPS = 10
_CHANNELS = channels_of("left_arm+right_arm+trunk+left_leg+right_leg")
_HALF_WEIGHT_DISTANCE = 0.8  # as a share of the movement itself


def recall_path(history: History, now: float) -> RecalledPath | None:
    """From the last eight seconds or so, or None if nothing in them is like the present."""
    time, values = history.since(now - (_SEARCHED_STEPS + _COMPARED_STEPS) / _RATE)
    past = np.empty((min(int((now - time[0]) * _RATE), _SEARCHED_STEPS + _COMPARED_STEPS), len(_CHANNELS)))
    if len(past) < 3 * _COMPARED_STEPS or len(time) < _COMPARED_STEPS:
        return None
    points = np.full((len(VIA_SECONDS), values.shape[1]), np.nan)
    weight = 1 / (1 + (_follow_best_lag(time, values, past, points) / _HALF_WEIGHT_DISTANCE) ** 2)
    return RecalledPath(weight, points) if weight > 0.25 else None


@inner
def _distance_at_lag(past: Array, lag: int) -> tuple[float, float]:
    """The squared distance, in position and velocity, of the latest steps to those `lag` earlier; and their energy."""
    distance = 0.0
    energy = 0.0
    for channel in range(past.shape[1]):
        if math.isnan(past[0, channel]):
            continue
        weight = 1.0
        for step in range(_COMPARED_STEPS):
            velocity = past[step, channel] - past[step + 1, channel]
            earlier = past[step + lag, channel] - past[step + lag + 1, channel]
            square = 0.25 * (past[step, channel] - past[step + lag, channel]) ** 2 + 25 * (velocity - earlier) ** 2
            if math.isfinite(square):
                distance += weight * square
                energy += weight * 25 * velocity**2
            weight *= 0.78
    return distance, energy


@kernel
def _follow_best_lag(time: Array, values: Array, past: Array, points: Array) -> float:
    """Fill `past` at even steps back from now, and `points` with what followed the best lag. Returns its distance."""
    frame = len(time) - 2
    for step in range(len(past)):
        at = time[-1] - step / _RATE
        while frame > 0 and time[frame] > at:
            frame -= 1
        share = (at - time[frame]) / (time[frame + 1] - time[frame])
        for column, channel in enumerate(_CHANNELS):
            past[step, column] = (1 - share) * values[frame, channel] + share * values[frame + 1, channel]

    best = 0
    least = math.inf
    for lag in range(_COMPARED_STEPS, len(past) - _COMPARED_STEPS):
        distance, energy = _distance_at_lag(past, lag)
        if energy > 0.02 and distance / (energy + 0.05) < least:
            best = lag
            least = distance / (energy + 0.05)

    if best == 0:
        return least
    for column, channel in enumerate(_CHANNELS):
        offset = past[0, column] - past[best, column]
        rate_offset = (offset - past[2, column] + past[best + 2, column]) / 2
        for point in range(len(VIA_SECONDS)):
            steps = round(VIA_SECONDS[point] * _RATE)
            # What differs from last time fades: a difference in place slowly, one in velocity quickly.
            difference = offset * math.exp(-steps / 25) + rate_offset * 3 * (1 - math.exp(-steps / 3))
            points[point, channel] = past[(best - steps) % best, column] + difference
    return least
