"""The body network's raw output for one frame: MediaPipe's 33 landmarks, with eight columns each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner
from kinemime.pipeline.tracking.networks.roi import Region

# MediaPipe's numbering. A pair is the performer's own (left, right).
COUNT = 33
NOSE = 0
EAR = (7, 8)
SHOULDER, ELBOW, WRIST, PINKY, INDEX, THUMB, HIP, KNEE, ANKLE, HEEL, TOE = ((n, n + 1) for n in range(11, COUNT, 2))
SKELETON = np.array([*SHOULDER, *ELBOW, *WRIST, *HIP, *KNEE, *ANKLE])  # as calibration orders them
OTHER_SIDE = np.array([0, 4, 5, 6, 1, 2, 3, *(n + 1 if n % 2 else n - 1 for n in range(7, COUNT))])

# The columns of the (33, 8) landmarks. The camera's axes are right, down and away.
PIXELS = 0  # three columns: the position in the image, and the depth from the hips on the same scale
METRES = 3  # three columns, from the hips
VISIBILITY = 6  # the probability that the point is in the image and not occluded
SHARPNESS = 7  # the height of the point's peak in the heatmap, from 0 to 1
COLUMNS = 8

PIXEL_DEPTH_SCALE = 0.35  # the network overstates the depths of the pixel landmarks about threefold


@dataclass(frozen=True, eq=False)
class Landmarks:
    """One person's detection in one frame."""

    time: float  # seconds
    size: tuple[int, int]  # the image's width and height
    landmarks: Array  # (33, 8)
    performer: int = 0  # the same number for as long as it is the same person
    confirmed: bool = True  # false while the detection is tentative, and may be a false positive
    hands: Array | None = None  # (2, 21, 3) pixels, NaN for a hand that was looked for and not found
    region: Region | None = None  # around the body; None from a backend that cannot refine skipped frames


def stacked(detections: Sequence[Landmarks]) -> tuple[Array, Array, Array]:
    """The (frames,) times, (frames, 2) image sizes and (frames, 33, 8) landmarks."""
    return (
        np.array([detection.time for detection in detections]),
        np.array([detection.size for detection in detections], np.float64),
        np.array([detection.landmarks for detection in detections], np.float64),
    )


@inner
def edge_distance(point: Array, size: Array) -> float:
    """How far inside an image of this (width, height) a landmark lies, in its shorter sides. Negative outside it."""
    x, y = point[PIXELS], point[PIXELS + 1]
    return min(x, y, size[0] - x, size[1] - y) / min(size[0], size[1])
