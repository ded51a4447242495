"""MediaPipe's person detector and body network on onnxruntime."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, add, from_rotation_vector, put_vector_at, rotate, scaled
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.tracking.networks.gpu import fastest_session
from kinemime.pipeline.tracking.networks.landmarks import COLUMNS, COUNT, METRES, PIXELS, SHARPNESS, VISIBILITY
from kinemime.pipeline.tracking.networks.model_files import BODY, DETECTOR
from kinemime.pipeline.tracking.networks.roi import Region

Floats = NDArray[np.float32]

_MARGIN = 1.25  # the region's side over the diameter of the circle round the body, as in training
_MIN_SCORE = 0.3  # low, since the body network checks each candidate
_DETECTOR_PIXELS = 224
_BODY_PIXELS = 256


class Detector:
    """Detects people by their heads, and estimates the region of each whole body."""

    def __init__(self, threads: int) -> None:
        self._session = fastest_session(DETECTOR, threads)
        self._anchors = np.array(
            [
                ((column + 0.5) / cells, (row + 0.5) / cells)
                for cells, per_cell in ((28, 2), (14, 2), (7, 6))
                for row in range(cells)
                for column in range(cells)
                for _ in range(per_cell)
            ]
        )

    def detect(self, image: NDArray[np.uint8], window: Region) -> list[Region]:
        """The regions of the people in this window of a BGR image, by weighted non-maximum suppression, best first."""
        cropped = window.crop(image, _DETECTOR_PIXELS, cv2.BORDER_CONSTANT)
        boxes, logits = self._session.run(None, {"picture": cropped[None]})
        scores = 0.5 + 0.5 * np.tanh(0.5 * logits.ravel().astype(np.float64))  # a sigmoid that cannot overflow
        candidates = np.flatnonzero(scores > _MIN_SCORE)
        # Each row: the head's centre and its size, then the body circle's centre and top.
        rows = boxes[0, candidates, :8].reshape(-1, 4, 2) / _DETECTOR_PIXELS
        rows[:, (0, 2, 3)] += self._anchors[candidates, None]
        scores = scores[candidates]
        people = []
        while len(scores):
            best = rows[scores.argmax()]
            overlapping = np.abs(rows[:, 0] - best[0]).max(axis=1) <= 0.5 * abs(best[1, 0])
            centre, top = window.to_image(np.average(rows[overlapping, 2:], axis=0, weights=scores[overlapping]))
            people.append(Region.around(centre, top, _MARGIN))
            rows = rows[~overlapping]
            scores = scores[~overlapping]
        return people


@dataclass(frozen=True, eq=False)
class BodyEstimate:
    landmarks: Array  # (33, 8)
    presence: float  # the probability that the region holds a person
    region: Region  # the region of interest for the next frame


class BodyNetwork:
    """Estimates the landmarks of the person in a region of a BGR image."""

    def __init__(self, threads: int) -> None:
        self._session = fastest_session(BODY, threads)

    def estimate(self, image: NDArray[np.uint8], region: Region) -> BodyEstimate:
        pixels = _BODY_PIXELS - 2 * BODY.border
        cropped = replace(region, size=region.size * pixels / _BODY_PIXELS).crop(image, pixels)
        rows, presence, heatmap, metres = self._session.run(None, {"picture": cropped[None]})
        points = np.empty((COUNT + 2, COLUMNS))  # the last two are the centre and top of the circle round the body
        _decode(rows[0], metres[0], heatmap[0], (region.x, region.y, region.size, region.angle), points)
        return BodyEstimate(points[:COUNT], presence.item(), Region.around(points[COUNT], points[COUNT + 1], _MARGIN))


@kernel
def _decode(
    rows: Floats, metres: Floats, heatmap: Floats, region: tuple[float, float, float, float], points: Array
) -> None:
    """Fills `points` from the network's outputs, mapped from the region to the whole image."""
    x, y, size, angle = region
    rotation = from_rotation_vector((0.0, 0.0, angle))
    for index in range(len(points)):
        across, down, peak = _refine_peak(
            heatmap[index], rows[5 * index] / _BODY_PIXELS, rows[5 * index + 1] / _BODY_PIXELS
        )
        from_centre = rotate(rotation, (across - 0.5, down - 0.5, rows[5 * index + 2] / _BODY_PIXELS))
        put_vector_at(points[index], PIXELS, add(scaled(from_centre, size), (x, y, 0.0)))
        put_vector_at(
            points[index], METRES, rotate(rotation, (metres[3 * index], metres[3 * index + 1], metres[3 * index + 2]))
        )
        points[index, VISIBILITY] = 1 / (1 + math.exp(-rows[5 * index + 3]))
        points[index, SHARPNESS] = peak


@inner
def _refine_peak(heatmap: Floats, across: float, down: float) -> tuple[float, float, float]:
    """The heatmap's centroid near a position, both in fractions, and its peak. Under 0.5, the position is kept."""
    if not (0 <= across < 1 and 0 <= down < 1):
        return across, down, 0.0
    cells = 2 * len(heatmap)
    column = int(across * cells)
    row = int(down * cells)
    total = 0.0
    columns = 0.0
    rows = 0.0
    peak = 0.0
    for y in range(max(row - 3, 0), min(row + 4, cells)):
        for x in range(max(column - 3, 0), min(column + 4, cells)):
            heat = 1 / (1 + math.exp(-_upsampled(heatmap, y, x)))
            total = total + heat
            columns = columns + heat * x
            rows = rows + heat * y
            peak = max(peak, heat)
    return (columns / total / cells, rows / total / cells, peak) if peak >= 0.5 else (across, down, peak)


@inner
def _upsampled(heatmap: Floats, y: int, x: int) -> float:
    """A cell of the heatmap after bilinear upsampling by two."""
    last = len(heatmap) - 1
    other_y = min(max(y // 2 + 2 * (y % 2) - 1, 0), last)
    other_x = min(max(x // 2 + 2 * (x % 2) - 1, 0), last)
    near = 3 * heatmap[y // 2, x // 2] + heatmap[y // 2, other_x]
    return (3 * near + 3 * heatmap[other_y, x // 2] + heatmap[other_y, other_x]) / 16
