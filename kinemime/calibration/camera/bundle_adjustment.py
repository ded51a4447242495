"""Moves cameras until their rays meet, and the points are as far apart as a board's or a skeleton's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from kinemime.calibration.camera.ray_intersection import intersect_rays
from kinemime.calibration.camera.rig import RigCamera, matrix_from_rodrigues
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array

_FOCAL_SPREAD = 0.2  # of the logarithm of a lens that is only guessed


@dataclass(frozen=True, eq=False)
class Subject:
    """What the cameras saw. Spreads are standard deviations."""

    links: NDArray[np.intp]  # (links, 2) points that keep their distance
    lengths: Array
    own_lengths: float  # from 0, if those are exact, to 1, if only their constancy is known
    length_spread: float
    point_spread: float  # across a ray, at the subject
    independent_frames: float  # what the frames are worth: a tracker makes the same mistake in many
    turn_spread: float  # radians, of the cameras as they are given


@dataclass(frozen=True, eq=False)
class Adjusted:
    cameras: list[RigCamera]
    points: Array  # (frames, points, 3)
    misses: Array  # (cameras, frames, points) pixels, NaN where unseen
    turn_doubts: Array  # (cameras,) radians, against the first
    cost: float


def adjust(cameras: Sequence[RigCamera], pixels: Array, weights: Array, subject: Subject) -> Adjusted:
    """From (cameras, frames, points, 2) pixels. The first camera stays; guessed lenses may zoom."""
    weights = weights * ((weights > 0).sum(axis=0) > 1)
    slopes = np.array([camera.lens.undistort(own) for camera, own in zip(cameras, pixels, strict=True)])
    guessed = np.flatnonzero([camera.lens.is_guess for camera in cameras])
    moves = 6 * (len(cameras) - 1)
    first, second = subject.links.T
    linked = np.sqrt(np.sort(weights, axis=0)[-2][:, subject.links].min(axis=2))
    worth = np.sqrt(min(subject.independent_frames / pixels.shape[1], 1.0))

    def placed(changes: Array) -> tuple[Array, Array, Array, Array]:
        """The cameras' rotations, positions and zooms, and each ray."""
        turns, shifts = np.vstack([np.zeros(6), changes[:moves].reshape(-1, 6)]).reshape(-1, 2, 3).swapaxes(0, 1)
        rotations = np.array(
            [matrix_from_rodrigues(turn) @ camera.rotation for turn, camera in zip(turns, cameras, strict=True)]
        )
        zooms = np.ones(len(cameras))
        zooms[guessed] = np.exp(changes[moves:])
        rays = (slopes / zooms[:, None, None, None]) @ rotations[:, None, :2] + rotations[:, None, None, 2]
        return rotations, np.array([camera.position for camera in cameras]) + shifts, zooms, unit_rows(rays)

    def misfits(changes: Array) -> Array:
        rotations, centres, zooms, rays = placed(changes)
        points = np.nan_to_num(intersect_rays(centres, rays, weights))
        seen = (points - centres[:, None, None]) @ rotations[:, None].swapaxes(2, 3)
        off = (seen[..., :2] / np.maximum(seen[..., 2:], 1e-6) * zooms[:, None, None, None] - slopes) * reach
        lengths = np.linalg.norm(points[:, first] - points[:, second], axis=2)
        usual = (np.minimum(lengths, 2 * subject.lengths) * linked).sum(axis=0) / (linked.sum(axis=0) + 1e-9)
        stretch = lengths - subject.lengths - subject.own_lengths * (usual - subject.lengths)
        turns = changes[:moves].reshape(-1, 6)[:, :3]
        return np.concatenate(
            [
                worth * heavy_tailed(off * np.sqrt(weights)[..., None] / subject.point_spread),
                worth * heavy_tailed(stretch * linked / subject.length_spread),
                turns.ravel() / subject.turn_spread,
                changes[moves:] / _FOCAL_SPREAD,
            ]
        )

    start = np.zeros(moves + len(guessed))
    _, centres, _, rays = placed(start)
    met = intersect_rays(centres, rays, weights)[weights.any(axis=0)]
    middle = np.median(met, axis=0) if len(met) else np.ones(3)
    reach = np.linalg.norm(centres - middle, axis=1)[:, None, None, None]
    solved = least_squares(misfits, start, x_scale="jac", ftol=1e-5, max_nfev=40)
    rotations, centres, zooms, rays = placed(solved.x)
    found = [
        RigCamera(
            camera.name, replace(camera.lens, matrix=camera.lens.matrix * (zoom, zoom, 1)), rotation, -rotation @ centre
        )
        for camera, rotation, centre, zoom in zip(cameras, rotations, centres, zooms, strict=True)
    ]
    points = intersect_rays(centres, rays, weights)
    misses = np.linalg.norm([camera.project(np.nan_to_num(points)) for camera in found] - pixels, axis=3)
    variances = np.linalg.pinv(solved.jac.T @ solved.jac).diagonal()[:moves].reshape(-1, 6)[:, :3].sum(axis=1)
    return Adjusted(
        found, points, np.where(weights > 0, misses, np.nan), np.sqrt(np.append(0.0, variances)), solved.cost
    )


def heavy_tailed(spreads: Array) -> Array:
    """Values whose squares are a heavy-tailed misfit."""
    return (np.sign(spreads) * np.sqrt(4 * np.log1p(spreads**2 / 4))).ravel()
