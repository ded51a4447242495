"""Decimates a scanned or CAD mesh by vertex clustering with quadric errors, so that it is quick to draw."""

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
    vertices = _quadric_minima(corners, clusters, cell)
    triangles = clusters[(clusters != np.roll(clusters, 1, axis=1)).all(axis=1)]
    return _with_crease_normals(vertices, triangles)


def _totals(groups: NDArray[np.int64], values: Array) -> Array:
    return np.stack([np.bincount(groups, column) for column in values.T], axis=1, dtype=np.float64)


def _area_vectors(corners: Array) -> Array:
    return np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])


def _quadric_minima(corners: Array, clusters: NDArray[np.int64], cell: float) -> Array:
    """For each cluster, the point nearest the planes of its triangles, which keeps corners and edges."""
    groups = clusters.ravel()
    points = corners.reshape(-1, 3)
    means = _totals(groups, points) / np.bincount(groups)[:, None]
    areas = _area_vectors(corners)
    planes = np.repeat(areas / np.sqrt(np.linalg.norm(areas, axis=1, keepdims=True) + 1e-30), 3, axis=0)
    quadrics = _totals(groups, (planes[:, :, None] * planes[:, None]).reshape(-1, 9)).reshape(-1, 3, 3)
    gradients = _totals(groups, planes * np.einsum("ij,ij->i", planes, points - means[groups])[:, None])
    quadrics += np.eye(3) * (0.01 * np.trace(quadrics, axis1=1, axis2=2) + 1e-30)[:, None, None]
    return means + np.clip(np.linalg.solve(quadrics, gradients[..., None])[..., 0], -cell, cell)


def _with_crease_normals(vertices: Array, triangles: NDArray[np.int64]) -> Mesh:
    """A corner is shaded with the faces at its vertex that lean less than the crease angle from its own."""
    areas = np.repeat(_area_vectors(vertices[triangles]), 3, axis=0)
    own = areas / (np.linalg.norm(areas, axis=1, keepdims=True) + 1e-30)
    at = triangles.ravel()
    weights = np.linalg.norm(areas, axis=1)
    groups = np.zeros(len(at), np.int64)
    remaining = np.argsort(weights)
    # In each pass, the largest remaining face at a vertex groups those that are nearly parallel to it.
    for group in range(1, 6):
        largest = np.zeros(len(vertices), np.int64)
        largest[at[remaining]] = remaining
        alike = np.einsum("ij,ij->i", own[remaining], own[largest[at[remaining]]]) > _CREASE
        groups[remaining[alike]] = group
        remaining = remaining[~alike]
    kept, corners = np.unique(at * 6 + groups, return_inverse=True)
    return Mesh.smooth(vertices[kept // 6], corners.reshape(-1, 3))
