"""The features that recognition uses for one frame: bone directions in a frame that follows the performer's heading.

The torso's own frame would serve badly here. Trackers move the shoulders when an arm rises, and lose the torso's
tilt when the hips leave the picture, while "up" and "forward" stay as they were.
"""

import math

import numpy as np

from kinemime.common.geometry import (
    IDENTITY,
    Array,
    Quaternion,
    Y,
    Z,
    add,
    compose,
    dot,
    from_rotation_vector,
    put_vector_at,
    rotate,
    subtract,
)
from kinemime.common.jit import inner, kernel
from kinemime.motion.channels import FINGER, HAND, HEAD, HEADING, ROOT, TRUNK
from kinemime.motion.segment_rotations import arm_directions, leg_directions, pelvis_rotation, torso_rotation

# Each part's columns, by their weight before anything is learned. An arm is the place of its hand, how its elbow
# stands off that line, and its bend. Trackers see hands, fingers and legs less well.
_SIDED = {"arm": (1, 1, 1, 0.8, 0.8, 0.8, 1), "hand": (0.2, 0.2), "fingers": (0.25,) * 5, "leg": (0.7,) * 6}
_WEIGHTS = {
    "root": (4,),
    "trunk": (2, 2, 2, 2),
    "head": (0.5, 0.5, 0.5),
    **{f"{side}_{part}": weights for part, weights in _SIDED.items() for side in ("left", "right")},
}
WATCHED_PARTS = tuple(_WEIGHTS)
WEIGHTS = np.array([weight for weights in _WEIGHTS.values() for weight in weights], np.float64)
PART_OF_COLUMN = np.repeat(np.arange(len(_WEIGHTS)), [len(weights) for weights in _WEIGHTS.values()])

_START = dict(zip(WATCHED_PARTS, np.searchsorted(PART_OF_COLUMN, range(len(_WEIGHTS))).tolist(), strict=True))
_ROOT = _START["root"]
_TRUNK = _START["trunk"]
_HEAD = _START["head"]
_ARM, _HAND, _FINGERS, _LEG = ((_START[f"left_{part}"], _START[f"right_{part}"]) for part in _SIDED)

# The hips turn within a gesture too, so "forward" follows them this slowly (seconds), at most this far behind.
_FACING_LAG = 2.0
_FACING_SLACK = math.radians(35)


def new_facing() -> Array:
    """What `postures` carries from one call to the next: a time, and the direction that was forward then."""
    return np.full(2, np.nan)


def postures(time: Array, values: Array, facing: Array | None = None) -> Array:
    """(frames, columns) for (frames, channels) features. A part that is not wholly seen is NaN."""
    rows = np.empty((len(time), len(WEIGHTS)))
    time, values = (np.require(array, np.float64, ["C", "W"]) for array in (time, values))
    _describe(time, values, new_facing() if facing is None else facing, rows)
    return rows


@kernel
def _describe(time: Array, frames: Array, facing: Array, rows: Array) -> None:
    for frame in range(len(time)):
        values = frames[frame]
        row = rows[frame]
        turn = _turn_from_facing(time[frame], values[HEADING], facing)
        torso = compose(turn, torso_rotation(values)) if math.isfinite(values[TRUNK]) else IDENTITY
        pelvis = compose(turn, pelvis_rotation(values))
        up = rotate(torso, Z)
        across = rotate(torso, Y)
        row[_ROOT] = values[ROOT + 2] - 1.0
        row[_TRUNK] = up[0] if math.isfinite(values[TRUNK]) else math.nan
        row[_TRUNK + 1] = up[1]
        row[_TRUNK + 2] = across[0]
        row[_TRUNK + 3] = across[2]
        for axis in range(3):
            row[_HEAD + axis] = values[HEAD + axis]
        for side in range(2):
            _describe_limbs(values, side, torso, pelvis, row)
        unseen = 0
        for column in range(len(row)):
            if not math.isfinite(row[column]):
                unseen |= 1 << PART_OF_COLUMN[column]
        for column in range(len(row)):
            row[column] *= math.nan if unseen >> PART_OF_COLUMN[column] & 1 else WEIGHTS[column]


@inner
def _turn_from_facing(time: float, heading: float, facing: Array) -> Quaternion:
    if not math.isfinite(heading):
        return IDENTITY
    turn = (heading - facing[1]) * math.exp((facing[0] - time) / _FACING_LAG) if math.isfinite(facing[0]) else 0.0
    turn = max(-_FACING_SLACK, min(turn, _FACING_SLACK))
    facing[0] = time
    facing[1] = heading - turn
    return from_rotation_vector((0.0, 0.0, turn))


@inner
def _describe_limbs(values: Array, side: int, torso: Quaternion, pelvis: Quaternion, row: Array) -> None:
    upper, fore = arm_directions(values, side)
    # A hand leaves a webcam's picture when it hangs or reaches far. Either way the arm is straight.
    fore = fore if math.isfinite(fore[0]) else upper
    put_vector_at(row, _ARM[side], rotate(torso, add(upper, fore)))
    put_vector_at(row, _ARM[side] + 3, rotate(torso, subtract(upper, fore)))
    row[_ARM[side] + 6] = dot(upper, fore)
    for channel in range(2):
        row[_HAND[side] + channel] = values[HAND[side] + channel]
    for finger in range(5):
        row[_FINGERS[side] + finger] = values[FINGER[side] + finger]
    thigh, shin = leg_directions(values, side)
    put_vector_at(row, _LEG[side], rotate(pelvis, thigh))
    put_vector_at(row, _LEG[side] + 3, rotate(pelvis, shin))
