"""Checks that each frame still shows the person who was there when a real robot was armed."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import MIN_CONFIDENCE, SIDES, Pose
from kinemime.pipeline.live.pose_sources import Observation

SOMEONE_ELSE = "Someone else took the performer's place."
TOO_NEAR = "The performer came up to the camera."

_GROWTH_SINCE_ARMING = 1.3  # how many times as large the performer may become in the picture
_GROWTH_SINCE_FURTHEST = 1.4
_BONE_TOLERANCE = 0.15  # the share by which another person's bones differ, where no picture tells people apart
_MAX_JUMP = 0.4  # m that the shoulders may move at once
_MAX_SPEED = 3.0  # m/s
_MEDIAN_FRAMES = 5
_SMOOTHING_SECONDS = 1.0
_LEAST_SIZE = 0.02  # m: a body that is smaller is a tracker's zeros

_TRUNK = ("nose", *(f"{side}_{name}" for side in SIDES for name in ("ear", "shoulder", "hip")))
_SHOULDERS = ("left_shoulder", "right_shoulder")
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
_BONES = (_SHOULDERS, *((f"{side}_{a}", f"{side}_{b}") for side in SIDES for a, b in _LIMBS))


class _Appearance(NamedTuple):
    time: float
    performer: int | None
    position: Array  # of the shoulders: in the picture's heights, or with no picture in metres
    scale: float  # those units to a metre
    bones: Array


def without_collapsed_body(observation: Observation) -> Observation:
    """Some trackers report nobody as a body with all its joints in one place."""
    points = observation.pose.positions[observation.pose.confidence >= MIN_CONFIDENCE]
    if len(points) > 1 and not np.abs(points - points[0]).max() > _LEAST_SIZE:
        return observation._replace(pose=Pose.nobody(observation.pose.time, observation.pose.joints))
    return observation


class PerformerMonitor:
    def __init__(self) -> None:
        self.seen_at = -math.inf  # when the last frame that showed the performer arrived
        self._last: Observation | None = None
        self._recent: deque[_Appearance] = deque(maxlen=_MEDIAN_FRAMES)
        self._reference: _Appearance | None = None
        self._smoothed_scale = math.inf
        self._least_scale = math.inf

    def add(self, observation: Observation, is_engaged: bool) -> str:
        """Why the robot must be disarmed, if it must. Until it is engaged, whoever is seen is the performer."""
        is_frozen = self._is_frozen(observation)
        self._last = observation
        if is_frozen or (current := _appearance(observation)) is None:
            return ""
        is_another = bool(self._recent) and _is_another(self._recent[-1], current)
        if is_another or (self._recent and current.time - self._recent[-1].time > 2 and not is_engaged):
            self._recent.clear()
        seconds = current.time - self._recent[-1].time if self._recent else 0.0
        self._recent.append(current)
        median = current._replace(
            scale=float(np.median([each.scale for each in self._recent])),
            bones=np.sort([each.bones for each in self._recent], axis=0)[(len(self._recent) - 1) // 2],
        )
        if not is_engaged or self._reference is None:
            self._reference = median
            self._smoothed_scale = median.scale
            self._least_scale = median.scale
        elif is_another or (current.performer is None and _bones_differ(self._reference.bones, median.bones)):
            return SOMEONE_ELSE
        elif self._has_come_near(median.scale, self._reference.scale):
            return TOO_NEAR
        self._smoothed_scale += (median.scale - self._smoothed_scale) * -math.expm1(-seconds / _SMOOTHING_SECONDS)
        self._least_scale = min(self._least_scale, self._smoothed_scale)
        self.seen_at = observation.arrived
        return ""

    def _has_come_near(self, scale: float, armed_scale: float) -> bool:
        return scale > min(_GROWTH_SINCE_ARMING * armed_scale, _GROWTH_SINCE_FURTHEST * self._least_scale)

    def _is_frozen(self, observation: Observation) -> bool:
        """No sensor gives the very same numbers twice."""
        if (last := self._last) is None or observation.is_lead_in or observation.is_exact:
            return False
        if observation.image_bgr is not None and last.image_bgr is not None:
            return np.array_equal(observation.image_bgr[::4, ::4], last.image_bgr[::4, ::4])
        return np.array_equal(observation.pose.positions, last.pose.positions, equal_nan=True)


def _points(pose: Pose, table: Array, names: tuple[str, ...]) -> Array:
    """These joints' rows of a table; NaN where unseen."""
    rows = np.full((len(names), table.shape[1]), np.nan)
    for row, name in zip(rows, names, strict=True):
        if name in pose.joints and pose.confidence[joint := pose.joints.index(name)] >= MIN_CONFIDENCE:
            row[:] = table[joint]
    return rows


def _appearance(observation: Observation) -> _Appearance | None:
    """None unless both shoulders are seen."""
    pose = observation.pose
    table = observation.pose.positions
    scale = 1.0
    if not np.isfinite(_points(pose, table, _SHOULDERS)).all():
        return None
    bones = np.linalg.norm(np.diff([_points(pose, table, ends) for ends in _BONES], axis=1)[:, 0], axis=1)
    if observation.image_points is not None:
        height, width = (3, 4) if observation.image_bgr is None else observation.image_bgr.shape[:2]
        table = observation.image_points * (width / height, 1)
        shown = _points(pose, table, _TRUNK)
        real = _points(pose, pose.positions, _TRUNK)[:, 1:]
        both = np.isfinite(shown + real).all(axis=1)
        if both.sum() < 2:
            return None
        scale = math.sqrt(shown[both].var(axis=0).sum() / (real[both].var(axis=0).sum() + 1e-9))
    return _Appearance(pose.time, observation.performer, _points(pose, table, _SHOULDERS).mean(axis=0), scale, bones)


def _is_another(last: _Appearance, current: _Appearance) -> bool:
    if current.performer != last.performer or current.position.shape != last.position.shape:
        return True
    reachable_metres = _MAX_JUMP + _MAX_SPEED * (current.time - last.time)
    return math.dist(current.position, last.position) > reachable_metres * last.scale


def _bones_differ(bones: Array, others: Array) -> bool:
    ratios = np.log(others / bones)[(bones > 0) & (others > 0)]
    return len(ratios) > 0 and abs(float(np.median(ratios))) > _BONE_TOLERANCE
