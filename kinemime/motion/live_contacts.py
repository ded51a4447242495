"""The contact model for a live performer: the floor, and what touches it, from the past alone.

Hands that touch the body are left out. Known only once they have touched, they would jerk the arms.
"""

import math
import statistics
from collections import deque
from functools import cache

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.body import MIN_CONFIDENCE, SIDES, Pose
from kinemime.motion.contacts import (
    BODY_RULES,
    CLEARANCE,
    FOOT_POINTS,
    FOOT_RULE,
    MEASURED_FOOT,
    ContactLatch,
    Paths,
    body_gaps,
    foot_gaps,
    joint_name,
    limb_lengths,
    resting_levels,
    standing_level,
)

_JOINTS = tuple(CLEARANCE)  # the foot's points come first
_ROWS = {joint: row for row, joint in enumerate(_JOINTS)}
# Waiting to see whether a foot stays down would cost a runner a third of each stance.
_LIVE_FOOT_RULE = FOOT_RULE._replace(min_seconds=0.0)
_LIVE_FOOT = MEASURED_FOOT._replace(spans=tuple(span for span in MEASURED_FOOT.spans if span[0]))
_KEPT_SECONDS = 0.35  # of the feet's paths: longer than any span
# The feet's heights alone tell which are planted if nothing has seemed to bear the body for a share of recent time.
_SLIDING_SECONDS = 0.4
_SLIDING_SHARES = (0.5, 0.15)  # at which that begins, and ends
_SLIDING_HEIGHT_SHARE = 0.5  # of the tolerance, since their speed no longer helps
_MEASURING_SECONDS = 0.2  # between two measurements of the performer's build
_MEASUREMENTS = 150  # of the latest, which give the build

_GRAVITY = 9.81
_TAKE_OFF_SPEED = 0.15  # m/s upwards, of the hips
_TAKE_OFF_SECONDS = 0.06  # over which that is measured
_FLIGHT_MARGIN = 0.2  # seconds longer than the take-off's speed allows, since legs land more bent than they left
_RESTING_SECONDS = 0.25  # nothing that flies keeps its height for this long,
_RESTING_RANGE = 0.025  # within these metres
_FLOOR_SECONDS = 1.5  # in which the floor follows the lowest point
_FLOOR_SLACK = 0.04  # metres by which that may be off the floor, as a foot rolls
_FALLING_SPEED = 1.5  # m/s, at which a body that is left in the air meets the floor


class FloorTracker:
    """The level of whatever a body stands on, which follows its lowest point except in flight.

    So stairs, a slope, a sensor that drifts and poses that are centred on the hips all leave the body on its floor.
    """

    def __init__(self) -> None:
        self.level = math.nan  # metres
        self.is_flying = False
        self._past: deque[tuple[float, float, float]] = deque()
        self._lands_by = -math.inf

    def push(self, time: float, lowest: float, hips: float, take_off_speed: float = _TAKE_OFF_SPEED) -> None:
        """The heights in metres of the body's lowest point and its hips, which start a flight by rising this fast."""
        past = self._past
        if not past or time - past[-1][0] > _RESTING_SECONDS:
            past.clear()
            self.level = lowest
        seconds = time - past[-1][0] if past else 0.0
        past.append((time, lowest, hips))
        while len(past) > 2 and past[1][0] <= time - _RESTING_SECONDS:
            past.popleft()
        may_fly = self._may_fly(take_off_speed)
        self.is_flying = may_fly and lowest > self.level + (_FLOOR_SLACK / 2 if self.is_flying else _FLOOR_SLACK)
        if not self.is_flying:
            self.level += (lowest - self.level) * -math.expm1(-seconds / _FLOOR_SECONDS)
            self.level = min(self.level, lowest + _FLOOR_SLACK / 2)
            self.level += min(max(lowest - _FLOOR_SLACK - self.level, 0.0), _FALLING_SPEED * seconds)

    def stand(self, lowest: float) -> None:
        """Say that the body is known to stand, with its lowest point at this height."""
        self.level = lowest

    def _may_fly(self, take_off_speed: float) -> bool:
        """A flight starts with hips that rise, and lasts about as long as their speed allows."""
        past = self._past
        time, _, hips = past[-1]
        then, _, hips_then = next((row for row in reversed(past) if row[0] <= time - _TAKE_OFF_SECONDS), past[0])
        rise = (hips - hips_then) / (time - then) if time > then else 0.0
        if rise > take_off_speed:
            self._lands_by = max(self._lands_by, time + 2 * rise / _GRAVITY + _FLIGHT_MARGIN)
        if time >= self._lands_by:
            return False
        lowest = [row[1] for row in past]
        return max(lowest) - min(lowest) > _RESTING_RANGE


class LiveContacts:
    """Takes poses in order of time. After each, its attributes describe the performer; they are NaN until known."""

    def __init__(self) -> None:
        self.hips = np.full(3, np.nan)  # metres: their middle
        self.leg_length = math.nan  # metres
        self.ankle_level = math.nan  # metres: that of a standing ankle; NaN while no ankle is seen
        self._floor = FloorTracker()
        self._latch = ContactLatch((_LIVE_FOOT_RULE, _LIVE_FOOT_RULE, *BODY_RULES))
        self._times: deque[float] = deque()
        self._feet: deque[Array] = deque()
        self._lengths: deque[float] = deque(maxlen=2 * _MEASUREMENTS)
        self._foot_heights: deque[Array] = deque(maxlen=_MEASUREMENTS)
        self._standing = np.full(len(FOOT_POINTS), np.nan)  # leg lengths over the floor
        self._next_measuring = -math.inf
        self._unborne_share = 0.0
        self._is_sliding = False

    def push(self, pose: Pose) -> Array:
        """The two feet's contacts, and then the rest of the body's with the floor: 1 while touching, NaN if unseen."""
        points = _points(pose)

        def paths(joint: str) -> Array:
            return points[_ROWS[joint]]

        is_measuring = pose.time >= self._next_measuring
        if is_measuring or math.isnan(self.leg_length):
            self._measure_legs(paths)
        self.hips = (paths("hip")[0, 0] + paths("hip")[1, 0]) / 2
        self.ankle_level = math.nan
        gaps = np.full(2 + len(BODY_RULES), np.nan)
        if self.leg_length > 0 and math.isfinite(self.hips[2]) and not np.isnan(paths("ankle")).all():
            levels = resting_levels(paths, self.leg_length)
            self._floor.push(pose.time, float(np.fmin.reduce(levels, axis=None)), self.hips[2])
            gaps[2:] = body_gaps((levels - self._floor.level) / self.leg_length)[:, 0]
            gaps[:2] = self._foot_gaps(pose.time, points[: len(FOOT_POINTS)], is_measuring)
            self.ankle_level = self._floor.level + self._standing[0] * self.leg_length
        if is_measuring:
            self._next_measuring = pose.time + _MEASURING_SECONDS
        return np.where(np.isnan(gaps), np.nan, self._latch.push(pose.time, gaps))

    def _measure_legs(self, paths: Paths) -> None:
        lengths = limb_lengths(paths, "hip", "knee", "ankle")
        if (lengths > 0).any():
            self._lengths.extend(lengths[lengths > 0].tolist())
            self.leg_length = statistics.median(self._lengths)

    def _foot_gaps(self, time: float, feet: Array, is_measuring: bool) -> Array:
        """`feet` is (points, sides, 1, 3) metres."""
        self._times.append(time)
        self._feet.append(feet)
        while len(self._times) > 2 and self._times[1] < time - _KEPT_SECONDS:
            self._times.popleft()
            self._feet.popleft()
        heights = (feet[..., 2] - self._floor.level) / self.leg_length
        if is_measuring or math.isnan(self._standing[0]):
            self._foot_heights.append(heights)
            past = np.concatenate(self._foot_heights, axis=2)
            self._standing = np.array([standing_level(*each, 0.0) for each in zip(FOOT_POINTS, past, strict=True)])
        paths = np.concatenate(self._feet, axis=2) / self.leg_length
        heights = heights - self._standing[:, None, None]
        gaps = np.fmin.reduce(foot_gaps(np.array(self._times), paths, heights, _LIVE_FOOT, first=-1))[:, 0]
        is_borne = np.fmin(*gaps) < FOOT_RULE.hysteresis or self._latch.is_touching[2:].any()
        if len(self._times) > 1 and not self._floor.is_flying:
            gain = -math.expm1((self._times[-2] - time) / _SLIDING_SECONDS)
            self._unborne_share += gain * (float(not is_borne) - self._unborne_share)
        self._is_sliding = self._unborne_share > _SLIDING_SHARES[self._is_sliding]
        if not self._is_sliding or self._floor.is_flying:
            return gaps
        # Something bears the weight, so the feet slide: on a treadmill, or towards a camera that sees depth poorly.
        return np.fmin.reduce(heights)[:, 0] / (_SLIDING_HEIGHT_SHARE * MEASURED_FOOT.height)


@cache
def _columns(joints: tuple[str, ...]) -> NDArray[np.int64]:
    """Where a pose has each of `_JOINTS`, as (joints, sides, 1). A missing one is just past its end."""
    names = [[[joint_name(side, joint)] for side in SIDES] for joint in _JOINTS]
    return np.vectorize(lambda name: joints.index(name) if name in joints else len(joints))(names)


def _points(pose: Pose) -> Array:
    """(joints, sides, 1, 3) metres, NaN where unseen."""
    seen = np.full((len(pose.joints) + 1, 3), np.nan)
    np.copyto(seen[:-1], pose.positions, where=pose.confidence[:, None] >= MIN_CONFIDENCE)
    return seen[_columns(pose.joints)]
