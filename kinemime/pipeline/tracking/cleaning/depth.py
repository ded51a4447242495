"""The direction of each bone, in the camera's axes: right, down and away.

The network places points well in the picture and poorly in depth. So each joint stays on its ray from the lens, and its
place along the ray is the mean of what three things allow: the bone's length, the network's own guess, and where such
a bone usually points. Bones are solved outwards from the trunk, and the evidence is pooled over neighbouring frames.
"""

import math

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

_LEVELS = ((SPINE, SHOULDER_LINE), (SHOULDER_LINE, UPPER_ARM[0]), (UPPER_ARM[0], FOREARM[0]), (FOREARM[0], LONG_BONES))
_STEPS = np.linspace(-1.0, 1.0, 31)  # how much farther a bone's end may lie than its start, in its lengths

# For spine, shoulder line, hip line, upper arms, thighs, forearms and shins:
_LENGTH_SPREAD, _GUESS_GAIN, _GUESS_SPREAD, _FORWARD, _POOLING = np.repeat(
    [
        (0.06, 0.08, 0.30, 0.08, 0.08, 0.08, 0.08),  # of a bone's apparent length, as a share of it
        (0.75, 1.20, 1.00, 1.00, 1.00, 1.00, 1.00),  # the network leans trunks, and squares shoulders to the camera
        (0.25, 0.25, 0.30, 0.45, 0.35, 0.45, 0.35),  # radians
        (0.00, 0.00, 0.00, -1.4, -0.7, 1.20, 0.70),  # the network puts elbows and knees too far forward
        (0.20, 0.10, 0.10, 0.07, 0.05, 0.07, 0.05),  # seconds
    ],
    (1, 1, 1, 2, 2, 2, 2),
    axis=1,
)
_DISTANCE_POOLING = np.array([0.25])  # seconds
_BUILD_POOLING = np.full(LONG_BONES, 60.0)  # seconds
_OWN_BUILD = np.array([0.7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])  # how far a measured length replaces the usual one
_HANGING = np.array([0.4, 0.45])  # how far back and forward such a limb points, as sines
_SHORTFALL = 0.15

_RAY, _GUESS, _PLACE, _IN_PICTURE = 0, 3, 6, 9  # the columns of a point


def bone_directions(
    time: Array,
    lenses: Array,
    landmarks: Array,
    confidence: Array,
    swapped: NDArray[np.int64],
    smoother: Smoother,
    build: Array = LENGTHS,
) -> tuple[Array, Array]:
    """The (frames, bones, 3) unit vectors, and the (frames, 3) place of the hips as seen from the lens.

    Each frame's lens is the picture's centre and the focal length, in pixels. `build` is the long bones' lengths.
    """
    points = _solved(time, lenses, landmarks, confidence, swapped, smoother, build)
    directions = np.empty((len(time), BONES, 3))
    _directions(points, landmarks, lenses, directions)
    return directions, points[:, HIPS, _PLACE : _PLACE + 3]


def apparent_bones(
    time: Array, lenses: Array, landmarks: Array, confidence: Array, swapped: NDArray[np.int64]
) -> tuple[Array, Array]:
    """The long bones' (frames, 11) lengths, and their weights: one that lies across the picture shows its own."""
    ends = _solved(time, lenses, landmarks, confidence, swapped, Smoother(True), LENGTHS)[:, ENDS]
    lines = ends[:, :, 1, _PLACE : _PLACE + 3] - ends[:, :, 0, _PLACE : _PLACE + 3]
    lengths = np.linalg.norm(lines, axis=2) + 1e-9
    slant = (lines * ends[:, :, 0, _RAY : _RAY + 3]).sum(axis=2) / lengths
    return lengths, ends[..., _IN_PICTURE].prod(axis=2) * (1 - slant**2) ** 6


def _solved(
    time: Array,
    lenses: Array,
    landmarks: Array,
    confidence: Array,
    swapped: NDArray[np.int64],
    smoother: Smoother,
    build: Array,
) -> Array:
    frames = len(time)
    points = np.zeros((frames, POINTS, 10))
    distance = np.empty((frames, 1, 1))
    lengths = np.empty((frames, LONG_BONES, 1))
    weights = np.empty((frames, LONG_BONES))
    _measure(lenses, landmarks, confidence, build, points, distance, lengths, weights)
    distance = smoother.mean("distance", time, distance, np.ones((frames, 1)), _DISTANCE_POOLING)
    lengths = smoother.mean("build", time, lengths, weights, _BUILD_POOLING)
    for first, last in _LEVELS:
        evidence = np.empty((frames, last - first, len(_STEPS)))
        _weigh(points, distance, build, lengths, swapped, first, evidence)
        evenly = np.ones(evidence.shape[:2])
        _settle(points, distance, first, smoother.mean(f"depth {first}", time, evidence, evenly, _POOLING[first:last]))
    return points


@inner
def _between(points: Array, start: int, end: int, column: int) -> Vector:
    return subtract(vector_at(points[end], column), vector_at(points[start], column))


@inner
def _middle(points: Array, pair: tuple[int, int], column: int) -> Vector:
    return midpoint(vector_at(points[pair[0]], column), vector_at(points[pair[1]], column))


@inner
def _ray(pixel: Vector, lens: Array) -> Vector:
    return unit((pixel[0] - lens[0], pixel[1] - lens[1], lens[2]))


@kernel
def _measure(
    lenses: Array,
    landmarks: Array,
    confidence: Array,
    build: Array,
    all_points: Array,
    distance: Array,
    lengths: Array,
    weights: Array,
) -> None:
    """The rays; the distance at which the bones look their usual size; and each bone's length at that distance."""
    for frame in range(len(lenses)):
        points = all_points[frame]
        found = landmarks[frame]
        for point in range(POINTS):
            pair = marks.HIP if point == HIPS else marks.SHOULDER if point == SHOULDERS else (point, point)
            put_vector_at(points[point], _RAY, _ray(_middle(found, pair, PIXELS), lenses[frame]))
            put_vector_at(points[point], _GUESS, _middle(found, pair, METRES))
            points[point, _IN_PICTURE] = min(confidence[frame, pair[0]], confidence[frame, pair[1]]) > LOW_CONFIDENCE
        centre = _middle(points, (HIPS, SHOULDERS), _GUESS)[2]
        far = math.inf
        for _ in range(3):
            metres = angles = 1e-9
            for bone in range(LONG_BONES):
                start = ENDS[bone, 0]
                end = ENDS[bone, 1]
                slant = unit(_between(points, start, end, _GUESS))[2] * _GUESS_GAIN[bone]
                square = math.sqrt(max(1 - slant * slant, 0.01)) if math.isfinite(slant) else 0.1
                angle = length(_between(points, start, end, _RAY))
                apparent = build[bone] * square - 0.7 * angle * (_middle(points, (start, end), _GUESS)[2] - centre)
                # A bone that looks short for the distance is more slanted than the network thinks, as in a crouch.
                shortfall = max(apparent / (far * angle + 1e-9) - 1, 0.0) / _SHORTFALL if far < math.inf else 0.0
                weight = (points[start, _IN_PICTURE] * points[end, _IN_PICTURE] + 0.02) * square**3 / (1 + shortfall**2)
                metres = metres + weight * LENGTHS[bone] * apparent
                angles = angles + weight * LENGTHS[bone] * angle
                lengths[frame, bone, 0] = angle / math.sqrt(square)
                weights[frame, bone] = weight
            distance[frame, 0, 0] = far = max(metres / angles, 0.3)
        for bone in range(LONG_BONES):
            lengths[frame, bone, 0] *= far


@inner
def _ends(points: Array, distance: float, bone: int, step: float) -> tuple[Vector, Vector]:
    """The trunk's three lines turn about their middles, and a limb about its start."""
    start = ENDS[bone, 0]
    end = ENDS[bone, 1]
    farther = step * LENGTHS[bone]
    if bone > HIP_LINE:
        near = length(vector_at(points[start], _PLACE))
    else:
        middle = length(vector_at(points[SHOULDERS if bone == SHOULDER_LINE else HIPS], _PLACE))
        near = (distance if bone == SPINE else middle) - farther / 2
    return scaled(vector_at(points[start], _RAY), near), scaled(vector_at(points[end], _RAY), max(near + farther, 0.05))


@inner
def _misfit(spreads: float) -> float:
    """A heavy-tailed negative log likelihood, since either source can be far out."""
    return 2.5 * math.log1p(spreads * spreads / 4)


@kernel
def _weigh(
    all_points: Array,
    distance: Array,
    build: Array,
    lengths: Array,
    swapped: NDArray[np.int64],
    first: int,
    evidence: Array,
) -> None:
    for frame in range(len(all_points)):
        points = all_points[frame]
        view = unit(_middle(points, (HIPS, SHOULDERS), _RAY))
        spine = _between(points, HIPS, SHOULDERS, _PLACE)
        forward = cross(_between(points, marks.SHOULDER[1], marks.SHOULDER[0], _PLACE), spine)
        forward = scaled(forward, 1 / (length(forward) + 1e-9))
        for bone in range(first, first + evidence.shape[1]):
            start = ENDS[bone, 0]
            end = ENDS[bone, 1]
            guessed = _between(points, start, end, _GUESS)
            guess = _GUESS_GAIN[bone] * math.atan2(guessed[2], math.hypot(guessed[0], guessed[1]))
            spread = _GUESS_SPREAD[bone] * (3.0 if swapped[frame] else 1.0)
            usual = build[bone] + _OWN_BUILD[bone] * (lengths[frame, bone, 0] - build[bone])
            for index in range(len(_STEPS)):
                near, far = _ends(points, distance[frame, 0, 0], bone, _STEPS[index])
                line = subtract(far, near)
                size = length(line) + 1e-9
                slant = _STEPS[index]
                misfit = 0.0
                if points[start, _IN_PICTURE] and points[end, _IN_PICTURE]:
                    # A bone that looks long is more often a tall person than a wrong depth.
                    stretch = (size / usual - 1) / (2.0 if size > usual else 1.0)
                    slant = dot(line, view) / size
                    misfit = _misfit(stretch / _LENGTH_SPREAD[bone])
                misfit += _misfit((math.asin(slant) - guess) / spread)
                ahead = dot(line, forward) / size
                # The pull backwards is for a hanging limb: it must not turn a reach forwards into one behind.
                ahead = min(max(ahead, -_HANGING[0]), _HANGING[1]) if _FORWARD[bone] < 0 else ahead
                evidence[frame, bone - first, index] = _FORWARD[bone] * ahead - misfit


@kernel
def _settle(all_points: Array, distance: Array, first: int, evidence: Array) -> None:
    for frame in range(len(all_points)):
        points = all_points[frame]
        for bone in range(first, first + evidence.shape[1]):
            total = steps = 0.0
            for index in range(len(_STEPS)):
                chance = math.exp(evidence[frame, bone - first, index])
                total = total + chance
                steps = steps + chance * _STEPS[index]
            near, far = _ends(points, distance[frame, 0, 0], bone, steps / total)
            put_vector_at(points[ENDS[bone, 0]], _PLACE, near)
            put_vector_at(points[ENDS[bone, 1]], _PLACE, far)


@inner
def _short_bone(start: Vector, end: Vector, lens: Array) -> Vector:
    """Between two pixel landmarks. It is too short for its length to say anything of depth."""
    ray = _ray(start, lens)
    line = subtract(end, start)
    across = subtract((line[0], line[1], 0.0), scaled(ray, ray[0] * line[0] + ray[1] * line[1]))
    return add(across, scaled(ray, PIXEL_DEPTH_SCALE * line[2]))


@kernel
def _directions(all_points: Array, landmarks: Array, lenses: Array, directions: Array) -> None:
    for frame in range(len(all_points)):
        found = landmarks[frame]
        out = directions[frame]
        lens = lenses[frame]
        for bone in range(LONG_BONES):
            put_vector_at(out[bone], 0, _between(all_points[frame], ENDS[bone, 0], ENDS[bone, 1], _PLACE))
        for row in range(BONES - LONG_BONES):
            start = _middle(found, (SHORT_ENDS[row, 0], SHORT_ENDS[row, 1]), PIXELS)
            end = _middle(found, (SHORT_ENDS[row, 2], SHORT_ENDS[row, 3]), PIXELS)
            put_vector_at(out[LONG_BONES + row], 0, _short_bone(start, end, lens))
        for bone in range(BONES):
            put_vector_at(out[bone], 0, scaled(vector_at(out[bone], 0), 1 / (length(vector_at(out[bone], 0)) + 1e-9)))
