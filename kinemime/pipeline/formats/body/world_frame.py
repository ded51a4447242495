"""Infers a recording's unit, up axis and floor from the body in it."""

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES
from kinemime.motion.mannequin import ANKLE_HEIGHT, FOREARM, SHIN, THIGH, UPPER_ARM
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import AXES

Points = dict[str, Array]  # (frames, 3) for each name

# Each unit in metres, with the sizes of people (1 is average) for which it is plausible.
_UNITS = {
    "metres": (1.0, 0.5, 1.5),
    "centimetres": (0.01, 0.53, 1.5),
    "millimetres": (0.001, 0.5, 1.5),
    "inches": (0.0254, 0.75, 1.3),
    "the CMU database's units": (0.0254 / 0.45, 0.8, 1.2),
}
_LIMBS = ((("hip", "knee", "ankle"), THIGH + SHIN), (("shoulder", "elbow", "wrist"), UPPER_ARM + FOREARM))
# How far above the floor each joint is when it rests on it, on a person of average size.
_CLEARANCE = {"foot": 0.02, "heel": 0.02, "ankle": ANKLE_HEIGHT, "knee": 0.05, "hip": 0.09, "wrist": 0.03, "head": 0.09}


def finite_median(values: Array) -> float:
    """The median of what is finite, or NaN."""
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else np.nan


def body_size(points: Points) -> float:
    """How many of the file's units make a metre, if this person is of average size."""
    for joints, average in _LIMBS:
        limbs = [[points[name] for joint in joints if (name := f"{side}_{joint}") in points] for side in SIDES]
        lengths = [np.linalg.norm(np.diff(limb, axis=0), axis=2).sum(axis=0) for limb in limbs if len(limb) == 3]
        if (length := finite_median(np.array(lengths))) > 0:
            return length / average
    raise BadFileError("No whole arm or leg is seen in any frame. Check the recording, or the names in `mapping=`.")


def choose_unit(size: float, given: float | None, declared: float | None) -> tuple[float, str]:
    """The file's unit in metres, and its name. A `declared` unit is accepted only if it gives a human size."""
    unit = given or (declared if declared and 0.3 < declared * size < 1.6 else None)
    for name, (metres, smallest, largest) in _UNITS.items():
        if np.isclose(unit, metres, rtol=1e-3) if unit else smallest < metres * size < largest:
            return metres, name
    return (unit, f"units of {unit:.4g} m") if unit else (1 / size, "an unknown unit (scaled to an average person)")


def choose_up(points: Points, size: float, expected: str | None, prior: float = 0.5) -> str:
    """The up axis: the one along which the body stands, or above whose zero it lies.

    `size` is from `body_size`, and `prior` is added to the score of the `expected` axis.
    """
    shoulders, hips, ankles, elbows = (_mean(points, joint) for joint in ("shoulder", "hip", "ankle", "elbow"))
    column = [path for path in (shoulders, hips, ankles) if path is not None]
    if len(column) > 1:
        body = column[0] - column[-1]
        weight = 1.0
        choices = list(AXES)
        cloud = np.stack(list(points.values()))
        floor = (-0.06, 0.16)
    elif shoulders is not None and elbows is not None:
        # Elbows mostly hang and shoulders are at a known height, which is enough to choose between the two common axes.
        body = shoulders - elbows
        weight = 1.0 if {"left_elbow", "right_elbow"} <= {*points} else 0.45
        choices = ["z", "y"]
        cloud = shoulders[None]
        floor = (0.9, 1.7)
    else:
        return expected or "z"
    if not (seen := np.isfinite(body := unit_rows(body)).all(axis=1)).any():
        return expected or "z"
    smallest, largest = (extreme.reduce(cloud)[seen] / size for extreme in (np.fmin, np.fmax))

    def likelihood(axis: str) -> float:
        lowest = np.minimum(smallest @ AXES[axis], largest @ AXES[axis])
        upright = np.mean(body[seen] @ AXES[axis]).clip(0)
        on_floor = np.mean((lowest > floor[0]) & (lowest < floor[1]))
        return weight * upright + 0.6 * on_floor + prior * (axis == expected) + 0.2 * (axis in "yz")

    return max(choices, key=likelihood)


def rotation_to_z_up(up: str) -> Array:
    """The (3, 3) matrix from the file's axes to the world's. With y up, the file's z becomes forward."""
    z = np.array(AXES[up], float)
    x = np.roll(np.abs(z), 1)
    return np.array([x, np.cross(z, x), z])


def floor_level(points: Points, body_scale: float) -> float:
    """The height of the floor under points with z up; 0 when no foot is seen."""
    clearances = {name: _CLEARANCE.get(name.split("_", 1)[-1]) for name in points}
    lows = [points[name][:, 2] - clearance * body_scale for name, clearance in clearances.items() if clearance]
    if _mean(points, "ankle") is None:
        return 0.0
    level = float(np.nanpercentile(np.fmin.reduce(lows), 20))
    return level if abs(level) > 0.04 * body_scale else 0.0  # the file's own floor is the better one, if it has one


def _mean(points: Points, joint: str) -> Array | None:
    """The mean path of the joint's left and right sides, or of the one that is ever seen."""
    paths = [
        points[name] for side in SIDES if (name := f"{side}_{joint}") in points and np.isfinite(points[name]).any()
    ]
    return np.mean(paths, axis=0) if paths else None
