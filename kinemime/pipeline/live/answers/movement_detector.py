"""Finds where the performer's movement starts and where they come to rest, from past frames alone."""

import math
from collections import deque

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, REST
from kinemime.motion.features import Features
from kinemime.motion.target import Target

REST_SECONDS = 0.8

# How far a channel may stray in a body at rest, under a tracker's noise: radians, or leg lengths for the root's place.
_STRAY = {"arm": 0.2, "leg": 0.3, "trunk": 0.15, "head": 0.35, "root.heading": 0.3, "root.x": 0.2, "root.y": 0.2}
_STRAYS = np.array([next((most for key, most in _STRAY.items() if key in name), math.inf) for name in CHANNELS])
_IS_ARM = np.array(["_arm." in name for name in CHANNELS])
_AT_EASE = np.where([name.startswith("root.") for name in CHANNELS], np.nan, REST)  # wherever the performer stands
_ONSET = 2.0  # times the stray
_NEAR = 3.0  # times the stray: this near to where it began, or to standing at ease, a movement has come back
_HELD_SECONDS = 1.2  # a pause anywhere else must last this much longer, since it may be a part of the movement
_SMOOTHING_SECONDS = 0.1
_EASE_IN_SECONDS = 0.7  # after the performer is first seen, in which the imitation is still on its way to them
_ABSENT_SECONDS = 1.0
_MARGIN_SECONDS = 0.4  # of rest, kept around a movement
_SHORTEST_STEP_SECONDS = 0.025


class MovementDetector:
    """It judges by the imitation, which has already bridged occlusions and dropped outliers."""

    def __init__(self, longest_seconds: float, rest_seconds: float = REST_SECONDS) -> None:
        """A movement is cut off at `longest_seconds`. A pause within it may last up to `rest_seconds`."""
        self._longest_seconds = longest_seconds
        self._rest_seconds = rest_seconds
        self._seen_at = -math.inf
        self._seen_since = -math.inf
        self._frames: deque[tuple[float, Array]] = deque()
        self._postures: deque[tuple[float, Array]] = deque()
        self._home = REST  # the posture in which the performer last rested
        self._rested_at = -math.inf
        self._still_since = -math.inf
        self.is_moving = False

    def restart(self) -> None:
        """Forget what was seen, and take the performer's next posture as their rest."""
        self._frames.clear()
        self._postures.clear()
        self.is_moving = False

    def add(self, time: float, features: Array, imitation: Target) -> Features | None:
        """The movement that has ended with this frame, if one has. `features` are NaN where unseen."""
        if time - self._seen_at > _ABSENT_SECONDS:
            self.restart()
            self._seen_since = time
        if np.isfinite(features).any():
            self._seen_at = time
        if self._frames and time - self._frames[-1][0] < _SHORTEST_STEP_SECONDS:
            return None
        self._frames.append((time, features))
        if time - self._seen_since < _EASE_IN_SECONDS:
            return None
        posture = self._add_posture(time, imitation)
        self._home = np.where(np.isnan(self._home), posture, self._home)
        recent = np.array([each for _, each in self._postures])
        extremes = np.fmax.reduce(recent), np.fmin.reduce(recent)
        is_still = self._postures[0][0] <= time - REST_SECONDS and not _is_apart(*extremes, 1.0)
        if not is_still:
            self._still_since = time
        if self.is_moving:
            return self._ended_movement(time, posture, is_still)
        if _is_apart(posture, self._home, _ONSET) or _is_apart(*extremes, _ONSET):
            self.is_moving = True
        elif is_still or time - self._rested_at > 2 * REST_SECONDS:  # the second is fidgeting
            self._rest(time, posture)
        return None

    def _add_posture(self, time: float, imitation: Target) -> Array:
        # An arm out of the picture hangs at rest. Of any other part that is unseen, nothing is known.
        posture = np.where(_IS_ARM | (imitation.presence[0] > 0.99), imitation.values[0], np.nan)
        if self._postures:
            last_time, last = self._postures[-1]
            smoothed = posture + (last - posture) * math.exp((last_time - time) / _SMOOTHING_SECONDS)
            posture = np.where(np.isnan(smoothed), posture, smoothed)
        else:
            self._home = posture
            self._rested_at = time
        self._postures.append((time, posture))
        while len(self._postures) > 2 and self._postures[1][0] <= time - REST_SECONDS:
            self._postures.popleft()
        return posture

    def _rest(self, time: float, posture: Array) -> None:
        self._home = posture
        self._rested_at = time
        while self._frames[0][0] < time - REST_SECONDS:
            self._frames.popleft()

    def _ended_movement(self, time: float, posture: Array, is_still: bool) -> Features | None:
        has_come_back = not (_is_apart(posture, self._home, _NEAR) and _is_apart(posture, _AT_EASE, _NEAR))
        paused = time - self._still_since + REST_SECONDS
        if is_still and paused >= self._rest_seconds + (0 if has_come_back else _HELD_SECONDS):
            end = time - paused + _MARGIN_SECONDS
        elif time - self._rested_at >= self._longest_seconds:
            end = time
        else:
            return None
        times, rows = zip(*(frame for frame in self._frames if frame[0] <= end), strict=True)
        self.is_moving = False
        self._rest(time, posture)
        return Features(np.array(times), np.array(rows))


def _is_apart(posture: Array, other: Array, strays: float) -> bool:
    return bool((np.abs(posture - other) > strays * _STRAYS).any())
