"""What the body network says of a picture, before any cleaning."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner
from kinemime.pipeline.tracking.networks.roi import Region

# MediaPipe's numbering. A pair is (left, right), as the performer has them.
COUNT = 33
NOSE = 0
EAR = (7, 8)
SHOULDER, ELBOW, WRIST, PINKY, INDEX, THUMB, HIP, KNEE, ANKLE, HEEL, TOE = ((n, n + 1) for n in range(11, COUNT, 2))
SKELETON = np.array([*SHOULDER, *ELBOW, *WRIST, *HIP, *KNEE, *ANKLE])  # as calibration orders them
OTHER_SIDE = np.array([0, 4, 5, 6, 1, 2, 3, *(n + 1 if n % 2 else n - 1 for n in range(7, COUNT))])

# The columns of a picture's (33, 8) landmarks. The axes are right, down and away.
PIXELS = 0  # three columns: the place in the picture, and the depth from the hips on the same scale
METRES = 3  # three columns, from the hips
VISIBILITY = 6  # the chance that the point is in the picture and not hidden
SHARPNESS = 7  # the height of the point's peak in the heatmap, from 0 to 1
COLUMNS = 8

PIXEL_DEPTH_SCALE = 0.35  # the network overstates the depths of the pixel landmarks about threefold


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Someone in one frame."""

    time: float
    size: tuple[int, int]  # the picture's width and height
    landmarks: Array  # (33, 8)
    performer: int = 0  # the same number for as long as it is the same person
    confirmed: bool = True  # false while it may yet prove to be no person
    hands: Array | None = None  # (2, 21, 3) pixels, NaN for a hand that was looked for and not found
    region: Region | None = None  # round the body, from a tracker that can look there again


def stacked(detections: Sequence[Landmarks]) -> tuple[Array, Array, Array]:
    """The (frames,) times, (frames, 2) picture sizes and (frames, 33, 8) landmarks."""
    return (
        np.array([found.time for found in detections]),
        np.array([found.size for found in detections], np.float64),
        np.array([found.landmarks for found in detections], np.float64),
    )


@inner
def edge_distance(point: Array, size: Array) -> float:
    """How far inside an image of this (width, height) a landmark lies, in its shorter sides. Negative outside it."""
    x, y = point[PIXELS], point[PIXELS + 1]
    return min(x, y, size[0] - x, size[1] - y) / min(size[0], size[1])
