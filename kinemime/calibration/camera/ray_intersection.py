"""Linear triangulation: the point nearest to several rays."""

import numpy as np

from kinemime.common.geometry import Array


def intersect_rays(centres: Array, rays: Array, weights: Array) -> Array:
    """The (..., 3) points nearest to (cameras, ..., 3) unit rays; NaN for those that fewer than two cameras see."""
    across = weights[..., None, None] * (np.eye(3) - rays[..., :, None] * rays[..., None, :])
    pulls = np.einsum("c...ij,cj->...i", across, centres)
    points = np.linalg.solve(across.sum(axis=0) + 1e-9 * np.eye(3), pulls[..., None])[..., 0]
    return np.where((weights > 0).sum(axis=0)[..., None] > 1, points, np.nan)
