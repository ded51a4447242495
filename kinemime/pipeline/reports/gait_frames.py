"""Which frames of a take are an ordinary walk, in which much of what the body does is incidental."""

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.channels import ARM, FOOT_CONTACTS, LEG, ROOT, TRUNK

_STRIDE_SECONDS = 1.0
_PAUSE_SECONDS = 2.5  # to each side, in which a walker may stop or turn on the spot
_SPEEDS = (0.2, 2.2)  # leg lengths a second
_MIN_HIP_HEIGHT = 0.88  # leg lengths
_MAX_TRUNK_TILT = np.radians(25)
_MAX_THIGH_SWING = np.radians(55)
_MAX_FLIGHT_SHARE = 0.35  # of a stride. Contacts are found a little short.
_MAX_HANGING = np.radians(55)  # an upper arm's angle from straight down


def is_walking(time: Array, features: Array) -> NDArray[np.bool_]:
    """For (frames, channels) features: upright, stepping and travelling, or pausing in that."""
    first, last = _window_ends(time, _STRIDE_SECONDS / 2)
    is_other = features[:, ROOT + 2] < _MIN_HIP_HEIGHT
    is_other |= np.hypot(features[:, TRUNK], features[:, TRUNK + 1]) > _MAX_TRUNK_TILT
    for leg in LEG:
        is_other |= ~(np.hypot(features[:, leg], features[:, leg + 1]) < _MAX_THIGH_SWING)
    is_in_flight = (features[:, FOOT_CONTACTS : FOOT_CONTACTS + 2] < 0.5).all(axis=1)
    is_upright = (_share(is_other, first, last) == 0) & (_share(is_in_flight, first, last) < _MAX_FLIGHT_SHARE)
    return is_upright & is_travelling(time, features[:, ROOT : ROOT + 2])


def is_travelling(time: Array, places: Array) -> NDArray[np.bool_]:
    """Whether (frames, 2) leg lengths move at a walk's speed, or are only pausing."""
    first, last = _window_ends(time, _STRIDE_SECONDS / 2)
    speeds = np.hypot(*(places[last] - places[first]).T) / np.maximum(time[last] - time[first], 1e-6)
    return (_share(speeds > _SPEEDS[0], *_window_ends(time, _PAUSE_SECONDS)) > 0) & (speeds < _SPEEDS[1])


def is_hanging(features: Array, side: int) -> NDArray[np.bool_]:
    """Whether an upper arm is low. Its channels are its swing from straight out to the side."""
    forward, up = features[:, ARM[side] : ARM[side] + 2].T
    swing = np.hypot(forward, up) + 1e-9
    return -np.sin(swing) * up / swing > np.cos(_MAX_HANGING)


def _window_ends(time: Array, seconds: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and last frame within so many seconds of each."""
    return np.searchsorted(time, time - seconds), np.searchsorted(time, time + seconds, "right") - 1


def _share(flags: NDArray[np.bool_], first: NDArray[np.intp], last: NDArray[np.intp]) -> Array:
    totals = np.concatenate([[0], np.cumsum(flags)])
    return (totals[last + 1] - totals[first]) / (last + 1 - first)
