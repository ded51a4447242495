"""Bundle adjustment: refines camera poses by robust least squares on reprojection error and known distances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from kinemime.calibration.camera.ray_intersection import intersect_rays
from kinemime.calibration.camera.rig import RigCamera, matrix_from_rodrigues
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array

_LOG_FOCAL_STD = 0.2  # the prior on a focal length that is only a guess


@dataclass(frozen=True, eq=False)
class ScenePriors:
    """What is known of the board or the person that the cameras saw. Lengths are in the world's unit."""

    links: NDArray[np.intp]  # (links, 2): pairs of points that keep their distance
    lengths: Array  # (links,)
    length_freedom: float  # from 0, if `lengths` are exact, to 1, if they are only known to be constant
    length_std: float
    point_std: float  # across a ray, at the scene's distance
    independent_frames: float  # the effective sample size: a tracker repeats its errors in similar frames
    rotation_std: float  # radians, of the initial camera rotations


@dataclass(frozen=True, eq=False)
class BundleResult:
    cameras: list[RigCamera]
    points: Array  # (frames, points, 3), in the world
    reprojection_errors: Array  # (cameras, frames, points) pixels, NaN where unseen
    rotation_stds: Array  # (cameras,) radians, relative to the first camera
    cost: float


class _Geometry(NamedTuple):
    """The cameras and their rays for one value of the unknowns."""

    rotations: Array  # (cameras, 3, 3), from the world to the camera
    centres: Array  # (cameras, 3)
    zooms: Array  # (cameras,): factors on the focal lengths
    rays: Array  # (cameras, frames, points, 3) unit vectors in the world


def bundle_adjust(cameras: Sequence[RigCamera], pixels: Array, weights: Array, priors: ScenePriors) -> BundleResult:
    """Fit the cameras to (cameras, frames, points, 2) pixels, whose weights are 0 where a point is unseen.

    The unknowns are a rotation vector and a shift for each camera but the first, and then the logarithm of a zoom for
    each guessed lens. The points are not unknowns: they are triangulated at each step.
    """
    weights = weights * ((weights > 0).sum(axis=0) > 1)
    observed = np.array([camera.lens.undistort(seen) for camera, seen in zip(cameras, pixels, strict=True)])
    initial_centres = np.array([camera.position for camera in cameras])
    guessed = np.flatnonzero([camera.lens.is_guess for camera in cameras])
    pose_unknowns = 6 * (len(cameras) - 1)
    first, second = priors.links.T
    link_weights = np.sqrt(np.sort(weights, axis=0)[-2][:, priors.links].min(axis=2))
    frame_weight = np.sqrt(min(priors.independent_frames / pixels.shape[1], 1.0))

    def geometry(unknowns: Array) -> _Geometry:
        changes = np.vstack([np.zeros(6), unknowns[:pose_unknowns].reshape(-1, 6)])
        rotations = np.array(
            [
                matrix_from_rodrigues(turn) @ camera.rotation
                for turn, camera in zip(changes[:, :3], cameras, strict=True)
            ]
        )
        zooms = np.ones(len(cameras))
        zooms[guessed] = np.exp(unknowns[pose_unknowns:])
        rays = (observed / zooms[:, None, None, None]) @ rotations[:, None, :2] + rotations[:, None, None, 2]
        return _Geometry(rotations, initial_centres + changes[:, 3:], zooms, unit_rows(rays))

    def residuals(unknowns: Array) -> Array:
        rotations, centres, zooms, rays = geometry(unknowns)
        points = np.nan_to_num(intersect_rays(centres, rays, weights))
        in_camera = (points - centres[:, None, None]) @ rotations[:, None].swapaxes(2, 3)
        projected = in_camera[..., :2] / np.maximum(in_camera[..., 2:], 1e-6) * zooms[:, None, None, None]
        point_errors = (projected - observed) * scene_distances
        lengths = np.linalg.norm(points[:, first] - points[:, second], axis=2)
        capped = np.minimum(lengths, 2 * priors.lengths)
        mean_lengths = (capped * link_weights).sum(axis=0) / (link_weights.sum(axis=0) + 1e-9)
        length_errors = lengths - priors.lengths - priors.length_freedom * (mean_lengths - priors.lengths)
        rotation_changes = unknowns[:pose_unknowns].reshape(-1, 6)[:, :3]
        return np.concatenate(
            [
                frame_weight * cauchy_residuals(point_errors * np.sqrt(weights)[..., None] / priors.point_std),
                frame_weight * cauchy_residuals(length_errors * link_weights / priors.length_std),
                rotation_changes.ravel() / priors.rotation_std,
                unknowns[pose_unknowns:] / _LOG_FOCAL_STD,
            ]
        )

    start = np.zeros(pose_unknowns + len(guessed))
    scene_distances = _scene_distances(geometry(start), weights)[:, None, None, None]
    solution = least_squares(residuals, start, x_scale="jac", ftol=1e-5, max_nfev=40)

    rotations, centres, zooms, rays = geometry(solution.x)
    adjusted = []
    for camera, rotation, centre, zoom in zip(cameras, rotations, centres, zooms, strict=True):
        lens = replace(camera.lens, matrix=camera.lens.matrix * (zoom, zoom, 1))
        adjusted.append(RigCamera(camera.name, lens, rotation, -rotation @ centre))
    points = intersect_rays(centres, rays, weights)
    errors = np.linalg.norm([camera.project(np.nan_to_num(points)) for camera in adjusted] - pixels, axis=3)
    variances = np.linalg.pinv(solution.jac.T @ solution.jac).diagonal()
    rotation_stds = np.sqrt(np.append(0.0, variances[:pose_unknowns].reshape(-1, 6)[:, :3].sum(axis=1)))
    return BundleResult(adjusted, points, np.where(weights > 0, errors, np.nan), rotation_stds, solution.cost)


def cauchy_residuals(errors: Array) -> Array:
    """Flat residuals whose squares are the Cauchy loss of these errors, which are in standard deviations."""
    return (np.sign(errors) * np.sqrt(4 * np.log1p(errors**2 / 4))).ravel()


def _scene_distances(geometry: _Geometry, weights: Array) -> Array:
    """From each camera to the median of the points."""
    points = intersect_rays(geometry.centres, geometry.rays, weights)[weights.any(axis=0)]
    middle = np.median(points, axis=0) if len(points) else np.ones(3)
    return np.linalg.norm(geometry.centres - middle, axis=1)
