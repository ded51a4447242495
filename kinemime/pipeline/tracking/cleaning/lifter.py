"""The lifter: a small neural network that lifts one camera's landmarks to the 3D directions of the bones.

The body network locates points well in the image and poorly in depth. The lifter has learned its errors, and how people
hold themselves. Its memory is a set of running averages, in which it keeps the performer's build and the camera's view.
It also gives the vertical, the distance, and its own doubt. `pipeline/lifter_training/` trains it.

What it learned is not left to overrule what is seen. Where it doubts, the body network's depth has a share, and the
limbs' joints are drawn back to their viewing rays.
"""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinemime.calibration.camera.lens import DEFAULT_FOCAL_LENGTH, Lens
from kinemime.common.geometry import Array, Vector, add, length, put_vector_at, scaled, subtract, unit, vector_at
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.tracking.cleaning.bones import (
    AVERAGE_LENGTHS,
    BONES,
    ENDS,
    FOREARM,
    HIP_LINE,
    HIPS,
    LENGTHS,
    LONG_BONES,
    POINTS,
    SHORT_ENDS,
    SHOULDER_LINE,
    SHOULDERS,
    SPINE,
)
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.lifter_features import (
    DEPTH,
    IN_IMAGE,
    IS_SEEN,
    Features,
    lifter_features,
    middle,
    ray_through,
)
from kinemime.pipeline.tracking.cleaning.lifter_network import SHIPPED_WEIGHTS, Floats, run_network
from kinemime.pipeline.tracking.cleaning.priors import body_scale
from kinemime.pipeline.tracking.networks.landmarks import PIXEL_DEPTH_SCALE, PIXELS

# Seconds.
_NETWORK_DEPTH_TIME_CONSTANTS = np.full(LONG_BONES, 0.03)
_SLANT_TIME_CONSTANTS = np.repeat((0.025, 0.065, 0.05, 0.065, 0.05), (3, 2, 2, 2, 2))  # in the order of the bones
_OFFLINE_SMOOTHING = 2.0  # times as long, since smoothing both ways does not lag
_DISTANCE_TIME_CONSTANT = np.array([0.25])
_OFF_RAY = 0.6  # the weight of a limb as lifted, against 1 for the limb on its rays, which jitters more
_CLEAR_BOW = math.radians(25)  # more than the body network leans an upright person
_BOW_SHARE = 0.8  # of the body network's slant of the spine, in a clear bow
_SWAPPED_WEIGHT = 0.05  # of the network's depth, in a frame in which it took the front for the back

# The body network's slant of a bone, corrected by a gain and an offset in radians, has half the say when the lifter's
# doubt is this many radians. It squares the trunk to the camera, and brings arms that lie across it nearer.
# For spine, shoulder line, hip line, upper arms, thighs, forearms and shins:
_EVEN_DOUBT, _SLANT_GAIN, _SLANT_OFFSET = np.repeat(
    [
        (np.inf, 0.08, 0.13, 0.23, np.inf, 0.25, np.inf),
        (1.0, 1.2, 1.2, 1.0, 1.0, 1.0, 1.0),
        (0.0, 0.0, 0.0, 0.22, 0.0, 0.12, 0.0),
    ],
    (1, 1, 1, 2, 2, 2, 2),
    axis=1,
)
# Without the hips, the lifter knows the body's size poorly, and so how far a forearm is foreshortened.
_EVEN_DOUBT_WITHOUT_HIPS = np.where(np.isin(np.arange(LONG_BONES), FOREARM), 0.06, _EVEN_DOUBT)


class Lifted(NamedTuple):
    """In the camera frame: right, down and away. Metres are for a person with the average leg length."""

    directions: Array  # (frames, bones, 3) unit vectors
    hips: Array  # (frames, 3) metres
    up: Array  # (frames, 3) the vertical, as each frame's pose suggests it
    doubt: Array  # (frames, long bones + 1) the expected error in radians, of each long bone and of `up`
    lengths: Array  # (frames, long bones) metres between the landmarks, at the lifted depths
    length_weights: Array  # (frames, long bones) 1 for a bone parallel to the image plane, and 0 for an unseen one


class Lifter:
    """Lifts one camera's view of one performer. Only a causal one may be called again, with the next frames.

    `bones` is their calibrated (long bones,) lengths in metres, and `up` the calibrated vertical in the camera frame.
    `weights` is a file that training wrote.
    """

    def __init__(
        self, bidirectional: bool, bones: Array | None = None, up: Array | None = None, weights: Path = SHIPPED_WEIGHTS
    ) -> None:
        self._smoother = Smoother(bidirectional)
        self._smoothing = _OFFLINE_SMOOTHING if bidirectional else 1.0
        self._lengths = AVERAGE_LENGTHS if bones is None else bones / body_scale(bones)
        self._up = up
        self._weights = weights

    def lift(self, view: View, lens: Lens | None, focal_length: float = DEFAULT_FOCAL_LENGTH) -> Lifted:
        """`focal_length` is in lengths of the image's longer side, and is used if there is no `lens`."""
        time = view.time
        frames = len(time)
        mean = self._smoother.mean
        intrinsics, landmarks = view.undistorted(lens, focal_length)
        features = lifter_features(intrinsics, landmarks, view.seen)
        weights = np.where(view.swapped[:, None] & 1, _SWAPPED_WEIGHT, np.ones(LONG_BONES))
        depths = np.stack([features.bones[..., DEPTH], features.slants], axis=2)
        depths = mean("network depth", time, depths, weights, self._smoothing * _NETWORK_DEPTH_TIME_CONSTANTS)
        features.bones[..., DEPTH] = depths[..., 0] * (features.bones[..., DEPTH] != 0)  # a hidden leg has none
        features.slants[:] = depths[..., 1]
        outputs = run_network(time, features.inputs(self._lengths), self._smoother, self._weights)

        shapes = [(BONES, 3), (3,), (3,), (LONG_BONES + 1,), (LONG_BONES,), (LONG_BONES,)]
        lifted = Lifted(*(np.empty((frames, *shape)) for shape in shapes))
        slants = np.empty((frames, LONG_BONES, 1))
        distance = np.empty((frames, 1, 1))
        _decode(outputs, features, slants, distance, lifted)
        if self._up is not None:
            _keep_clear_bow(slants[:, SPINE, 0], features, self._up)
        slants = mean(
            "slant", time, slants, lifted.doubt[:, :LONG_BONES] ** -2, self._smoothing * _SLANT_TIME_CONSTANTS
        )
        distance = mean("distance", time, distance, np.ones((frames, 1)), _DISTANCE_TIME_CONSTANT)
        _place_long_bones(slants, distance, features, self._lengths, np.empty((POINTS, 3)), lifted)
        _place_short_bones(intrinsics, landmarks, lifted.directions)
        self._refine_distance(time, lifted)
        return lifted

    def _refine_distance(self, time: Array, lifted: Lifted) -> None:
        """Moves the hips to where the bones have their lengths. The learned distance drifts across the image."""
        weights = LENGTHS * (np.cbrt(lifted.length_weights) + 0.001)
        expected = weights @ (self._lengths * LENGTHS / AVERAGE_LENGTHS)
        found = (weights * lifted.lengths).sum(axis=1)
        depth = lifted.hips[:, 2] * expected / np.maximum(found, expected / 2)
        depth = self._smoother.mean(
            "hips", time, depth.reshape(-1, 1, 1), np.ones((len(time), 1)), _DISTANCE_TIME_CONSTANT
        )
        lifted.hips[:] *= depth[:, 0] / lifted.hips[:, 2:]


def _keep_clear_bow(spine_slants: Array, features: Features, up: Array) -> None:
    """Head-on, the lifter takes some of a bow for the camera's pitch. A known vertical tells the two apart."""
    networks = features.slants[:, SPINE]
    bow = (np.arcsin(features.axes[:, 2] @ up) - networks).clip(0)
    is_head_on = features.bones[:, SPINE, IS_SEEN] * features.bones[:, SHOULDER_LINE, IN_IMAGE].clip(0, 1) ** 4
    spine_slants += _BOW_SHARE * is_head_on * bow**8 / (bow**8 + _CLEAR_BOW**8) * (networks - spine_slants).clip(max=0)


@inner
def _from_view(direction: Vector, axes: Array) -> Vector:
    across = add(scaled(vector_at(axes[0], 0), direction[0]), scaled(vector_at(axes[1], 0), direction[1]))
    return unit(add(across, scaled(vector_at(axes[2], 0), direction[2])))


@kernel
def _decode(outputs: Floats, features: Features, slants: Array, distance: Array, lifted: Lifted) -> None:
    """Leaves the long bones' directions in the view frame.

    A direction has four outputs: two to add to the bone in the image, its depth, and the logarithm of its doubt. The
    last output is the logarithm of the distance, over that which the scale gives.
    """
    for frame in range(len(outputs)):
        row = outputs[frame]
        for index in range(LONG_BONES + 1):
            lifted.doubt[frame, index] = math.exp(min(max(row[4 * index + 3], -4.0), 1.0))
        # From behind, the body network's depth is too poor to have a say.
        facing = min(max(2 * features.bones[frame, SHOULDER_LINE, IN_IMAGE], 0.0), 1.0)
        for bone in range(LONG_BONES):
            seen = features.bones[frame, bone]
            direction = (row[4 * bone] + seen[IN_IMAGE], row[4 * bone + 1] + seen[IN_IMAGE + 1], 0.0)
            put_vector_at(lifted.directions[frame, bone], 0, direction)
            own = math.atan2(row[4 * bone + 2], length(direction))
            raw = features.slants[frame, bone]
            networks = _SLANT_GAIN[bone] * raw + _SLANT_OFFSET[bone] * math.cos(raw) ** 4
            even_doubt = _EVEN_DOUBT[bone] if features.bones[frame, SPINE, IS_SEEN] else _EVEN_DOUBT_WITHOUT_HIPS[bone]
            share = facing * seen[IS_SEEN] / (1 + (even_doubt / lifted.doubt[frame, bone]) ** 4)
            if bone > HIP_LINE:
                share *= math.cos(own) ** 2  # a steep limb's foreshortening says more than the network's depth
            slants[frame, bone, 0] = own + share * (networks - own)
        up = (float(row[4 * LONG_BONES]), float(row[4 * LONG_BONES + 1]), float(row[4 * LONG_BONES + 2]))
        put_vector_at(lifted.up[frame], 0, _from_view(add(up, (0.0, -1e-9, 0.0)), features.axes[frame]))
        distance[frame, 0, 0] = math.exp(min(max(row[-1], -1.0), 1.0)) / features.scale[frame]


@kernel
def _place_long_bones(
    slants: Array, distance: Array, features: Features, lengths: Array, joints: Array, lifted: Lifted
) -> None:
    for frame in range(len(slants)):
        hips_ray = vector_at(features.rays[frame, SPINE, 0], 0)
        hips = scaled(hips_ray, distance[frame, 0, 0] / hips_ray[2])
        put_vector_at(lifted.hips[frame], 0, hips)
        put_vector_at(joints[HIPS], 0, hips)
        for bone in range(LONG_BONES):
            slant = slants[frame, bone, 0]
            in_image = unit(add(vector_at(lifted.directions[frame, bone], 0), (0.0, 1e-9, 0.0)))
            in_view = add(scaled(in_image, math.cos(slant)), (0.0, 0.0, math.sin(slant)))
            direction = _from_view(in_view, features.axes[frame])
            line = scaled(direction, lengths[bone])
            if SPINE < bone <= HIP_LINE:
                centre = vector_at(joints[SHOULDERS if bone == SHOULDER_LINE else HIPS], 0)
                put_vector_at(joints[ENDS[bone, 0]], 0, subtract(centre, scaled(line, 0.5)))
            start = vector_at(joints[ENDS[bone, 0]], 0)
            end = add(start, line)
            put_vector_at(joints[ENDS[bone, 1]], 0, end)

            rays = features.rays[frame, bone]
            on_rays = subtract(scaled(vector_at(rays[1], 0), length(end)), scaled(vector_at(rays[0], 0), length(start)))
            is_seen = features.bones[frame, bone, IS_SEEN]
            if is_seen and bone > HIP_LINE:
                direction = unit(add(on_rays, scaled(line, _OFF_RAY)))
            put_vector_at(lifted.directions[frame, bone], 0, direction)
            lifted.lengths[frame, bone] = length(on_rays)
            lifted.length_weights[frame, bone] = is_seen * math.cos(slant) ** 12


@kernel
def _place_short_bones(intrinsics: Array, landmarks: Array, directions: Array) -> None:
    """From the pixel landmarks, with the body network's own depth."""
    for frame in range(len(directions)):
        for row in range(BONES - LONG_BONES):
            start = middle(landmarks[frame], SHORT_ENDS[row, 0], SHORT_ENDS[row, 1], PIXELS)
            line = subtract(middle(landmarks[frame], SHORT_ENDS[row, 2], SHORT_ENDS[row, 3], PIXELS), start)
            ray = ray_through(start, intrinsics[frame])
            along = PIXEL_DEPTH_SCALE * line[2] - ray[0] * line[0] - ray[1] * line[1]
            direction = add((line[0], line[1], 0.0), scaled(ray, along))
            put_vector_at(directions[frame, LONG_BONES + row], 0, scaled(direction, 1 / (length(direction) + 1e-9)))
