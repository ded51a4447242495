"""Epipolar residuals: the distance by which two cameras' rays to the same keypoint miss each other."""

import math

import numpy as np

from kinemime.common.geometry import Array, Vector, add, clamp, cross, dot, scaled, unit, vector_at
from kinemime.common.jit import inner, kernel

_MAX_RESIDUAL = 0.15  # m; larger residuals are clipped to this
_MAX_BIAS = 0.04  # m; an imperfect calibration shifts all residuals of a frame alike, by up to this
_BIAS_SHARE = 0.7  # the share of that bias that is removed
_POINTS = 12
# Columns of `keypoint_rays`, after the ray itself.
_WEIGHT = 3
_ANGLE = 4


def half_body_residuals(
    baseline: Array, one: Array, other: Array, other_frames: Array | None = None
) -> tuple[Array, Array]:
    """The mean residuals in metres and their weights, each of shape (2, ..., frames, 2).

    The first axis is as labelled, then with left and right swapped. The last is the upper body, then the lower.
    `baseline` leads from the first camera to the other, and `one` and `other` are their `keypoint_rays`.
    `other_frames` (..., frames) gives the other's fractional frame for each of the first's.
    """
    other_frames = np.arange(len(one), dtype=np.float64) if other_frames is None else other_frames
    out = np.zeros((2, 2, other_frames.size, 2))
    one = np.ascontiguousarray(one)
    other = np.ascontiguousarray(other)
    _accumulate(np.ascontiguousarray(baseline), one, other, other_frames.ravel(), np.empty((2, _POINTS)), out)
    totals, weights = out.reshape(2, 2, *other_frames.shape, 2)
    return np.where(weights > 1e-6, totals / (weights + 1e-12), _MAX_RESIDUAL), weights


@inner
def _signed_residual(baseline: Vector, ours: Vector, our_angle: float, theirs: Vector, their_angle: float) -> float:
    """The Sampson distance in metres. Each angle is that which a metre at the person subtends in that camera."""
    our_normal = cross(baseline, ours)
    their_normal = cross(baseline, theirs)
    variance = dot(our_normal, our_normal) * their_angle**2 + dot(their_normal, their_normal) * our_angle**2
    return clamp(dot(our_normal, theirs) / math.sqrt(variance + 1e-18), -_MAX_RESIDUAL, _MAX_RESIDUAL)


@kernel
def _accumulate(baseline: Array, one: Array, other: Array, other_frames: Array, scratch: Array, out: Array) -> None:
    along = unit(vector_at(baseline, 0))
    residuals = scratch[0]
    weights = scratch[1]
    for index in range(len(other_frames)):
        ours = one[index % len(one)]
        before = int(other_frames[index])
        share = other_frames[index] % 1
        after = min(before + 1, len(other) - 1)
        for swapped in range(2):
            bias = 0.0
            total = 0.0
            for point in range(_POINTS):
                early = other[before, point ^ swapped]
                late = other[after, point ^ swapped]
                ray = add(scaled(vector_at(early, 0), 1 - share), scaled(vector_at(late, 0), share))
                residual = _signed_residual(along, vector_at(ours[point], 0), ours[point, _ANGLE], ray, early[_ANGLE])
                weight = ours[point, _WEIGHT] * (early[_WEIGHT] * (1 - share) + late[_WEIGHT] * share)
                residuals[point] = residual
                weights[point] = weight
                bias += residual * weight
                total += weight
            bias = _BIAS_SHARE * clamp(bias / (total + 1e-12), -_MAX_BIAS, _MAX_BIAS)
            for point in range(_POINTS):
                half = 2 * point // _POINTS
                out[0, swapped, index, half] += abs(residuals[point] - bias) * weights[point]
                out[1, swapped, index, half] += weights[point]
