"""Restores the travel of a source that has none: hip-centred landmarks, a clip on the spot, or a treadmill."""

import numpy as np

from kinemime.common.batch_geometry import Array
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.proportions import finite_median
from kinemime.pipeline.formats.body.support import CLEARANCE, FOOT_POINTS, Points, both_sides, kind_of, lowest_height

# Lengths are in metres on a person of average size.
_PINNED = 0.002  # the range of a point that a program holds; a living body's is wider
_MIN_CORRECTION = 0.05
_TREADMILL_SIZE = 1.5
_MAX_BOUNCE = 0.15
_STANDING_HIPS = 0.6
_MIN_BELT_SPEED = 0.2  # metres a second
_MIN_BELT_TRAVEL = 0.5
_RATE = 30.0  # hertz, at which the path is found
_CONTACT_HEIGHT = 0.025
_FLIGHT_HEIGHT = 0.06
_SLIP = 0.25  # metres a second
_VELOCITY_SMOOTHING = (0.3, 0.2, 0.1, 0.06, 0.04)  # seconds, in each round of finding the planted points
_PATH_SMOOTHING = (0.02, 0.02)  # seconds


def restore_travel(motion: Motion, body_scale: float) -> list[str]:
    """Moves the body, in place, so that what bears its weight stays put on the floor. Returns notes."""
    points = dict(zip(motion.joints, motion.positions.swapaxes(0, 1), strict=True))
    hips = both_sides(points, "hip")
    if hips is None or len(motion) < 5 or not np.isfinite(hips).any():
        return []
    notes = []
    pinned = _pinned_axes([hips, *(points[name] for name in ("pelvis", "chest", "neck") if name in points)], body_scale)
    if pinned.all() and _rest_on_floor(motion, points, body_scale):
        notes.append("Its hips never rise or fall, so its lowest point was kept on the floor. Jumps are lost.")
    on_the_spot = pinned[:2].all() and _is_on_its_feet(hips, points, body_scale)
    extent = _extent(hips[:, :2])
    if on_the_spot or _is_on_a_treadmill(motion.time, hips, points, body_scale):
        path = _path_from_support(motion.time, points, body_scale)
        distance = _extent(path)
        least = _MIN_CORRECTION * body_scale if on_the_spot else max(3 * extent, _MIN_BELT_TRAVEL * body_scale)
        if distance > least:
            motion.positions[..., :2] += path[:, None]
            notes.append(
                f"It stays on the spot while its feet slide, so its travel ({distance:.2f} m) was taken from them."
            )
    return [*notes, "To keep it as it is, write travel = false in a file for `mapping=`."] if notes else []


def _extent(path: Array) -> float:
    return float(np.linalg.norm(_range(path)))


def _range(path: Array) -> Array:
    return np.fmax.reduce(path) - np.fmin.reduce(path)


def _pinned_axes(roots: list[Array], body_scale: float) -> np.ndarray:
    """Whether the body is held along x, y and z, at any of these paths."""
    return np.any([_range(root) < _PINNED * body_scale for root in roots], axis=0)


def _rest_on_floor(motion: Motion, points: Points, body_scale: float) -> bool:
    """Lowers or lifts each frame until it touches the floor, unless all nearly do."""
    lowest = lowest_height(points, body_scale)
    seen = _shows_both_feet(points)
    if not seen.any() or np.ptp(lowest[seen]) < _MIN_CORRECTION * body_scale:
        return False
    from kinemime.motion.root_path import smoothed

    lowest = np.interp(motion.time, motion.time[seen], lowest[seen])
    motion.positions[..., 2] -= smoothed(motion.time, lowest, _PATH_SMOOTHING[0])[:, None]
    return True


def _is_on_its_feet(hips: Array, points: Points, body_scale: float) -> bool:
    """Whether the hips are well above the floor for some of the take. Joints show too little of how a body rolls."""
    clear = hips[:, 2] - lowest_height(points, body_scale) > 0.3 * body_scale
    return bool(clear.mean() > 0.1)


def _shows_both_feet(points: Points) -> np.ndarray:
    return np.all([np.isfinite(path[:, 0]) for name, path in points.items() if kind_of(name) == "ankle"], axis=0)


def _is_on_a_treadmill(time: Array, hips: Array, points: Points, body_scale: float) -> bool:
    """Whether the hips keep their place over a level floor, while even the slowest point of the feet moves."""
    if _extent(hips[:, :2]) > _TREADMILL_SIZE * body_scale:
        return False
    lowest = lowest_height(points, body_scale)
    low, high = np.nanpercentile(lowest, (5, 85))
    if high - low > _MAX_BOUNCE * body_scale or not finite_median(hips[:, 2] - lowest) > _STANDING_HIPS * body_scale:
        return False  # the feet climb or dangle
    frames = np.arange(0, len(time), -(-len(time) // 2000))
    later = np.searchsorted(time, time[frames] + 0.1).clip(max=len(time) - 1)
    feet = [path for name, path in points.items() if kind_of(name) in FOOT_POINTS]
    moves = np.fmin.reduce([np.linalg.norm(foot[later] - foot[frames], axis=1) for foot in feet])
    speeds = moves[later > frames] / (time[later] - time[frames])[later > frames]
    return finite_median(speeds) > _MIN_BELT_SPEED * body_scale


def _path_from_support(time: Array, points: Points, body_scale: float) -> Array:
    """The (frames, 2) shift that keeps still whatever is on the floor."""
    from scipy.interpolate import CubicSpline
    from scipy.ndimage import gaussian_filter1d

    from kinemime.motion.root_path import stance_path

    stride = max(1, min(round(len(time) / (time[-1] - time[0]) / _RATE), len(time) // 5))
    at = time[::stride]
    steps = np.diff(at)
    names = [name for name in points if kind_of(name) in CLEARANCE]
    positions = np.stack([points[name][::stride] for name in names], axis=1) / body_scale
    velocities = np.diff(positions[..., :2], axis=0) / steps[:, None, None]
    heights = (positions[1:, :, 2] + positions[:-1, :, 2]) / 2 - [CLEARANCE[kind_of(name)] for name in names]
    contact = _contact_weights(heights) * np.isfinite(velocities[..., 0])
    velocities = np.nan_to_num(velocities)

    # A swinging foot can skim the floor, so the points that agree with the body's smooth velocity are trusted more.
    weights = contact
    for seconds in _VELOCITY_SMOOTHING:
        width = seconds / np.median(steps)
        sums = np.column_stack([np.einsum("fj,fjk->fk", weights, velocities), weights.sum(axis=1)])
        sums = gaussian_filter1d(sums, width, axis=0) + 0.01 * gaussian_filter1d(sums, 6 * width, axis=0)
        floor_velocity = sums[:, :2] / (sums[:, 2:] + 1e-12)
        slip = np.linalg.norm(velocities - floor_velocity[:, None], axis=2)
        # A foot that rolls or lifts moves ahead, so the point that is left behind fastest is the planted one.
        behind = np.einsum("fjk,fk->fj", velocities, floor_velocity) / (
            np.linalg.norm(floor_velocity, axis=1, keepdims=True) + _SLIP
        )
        lead = np.where(contact > 0.1, behind, -np.inf).max(axis=1, keepdims=True) - behind
        weights = contact * np.exp(-lead.clip(0) / _SLIP) / (1 + (slip / _SLIP) ** 2)
    rough = np.vstack([np.zeros(2), -np.cumsum(floor_velocity * steps[:, None], axis=0)])
    weights = weights * (weights > 0.2)
    moves = np.einsum("fj,fjk->fk", weights, velocities) * steps[:, None]
    path = stance_path(at, rough, weights.sum(axis=1), moves, _PATH_SMOOTHING)
    return CubicSpline(at, path - path[0])(time) * body_scale


def _contact_weights(heights: Array) -> Array:
    """From 0 to 1, how surely each of the (frames, joints) heights touches the floor."""
    heights = np.where(np.isfinite(heights), heights, np.inf)
    lowest = heights.min(axis=1, keepdims=True)
    floor = finite_median(lowest)
    grounded = np.exp(-(((lowest - floor).clip(0) / _FLIGHT_HEIGHT) ** 2))
    return np.nan_to_num(grounded * np.exp(-(((heights - lowest) / _CONTACT_HEIGHT) ** 2)))
