"""Makes a scanned or CAD mesh light enough to draw many times a second."""

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.pipeline.rendering.mesh import Mesh

_CREASE = np.cos(np.radians(40))


def decimated(corners: Array, cell: float) -> Mesh:
    """From (triangles, 3, 3) corners, with one vertex in each cube of `cell` metres and sharp edges kept sharp."""
    cubes = np.floor((corners - corners.min(axis=(0, 1))) / cell).astype(np.int64)
    _, clusters = np.unique(cubes @ np.array([1, 1 << 21, 1 << 42]), return_inverse=True)
    clusters = clusters.reshape(-1, 3)
    vertices = _best_points(corners, clusters, cell)
    triangles = clusters[(clusters != np.roll(clusters, 1, axis=1)).all(axis=1)]
    return _creased(vertices, triangles)


def _totals(groups: NDArray[np.int64], values: Array) -> Array:
    return np.stack([np.bincount(groups, column) for column in values.T], axis=1, dtype=np.float64)


def _area_vectors(corners: Array) -> Array:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _best_points(corners: Array, clusters: NDArray[np.int64], cell: float) -> Array:
    """For each cluster, the point nearest the planes of its triangles, which lies on their corner or edge."""
    groups = clusters.ravel()
    points = corners.reshape(-1, 3)
    means = _totals(groups, points) / np.bincount(groups)[:, None]
    areas = _area_vectors(corners)
    planes = np.repeat(areas / np.sqrt(np.linalg.norm(areas, axis=1, keepdims=True) + 1e-30), 3, axis=0)
    stiffness = _totals(groups, (planes[:, :, None] * planes[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    pull = _totals(groups, planes * np.einsum("ij,ij->i", planes, points - means[groups])[:, None])
    stiffness += np.eye(3) * (0.01 * np.trace(stiffness, axis1=1, axis2=2) + 1e-30)[:, None, None]
    return means + np.clip(np.linalg.solve(stiffness, pull[..., None])[..., 0], -cell, cell)


def _creased(vertices: Array, triangles: NDArray[np.int64]) -> Mesh:
    """A corner is shaded with the faces at its vertex that lean less than the crease angle from its own."""
    areas = np.repeat(_area_vectors(vertices[triangles]), 3, axis=0)
    own = areas / (np.linalg.norm(areas, axis=1, keepdims=True) + 1e-30)
    at = triangles.ravel()
    weights = np.linalg.norm(areas, axis=1)
    groups = np.zeros(len(at), np.int64)
    left = np.argsort(weights)
    # Each round, the largest face left at a vertex gathers those that are like it.
    for turn in range(1, 6):
        largest = np.zeros(len(vertices), np.int64)
        largest[at[left]] = left
        alike = np.einsum("ij,ij->i", own[left], own[largest[at[left]]]) > _CREASE
        groups[left[alike]] = turn
        left = left[~alike]
    kept, corners = np.unique(at * 6 + groups, return_inverse=True)
    return Mesh.smooth(vertices[kept // 6], corners.reshape(-1, 3))
