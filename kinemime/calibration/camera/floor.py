"""Finds the vertical, the floor and the scale of a rig's world, from a person whom its cameras see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.calibration.body_model import ANKLE_TO_SHOULDER, ANKLES, HIPS, KNEES, SHOULDERS, person_size
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.mannequin import ANKLE_HEIGHT

_UNITS = {"metres": 1.0, "centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254}
PERSON_SIZE_RANGE = (0.55, 1.3)  # relative to a person of 1.75 m
_UP_AXES = np.array([(0.0, 0, 1), (0, 1, 0), (0, 0, -1), (0, -1, 0), (1, 0, 0), (-1, 0, 0)])
_FLOOR_HEIGHT_RANGE = (-0.12, 0.45)  # m, of the lowest joint; the person may stand on a step
_LEAN_STD = np.radians(2.5)  # of a stance's mean lean
_ANKLE_HEIGHT_STD = 0.012  # m, of the mean at one spot
_STRAIGHT_DEGREES = 25.0


@dataclass(frozen=True, eq=False)
class World:
    """The similarity transform from a rig's world to ours, which is in metres with z up from the floor.

    A point maps to `scale * rotation @ (point - origin)`.
    """

    rotation: Array
    origin: Array
    scale: float
    is_level: bool  # whether the cameras' world gave the vertical, and not the person
    notes: tuple[str, ...] = ()

    def points(self, points: Array) -> Array:
        return self.scale * (points.reshape(-1, 3) - self.origin) @ self.rotation.T

    def cameras(self, cameras: Sequence[RigCamera]) -> list[RigCamera]:
        return [camera.moved(self.rotation, self.origin, self.scale) for camera in cameras]


def find_world(cameras: Sequence[RigCamera], skeleton: Array, size: float | None = None) -> World:
    """The transform to our world, from a (frames, 12, 3) skeleton in the cameras' world.

    `size` is the person's relative to 1.75 m. Without it, the cameras' unit of length is guessed.
    """
    scale, notes = _scale_to_metres(person_size(skeleton), size)
    skeleton = scale * skeleton
    positions = scale * np.array([camera.position for camera in cameras])
    up = estimate_up(skeleton, cameras[0])
    # Anipose and OpenCV make the first camera the origin; the world's axes are then tilted as it is.
    is_camera_frame = np.linalg.norm(positions, axis=1).min() < 0.05 or any(
        c.rotation.trace() > 2.9999 for c in cameras
    )
    for axis in () if is_camera_frame else _UP_AXES:
        floor = _floor_height(skeleton, axis)
        lean = degrees_between(axis, up)
        is_floor = _FLOOR_HEIGHT_RANGE[0] < floor < _FLOOR_HEIGHT_RANGE[1] and (positions @ axis > 0.2).all()
        if lean < (30 if is_floor else 7) or (is_floor and axis[2] == 1 and _are_upright(cameras, axis)):
            ahead = _UP_AXES[4] if axis[0] == 0 else _UP_AXES[1]
            if axis[2] != 1:
                notes.append(f"Took the calibration's {_axis_name(axis)} as up.")
            origin = np.zeros(3) if is_floor else axis * floor / scale
            return World(world_axes(axis, ahead), origin, scale, True, tuple(notes))
    if not size:
        notes.append("The calibration has no floor, so it was found from the performer's stance.")
    first = skeleton[np.isfinite(skeleton[..., 0]).any(axis=1).argmax()]
    start = np.nanmean(first, axis=0)
    origin = start + up * (_floor_height(skeleton, up) - start @ up)
    return World(facing_camera(cameras[0], up), origin / scale, scale, False, tuple(notes))


def _scale_to_metres(measured: float, size: float | None) -> tuple[float, list[str]]:
    """Metres per unit of the cameras' world, and notes on how that was decided."""
    if size:
        return size / measured, []
    smallest, largest = PERSON_SIZE_RANGE
    for unit, metres in _UNITS.items():
        if smallest < metres * measured < largest:
            return metres, [] if unit == "metres" else [f"Took the calibration's lengths as {unit}."]
    return 1 / measured, [
        "The calibration's lengths are in no known unit, so the performer is taken to be 1.75 m tall."
    ]


def world_axes(up: Array, ahead: Array) -> Array:
    """The x, y and z axes, as rows, of a world with z along `up` and x as near to `ahead` as possible."""
    left = unit_rows(np.cross(up, ahead))
    return np.array([np.cross(left, up), left, up])


def facing_camera(camera: RigCamera, up: Array) -> Array:
    """The axes, as rows, of a world in which a person who faces the camera faces +x."""
    _, down, away = camera.rotation
    return world_axes(up, 1e-3 * down - away)


def standing_weights(skeleton: Array) -> Array:
    """(frames,) weights: 1 for straight legs in line with the trunk, falling to 0 for any other posture."""
    shoulders, hips, knees, ankles = (skeleton[:, pair] for pair in (SHOULDERS, HIPS, KNEES, ANKLES))
    bends = degrees_between(hips - knees, knees - ankles).mean(axis=1)
    stoop = degrees_between((shoulders - hips).mean(axis=1), (hips - ankles).mean(axis=1))
    return np.nan_to_num(np.exp(-((bends / 1.6) ** 2 + stoop**2) / _STRAIGHT_DEGREES**2))


def estimate_up(skeleton: Array, camera: RigCamera) -> Array:
    """The unit vertical: the most common direction from ankles to shoulders, corrected by a plane fit to the feet."""
    shoulders = skeleton[:, SHOULDERS].mean(axis=1)
    weights = standing_weights(skeleton)
    if weights.max() < 0.1:
        trunks = unit_rows(shoulders - skeleton[:, HIPS].mean(axis=1))
        return unit_rows(np.nanmedian(trunks, axis=0)) if np.isfinite(trunks).any() else -camera.rotation[1]
    skeleton, shoulders, weights = (values[weights > 0.05] for values in (skeleton, shoulders, weights))
    stances = unit_rows(shoulders - skeleton[:, ANKLES].mean(axis=1))
    mode = unit_rows(weights @ stances)
    for _ in range(5):  # iteratively reweighted, so that leaning frames drop out
        mode = unit_rows(weights / (1 + (degrees_between(stances, mode) / 5) ** 2) @ stances)
    ankles = skeleton[:, ANKLES]
    feet = ankles[np.arange(len(ankles)), (ankles @ mode).argmin(axis=1)]
    feet = feet - np.average(feet, axis=0, weights=weights)
    horizontal = feet - np.outer(feet @ mode, mode)
    slope = np.linalg.solve(
        horizontal.T * weights @ horizontal + np.eye(3) * weights.sum() * (_ANKLE_HEIGHT_STD / _LEAN_STD) ** 2,
        horizontal.T * weights @ (feet @ mode).clip(-0.3, 0.3),
    )
    return unit_rows(mode - slope)


def _floor_height(skeleton: Array, up: Array) -> float:
    """The floor's coordinate along `up`. If the feet are never seen, the person is assumed to stand."""
    heights = skeleton @ up
    with_feet = heights[np.isfinite(heights[:, ANKLES]).any(axis=1)]
    if len(with_feet):
        return float(np.quantile(np.nanmin(with_feet, axis=1), 0.3)) - ANKLE_HEIGHT
    shoulder_height = float(np.nanmedian(np.fmax.reduce(heights, axis=1)))
    return shoulder_height - ANKLE_TO_SHOULDER * person_size(skeleton) - ANKLE_HEIGHT


def _are_upright(cameras: Sequence[RigCamera], up: Array) -> bool:
    return all(degrees_between(-camera.rotation[1], up) < 45 for camera in cameras)


def _axis_name(axis: Array) -> str:
    return ("-" if axis.sum() < 0 else "+") + "xyz"[np.abs(axis).argmax()]
