"""Turns scenes and their landmarks into the lifter's inputs, and the answers that it should give."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from kinemime.calibration.camera.lens import DEFAULT_FOCAL_LENGTH
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.pipeline.lifter_training.error_model import JOINTS, LANDMARKS, ErrorModel
from kinemime.pipeline.lifter_training.scenes import Scenes
from kinemime.pipeline.tracking.cleaning.bones import AVERAGE_LENGTHS, FOREARM, LONG_BONES, SPINE, UPPER_ARM
from kinemime.pipeline.tracking.cleaning.lifter_features import LONG_ENDS, lifter_features
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.landmarks import METRES, PIXELS

# The standard deviation in metres, forward, outward and up, of where a person's landmarks lie from the joints.
# For shoulders, hips, elbows, knees, wrists, ankles, the hand's two, heels, toes and ears:
_PLACEMENT = np.array(
    [
        (0.015, 0.01, 0.013),
        (0.02, 0.012, 0.025),
        *[(0.008, 0.006, 0.01)] * 6,
        *[(0.012, 0.006, 0.012)] * 2,
        (0.015, 0.006, 0.012),
    ]
)
# Where the rendered person has those joints, from where a real one does.
_SHOULDER_SHIFT = (0, 0.005, 0)
_HIP_SHIFT = (-0.03, 0, -0.01)
_IDEAL = 0.06  # the share of takes whose landmarks are nearly true, so that the lifter leaves good ones alone
_CALIBRATED = 0.15  # the share of takes whose build is known


class Examples(NamedTuple):
    """Each is (takes, frames, ...), in half precision."""

    inputs: NDArray
    directions: NDArray  # of the long bones and then of the vertical, in the view frame
    weights: NDArray  # of each of those: little for what is unseen
    log_distance: NDArray  # of the hips, over the distance that the features' scale gives


def simulated_examples(scenes: Scenes, model: ErrorModel, random: Generator) -> Examples:
    points = scenes.in_camera(scenes.joints[:, :, JOINTS])
    across = unit_rows(points[:, :, 0] - points[:, :, 1])
    forward = unit_rows(np.cross(across, (points[:, :, :2] - points[:, :, 2:4]).sum(axis=2)))
    offsets = np.repeat(random.normal(0, _PLACEMENT, (len(points), *_PLACEMENT.shape)), 2, axis=1)
    offsets[:, :2] += _SHOULDER_SHIFT
    offsets[:, 2:4] += _HIP_SHIFT
    offsets[:, 1::2, 1] *= -1
    offsets = np.concatenate([offsets, offsets[:, -1:] + random.normal(0, 0.01, (len(points), 1, 3))], axis=1)
    is_ideal = random.random(len(points)) < _IDEAL
    offsets[is_ideal] = 0
    placed = points + offsets[:, None] @ np.stack([forward, across, np.cross(forward, across)], axis=2)
    return examples_of(scenes, model.landmarks(scenes, placed, is_ideal, random), random)


def examples_of(scenes: Scenes, landmarks: Array, random: Generator) -> Examples:
    """From (takes, frames, 33, 8) landmarks. The camera is also rolled, and its focal length is mostly unknown."""
    takes, frames = landmarks.shape[:2]
    landmarks = np.nan_to_num(landmarks)
    seen = _seen(scenes, landmarks, random)
    roll = random.normal(0, random.choice((0.015, 0.05, 0.25), takes, p=(0.47, 0.28, 0.25)))
    rolled = Rotation.from_rotvec(np.outer(roll, (0, 0, 1))).as_matrix()[:, None]
    landmarks[..., PIXELS : PIXELS + 2] -= scenes.size[:, None, None] / 2
    for column in (PIXELS, METRES):
        landmarks[..., column : column + 3] = landmarks[..., column : column + 3] @ rolled
    focal = np.where(random.random(takes) < 0.25, scenes.focal, DEFAULT_FOCAL_LENGTH * scenes.size.max(axis=1))
    intrinsics = np.repeat(np.outer(focal, (0, 0, 1)), frames, axis=0)
    features = lifter_features(intrinsics, landmarks.reshape(-1, *landmarks.shape[2:]), seen.reshape(-1, marks.COUNT))
    up = scenes.camera_axes[:, None, None, :, 2] @ rolled
    bones = scenes.lengths * np.exp(random.normal(0, 0.04, scenes.lengths.shape))
    bones[random.random(takes) > _CALIBRATED] = AVERAGE_LENGTHS
    inputs = features.inputs(np.repeat(bones, frames, axis=0)).reshape(takes, frames, -1)

    points = np.zeros((takes, frames, marks.COUNT, 3))
    points[:, :, LANDMARKS] = scenes.in_camera(scenes.joints[:, :, JOINTS]) @ rolled
    ends = points[:, :, LONG_ENDS]
    up = np.repeat(up, frames, axis=1)
    directions = unit_rows(np.concatenate([(ends[:, :, :, 2:] - ends[:, :, :, :2]).sum(axis=3), up], axis=2))
    directions = directions @ features.axes.reshape(takes, frames, 3, 3).swapaxes(2, 3)
    depth = ends[:, :, SPINE, :2, 2].mean(axis=2).clip(0.2) * (focal / scenes.focal)[:, None]

    is_seen = np.ones((takes, frames, LONG_BONES + 1))
    is_seen[..., UPPER_ARM[0] : LONG_BONES] = seen[:, :, LONG_ENDS[UPPER_ARM[0] :, 2]]
    is_seen[..., UPPER_ARM] = np.maximum(is_seen[..., UPPER_ARM], is_seen[..., FOREARM])
    weights = (0.05 + 0.95 * is_seen) * seen[:, :, marks.SHOULDER].max(axis=2, keepdims=True)
    log_distance = np.log(depth * features.scale.reshape(takes, frames))
    return Examples(*(each.astype(np.float16) for each in (inputs, directions, weights, log_distance)))


def _seen(scenes: Scenes, landmarks: Array, random: Generator) -> Array:
    """1 or 0, much as `VisibilityFilter` has it. Some legs are under a desk, and some points drop out."""
    pixels = landmarks[..., PIXELS : PIXELS + 2]
    seen = np.minimum(pixels, scenes.size[:, None, None] - pixels).min(axis=3) > 0
    seen &= landmarks[..., marks.VISIBILITY] > random.uniform(-0.2, 0.4, (len(seen), 1, 1))
    seen[random.random(len(seen)) < 0.05, :, marks.KNEE[0] :] = False
    seen[:, :, marks.HIP] = seen[:, :, marks.HIP].all(axis=2, keepdims=True)
    for child, parent in ((marks.KNEE, marks.HIP), (marks.ANKLE, marks.KNEE), (marks.HEEL, marks.ANKLE)):
        seen[:, :, child] &= seen[:, :, parent]
    return seen.astype(np.float64)
