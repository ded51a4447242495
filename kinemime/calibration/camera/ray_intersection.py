"""Where several cameras' rays meet, and a person as such points."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion import mannequin as figure
from kinemime.motion.body import SIDES

# The points of a (frames, 12, 3) skeleton. A pair is (left, right).
SKELETON = tuple(f"{side}_{name}" for name in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle") for side in SIDES)
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = (slice(first, first + 2) for first in range(0, 12, 2))
ACROSS = np.arange(12) ^ 1  # each point's twin on the other side

# Pairs of points that keep their distance, and that distance in a person of 1.75 m.
LINKS = np.array([(0, 2), (1, 3), (2, 4), (3, 5), (6, 8), (7, 9), (8, 10), (9, 11), (0, 1), (0, 6), (1, 7)])
LINK_METRES = np.array([0.28, 0.28, 0.25, 0.25, 0.41, 0.41, 0.41, 0.41, 0.35, 0.52, 0.52])
USUAL_HEIGHT = 1.75
ANKLE_TO_SHOULDER = 1.34
# Metres, for a height of 1.75 m. The trunk is from between the hips to between the shoulders.
AVERAGE_BONES = {
    "trunk": figure.SHOULDER_HEIGHT,
    "shoulders": 2 * figure.SHOULDER_OFFSET,
    "hips": 2 * figure.HIP_OFFSET,
    "upper_arm": figure.UPPER_ARM,
    "forearm": figure.FOREARM,
    "thigh": figure.THIGH,
    "shin": figure.SHIN,
}


def meeting_points(centres: Array, rays: Array, weights: Array) -> Array:
    """The (..., 3) points nearest to (cameras, ..., 3) unit rays; NaN for those that fewer than two cameras see."""
    across = weights[..., None, None] * (np.eye(3) - rays[..., :, None] * rays[..., None, :])
    pulls = np.einsum("c...ij,cj->...i", across, centres)
    points = np.linalg.solve(across.sum(axis=0) + 1e-9 * np.eye(3), pulls[..., None])[..., 0]
    return np.where((weights > 0).sum(axis=0)[..., None] > 1, points, np.nan)


def person_size(skeleton: Array) -> float:
    """Over that of a person of 1.75 m, if the points are in metres. NaN if no bone is seen."""
    lengths = np.linalg.norm(skeleton[:, LINKS[:, 0]] - skeleton[:, LINKS[:, 1]], axis=2)
    seen = np.isfinite(lengths).any(axis=0)
    return float(np.nanmedian(lengths[:, seen], axis=0).sum() / LINK_METRES[seen].sum()) if seen.any() else np.nan
