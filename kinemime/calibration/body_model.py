"""The twelve keypoints of a person that calibration uses, and the proportions of an average body."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion import mannequin
from kinemime.motion.body import SIDES

# The points of a (frames, 12, 3) skeleton. A pair is (left, right).
SKELETON = tuple(f"{side}_{name}" for name in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle") for side in SIDES)
SHOULDERS, ELBOWS, WRISTS, HIPS, KNEES, ANKLES = (slice(first, first + 2) for first in range(0, 12, 2))
MIRROR_ORDER = np.arange(12) ^ 1  # the index of the same point on the other side of the body

# Pairs of points that keep their distance, and that distance in metres for a person of 1.75 m.
LINKS = np.array([(0, 2), (1, 3), (2, 4), (3, 5), (6, 8), (7, 9), (8, 10), (9, 11), (0, 1), (0, 6), (1, 7)])
LINK_LENGTHS = np.array([0.28, 0.28, 0.25, 0.25, 0.41, 0.41, 0.41, 0.41, 0.35, 0.52, 0.52])
DEFAULT_HEIGHT = 1.75  # m
ANKLE_TO_SHOULDER = 1.34  # m
# Metres, for a height of 1.75 m. The trunk is from between the hips to between the shoulders.
AVERAGE_BONES = {
    "trunk": mannequin.SHOULDER_HEIGHT,
    "shoulders": 2 * mannequin.SHOULDER_OFFSET,
    "hips": 2 * mannequin.HIP_OFFSET,
    "upper_arm": mannequin.UPPER_ARM,
    "forearm": mannequin.FOREARM,
    "thigh": mannequin.THIGH,
    "shin": mannequin.SHIN,
}


def person_size(skeleton: Array) -> float:
    """The size of a (frames, 12, 3) skeleton in metres, relative to a person of 1.75 m. NaN if no bone is seen."""
    lengths = np.linalg.norm(skeleton[:, LINKS[:, 0]] - skeleton[:, LINKS[:, 1]], axis=2)
    seen = np.isfinite(lengths).any(axis=0)
    return float(np.nanmedian(lengths[:, seen], axis=0).sum() / LINK_LENGTHS[seen].sum()) if seen.any() else np.nan
