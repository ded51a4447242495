"""A performer who repeats themselves foretells their own next move: find when they last moved as they do now."""

import math
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.cue import channels_of
from kinemime.primitives.online.history import History

_RATE, _REMEMBERED, _COMPARED = 30, 240, 10  # steps a second; how many are searched, and how many compared
ECHO_AHEAD = np.array([3, 6, 9, 12, 16, 20]) / _RATE  # the seconds ahead that an echo has points for

_ECHOED = "left_arm+right_arm+trunk+left_leg+right_leg"
_CHANNELS = channels_of(_ECHOED)
_UNLIKENESS_AT_HALF = 0.8  # as a share of the movement itself


class NearestNeighbourPredictor(NamedTuple):
    trust: float  # from 0 to 1
    points: Array  # (ECHO_AHEAD, all channels), NaN in the channels that it does not cover


def find_echo(history: History, now: float) -> NearestNeighbourPredictor | None:
    time, values = history.since(now - (_REMEMBERED + _COMPARED) / _RATE)
    past = np.empty((min(int((now - time[0]) * _RATE), _REMEMBERED + _COMPARED), len(_CHANNELS)))
    if len(past) < 3 * _COMPARED or len(time) < _COMPARED:
        return None
    points = np.full((len(ECHO_AHEAD), values.shape[1]), np.nan)
    trust = 1 / (1 + (_follow_best_lag(time, values, past, points) / _UNLIKENESS_AT_HALF) ** 2)
    return NearestNeighbourPredictor(trust, points) if trust > 0.25 else None


@inner
def _unlikeness(past: Array, lag: int) -> tuple[float, float]:
    """Of the latest steps and those `lag` earlier, in place and in velocity; and how much the latest move."""
    apart = moved = 0.0
    for channel in range(past.shape[1]):
        if math.isnan(past[0, channel]):
            continue
        say = 1.0
        for step in range(_COMPARED):
            velocity = past[step, channel] - past[step + 1, channel]
            earlier = past[step + lag, channel] - past[step + lag + 1, channel]
            square = 0.25 * (past[step, channel] - past[step + lag, channel]) ** 2 + 25 * (velocity - earlier) ** 2
            if math.isfinite(square):
                apart = apart + say * square
                moved = moved + say * 25 * velocity**2
            say *= 0.78
    return apart, moved


@kernel
def _follow_best_lag(time: Array, values: Array, past: Array, points: Array) -> float:
    """Fills `past` at even steps back from now, and `points` with what came next at the best lag."""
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
    for lag in range(_COMPARED, len(past) - _COMPARED):
        apart, moved = _unlikeness(past, lag)
        if moved > 0.02 and apart / (moved + 0.05) < least:
            best = lag
            least = apart / (moved + 0.05)

    for column, channel in enumerate(_CHANNELS[: len(_CHANNELS) * (best > 0)]):
        offset = past[0, column] - past[best, column]
        slip = (offset - past[2, column] + past[best + 2, column]) / 2
        for point in range(len(ECHO_AHEAD)):
            steps = round(ECHO_AHEAD[point] * _RATE)
            # What differs from last time fades: a difference in place slowly, one in velocity quickly.
            difference = offset * math.exp(-steps / 25) + slip * 3 * (1 - math.exp(-steps / 3))
            points[point, channel] = past[(best - steps) % best, column] + difference
    return least
