"""Robust triangulation of the skeleton from several cameras' viewing rays.

Plain triangulation follows every error of the network, and cannot place a joint that only one camera sees. So all
joints are solved together, by iteratively reweighted least squares with Cauchy weights. The terms are each joint's
distance from its rays, and each bone's length, its recent direction and each camera's monocular estimate of it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.cholesky import cholesky_factorize, cholesky_solve
from kinemime.common.geometry import Array, Vector, add, dot, length, put_vector_at, scaled, subtract, vector_at
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.tracking.cleaning.bones import ENDS, HIPS, LENGTHS, LONG_BONES, SHOULDERS
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.visibility import LOW_CONFIDENCE
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.landmarks import SHARPNESS, SKELETON, VISIBILITY

_POINTS = len(SKELETON)
_MIDPOINTS = {HIPS: marks.HIP, SHOULDERS: marks.SHOULDER}
# Each long bone as a linear combination of the points.
BONES_OF_POINTS = np.array(
    [
        np.mean([np.equal(SKELETON, point) for point in _MIDPOINTS.get(end, [end])], axis=0)
        - np.mean([np.equal(SKELETON, point) for point in _MIDPOINTS.get(start, [start])], axis=0)
        for start, end in ENDS.tolist()
    ]
)
_MIRROR_BONES = np.array([0, 1, 2, 4, 3, 6, 5, 8, 7, 10, 9])

# Standard deviations, in metres. A ray's is for sharp shoulders, elbows, wrists, hips, knees and ankles.
_RAY_SIGMA = np.repeat([0.02, 0.02, 0.02, 0.03, 0.02, 0.02], 2)
# For the trunk's three lines, and for the limbs:
_MONOCULAR_SIGMA = np.repeat([0.2, 0.5], (3, 8)) * LENGTHS
_LENGTH_SIGMA, _RECENT_SIGMA = np.repeat([(0.03, 0.012), (0.03, 0.06)], (3, 8), axis=1)
_MONOCULAR_ACROSS_RAY = 0.3  # relative weight; across the ray, a monocular estimate mostly repeats the ray
_CALIBRATION_ERROR = 0.7  # the fraction of a view's mean residual that is attributed to its calibration
_TYPICAL_SHARPNESS = 0.85
_ITERATIONS = 5
_RECENT_TIME_CONSTANTS = np.full(LONG_BONES, 0.06)  # seconds
_LENGTH_TIME_CONSTANTS = np.full(LONG_BONES, 60.0)  # seconds
# The weights of prior lengths, against that of a bone which two cameras see well.
_DEFAULT_LENGTH_WEIGHT = 0.003
_CALIBRATED_LENGTH_WEIGHT = 1.0


class Measurements(NamedTuple):
    """What the cameras see, in the rig's world frame."""

    centres: Array  # (cameras, 3) metres
    rays: Array  # (frames, cameras, 12, 3) unit vectors
    weights: Array  # (frames, cameras, 12), from `ray_weights`
    monocular: Array  # (frames, cameras, bones, 3): each camera's own estimate of the bones' directions


class _Estimate(NamedTuple):
    points: Array  # (frames, 12, 3)
    bones: Array  # (frames, 11, 3)
    observability: Array  # (frames, 11)


class _Workspace(NamedTuple):
    system: Array  # the normal equations, with the right-hand side as the last row
    robust_weights: Array  # (cameras, 12)


def ray_weights(landmarks: Array, seen: Array, swapped: NDArray[np.int64]) -> Array:
    """The (..., 12) inverse variance of each ray, in 1/m². It is lower for a blurred, hidden or swapped landmark."""
    sharp, visible = (landmarks[..., SKELETON, column].clip(0.1) for column in (SHARPNESS, VISIBILITY))
    uncertainty = np.where(swapped & 1, 1.5, 1.0)[..., None] * np.where(seen[..., SKELETON] > LOW_CONFIDENCE, 1.0, 3.0)
    return (seen[..., SKELETON] > 0) / (
        _RAY_SIGMA * uncertainty * (_TYPICAL_SHARPNESS / sharp) ** 2 / visible**0.2
    ) ** 2


def triangulate(
    time: Array, measurements: Measurements, bone_lengths: Array | None, smoother: Smoother
) -> tuple[Array, Array, Array]:
    """The (frames, 12, 3) points, the (frames, 11) long bones' lengths, and how well each bone is seen (0 to about 1).

    Points are in the rig's world frame, and all is in metres. `bone_lengths` is the performer's calibration, if any.
    """
    frames = len(time)
    prior = LENGTHS if bone_lengths is None else bone_lengths
    prior_weight = _DEFAULT_LENGTH_WEIGHT if bone_lengths is None else _CALIBRATED_LENGTH_WEIGHT
    bones = np.zeros((frames, LONG_BONES, 3))
    observability = np.empty((frames, LONG_BONES))
    estimate = _Estimate(np.zeros((frames, _POINTS, 3)), bones, observability)
    workspace = _Workspace(np.empty((3 * _POINTS + 1, 3 * _POINTS)), np.empty((len(measurements.centres), _POINTS)))
    lengths = np.tile(prior, (frames, 1))
    recent = bones.copy()
    for step in range(_ITERATIONS):
        _iterate(step > 0, measurements, lengths, recent, workspace, estimate)
        recent = smoother.mean(f"recent {step}", time, bones, observability + 0.003, _RECENT_TIME_CONSTANTS)
        summed = np.linalg.norm(bones, axis=2) * observability + prior_weight * prior
        weight = np.ascontiguousarray(observability + observability[:, _MIRROR_BONES] + 2 * prior_weight)
        measured = np.ascontiguousarray((summed + summed[:, _MIRROR_BONES]) / weight)[..., None]
        lengths = smoother.mean(f"lengths {step}", time, measured, weight, _LENGTH_TIME_CONSTANTS)[..., 0]
    return estimate.points, lengths, observability


@inner
def _ray_residual(point: Vector, centre: Vector, ray: Vector) -> Vector:
    away = subtract(point, centre)
    return subtract(away, scaled(ray, dot(away, ray)))


@inner
def _cauchy_weight(squared_sigmas: float, limit: float) -> float:
    return 1 / (1 + squared_sigmas / (limit * limit))


@inner
def _add_term(system: Array, coefficients: Array, goal: Vector, axis: Vector, along: float, across: float) -> None:
    """Adds a term that draws a combination of points to a goal, with one weight along an axis and another across it."""
    weighted_goal = add(scaled(goal, across), scaled(axis, (along - across) * dot(axis, goal)))
    for one in range(_POINTS):
        for i in range(3 if coefficients[one] else 0):
            system[3 * _POINTS, 3 * one + i] += coefficients[one] * weighted_goal[i]
            for other in range(one + 1):
                for j in range(3 if coefficients[other] else 0):
                    information = (along - across) * axis[i] * axis[j] + (across if i == j else 0.0)
                    system[3 * one + i, 3 * other + j] += coefficients[one] * coefficients[other] * information


@inner
def _solve(system: Array, points: Array) -> None:
    """Solve the normal equations, whose right-hand side is the last row of `system`."""
    size = system.shape[1]
    cholesky_factorize(system, size, 1e-9)
    cholesky_solve(system, size, system[size])
    for column in range(size):
        points[column // 3, column % 3] = system[size, column]


_SINGLE_POINT = np.eye(_POINTS)


@inner
def _add_ray_terms(
    system: Array, has_estimate: bool, centre: Vector, rays: Array, weights: Array, points: Array, robust_weights: Array
) -> None:
    total = 1e-9
    shift = (0.0, 0.0, 0.0)
    for point in range(_POINTS if has_estimate else 0):
        residual = _ray_residual(vector_at(points[point], 0), centre, vector_at(rays[point], 0))
        weight = weights[point] * _cauchy_weight(dot(residual, residual) * weights[point], 2.0)
        total = total + weight
        shift = add(shift, scaled(residual, weight))
    centre = add(centre, scaled(shift, _CALIBRATION_ERROR / total))
    for point in range(_POINTS):
        ray = vector_at(rays[point], 0)
        residual = _ray_residual(vector_at(points[point], 0), centre, ray)
        robust_weights[point] = weights[point] * (
            _cauchy_weight(dot(residual, residual) * weights[point], 1.0) if has_estimate else 1.0
        )
        _add_term(system, _SINGLE_POINT[point], centre, ray, 1e-6, robust_weights[point] + 1e-6)


@inner
def _second_best(robust_weights: Array, point: int) -> float:
    """A point's depth is as well known as the second-best ray to it."""
    best = 0.0
    second = 0.0
    for camera in range(len(robust_weights)):
        second = max(second, min(best, robust_weights[camera, point]))
        best = max(best, robust_weights[camera, point])
    return second * _RAY_SIGMA[point] ** 2


@kernel
def _iterate(
    has_estimate: bool,
    measurements: Measurements,
    lengths: Array,
    recent: Array,
    workspace: _Workspace,
    estimate: _Estimate,
) -> None:
    """One reweighted least-squares step for each frame. The first has no estimate to reweight by."""
    centres, rays, weights, monocular = measurements
    system, robust_weights = workspace
    points, bones, observability = estimate
    for frame in range(len(points)):
        system.fill(0.0)
        for camera in range(len(centres)):
            centre = vector_at(centres[camera], 0)
            own = rays[frame, camera]
            _add_ray_terms(
                system, has_estimate, centre, own, weights[frame, camera], points[frame], robust_weights[camera]
            )
        for bone in range(LONG_BONES):
            coefficients = BONES_OF_POINTS[bone]
            line = vector_at(bones[frame, bone], 0)
            metres = lengths[frame, bone]
            uncertainty = 0.0
            for point in range(_POINTS):
                uncertainty += abs(coefficients[point]) / (_second_best(robust_weights, point) + 1e-9)
            observability[frame, bone] = 2 / uncertainty
            for camera in range(len(centres)):
                seen = 0.0
                view = (0.0, 0.0, 0.0)
                in_view = 0.0
                for point in range(_POINTS):
                    in_view = max(in_view, weights[frame, camera, point])
                    seen += abs(coefficients[point]) * weights[frame, camera, point] * _RAY_SIGMA[point] ** 2 / 2
                    view = add(view, scaled(vector_at(rays[frame, camera, point], 0), abs(coefficients[point])))
                estimated = scaled(vector_at(monocular[frame, camera, bone], 0), metres)
                weight = (seen / (seen + 0.3) + (0.01 if in_view else 1e-6)) / _MONOCULAR_SIGMA[bone] ** 2
                sigmas = length(subtract(line, estimated)) / _MONOCULAR_SIGMA[bone] if has_estimate else 0.0
                weight *= _cauchy_weight(sigmas * sigmas, 1.5)
                _add_term(
                    system,
                    coefficients,
                    estimated,
                    scaled(view, 1 / (length(view) + 1e-9)),
                    weight,
                    _MONOCULAR_ACROSS_RAY * weight,
                )
            if has_estimate:
                size = length(line) + 1e-9
                recent_line = vector_at(recent[frame, bone], 0)
                weight = _cauchy_weight(((size - metres) / _LENGTH_SIGMA[bone]) ** 2, 2.0) / _LENGTH_SIGMA[bone] ** 2
                weight *= observability[frame, bone] / (observability[frame, bone] + 0.01)
                _add_term(system, coefficients, scaled(line, metres / size), scaled(line, 1 / size), weight, 0.0)
                sigmas = length(subtract(line, recent_line)) / _RECENT_SIGMA[bone]
                weight = _cauchy_weight(sigmas * sigmas, 1.5) / _RECENT_SIGMA[bone] ** 2
                _add_term(system, coefficients, recent_line, line, weight, weight)
        _solve(system, points[frame])
        for bone in range(LONG_BONES):
            line = (0.0, 0.0, 0.0)
            for point in range(_POINTS):
                line = add(line, scaled(vector_at(points[frame, point], 0), BONES_OF_POINTS[bone, point]))
            put_vector_at(bones[frame, bone], 0, line)
