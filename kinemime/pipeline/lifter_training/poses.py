"""What the people of the training scenes do: recorded movement and generated poses, with arms and legs recombined.

The lifter remembers averages and not sequences, so a take here is a few frames that may lie seconds apart.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from kinemime.common.batch_geometry import degrees_between, unit_rows
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import SIDES, Motion
from kinemime.motion.metrics import arm_directions_in_torso, resampled
from kinemime.pipeline.lifter_training.generated_poses import (
    MIRROR,
    bent_arms,
    hanging_arms,
    reaching_arms,
    stances,
    swung_arms,
)
from kinemime.pipeline.tracking.cleaning import bones
from kinemime.pipeline.tracking.cleaning.bones import BONES, FOREARM, SHIN, SHOULDER_LINE, SPINE, THIGH, UPPER_ARM

_RATE = 30  # hertz, of the stored recordings
_ARMS = np.array([UPPER_ARM, FOREARM]).T  # (side, segment)
_IN_TORSO = [*_ARMS.ravel(), bones.EAR_LINE, bones.GAZE, *bones.HAND, *bones.PALM_LINE]
# The standard deviation of a straying direction, for the trunk's three lines and for the other bones.
_STRAY = np.repeat([0.1, 0.17, 0.17, 0.1], (1, 1, 1, BONES - 3))[:, None]
_LINES = [SHOULDER_LINE, bones.HIP_LINE, bones.EAR_LINE]
_OTHER_SIDE = np.arange(BONES)
for _pair in (UPPER_ARM, THIGH, FOREARM, SHIN, bones.HAND, bones.PALM_LINE, bones.SOLE):
    _OTHER_SIDE[list(_pair)] = _pair[::-1]


class PoseSampler:
    def __init__(self, recordings: Sequence[Motion]) -> None:
        tables = [_directions_and_path(motion) for motion in recordings]
        if not any(len(path) for _, path in tables):
            raise InputError("No recording has arms, legs and toes. Give motion capture of the whole body.")
        self._directions, self._paths = map(np.concatenate, zip(*tables, strict=True))
        self._lengths = np.array([len(path) for _, path in tables])

    def draw(self, takes: int, frames: int, random: Generator) -> tuple[Array, Array]:
        """(takes, frames, bones, 3) directions in the world, and the hips' (takes, frames, 2) path in metres.

        Each take faces about +x in one of its frames.
        """

        def chance(probability: float) -> NDArray[np.bool_]:
            return random.random(takes) < probability

        rows = self._rows(takes, frames, random)
        directions = self._directions[rows]
        path = self._paths[rows]
        is_generated = chance(0.45)
        directions[is_generated] = stances(is_generated.sum(), frames, random)
        legs = directions[is_generated][:, :, [*THIGH, *SHIN], :2]
        path[is_generated] = -0.21 * legs.sum(axis=2)  # the feet stay in place

        borrows = is_generated | chance(0.15)
        directions[borrows] = _with_arms(
            directions[borrows], self._directions[self._rows(borrows.sum(), frames, random)][:, :, _ARMS]
        )
        gestures = np.where(is_generated, chance(0.75), chance(0.15))
        directions[gestures] = _with_arms(directions[gestures], _generated_arms(gestures.sum(), frames, random))
        _add_head_and_hands(directions, random)
        directions[:, :, _IN_TORSO] = directions[:, :, _IN_TORSO] @ torso_frames(directions)

        # A little of each bone's direction is the take's own, as between two ways of placing markers.
        directions += random.normal(0, 0.02, (takes, 1, BONES, 3))
        # Some takes stray from all that is known, so that the lifter does not lean too hard on the usual poses.
        strays = chance(0.25)
        lasting, passing = (random.normal(0, _STRAY, (strays.sum(), count, BONES, 3)) for count in (1, frames))
        directions[strays] += lasting + 0.7 * passing
        directions = unit_rows(directions)
        mirrored = chance(0.5)
        directions[mirrored] = directions[mirrored][:, :, _OTHER_SIDE] * MIRROR
        for line in _LINES:
            directions[mirrored, :, line] *= -1
        path[mirrored] *= MIRROR[:2]

        across = directions[np.arange(takes), random.integers(frames, size=takes), SHOULDER_LINE]
        turn = Rotation.from_rotvec(np.outer(np.arctan2(across[:, 0], across[:, 1]), (0, 0, 1))).as_matrix()
        path = (path - path.mean(axis=1, keepdims=True)) @ turn[:, :2, :2].swapaxes(1, 2)
        lying = chance(0.04)
        axes = unit_rows(random.normal(0, (0.5, 1, 0), (lying.sum(), 3)))
        turn[lying] = Rotation.from_rotvec(axes * random.normal(1.45, 0.25, (len(axes), 1))).as_matrix() @ turn[lying]
        return directions @ turn[:, None].swapaxes(2, 3), path

    def _rows(self, takes: int, frames: int, random: Generator) -> NDArray[np.int64]:
        """Frames from spans of 0.5 to 30 seconds. Long recordings count for less than their length."""
        weights = np.sqrt(self._lengths)
        chosen = random.choice(len(weights), (takes, 1), p=weights / weights.sum())
        lengths = self._lengths[chosen]
        spans = np.minimum(_RATE * np.exp(random.uniform(np.log(0.5), np.log(30), (takes, 1))), lengths)
        within = random.random((takes, 1)) * (lengths - spans) + random.random((takes, frames)) * spans
        return np.cumsum(self._lengths)[chosen] - lengths + within.astype(int)


def torso_frames(directions: Array) -> Array:
    """(..., 3, 3) with the torso's x, y and z as rows, from (..., bones, 3) directions."""
    across = directions[..., SHOULDER_LINE, :]
    forward = unit_rows(np.cross(across, directions[..., SPINE, :]))
    return np.stack([forward, across, np.cross(forward, across)], axis=-2)


def _directions_and_path(motion: Motion) -> tuple[Array, Array]:
    """At `_RATE`, with the arms in the torso's frame, and without the frames that lack a joint."""
    left, right = (
        {joint: motion.path(f"{side}_{joint}") for joint in ("shoulder", "hip", "knee", "ankle", "foot")}
        for side in SIDES
    )
    hips = (left["hip"] + right["hip"]) / 2
    directions = np.ones((len(motion), BONES, 3))
    directions[:, SPINE] = (left["shoulder"] + right["shoulder"]) / 2 - hips
    directions[:, SHOULDER_LINE] = left["shoulder"] - right["shoulder"]
    directions[:, bones.HIP_LINE] = left["hip"] - right["hip"]
    arms = arm_directions_in_torso(motion)
    for side, at in enumerate((left, right)):
        thigh, shin = _straightened(unit_rows(at["knee"] - at["hip"]), unit_rows(at["ankle"] - at["knee"]))
        directions[:, UPPER_ARM[side]] = arms[:, 2 * side]
        _, directions[:, FOREARM[side]] = _straightened(arms[:, 2 * side], arms[:, 2 * side + 1], 12, 1.0)
        directions[:, THIGH[side]] = thigh
        directions[:, SHIN[side]] = shin
        directions[:, bones.SOLE[side]] = at["foot"] - at["ankle"]
    time = np.arange(motion.time[0], motion.time[-1], 1 / _RATE)
    directions = unit_rows(resampled(motion.time, directions, time))
    whole = np.isfinite(directions).all(axis=(1, 2))
    return directions[whole], resampled(motion.time, hips[:, :2], time)[whole]


def _straightened(upper: Array, lower: Array, straightest: float = 3, share: float = 0.5) -> tuple[Array, Array]:
    """CMU's skeletons have their knees and elbows bent by up to 25° more than the people did.

    `straightest` is the least bend to expect, in degrees. The lower bone takes this `share` of the correction.
    """
    bend = degrees_between(upper, lower)[:, None] + 1e-6
    excess = np.clip(np.nanpercentile(bend, 5) - straightest, 0, 25)
    removed = np.minimum(excess / bend, 1) * (1 - bend / 180) * (lower - upper)
    return upper + (1 - share) * removed, lower - share * removed


def _with_arms(directions: Array, arms: Array) -> Array:
    directions[:, :, _ARMS] = arms
    return directions


def _generated_arms(takes: int, frames: int, random: Generator) -> Array:
    """(takes, frames, side, segment, 3). Each take moves between a resting pose and a few gestures."""
    keys = 5
    shape = (takes, keys, 2, 2, 3)
    poses = reaching_arms(takes * keys * 2, random).reshape(shape)
    is_bent = random.random(shape[:3]) < random.uniform(0, 0.9, (takes, 1, 1))
    poses[is_bent] = bent_arms(is_bent.sum(), random)
    is_swung = random.random(shape[:3]) < np.where(random.random((takes, 1, 1)) < 0.3, 0.8, 0.1)
    poses[is_swung] = swung_arms(is_swung.sum(), random)
    is_symmetric = random.random((takes, keys)) < random.uniform(0, 1, (takes, 1))
    poses[is_symmetric, 1] = poses[is_symmetric, 0] + random.normal(0, 0.08, (is_symmetric.sum(), 2, 3))
    hanging = hanging_arms(takes, random)[:, None, None] + random.normal(0, 0.05, shape)
    hangs = random.random((takes, keys, 2)) < 0.12
    hangs[:, 0] |= random.random((takes, 1)) < 0.6
    poses[hangs] = hanging[hangs]
    poses[:, :, 1] *= MIRROR
    used = random.integers(1, keys + 1, (takes, 1))
    start, end = (poses[np.arange(takes)[:, None], random.integers(used, size=(takes, frames))] for _ in range(2))
    share = random.uniform(-0.6, 0.5, (takes, frames, 1, 1, 1)).clip(0)
    return unit_rows(start + share * (end - start) + random.normal(0, 0.04, start.shape))


def _add_head_and_hands(directions: Array, random: Generator) -> None:
    """At random, in the torso's frame."""
    takes, frames = directions.shape[:2]

    def drawn(mean: Array | tuple[float, ...], deviation: float | tuple[float, ...]) -> Array:
        spread = random.normal(0, deviation, (takes, 1, 3)) + random.normal(0, deviation, (takes, frames, 3))
        return unit_rows(mean + spread)

    gaze = drawn((1, 0, 0), (0, 0.2, 0.13))
    gaze[..., 2] += 0.5 * (1 - directions[:, :, SPINE, 2]).clip(0, 0.6)  # who bends over looks up somewhat
    directions[:, :, bones.GAZE] = gaze
    directions[:, :, bones.EAR_LINE] = unit_rows(np.cross(drawn((0, 0, 1), 0.06), gaze))
    for side, sign in enumerate((1, -1)):
        directions[:, :, bones.HAND[side]] = drawn(directions[:, :, FOREARM[side]], 0.2)
        directions[:, :, bones.PALM_LINE[side]] = drawn((0.4, -0.5 * sign, 0.4), 0.35)
