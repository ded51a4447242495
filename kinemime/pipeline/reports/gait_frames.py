"""Which frames of a take are an ordinary walk, in which much of what the body does is incidental."""

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.channels import ARM, FOOT_CONTACTS, HEADING, LEG, ROOT, TRUNK

_STRIDE_SECONDS = 1.0
# A walker may stop or turn on the spot. Each pair is the seconds to each side, and the share of them spent moving.
_PAUSES = ((1.5, 0.1), (10.0, 0.35))
_SPEEDS = (0.3, 2.3)  # leg lengths a second
_MIN_FORWARD_SHARE = 0.85  # of the speed. A dancer goes sideways and back too.
_MIN_HIP_HEIGHT = 0.84  # leg lengths
_MAX_TRUNK_TILT = np.radians(25)
_MAX_THIGH_SWING = np.radians(55)
_MAX_FLIGHT_SHARE = 0.5  # of three strides. A brisk walk's contacts are found short.
_MAX_HANGING = np.radians(55)  # an upper arm's angle from straight down


def is_walking(time: Array, features: Array) -> NDArray[np.bool_]:
    """For (frames, channels) features: upright, stepping and travelling, or pausing in that."""
    first, last = _window_ends(time, _STRIDE_SECONDS / 2)
    is_other = features[:, ROOT + 2] < _MIN_HIP_HEIGHT
    is_other |= np.hypot(features[:, TRUNK], features[:, TRUNK + 1]) > _MAX_TRUNK_TILT
    for leg in LEG:
        is_other |= ~(np.hypot(features[:, leg], features[:, leg + 1]) < _MAX_THIGH_SWING)
    is_in_flight = (features[:, FOOT_CONTACTS] < 0.5) & (features[:, FOOT_CONTACTS + 1] < 0.5)
    is_upright = (_share(is_other, first, last) == 0) & (
        _share(is_in_flight, *_window_ends(time, 1.5 * _STRIDE_SECONDS)) < _MAX_FLIGHT_SHARE
    )
    velocity = _velocity(time, features[:, ROOT : ROOT + 2])
    forward = (velocity * np.exp(-1j * features[:, HEADING])).real
    is_striding = is_upright & (forward > np.maximum(_SPEEDS[0], _MIN_FORWARD_SHARE * np.abs(velocity)))
    return is_upright & (np.abs(velocity) < _SPEEDS[1]) & _with_pauses(time, is_striding)


def is_travelling(time: Array, places: Array) -> NDArray[np.bool_]:
    """Whether (frames, 2) leg lengths move at half of the slowest walk's speed or more, or are only pausing."""
    return _with_pauses(time, np.abs(_velocity(time, places)) > _SPEEDS[0] / 2)


def is_hanging(features: Array, side: int) -> NDArray[np.bool_]:
    """Whether an upper arm is low. Its channels are its swing from straight out to the side."""
    forward, up = features[:, ARM[side] : ARM[side] + 2].T
    swing = np.hypot(forward, up) + 1e-9
    return -np.sin(swing) * up / swing > np.cos(_MAX_HANGING)


def _velocity(time: Array, places: Array) -> NDArray[np.complex128]:
    """Over a stride, as x + iy."""
    first, last = _window_ends(time, _STRIDE_SECONDS / 2)
    return (places[last] - places[first]) @ np.array([1, 1j]) / np.maximum(time[last] - time[first], 1e-6)


def _with_pauses(time: Array, is_moving: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return np.any([_share(is_moving, *_window_ends(time, seconds)) > share for seconds, share in _PAUSES], axis=0)


def _window_ends(time: Array, seconds: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and last frame within so many seconds of each."""
    return np.searchsorted(time, time - seconds), np.searchsorted(time, time + seconds, "right") - 1


def _share(flags: NDArray[np.bool_], first: NDArray[np.intp], last: NDArray[np.intp]) -> Array:
    totals = np.concatenate([[0], np.cumsum(flags)])
    return (totals[last + 1] - totals[first]) / (last + 1 - first)
