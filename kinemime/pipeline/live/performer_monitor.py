"""Whether a frame shows the person who was there when a real robot was armed."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import MIN_CONFIDENCE, SIDES, Pose
from kinemime.pipeline.live.pose_sources import Observation

SOMEONE_ELSE = "Someone else took the performer's place."
TOO_NEAR = "The performer came up to the camera."

_NEARER, _BACK_NEARER = 1.3, 1.4  # times as large in the picture as at arming, and as at the furthest since
_OTHER_BUILD = 0.15  # the share by which another person's bones differ, where no picture tells people apart
_STRIDE, _PACE = 0.4, 3.0  # how far shoulders may move: m at once, and m/s
_STEADYING = 5  # frames
_SETTLING_SECONDS = 1.0  # s
_LEAST_SIZE = 0.02  # m: a body that is smaller is a tracker's zeros

_TRUNK = ("nose", *(f"{side}_{name}" for side in SIDES for name in ("ear", "shoulder", "hip")))
_SHOULDERS = ("left_shoulder", "right_shoulder")
_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
_BONES = (_SHOULDERS, *((f"{side}_{a}", f"{side}_{b}") for side in SIDES for a, b in _LIMBS))


class _Look(NamedTuple):
    time: float
    performer: int | None
    place: Array  # of the shoulders: in the picture's heights, or with no picture in metres
    scale: float  # those units to a metre
    bones: Array


def without_collapsed_body(seen: Observation) -> Observation:
    """Some trackers report nobody as a body with all its joints in one place."""
    points = seen.pose.positions[seen.pose.confidence >= MIN_CONFIDENCE]
    if len(points) > 1 and not np.abs(points - points[0]).max() > _LEAST_SIZE:
        return seen._replace(pose=Pose.nobody(seen.pose.time, seen.pose.joints))
    return seen


class Presence:
    def __init__(self) -> None:
        self.seen_at = -math.inf  # when the last frame that showed the performer arrived
        self._last: Observation | None = None
        self._looks: deque[_Look] = deque(maxlen=_STEADYING)
        self._chosen: _Look | None = None
        self._settled_scale = self._least_scale = math.inf

    def add(self, seen: Observation, is_engaged: bool) -> str:
        """Why the robot must be disarmed, if it must. Until it is engaged, whoever is seen is the performer."""
        is_frozen = self._is_frozen(seen)
        self._last = seen
        if is_frozen or (look := _look(seen)) is None:
            return ""
        is_another = bool(self._looks) and _is_another(self._looks[-1], look)
        if is_another or (self._looks and look.time - self._looks[-1].time > 2 and not is_engaged):
            self._looks.clear()
        seconds = look.time - self._looks[-1].time if self._looks else 0.0
        self._looks.append(look)
        steady = look._replace(
            scale=float(np.median([look.scale for look in self._looks])),
            bones=np.sort([look.bones for look in self._looks], axis=0)[(len(self._looks) - 1) // 2],
        )
        if not is_engaged or self._chosen is None:
            self._chosen = steady
            self._settled_scale = steady.scale
            self._least_scale = steady.scale
        elif is_another or (look.performer is None and _differ(self._chosen.bones, steady.bones)):
            return SOMEONE_ELSE
        elif steady.scale > min(_NEARER * self._chosen.scale, _BACK_NEARER * self._least_scale):
            return TOO_NEAR
        self._settled_scale += (steady.scale - self._settled_scale) * -math.expm1(-seconds / _SETTLING_SECONDS)
        self._least_scale = min(self._least_scale, self._settled_scale)
        self.seen_at = seen.arrived
        return ""

    def _is_frozen(self, seen: Observation) -> bool:
        """No sensor gives the very same numbers twice."""
        if (last := self._last) is None or seen.is_lead_in or seen.is_exact:
            return False
        if seen.image_bgr is not None and last.image_bgr is not None:
            return np.array_equal(seen.image_bgr[::4, ::4], last.image_bgr[::4, ::4])
        return np.array_equal(seen.pose.positions, last.pose.positions, equal_nan=True)


def _points(pose: Pose, table: Array, names: tuple[str, ...]) -> Array:
    """These joints' rows of a table; NaN where unseen."""
    rows = np.full((len(names), table.shape[1]), np.nan)
    for row, name in zip(rows, names, strict=True):
        if name in pose.joints and pose.confidence[joint := pose.joints.index(name)] >= MIN_CONFIDENCE:
            row[:] = table[joint]
    return rows


def _look(seen: Observation) -> _Look | None:
    """None unless both shoulders are seen."""
    pose = seen.pose
    table = seen.pose.positions
    scale = 1.0
    if not np.isfinite(_points(pose, table, _SHOULDERS)).all():
        return None
    bones = np.linalg.norm(np.diff([_points(pose, table, ends) for ends in _BONES], axis=1)[:, 0], axis=1)
    if seen.image_points is not None:
        height, width = (3, 4) if seen.image_bgr is None else seen.image_bgr.shape[:2]
        table = seen.image_points * (width / height, 1)
        shown = _points(pose, table, _TRUNK)
        real = _points(pose, pose.positions, _TRUNK)[:, 1:]
        both = np.isfinite(shown + real).all(axis=1)
        if both.sum() < 2:
            return None
        scale = math.sqrt(shown[both].var(axis=0).sum() / (real[both].var(axis=0).sum() + 1e-9))
    return _Look(pose.time, seen.performer, _points(pose, table, _SHOULDERS).mean(axis=0), scale, bones)


def _is_another(last: _Look, look: _Look) -> bool:
    if look.performer != last.performer or look.place.shape != last.place.shape:
        return True
    return math.dist(look.place, last.place) > (_STRIDE + _PACE * (look.time - last.time)) * last.scale


def _differ(bones: Array, others: Array) -> bool:
    ratios = np.log(others / bones)[(bones > 0) & (others > 0)]
    return len(ratios) > 0 and abs(float(np.median(ratios))) > _OTHER_BUILD
