"""Finds which way is up in a recording: first the nearest axis, and then the tilt of the world against it.

Lengths are in metres on a person of average size.
"""

import numpy as np

from kinemime.common.batch_geometry import Array, degrees_between, unit_rows
from kinemime.motion.mannequin import SHIN, THIGH
from kinemime.pipeline.formats.body.local_frames import median_row
from kinemime.pipeline.formats.body.proportions import finite_median
from kinemime.pipeline.formats.body.support import Points, Supports, both_sides
from kinemime.pipeline.formats.read_options import AXES

_GRAVITY = 9.81
_COMMON_AXES = {"z": 0.2, "y": 0.2, "-y": 0.15}  # added to their scores; a camera's is -y
_EXPECTED = 0.4  # added to the score of the format's own axis
_ON_EXPECTED_FLOOR = 0.7  # and this, while the body rests on its zero: one who lies there looks like one who stands
_TILTED = 0.35  # taken from the score of a vertical that lies along no axis
_HIP_CENTRED = 0.05  # metres from the origin
_RESTING_TRUNK = 0.12  # metres between the body's lowest point and the higher end of a trunk that lies
_TIE = 0.01
_UNBEATABLE = 3.4  # a score that no unexpected axis can come near, so that the rest need not be tried
_COMPASS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(8) * np.pi / 4])

_STILL_SPEED = 0.4  # metres a second
_MIN_FOOTFALLS = 8
# Degrees between the vertical and the body's mean line of weight.
_MAX_LEAN = 8.0  # at which the two still agree
_MAX_LEAN_ALONE = 12.0  # past which the body alone shows a tilt
_MAX_LEAN_ON_FLOOR = 18.0  # the same in a file that has its floor at zero, and so is likely to be calibrated
_LYING = 56.0  # no direction is further than this from its nearest axis
_MAX_UNEVENNESS = 0.02  # metres; calibrated floors have less
_MIN_FLOOR_SPREAD = 0.3  # metres, as a standard deviation up the slope
_FLOOR_ROUGHNESS = 0.015  # metres
_LEAN_SIGMA = np.radians(4)


def axes_around(up: Array) -> Array:
    """The (3, 3) rotation from the file's axes to the world's. With y up, the file's z becomes forward."""
    ahead = np.roll(np.abs(AXES[nearest_axis_name(up)]), 1)
    left = unit_rows(np.cross(up, ahead))
    return np.array([np.cross(left, up), left, up])


def nearest_axis_name(direction: Array) -> str:
    return max(AXES, key=lambda axis: direction @ AXES[axis])


def score_axes(points: Points, supports: Supports, expected: str | None) -> dict[str, float]:
    """How likely each axis is to be up. A lead of 1 is about what standing upright throughout is worth."""
    hip_centred = _is_hip_centred(supports)
    priors = {axis: _COMMON_AXES.get(axis, 0.0) for axis in AXES}
    if expected:  # no format has its origin in the pelvis by convention
        priors[expected] += _EXPECTED / 2 if hip_centred else _EXPECTED
    estimator_up = "y" if expected == "y" else "-y"  # pose estimators do, in SMPL's axes or their camera's
    if hip_centred and estimator_up != expected:
        priors[estimator_up] += _EXPECTED / 2
    if not len(supports.centre):
        scores = _upper_body_scores(points) or {expected or "z": 0.0}
        return {axis: score + priors[axis] for axis, score in scores.items()}
    if expected and not hip_centred:
        lowest = supports.heights(np.array(AXES[expected], float)).min(axis=1)
        priors[expected] += _ON_EXPECTED_FLOOR * float(np.mean((lowest > -0.04) & (lowest < 0.06))) ** 2
    scores = {}
    for axis in sorted(AXES, key=priors.__getitem__, reverse=True):
        scores[axis] = priors[axis] + _support_score(supports, np.array(AXES[axis], float), hip_centred)
        if scores[axis] > _UNBEATABLE:
            return scores
    if (standing := _line_of_weight(supports, _is_stretched(supports))) is not None:
        nearest = nearest_axis_name(standing)
        tilted = priors[nearest] + _support_score(supports, standing, hip_centred) - _TILTED
        scores[nearest] = max(scores[nearest], tilted)
    best = max(scores, key=scores.__getitem__)
    if hip_centred and best[-1] != "y" and _trunk_rests(supports, np.array(AXES[estimator_up], float)):
        # With no floor, one who lies looks just like one who stands. Only convention breaks the tie.
        scores[estimator_up] = scores[best] + (-_TIE if best == expected else _TIE)
    return scores


def _trunk_rests(supports: Supports, up: Array) -> bool:
    """Whether the hips and the shoulders are mostly as low as any part of the body."""
    heights = supports.heights(up)
    ends = [heights[:, supports.kinds == kind].min(axis=1, initial=np.inf) for kind in ("hip", "shoulder")]
    return finite_median(np.maximum(*ends) - heights.min(axis=1)) < _RESTING_TRUNK


def _is_hip_centred(supports: Supports) -> bool:
    """Whether the origin is in the pelvis. The hips of one who lies on the origin are just above it."""
    return finite_median(np.linalg.norm(supports.middle("hip"), axis=1)) < _HIP_CENTRED


def _support_score(supports: Supports, up: Array, hip_centred: bool) -> float:
    """Evidence from the whole take that the body's weight is borne against this direction."""
    heights = supports.heights(up)
    lowest = heights.min(axis=1)
    above = heights - lowest[:, None]
    level_axes = axes_around(up)[:2]

    # The centre of mass is over what touches the floor. A joint counts for less the higher it is.
    offsets = np.nan_to_num(supports.positions - supports.centre[:, None]) @ (_COMPASS @ level_axes).T
    overhang = -(offsets - 3 * (above - 0.06).clip(0)[..., None]).max(axis=1).min(axis=1)
    balanced = 1 / (1 + (overhang.clip(0) / 0.2) ** 2)

    # That is most often the feet.
    on_feet = above[:, supports.is_foot].min(axis=1) < 0.05
    feet = np.nanmean(supports.positions[:, supports.is_foot], axis=1)
    upright = on_feet * np.nan_to_num(unit_rows(supports.centre - feet) @ up).clip(0)

    posture = float(np.mean(0.9 * upright + 0.7 * balanced))
    if hip_centred:
        return posture + 0.8 * float(np.mean(balanced))  # no other evidence is left

    # What touches the floor is the stillest part of the body, and the floor stays where it is.
    slip = np.where(above < 0.05, supports.speeds, np.inf).min(axis=1) - np.median(supports.speeds, axis=1)
    planted = -np.tanh(slip / 0.2)
    steady = np.abs(lowest - np.percentile(lowest, 30)) < 0.06
    at_zero = (lowest > -0.07) & (lowest < 0.1)

    # A floor can only push, within its friction, so nothing falls faster than gravity or falls sideways.
    force = supports.acceleration / _GRAVITY + up
    impossible = np.linalg.norm(force @ level_axes.T, axis=1) > force @ up + 0.3
    return posture + float(np.mean(0.3 * planted + 0.3 * steady + 0.7 * at_zero - 2 * impossible))


def _upper_body_scores(points: Points) -> dict[str, float]:
    """Without legs, the trunk mostly stands and the elbows mostly hang, at a known height above the floor."""
    shoulders, hips, elbows = (both_sides(points, joint) for joint in ("shoulder", "hip", "elbow"))
    below = elbows if hips is None else hips
    if shoulders is None or below is None:
        return {}
    body = unit_rows(shoulders - below)
    seen = np.isfinite(body).all(axis=1)
    if not seen.any():
        return {}
    lone_arm = hips is None and not {"left_elbow", "right_elbow"} <= points.keys()

    def score(axis: str) -> float:
        height = shoulders[seen] @ AXES[axis]
        upright = np.mean(body[seen] @ AXES[axis]).clip(0)
        return float((0.35 if lone_arm else 1.0) * upright + 0.6 * np.mean((height > 0.8) & (height < 1.7)))

    return {axis: score(axis) for axis in (AXES if hips is not None else _COMMON_AXES)}


def _line_of_weight(supports: Supports, frames: np.ndarray) -> Array | None:
    """The mean line from the feet to the centre of mass in these frames, if they are enough and mostly agree."""
    if frames.mean() < 0.15:
        return None
    lines = (supports.centre[:, None] - supports.positions[:, supports.is_foot])[frames]
    reach = np.nan_to_num(np.linalg.norm(lines, axis=2))
    # A foot that is raised bears no weight, and is nearer the centre.
    weights = np.exp((reach - reach.max(axis=1, keepdims=True)) / 0.06) * (reach > 0)
    lines = unit_rows(np.einsum("fj,fjk->fk", weights, np.nan_to_num(lines)))
    usual = lines[degrees_between(lines, median_row(lines)) < 30]
    return unit_rows(usual.mean(axis=0)) if len(usual) > len(lines) / 2 else None


def _is_stretched(supports: Supports) -> np.ndarray:
    """The frames in which the body is at nearly full length, as in standing or walking."""
    shoulders, hips, ankles = map(supports.middle, ("shoulder", "hip", "ankle"))
    full_length = np.linalg.norm(shoulders - hips, axis=1) + THIGH + SHIN
    return np.linalg.norm(shoulders - ankles, axis=1) > 0.88 * full_length


def true_vertical(supports: Supports, axis: Array) -> Array:
    """The unit vertical near this axis. It is the axis itself unless the body or the floor plainly shows a tilt."""
    if not len(supports.centre):
        return axis
    stretched = _is_stretched(supports)
    standing = _line_of_weight(supports, stretched)
    body = _line_of_weight(supports, np.ones_like(stretched)) if standing is None else standing
    if body is None or (lean := degrees_between(body, axis)) > _LYING:
        return axis
    if lean < _MAX_LEAN and _unevenness(supports, axis) < _MAX_UNEVENNESS / 2:
        return axis
    normal = body if lean > _MAX_LEAN else axis
    for _ in range(3):
        normal = _floor_normal(supports, normal)
    if _floor_shows_tilt(supports, axis, normal, body):
        return normal
    normal = normal if degrees_between(normal, body) < _MAX_LEAN else body
    return normal if stretched.mean() > 0.5 and _body_shows_tilt(supports, axis, normal) else axis


def _floor_shows_tilt(supports: Supports, axis: Array, normal: Array, body: Array) -> bool:
    """Whether the planted feet lie in this plane, and not in a level one."""
    before, after = (_unevenness(supports, up) for up in (axis, normal))
    tilt = degrees_between(normal, axis)
    if after > min(0.5 * before, _MAX_UNEVENNESS) or before < _MAX_UNEVENNESS / (2 if tilt > _MAX_LEAN else 1):
        return False
    places, _ = _footfalls(supports, normal)
    uphill = axis - normal * (axis @ normal)
    # Some plane fits any two feet, so a small patch of floor needs the body's close agreement.
    if len(places) < _MIN_FOOTFALLS or np.std(places @ unit_rows(uphill)) < _MIN_FLOOR_SPREAD:
        least = _MAX_LEAN_ON_FLOOR if _rests_at_zero(supports, axis) else _MAX_LEAN
        return bool(tilt > least and degrees_between(normal, body) < _MAX_LEAN / 2)
    # On stairs and ramps the feet rise while the body stays upright.
    return bool(degrees_between(normal, body) < max(_MAX_LEAN, float(degrees_between(axis, body))))


def _body_shows_tilt(supports: Supports, axis: Array, line: Array) -> bool:
    """Whether a standing body leans by more than people do. One who leans on a wall has level soles."""
    leans = degrees_between(line, axis) > (_MAX_LEAN_ON_FLOOR if _rests_at_zero(supports, axis) else _MAX_LEAN_ALONE)
    before, after = (_unevenness(supports, up) for up in (axis, line))
    feet_disagree = after > min(before + 0.004, 2 * _MAX_UNEVENNESS) and not _is_hip_centred(supports)
    soles_are_level = _sole_pitch(supports, axis) < 0.4 * _sole_pitch(supports, line)
    return bool(leans and not feet_disagree and not soles_are_level)


def _rests_at_zero(supports: Supports, up: Array) -> bool:
    return bool(np.mean(np.abs(supports.heights(up).min(axis=1)) < 0.07) > 0.7)


def _sole_pitch(supports: Supports, up: Array) -> float:
    """The sine of the angle at which the flatter foot typically stands; NaN without heels and toes."""
    heels, toes = (supports.positions[:, supports.kinds == kind] for kind in ("heel", "foot"))
    if heels.shape != toes.shape or not heels.size:
        return np.nan
    return finite_median(np.fmin.reduce(np.abs(unit_rows(toes - heels) @ up), axis=1))


def _footfalls(supports: Supports, up: Array) -> tuple[Array, Array]:
    """The (n, 3) places and the (n,) heights of each foot's lowest point, in the frames where it is planted."""
    heights = supports.heights(up)
    frames = np.arange(len(heights))
    places = []
    levels = []
    for side in (supports.is_left, ~supports.is_left):
        foot = np.where(supports.is_foot & side, heights, np.inf)
        lowest = foot.argmin(axis=1)
        planted = (supports.speeds[frames, lowest] < _STILL_SPEED) & (foot.min(axis=1) < heights.min(axis=1) + 0.15)
        places.append(supports.positions[frames, lowest][planted])
        levels.append(heights[frames, lowest][planted])
    return np.concatenate(places), np.concatenate(levels)


def _unevenness(supports: Supports, up: Array) -> float:
    """How far the planted feet are from one level on average, without the furthest fifth."""
    _, levels = _footfalls(supports, up)
    if len(levels) < _MIN_FOOTFALLS:
        return 0.0
    return float(np.sort(np.abs(levels - np.median(levels)))[: 4 * len(levels) // 5].mean())


def _floor_normal(supports: Supports, up: Array) -> Array:
    """The normal of the plane under the planted feet, near `up`, by robust ridge regression."""
    places, height = _footfalls(supports, up)
    if len(height) < _MIN_FOOTFALLS:
        return up
    level_axes = axes_around(up)[:2]
    places = places @ level_axes.T
    weights = np.ones(len(height))
    for _ in range(4):
        weights /= weights.sum()
        around = places - weights @ places
        # Across a straight walk the feet say little, so there the slope is drawn towards none.
        spread = around.T * weights @ around + (_FLOOR_ROUGHNESS / _LEAN_SIGMA) ** 2 * np.eye(2)
        slope = np.linalg.solve(spread, around.T * weights @ height)
        error = height - weights @ height - around @ slope
        weights = 1 / (1 + (error / (2 * _FLOOR_ROUGHNESS)) ** 2)
    return unit_rows(up - slope @ level_axes)
