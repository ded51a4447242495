"""Monocular depth estimation: the direction of each bone in the camera frame (right, down and away).

The network locates points well in the image and poorly in depth. So each joint stays on its viewing ray, and its depth
is the posterior mean over a grid. The likelihood combines the bone's length, the network's own depth and a prior on
where such a bone points. Bones are solved outwards from the trunk, and the log likelihood is smoothed over time.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import (
    Array,
    Vector,
    add,
    cross,
    dot,
    length,
    midpoint,
    put_vector_at,
    scaled,
    subtract,
    unit,
    vector_at,
)
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.tracking.cleaning.bones import (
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
    UPPER_ARM,
)
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.visibility import LOW_CONFIDENCE
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.landmarks import METRES, PIXEL_DEPTH_SCALE, PIXELS

# Ranges of bones that are solved together, parents first.
_LEVELS = ((SPINE, SHOULDER_LINE), (SHOULDER_LINE, UPPER_ARM[0]), (UPPER_ARM[0], FOREARM[0]), (FOREARM[0], LONG_BONES))
_DEPTH_GRID = np.linspace(-1.0, 1.0, 31)  # how much farther a bone's end may lie than its start, in its lengths

# For spine, shoulder line, hip line, upper arms, thighs, forearms and shins:
_LENGTH_SIGMA, _SLANT_GAIN, _SLANT_SIGMA, _FORWARD_PRIOR, _TIME_CONSTANTS = np.repeat(
    [
        (0.06, 0.08, 0.30, 0.08, 0.08, 0.08, 0.08),  # relative to the bone's length
        (0.75, 1.20, 1.00, 1.00, 1.00, 1.00, 1.00),  # the network leans trunks, and squares shoulders to the camera
        (0.25, 0.25, 0.30, 0.45, 0.35, 0.45, 0.35),  # radians
        (0.00, 0.00, 0.00, -1.4, -0.7, 1.20, 0.70),  # the network puts elbows and knees too far forward
        (0.20, 0.10, 0.10, 0.07, 0.05, 0.07, 0.05),  # seconds
    ],
    (1, 1, 1, 2, 2, 2, 2),
    axis=1,
)
_DISTANCE_TIME_CONSTANT = np.array([0.25])  # seconds
_LENGTH_TIME_CONSTANTS = np.full(LONG_BONES, 60.0)  # seconds
_MEASURED_LENGTH_WEIGHT = np.array([0.7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])  # of the measured length against the prior
_HANGING = np.array([0.4, 0.45])  # how far back and forward such a limb points, as sines
_SHORTFALL_SIGMA = 0.15

# The columns of a point.
_RAY = 0  # three: its viewing ray
_NETWORK = 3  # three: the network's own estimate, in metres from the hips
_POSITION = 6  # three: the solution, in metres from the camera
_IN_IMAGE = 9  # 1 or 0


class _Scale(NamedTuple):
    """How far away the body is, and how long its bones are at that distance, in metres."""

    distance: Array  # (frames, 1, 1)
    lengths: Array  # (frames, long bones, 1)
    weights: Array  # (frames, long bones): how well each length is seen


def bone_directions(
    time: Array,
    intrinsics: Array,
    landmarks: Array,
    confidence: Array,
    swapped: NDArray[np.int64],
    smoother: Smoother,
    prior_lengths: Array = LENGTHS,
) -> tuple[Array, Array]:
    """The bones' (frames, bones, 3) unit vectors, and the hips' (frames, 3) position in metres, in the camera frame.

    `intrinsics` is (frames, 3): the principal point and the focal length, in pixels. `prior_lengths` is the long bones'
    lengths in metres. `landmarks`, `confidence` and `swapped` are those of a `View`.
    """
    points = _solve_points(time, intrinsics, landmarks, confidence, swapped, smoother, prior_lengths)
    directions = np.empty((len(time), BONES, 3))
    _directions(points, landmarks, intrinsics, directions)
    return directions, points[:, HIPS, _POSITION : _POSITION + 3]


def apparent_bones(
    time: Array, intrinsics: Array, landmarks: Array, confidence: Array, swapped: NDArray[np.int64]
) -> tuple[Array, Array]:
    """The long bones' (frames, 11) lengths in metres, and weights that are greatest parallel to the image plane."""
    ends = _solve_points(time, intrinsics, landmarks, confidence, swapped, Smoother(True), LENGTHS)[:, ENDS]
    lines = ends[:, :, 1, _POSITION : _POSITION + 3] - ends[:, :, 0, _POSITION : _POSITION + 3]
    lengths = np.linalg.norm(lines, axis=2) + 1e-9
    slant = (lines * ends[:, :, 0, _RAY : _RAY + 3]).sum(axis=2) / lengths
    return lengths, ends[..., _IN_IMAGE].prod(axis=2) * (1 - slant**2) ** 6


def _solve_points(
    time: Array,
    intrinsics: Array,
    landmarks: Array,
    confidence: Array,
    swapped: NDArray[np.int64],
    smoother: Smoother,
    prior_lengths: Array,
) -> Array:
    frames = len(time)
    points = np.zeros((frames, POINTS, 10))
    scale = _Scale(np.empty((frames, 1, 1)), np.empty((frames, LONG_BONES, 1)), np.empty((frames, LONG_BONES)))
    _measure(intrinsics, landmarks, confidence, prior_lengths, points, scale)
    distance = smoother.mean("distance", time, scale.distance, np.ones((frames, 1)), _DISTANCE_TIME_CONSTANT)
    lengths = smoother.mean("lengths", time, scale.lengths, scale.weights, _LENGTH_TIME_CONSTANTS)
    scale = _Scale(distance, lengths, scale.weights)
    for first, last in _LEVELS:
        log_likelihood = np.empty((frames, last - first, len(_DEPTH_GRID)))
        _log_likelihood(points, scale, prior_lengths, swapped, first, log_likelihood)
        equal_weights = np.ones(log_likelihood.shape[:2])
        smoothed = smoother.mean(f"depth {first}", time, log_likelihood, equal_weights, _TIME_CONSTANTS[first:last])
        _place_at_posterior_mean(points, distance, first, smoothed)
    return points


@inner
def _between(points: Array, start: int, end: int, column: int) -> Vector:
    return subtract(vector_at(points[end], column), vector_at(points[start], column))


@inner
def _middle(points: Array, pair: tuple[int, int], column: int) -> Vector:
    return midpoint(vector_at(points[pair[0]], column), vector_at(points[pair[1]], column))


@inner
def _ray(pixel: Vector, pinhole: Array) -> Vector:
    return unit((pixel[0] - pinhole[0], pixel[1] - pinhole[1], pinhole[2]))


@kernel
def _measure(
    intrinsics: Array, landmarks: Array, confidence: Array, prior_lengths: Array, all_points: Array, scale: _Scale
) -> None:
    """Fills in the rays and the scale: the distance at which the bones have their prior lengths, by reweighting."""
    distance, lengths, weights = scale
    for frame in range(len(intrinsics)):
        points = all_points[frame]
        frame_landmarks = landmarks[frame]
        for point in range(POINTS):
            pair = marks.HIP if point == HIPS else marks.SHOULDER if point == SHOULDERS else (point, point)
            put_vector_at(points[point], _RAY, _ray(_middle(frame_landmarks, pair, PIXELS), intrinsics[frame]))
            put_vector_at(points[point], _NETWORK, _middle(frame_landmarks, pair, METRES))
            points[point, _IN_IMAGE] = min(confidence[frame, pair[0]], confidence[frame, pair[1]]) > LOW_CONFIDENCE
        centre = _middle(points, (HIPS, SHOULDERS), _NETWORK)[2]
        far = math.inf
        for _ in range(3):
            metres = 1e-9
            angles = 1e-9
            for bone in range(LONG_BONES):
                start = ENDS[bone, 0]
                end = ENDS[bone, 1]
                slant = unit(_between(points, start, end, _NETWORK))[2] * _SLANT_GAIN[bone]
                foreshortening = math.sqrt(max(1 - slant * slant, 0.01)) if math.isfinite(slant) else 0.1
                angle = length(_between(points, start, end, _RAY))
                apparent = prior_lengths[bone] * foreshortening - 0.7 * angle * (
                    _middle(points, (start, end), _NETWORK)[2] - centre
                )
                # A bone that looks short for the distance is more slanted than the network thinks, as in a crouch.
                shortfall = max(apparent / (far * angle + 1e-9) - 1, 0.0) / _SHORTFALL_SIGMA if far < math.inf else 0.0
                weight = (
                    (points[start, _IN_IMAGE] * points[end, _IN_IMAGE] + 0.02) * foreshortening**3 / (1 + shortfall**2)
                )
                metres = metres + weight * LENGTHS[bone] * apparent
                angles = angles + weight * LENGTHS[bone] * angle
                lengths[frame, bone, 0] = angle / math.sqrt(foreshortening)
                weights[frame, bone] = weight
            far = max(metres / angles, 0.3)
            distance[frame, 0, 0] = far
        for bone in range(LONG_BONES):
            lengths[frame, bone, 0] *= far


@inner
def _ends(points: Array, distance: float, bone: int, step: float) -> tuple[Vector, Vector]:
    """A bone's ends for one value of the depth grid. Trunk lines pivot on their middles, limbs on their starts."""
    start = ENDS[bone, 0]
    end = ENDS[bone, 1]
    farther = step * LENGTHS[bone]
    if bone > HIP_LINE:
        near = length(vector_at(points[start], _POSITION))
    else:
        middle = length(vector_at(points[SHOULDERS if bone == SHOULDER_LINE else HIPS], _POSITION))
        near = (distance if bone == SPINE else middle) - farther / 2
    return scaled(vector_at(points[start], _RAY), near), scaled(vector_at(points[end], _RAY), max(near + farther, 0.05))


@inner
def _student_t_cost(sigmas: float) -> float:
    """The negative log likelihood of Student's t with four degrees of freedom, since outliers are common."""
    return 2.5 * math.log1p(sigmas * sigmas / 4)


@kernel
def _log_likelihood(
    all_points: Array,
    scale: _Scale,
    prior_lengths: Array,
    swapped: NDArray[np.int64],
    first: int,
    log_likelihood: Array,
) -> None:
    """Fills in (frames, bones from `first`, grid) values."""
    distance, lengths, _ = scale
    for frame in range(len(all_points)):
        points = all_points[frame]
        view = unit(_middle(points, (HIPS, SHOULDERS), _RAY))
        spine = _between(points, HIPS, SHOULDERS, _POSITION)
        forward = cross(_between(points, marks.SHOULDER[1], marks.SHOULDER[0], _POSITION), spine)
        forward = scaled(forward, 1 / (length(forward) + 1e-9))
        for bone in range(first, first + log_likelihood.shape[1]):
            start = ENDS[bone, 0]
            end = ENDS[bone, 1]
            network_line = _between(points, start, end, _NETWORK)
            network_slant = _SLANT_GAIN[bone] * math.atan2(
                network_line[2], math.hypot(network_line[0], network_line[1])
            )
            sigma = _SLANT_SIGMA[bone] * (3.0 if swapped[frame] else 1.0)
            expected = prior_lengths[bone] + _MEASURED_LENGTH_WEIGHT[bone] * (
                lengths[frame, bone, 0] - prior_lengths[bone]
            )
            for index in range(len(_DEPTH_GRID)):
                near, far = _ends(points, distance[frame, 0, 0], bone, _DEPTH_GRID[index])
                line = subtract(far, near)
                size = length(line) + 1e-9
                slant = _DEPTH_GRID[index]
                cost = 0.0
                if points[start, _IN_IMAGE] and points[end, _IN_IMAGE]:
                    # A bone that looks long is more often a tall person than a wrong depth.
                    stretch = (size / expected - 1) / (2.0 if size > expected else 1.0)
                    slant = dot(line, view) / size
                    cost = _student_t_cost(stretch / _LENGTH_SIGMA[bone])
                cost += _student_t_cost((math.asin(slant) - network_slant) / sigma)
                ahead = dot(line, forward) / size
                # The backward prior is for a hanging limb: it must not turn a forward reach into a backward one.
                ahead = min(max(ahead, -_HANGING[0]), _HANGING[1]) if _FORWARD_PRIOR[bone] < 0 else ahead
                log_likelihood[frame, bone - first, index] = _FORWARD_PRIOR[bone] * ahead - cost


@kernel
def _place_at_posterior_mean(all_points: Array, distance: Array, first: int, log_likelihood: Array) -> None:
    for frame in range(len(all_points)):
        points = all_points[frame]
        for bone in range(first, first + log_likelihood.shape[1]):
            total = 0.0
            steps = 0.0
            for index in range(len(_DEPTH_GRID)):
                likelihood = math.exp(log_likelihood[frame, bone - first, index])
                total = total + likelihood
                steps = steps + likelihood * _DEPTH_GRID[index]
            near, far = _ends(points, distance[frame, 0, 0], bone, steps / total)
            put_vector_at(points[ENDS[bone, 0]], _POSITION, near)
            put_vector_at(points[ENDS[bone, 1]], _POSITION, far)


@inner
def _short_bone(start: Vector, end: Vector, pinhole: Array) -> Vector:
    """The line between two pixel landmarks. It is too short for its length to constrain its depth."""
    ray = _ray(start, pinhole)
    line = subtract(end, start)
    across = subtract((line[0], line[1], 0.0), scaled(ray, ray[0] * line[0] + ray[1] * line[1]))
    return add(across, scaled(ray, PIXEL_DEPTH_SCALE * line[2]))


@kernel
def _directions(all_points: Array, landmarks: Array, intrinsics: Array, directions: Array) -> None:
    for frame in range(len(all_points)):
        frame_landmarks = landmarks[frame]
        out = directions[frame]
        pinhole = intrinsics[frame]
        for bone in range(LONG_BONES):
            put_vector_at(out[bone], 0, _between(all_points[frame], ENDS[bone, 0], ENDS[bone, 1], _POSITION))
        for row in range(BONES - LONG_BONES):
            start = _middle(frame_landmarks, (SHORT_ENDS[row, 0], SHORT_ENDS[row, 1]), PIXELS)
            end = _middle(frame_landmarks, (SHORT_ENDS[row, 2], SHORT_ENDS[row, 3]), PIXELS)
            put_vector_at(out[LONG_BONES + row], 0, _short_bone(start, end, pinhole))
        for bone in range(BONES):
            put_vector_at(out[bone], 0, scaled(vector_at(out[bone], 0), 1 / (length(vector_at(out[bone], 0)) + 1e-9)))
