"""Turns a pose from the camera frame to the world, and takes out the network's bias in the head's nod."""

import math

import numpy as np

from kinemime.common.geometry import (
    Array,
    Quaternion,
    Vector,
    angle_between,
    compose,
    from_rotation_vector,
    put_quaternion,
    put_vector_at,
    rotate,
    scaled,
    vector_at,
)
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.tracking.cleaning.bones import BONES, EAR_LINE, GAZE, SPINE
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother

LEVEL_CAMERA = np.array([(0.0, 0, -1), (1, 0, 0), (0, -1, 0)])  # the tilt of a level camera
_UP_TIME_CONSTANT = np.array([60.0])  # seconds

# The nod has a histogram over time, whose mode is taken for a level gaze.
_NODS = np.radians(np.arange(-45.0, 46.0, 3.0))
_KERNEL_WIDTH = math.radians(4)  # of one frame's Gaussian in the histogram
_NOD_SIGMA = math.radians(15)  # how large the bias tends to be
_ZERO_PRIOR = 0.02  # a constant vote for zero, which wins when the head is never near level
_NOD_TIME_CONSTANT = np.array([120.0])  # seconds


def stand_upright(
    time: Array, directions: Array, up: Array, doubt: Array, smoother: Smoother, tilt: Array | None
) -> Array:
    """Rotates (frames, bones, 3) directions, in place, from the camera frame to the world: x to the camera, z up.

    A known (3, 3) `tilt` is that rotation. Otherwise the vertical is the average of each frame's (frames, 3) `up`,
    whose (frames,) `doubt` is in radians. Returns each frame's `wxyz` rotation from the axes of a level camera, which
    is the identity with a known tilt.
    """
    frames = len(time)
    if tilt is None:
        vertical = smoother.mean("up", time, up[:, None].copy(), doubt[:, None] ** -2, _UP_TIME_CONSTANT)
    else:
        directions[:] = directions @ (tilt.T @ LEVEL_CAMERA)
        vertical = np.tile(LEVEL_CAMERA[2], (frames, 1, 1))
    rotations = np.empty((frames, 4))
    histograms = np.empty((frames, 1, len(_NODS)))
    weights = np.empty((frames, 1))
    _level(vertical, directions, rotations, histograms, weights)
    _raise_gaze(smoother.mean("nod", time, histograms, weights, _NOD_TIME_CONSTANT), directions)
    return rotations


@inner
def _in_level_axes(v: Vector) -> Vector:
    """In the world's axes, if the camera is level."""
    return -v[2], v[0], -v[1]


@kernel
def _level(vertical: Array, directions: Array, rotations: Array, histograms: Array, weights: Array) -> None:
    for frame in range(len(directions)):
        bones = directions[frame]
        up = _in_level_axes(vector_at(vertical[frame, 0], 0))
        level: Quaternion = compose(
            from_rotation_vector((0.0, -math.atan2(up[0], math.hypot(up[1], up[2])), 0.0)),
            from_rotation_vector((math.atan2(up[1], up[2]), 0.0, 0.0)),
        )
        put_quaternion(rotations[frame], level)
        for bone in range(BONES):
            put_vector_at(bones[bone], 0, rotate(level, _in_level_axes(vector_at(bones[bone], 0))))
        spine = vector_at(bones[SPINE], 0)
        nod = angle_between(vector_at(bones[GAZE], 0), spine) - math.pi / 2
        weights[frame, 0] = math.exp(20 * (spine[2] - 1)) + 0.01  # who leans may well look up or down
        for index in range(len(_NODS)):
            histograms[frame, 0, index] = math.exp(-0.5 * ((_NODS[index] - nod) / _KERNEL_WIDTH) ** 2)


@kernel
def _raise_gaze(histograms: Array, directions: Array) -> None:
    """By a soft mode of the histogram, under a Gaussian prior around zero."""
    for frame in range(len(directions)):
        bones = directions[frame]
        total = _ZERO_PRIOR**4
        nods = 0.0
        for index in range(len(_NODS)):
            votes = histograms[frame, 0, index] ** 4 * math.exp(-0.5 * (_NODS[index] / _NOD_SIGMA) ** 2)
            total = total + votes
            nods = nods + votes * _NODS[index]
        raised = from_rotation_vector(scaled(vector_at(bones[EAR_LINE], 0), -nods / total))
        put_vector_at(bones[GAZE], 0, rotate(raised, vector_at(bones[GAZE], 0)))
