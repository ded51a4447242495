"""The body that best fits several cameras' rays.

Rays alone follow every slip of the network, and say nothing of a joint that one camera sees. So all joints are solved
together, by least squares: each is drawn to its rays by their confidence, and each bone to its usual length, to where
it lately pointed, and weakly to each camera's own guess. Over a few rounds, whatever disagrees counts for less.
"""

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
_HALVES = {HIPS: marks.HIP, SHOULDERS: marks.SHOULDER}
# Each long bone is this sum of the points.
BONES_OF_POINTS = np.array(
    [
        np.mean([np.equal(SKELETON, point) for point in _HALVES.get(end, [end])], axis=0)
        - np.mean([np.equal(SKELETON, point) for point in _HALVES.get(start, [start])], axis=0)
        for start, end in ENDS.tolist()
    ]
)
_TWINS = np.array([0, 1, 2, 4, 3, 6, 5, 8, 7, 10, 9])

# Spreads, in metres. A clear point's is for shoulders, elbows, wrists, hips, knees and ankles.
_CLEAR = 0.85
_RAY_SPREAD = np.repeat([0.02, 0.02, 0.02, 0.03, 0.02, 0.02], 2)
# For the trunk's three lines, and for the limbs:
_GUESS_SPREAD = np.repeat([0.2, 0.5], (3, 8)) * LENGTHS
_LENGTH_SPREAD, _PAST_SPREAD = np.repeat([(0.03, 0.012), (0.03, 0.06)], (3, 8), axis=1)
_GUESS_ACROSS = 0.3  # of a guess's weight; across the ray it mostly repeats the ray
_SHIFTED = 0.7  # of a view's mean miss, which is put down to its calibration
_ROUNDS = 5
_PAST = np.full(LONG_BONES, 0.06)  # seconds
_BUILD_POOLING = np.full(LONG_BONES, 60.0)  # seconds
_USUAL_BUILD, _MEASURED_BUILD = 0.003, 1.0  # their weights beside a bone that two cameras see well


def ray_weights(landmarks: Array, seen: Array, swapped: NDArray[np.int64]) -> Array:
    """(..., 12) over square metres."""
    sharp, visible = (landmarks[..., SKELETON, column].clip(0.1) for column in (SHARPNESS, VISIBILITY))
    doubt = np.where(swapped & 1, 1.5, 1.0)[..., None] * np.where(seen[..., SKELETON] > LOW_CONFIDENCE, 1.0, 3.0)
    return (seen[..., SKELETON] > 0) / (_RAY_SPREAD * doubt * (_CLEAR / sharp) ** 2 / visible**0.2) ** 2


def triangulate(
    time: Array, centres: Array, rays: Array, weights: Array, guesses: Array, build: Array | None, smoother: Smoother
) -> tuple[Array, Array, Array]:
    """The (frames, 12, 3) points; each long bone's (frames, 11) length, and how well it is seen, from 0 to about 1.

    `rays` (frames, cameras, 12, 3) and the `guesses` of the long bones' directions are in the world's axes.
    """
    frames = len(time)
    usual = LENGTHS if build is None else build
    points = np.zeros((frames, _POINTS, 3))
    bones = np.zeros((frames, LONG_BONES, 3))
    lengths = np.tile(usual, (frames, 1))
    past = bones.copy()
    clarity = np.empty((frames, LONG_BONES))
    scratch = np.empty((3 * _POINTS + 1, 3 * _POINTS))
    trusted = np.empty((len(centres), _POINTS))
    for turn in range(_ROUNDS):
        _improve(turn > 0, centres, rays, weights, guesses, lengths, past, scratch, trusted, points, bones, clarity)
        past = smoother.mean(f"past {turn}", time, bones, clarity + 0.003, _PAST)
        prior = _USUAL_BUILD if build is None else _MEASURED_BUILD
        summed = np.linalg.norm(bones, axis=2) * clarity + prior * usual
        weight = clarity + clarity[:, _TWINS] + 2 * prior
        measured = np.ascontiguousarray((summed + summed[:, _TWINS]) / weight)[..., None]
        lengths = smoother.mean(f"build {turn}", time, measured, np.ascontiguousarray(weight), _BUILD_POOLING)[..., 0]
    return points, lengths, clarity


@inner
def _miss(point: Vector, centre: Vector, ray: Vector) -> Vector:
    away = subtract(point, centre)
    return subtract(away, scaled(ray, dot(away, ray)))


@inner
def _believed(square_spreads: float, limit: float) -> float:
    return 1 / (1 + square_spreads / (limit * limit))


@inner
def _pull(system: Array, shares: Array, goal: Vector, axis: Vector, along: float, across: float) -> None:
    """Draws a sum of points to a goal, with one weight along an axis and another across. The last row is the pull."""
    force = add(scaled(goal, across), scaled(axis, (along - across) * dot(axis, goal)))
    for one in range(_POINTS):
        for i in range(3 if shares[one] else 0):
            system[3 * _POINTS, 3 * one + i] += shares[one] * force[i]
            for other in range(one + 1):
                for j in range(3 if shares[other] else 0):
                    stiffness = (along - across) * axis[i] * axis[j] + (across if i == j else 0.0)
                    system[3 * one + i, 3 * other + j] += shares[one] * shares[other] * stiffness


@inner
def _solve(system: Array, points: Array) -> None:
    """Solve the normal equations, whose right-hand side is the last row of `system`."""
    size = system.shape[1]
    cholesky_factorize(system, size, 1e-9)
    cholesky_solve(system, size, system[size])
    for column in range(size):
        points[column // 3, column % 3] = system[size, column]


_ALONE = np.eye(_POINTS)


@inner
def _pull_to_rays(
    system: Array, has_start: bool, centre: Vector, rays: Array, weights: Array, points: Array, trusted: Array
) -> None:
    total = 1e-9
    shift = (0.0, 0.0, 0.0)
    for point in range(_POINTS if has_start else 0):
        miss = _miss(vector_at(points[point], 0), centre, vector_at(rays[point], 0))
        weight = weights[point] * _believed(dot(miss, miss) * weights[point], 2.0)
        total = total + weight
        shift = add(shift, scaled(miss, weight))
    centre = add(centre, scaled(shift, _SHIFTED / total))
    for point in range(_POINTS):
        ray = vector_at(rays[point], 0)
        miss = _miss(vector_at(points[point], 0), centre, ray)
        trusted[point] = weights[point] * (_believed(dot(miss, miss) * weights[point], 1.0) if has_start else 1.0)
        _pull(system, _ALONE[point], centre, ray, 1e-6, trusted[point] + 1e-6)


@inner
def _second_best(trusted: Array, point: int) -> float:
    """A point's depth is as well known as the second-best ray to it."""
    best = second = 0.0
    for camera in range(len(trusted)):
        second = max(second, min(best, trusted[camera, point]))
        best = max(best, trusted[camera, point])
    return second * _RAY_SPREAD[point] ** 2


@kernel
def _improve(
    has_start: bool,
    centres: Array,
    rays: Array,
    weights: Array,
    guesses: Array,
    lengths: Array,
    past: Array,
    system: Array,
    trusted: Array,
    points: Array,
    bones: Array,
    clarity: Array,
) -> None:
    for frame in range(len(points)):
        system.fill(0.0)
        for camera in range(len(centres)):
            centre = vector_at(centres[camera], 0)
            own = rays[frame, camera]
            _pull_to_rays(system, has_start, centre, own, weights[frame, camera], points[frame], trusted[camera])
        for bone in range(LONG_BONES):
            shares = BONES_OF_POINTS[bone]
            line = vector_at(bones[frame, bone], 0)
            metres = lengths[frame, bone]
            doubt = 0.0
            for point in range(_POINTS):
                doubt += abs(shares[point]) / (_second_best(trusted, point) + 1e-9)
            clarity[frame, bone] = 2 / doubt
            for camera in range(len(centres)):
                seen = 0.0
                view = (0.0, 0.0, 0.0)
                in_view = 0.0
                for point in range(_POINTS):
                    in_view = max(in_view, weights[frame, camera, point])
                    seen += abs(shares[point]) * weights[frame, camera, point] * _RAY_SPREAD[point] ** 2 / 2
                    view = add(view, scaled(vector_at(rays[frame, camera, point], 0), abs(shares[point])))
                guess = scaled(vector_at(guesses[frame, camera, bone], 0), metres)
                weight = (seen / (seen + 0.3) + (0.01 if in_view else 1e-6)) / _GUESS_SPREAD[bone] ** 2
                off = length(subtract(line, guess)) / _GUESS_SPREAD[bone] if has_start else 0.0
                weight *= _believed(off * off, 1.5)
                _pull(system, shares, guess, scaled(view, 1 / (length(view) + 1e-9)), weight, _GUESS_ACROSS * weight)
            if has_start:
                size = length(line) + 1e-9
                lately = vector_at(past[frame, bone], 0)
                weight = _believed(((size - metres) / _LENGTH_SPREAD[bone]) ** 2, 2.0) / _LENGTH_SPREAD[bone] ** 2
                weight *= clarity[frame, bone] / (clarity[frame, bone] + 0.01)
                _pull(system, shares, scaled(line, metres / size), scaled(line, 1 / size), weight, 0.0)
                off = length(subtract(line, lately)) / _PAST_SPREAD[bone]
                weight = _believed(off * off, 1.5) / _PAST_SPREAD[bone] ** 2
                _pull(system, shares, lately, line, weight, weight)
        _solve(system, points[frame])
        for bone in range(LONG_BONES):
            line = (0.0, 0.0, 0.0)
            for point in range(_POINTS):
                line = add(line, scaled(vector_at(points[frame, point], 0), BONES_OF_POINTS[bone, point]))
            put_vector_at(bones[frame, bone], 0, line)
