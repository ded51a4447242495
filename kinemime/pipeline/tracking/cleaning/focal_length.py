"""Estimates an uncalibrated camera's focal length from a walk, as the one at which its strides are of typical length.

Distances towards the camera are proportional to the focal length. Ways over the floor are complex numbers, whose real
part is towards the camera.
"""

import math
from collections import deque

import numpy as np

from kinemime.common.geometry import Array
from kinemime.primitives.innate.step_detector import StepDetector

FOCAL_SCALES = np.geomspace(0.5, 2.2, 41)  # of the typical focal length
STRIDE_SECONDS = (0.7, 1.8)  # of a walk

# Standard deviations: of the logarithms of focal lengths, of people's step lengths and of one person's steps.
_FOCAL_SIGMA = 0.3
_SIGMAS = (0.1, 0.15)
_STEP_LENGTH = 0.66  # metres, for a person of 1.75 m
_STEP_TIME = 0.55  # seconds for that step; quicker steps are longer
# Live, nothing checks that a walker faces their way, and a room is often too small for full strides.
_LIVE_SIGMAS = (0.2, 0.3)
_MIN_LIVE_SPEED = 0.6  # metres a second
_KEPT_STRIDES = 40
_ADAPTING_SECONDS = 0.6


def depth_scaled(points: Array, scale: Array) -> Array:
    return points.real * scale + 1j * points.imag


def stride_costs(ways: Array, seconds: Array, sigmas: tuple[float, float] = _SIGMAS) -> Array:
    """The negative log likelihood of each of `FOCAL_SCALES`, given strides that went these ways in metres."""
    walker_sigma, step_sigma = sigmas
    typical = 2 * _STEP_LENGTH * np.sqrt(2 * _STEP_TIME / seconds)
    log_ratio = np.log(np.abs(depth_scaled(ways, FOCAL_SCALES[:, None])) / typical)
    costs = log_ratio.var(axis=1) * min(len(ways), 8) / step_sigma**2 / 2
    return costs + log_ratio.mean(axis=1) ** 2 / (walker_sigma**2 + step_sigma**2 / (len(ways) + 2)) / 2


def posterior_scale(costs: Array) -> float:
    """The focal length over the default one: its posterior mean, given the costs of `FOCAL_SCALES`."""
    costs = costs + (np.log(FOCAL_SCALES) / _FOCAL_SIGMA) ** 2 / 2
    return float(np.exp(np.average(np.log(FOCAL_SCALES), weights=np.exp(costs.min() - costs))))


class LiveFocalScale:
    """`scale` changes only while the performer walks, so that nobody who stands is moved by it."""

    def __init__(self) -> None:
        self.scale = 1.0
        self._estimate = 1.0
        self._steps = StepDetector()
        self._places: deque[complex] = deque(maxlen=3)  # at the last steps
        self._strides: deque[tuple[complex, float]] = deque(maxlen=_KEPT_STRIDES)
        self._time = -math.inf

    def push(self, time: float, place: complex, left_higher: float) -> None:
        """The place in metres at the default focal length, and how much higher the left foot looks, in leg lengths."""
        self._steps.push(time, left_higher)
        lifts = self._steps.lifts
        if lifts and lifts[-1] == time:
            self._places.append(place)
            if len(lifts) > 2:
                self._add_stride(place - self._places[0], time - lifts[-3])
        if self._steps.step_period(time):
            self.scale += (self._estimate - self.scale) * -math.expm1((self._time - time) / _ADAPTING_SECONDS)
        self._time = time

    def _add_stride(self, way: complex, seconds: float) -> None:
        if STRIDE_SECONDS[0] < seconds < STRIDE_SECONDS[1] and abs(way) > _MIN_LIVE_SPEED * seconds:
            self._strides.append((way, seconds))
            ways, durations = map(np.array, zip(*self._strides, strict=True))
            self._estimate = posterior_scale(stride_costs(ways, durations, _LIVE_SIGMAS))
