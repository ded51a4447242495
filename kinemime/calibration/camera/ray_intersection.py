"""Linear triangulation: the point nearest to several rays."""

import numpy as np

from kinemime.common.geometry import Array


def intersect_rays(centres: Array, rays: Array, weights: Array) -> Array:
    """The (..., 3) points nearest to (cameras, ..., 3) unit rays from (cameras, 3) centres, by weighted least squares.

    A point that fewer than two cameras see is NaN.
    """
    projectors = weights[..., None, None] * (np.eye(3) - rays[..., :, None] * rays[..., None, :])
    right_side = np.einsum("c...ij,cj->...i", projectors, centres)
    points = np.linalg.solve(projectors.sum(axis=0) + 1e-9 * np.eye(3), right_side[..., None])[..., 0]
    return np.where((weights > 0).sum(axis=0)[..., None] > 1, points, np.nan)
