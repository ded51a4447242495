"""MediaPipe's person detector and body network on onnxruntime."""

import math
import os
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.motion.compiled import kernel
from kinemime.motion.geometry import Array
from kinemime.pipeline.tracking.landmarks import COUNT, OTHER_SIDE, Landmarks
from kinemime.pipeline.tracking.models import BODY, DETECTOR, Model, converted_model
from kinemime.pipeline.tracking.region import Region

_MARGIN = 1.25  # of the region over the circle round the body, as the network was trained
_DETECTOR_PIXELS, _BODY_PIXELS = 224, 256


def open_session(model: Model, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # A spinning thread would take the core that control or decoding needs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(converted_model(model), options, providers=["CPUExecutionProvider"])


def sigmoid(logits: NDArray) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits.astype(np.float64))


@dataclass(frozen=True)
class Detection:
    region: Region
    score: float


class Detector:
    """Finds people by their heads, and guesses the region of each whole body."""

    def __init__(self, threads: int) -> None:
        self._session = open_session(DETECTOR, threads)
        self._anchors = np.array(
            [
                ((column + 0.5) / cells, (row + 0.5) / cells)
                for cells, per_cell in ((28, 2), (14, 2), (7, 6))
                for row in range(cells)
                for column in range(cells)
                for _ in range(per_cell)
            ]
        )

    def detect(self, image: NDArray[np.uint8], view: Region, min_score: float) -> list[Detection]:
        """The people in that part of the picture, the surest first."""
        picture = view.cut(image, _DETECTOR_PIXELS, cv2.BORDER_CONSTANT)
        boxes, logits = self._session.run(None, {"picture": picture[None]})
        scores = sigmoid(logits.ravel())
        found = np.flatnonzero(scores > min_score)
        # Each row: the head's centre and its size, then the body circle's centre and top.
        rows = boxes[0, found, :8].reshape(-1, 4, 2) / _DETECTOR_PIXELS
        rows[:, (0, 2, 3)] += self._anchors[found, None]
        scores, people = scores[found], []
        while len(scores):
            best = rows[scores.argmax()]
            same = np.abs(rows[:, 0] - best[0]).max(axis=1) <= 0.5 * abs(best[1, 0])
            centre, top = view.to_picture(np.average(rows[same, 2:], axis=0, weights=scores[same]))
            people.append(Detection(Region.around(centre, top, _MARGIN), float(scores.max())))
            rows, scores = rows[~same], scores[~same]
        return people


@dataclass(frozen=True, eq=False)
class Reading:
    landmarks: Landmarks
    presence: float  # the chance that the region holds a person
    sharpness: Array  # (33,) the height of each point's peak in the heatmap, from 0 to 1
    region: Region  # where to look next


class BodyNetwork:
    def __init__(self, threads: int) -> None:
        self._session = open_session(BODY, threads)

    def read(self, image: NDArray[np.uint8], region: Region) -> Reading:
        rows, presence, heatmap, metres = self._session.run(None, {"picture": region.cut(image, _BODY_PIXELS)[None]})
        rows = rows.reshape(-1, 5)[: COUNT + 2]
        points, sharpness = rows[:, :3].astype(np.float64) / _BODY_PIXELS, np.empty(COUNT + 2)
        _move_to_peaks(points, heatmap[0], sharpness)
        points[:, :2] = region.to_picture(points[:, :2])
        points[:, 2] *= region.size
        metres = metres.reshape(-1, 3)[:COUNT].astype(np.float64)
        metres[:, :2] = metres[:, :2] @ region.axes
        order = OTHER_SIDE if region.mirrored else slice(COUNT)
        landmarks = Landmarks(points[order], metres[order], sigmoid(rows[order, 3]))
        return Reading(
            landmarks, presence.item(), sharpness[order], Region.around(points[COUNT], points[COUNT + 1], _MARGIN)
        )


@kernel
def _move_to_peaks(points: Array, heatmap: NDArray[np.float32], peaks: Array) -> None:
    """Moves each point to the centre of the heat around it, where there is a clear peak."""
    cells = heatmap.shape[1]
    for point in range(len(points)):
        peaks[point] = 0.0
        if not (0 <= points[point, 0] < 1 and 0 <= points[point, 1] < 1):
            continue
        column, row = int(points[point, 0] * cells), int(points[point, 1] * cells)
        total = across = down = 0.0
        for y in range(max(row - 3, 0), min(row + 4, cells)):
            for x in range(max(column - 3, 0), min(column + 4, cells)):
                heat = 1 / (1 + math.exp(-heatmap[point, y, x]))
                total, across, down = total + heat, across + heat * x, down + heat * y
                peaks[point] = max(peaks[point], heat)
        if peaks[point] >= 0.5:
            points[point, 0], points[point, 1] = across / total / cells, down / total / cells
