"""Which way is up, where the floor is and how long a unit is, from a person whom several cameras see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.calibration.body_model import ANKLE_TO_SHOULDER, ANKLES, HIPS, KNEES, SHOULDERS, person_size
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.mannequin import ANKLE_HEIGHT

_UNITS = {"metres": 1.0, "centimetres": 0.01, "millimetres": 0.001, "inches": 0.0254}
PERSON_SIZE_RANGE = (0.55, 1.3)  # of people, against one of 1.75 m
_UP_AXES = np.array([(0.0, 0, 1), (0, 1, 0), (0, 0, -1), (0, -1, 0), (1, 0, 0), (-1, 0, 0)])
_ON_THE_FLOOR = (-0.12, 0.45)  # metres of the lowest joint; they may stand on a step
_STANCE_SPREAD = np.radians(2.5)  # of a stance's mean lean
_FOOT_SPREAD = 0.012  # metres of mean ankle height at a place
_STRAIGHT_DEGREES = 25.0


@dataclass(frozen=True, eq=False)
class World:
    """A point of the cameras' world lies at `scale * rotation @ (point - origin)`: in metres, z up from the floor."""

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
    """From (frames, 12, 3) points. `size` is the person's against 1.75 m, for cameras whose places have no unit."""
    measured = person_size(skeleton)
    unit = next(
        (name for name, metres in _UNITS.items() if PERSON_SIZE_RANGE[0] < metres * measured < PERSON_SIZE_RANGE[1]),
        None,
    )
    scale = _UNITS[unit] if unit and not size else (size or 1.0) / measured
    notes = [] if size or unit == "metres" else [f"Took the calibration's lengths as {unit}."]
    if not (unit or size):
        notes = ["The calibration's lengths are in no known unit, so the performer is taken to be 1.75 m tall."]
    skeleton = scale * skeleton
    places = scale * np.array([camera.position for camera in cameras])
    up = upright(skeleton, cameras[0])
    # Anipose and OpenCV make the first camera the origin; their axes are then as crooked as it is.
    is_a_camera = np.linalg.norm(places, axis=1).min() < 0.05 or any(c.rotation.trace() > 2.9999 for c in cameras)
    for axis in () if is_a_camera else _UP_AXES:
        floor = _floor_height(skeleton, axis)
        lean = degrees_between(axis, up)
        is_floor = _ON_THE_FLOOR[0] < floor < _ON_THE_FLOOR[1] and (places @ axis > 0.2).all()
        if lean < (30 if is_floor else 7) or (is_floor and axis[2] == 1 and _stand_level(cameras, axis)):
            ahead = _UP_AXES[4] if axis[0] == 0 else _UP_AXES[1]
            notes += [] if axis[2] == 1 else [f"Took the calibration's {_named(axis)} as up."]
            origin = 0 * axis if is_floor else axis * floor / scale
            return World(axes_of(axis, ahead), origin, scale, True, tuple(notes))
    notes += [] if size else ["The calibration has no floor, so it was found from the performer's stance."]
    first = skeleton[np.isfinite(skeleton[..., 0]).any(axis=1).argmax()]
    start = np.nanmean(first, axis=0)
    origin = start + up * (_floor_height(skeleton, up) - start @ up)
    return World(facing_camera(cameras[0], up), origin / scale, scale, False, tuple(notes))


def axes_of(up: Array, ahead: Array) -> Array:
    """The rows x, y and z of a world with z up and x as near to `ahead` as can be."""
    left = unit_rows(np.cross(up, ahead))
    return np.array([np.cross(left, up), left, up])


def facing_camera(camera: RigCamera, up: Array) -> Array:
    """The rows of a world in which whoever faces the camera faces +x."""
    _, down, away = camera.rotation
    return axes_of(up, 1e-3 * down - away)


def standing(skeleton: Array) -> Array:
    """(frames,) from 1 for straight legs in line with the trunk to 0 for anything else."""
    shoulders, hips, knees, ankles = (skeleton[:, pair] for pair in (SHOULDERS, HIPS, KNEES, ANKLES))
    bends = degrees_between(hips - knees, knees - ankles).mean(axis=1)
    stoop = degrees_between((shoulders - hips).mean(axis=1), (hips - ankles).mean(axis=1))
    return np.nan_to_num(np.exp(-((bends / 1.6) ** 2 + stoop**2) / _STRAIGHT_DEGREES**2))


def upright(skeleton: Array, camera: RigCamera) -> Array:
    """The unit vector along the commonest stance, squared to the floor as far as they moved over it."""
    shoulders = skeleton[:, SHOULDERS].mean(axis=1)
    weights = standing(skeleton)
    if weights.max() < 0.1:
        trunks = unit_rows(shoulders - skeleton[:, HIPS].mean(axis=1))
        return unit_rows(np.nanmedian(trunks, axis=0)) if np.isfinite(trunks).any() else -camera.rotation[1]
    skeleton, shoulders, weights = (values[weights > 0.05] for values in (skeleton, shoulders, weights))
    stances = unit_rows(shoulders - skeleton[:, ANKLES].mean(axis=1))
    usual = unit_rows(weights @ stances)
    for _ in range(5):
        usual = unit_rows(weights / (1 + (degrees_between(stances, usual) / 5) ** 2) @ stances)
    ankles = skeleton[:, ANKLES]
    feet = ankles[np.arange(len(ankles)), (ankles @ usual).argmin(axis=1)]
    feet = feet - np.average(feet, axis=0, weights=weights)
    level = feet - np.outer(feet @ usual, usual)
    slope = np.linalg.solve(
        level.T * weights @ level + np.eye(3) * weights.sum() * (_FOOT_SPREAD / _STANCE_SPREAD) ** 2,
        level.T * weights @ (feet @ usual).clip(-0.3, 0.3),
    )
    return unit_rows(usual - slope)


def _floor_height(skeleton: Array, up: Array) -> float:
    """With the feet unseen, that of someone who stands."""
    heights = skeleton @ up
    with_feet = heights[np.isfinite(heights[:, ANKLES]).any(axis=1)]
    if len(with_feet):
        return float(np.quantile(np.nanmin(with_feet, axis=1), 0.3)) - ANKLE_HEIGHT
    return (
        float(np.nanmedian(np.fmax.reduce(heights, axis=1))) - ANKLE_TO_SHOULDER * person_size(skeleton) - ANKLE_HEIGHT
    )


def _stand_level(cameras: Sequence[RigCamera], up: Array) -> bool:
    return all(degrees_between(-camera.rotation[1], up) < 45 for camera in cameras)


def _named(axis: Array) -> str:
    return ("-" if axis.sum() < 0 else "+") + "xyz"[np.abs(axis).argmax()]
