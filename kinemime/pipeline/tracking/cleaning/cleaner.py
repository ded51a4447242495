"""Runs the cleaning stages on one performer's landmarks. Live is causal; offline also smooths backwards in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinemime.calibration.camera.lens import DEFAULT_FOCAL_LENGTH
from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.cleaning.body_assembly import assemble
from kinemime.pipeline.tracking.cleaning.bones import AVERAGE_LENGTHS
from kinemime.pipeline.tracking.cleaning.camera_view import View, ViewBuilder
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.finger_filter import finger_shapes, with_fingers
from kinemime.pipeline.tracking.cleaning.jitter_filter import filter_jitter
from kinemime.pipeline.tracking.cleaning.lifter import Lifter
from kinemime.pipeline.tracking.cleaning.priors import Priors, body_scale
from kinemime.pipeline.tracking.cleaning.upright import stand_upright
from kinemime.pipeline.tracking.networks.landmarks import Landmarks

_CHUNK = 10_000  # frames that are cleaned at once, to bound the memory
_OVERLAP = 4000  # frames on each side of a chunk: twice as far as the slowest filter reaches


@dataclass(frozen=True, eq=False)
class Body:
    """`MANNEQUIN_JOINTS` over time, at the origin, with x towards the camera and the average person's leg length."""

    time: Array
    positions: Array  # (frames, joints, 3) metres
    confidence: Array  # (frames, joints)
    image_points: Array  # (frames, joints, 2), in fractions of the image
    hips_in_camera: Array  # (frames, 3) metres in the camera frame: right, down and away
    levelling_wxyz: Array  # (frames, 4), which undoes the camera's pitch and roll where those are not known
    finger_shapes: Array | None  # (frames, 2, 20, 3) metres in each hand's frame
    size: Array  # (frames,) the real person's size over this body's

    def joints(self) -> tuple[Array, Array]:
        """Positions at the real size, and confidence, of all `JOINTS` if fingers were tracked."""
        positions = self.positions
        confidence = self.confidence
        if self.finger_shapes is not None:
            positions, confidence = with_fingers(positions, confidence, self.finger_shapes)
        return positions * self.size[:, None, None], confidence


class Cleaner:
    """Cleans one camera's landmarks of one performer.

    A `bidirectional` cleaner takes all frames at once; a causal one takes them in batches of any size. `focal_length`
    is in lengths of the image's longer side, and is used unless `priors` has a lens.
    """

    def __init__(
        self, bidirectional: bool, focal_length: float = DEFAULT_FOCAL_LENGTH, priors: Priors | None = None
    ) -> None:
        self._focal_length = focal_length
        self._priors = priors or Priors()
        self._view_builder = ViewBuilder(bidirectional)
        self._smoother = Smoother(bidirectional)
        bones = self._priors.bones
        self._size = 1.0 if bones is None else float(body_scale(bones))
        self._lengths = AVERAGE_LENGTHS if bones is None else bones / self._size
        tilt = self._priors.tilt
        self._lifter = Lifter(bidirectional, bones, None if tilt is None else tilt[2])

    def clean(self, detections: Sequence[Landmarks]) -> Body:
        return self.clean_view(self._view_builder.observe(detections))

    def clean_view(self, view: View) -> Body:
        time = view.time
        smoother = self._smoother
        lifted = self._lifter.lift(view, self._priors.lens, self._focal_length)
        directions = filter_jitter(time, lifted.directions, view.landmarks, smoother)
        levelling = stand_upright(time, directions, lifted.up, lifted.doubt[:, -1], smoother, self._priors.tilt)
        shapes = finger_shapes(time, view.hands, smoother) if view.hands.size else None
        body = assemble(directions, np.tile(self._lengths, (len(time), 1)), view.sizes, view.landmarks, view.seen)
        return Body(time, *body, lifted.hips, levelling, shapes, np.full(len(time), self._size))


def clean_offline(detections: Sequence[Landmarks], priors: Priors, focal_length: float = DEFAULT_FOCAL_LENGTH) -> Body:
    """Cleans one performer's whole take in both directions. `focal_length` is as for `Cleaner`.

    Each chunk fades into the next, since the two have learned slightly different builds and views.
    """
    tables: dict[str, Any] = {"finger_shapes": None}
    for first in range(0, len(detections), _CHUNK):
        start = max(first - _OVERLAP, 0)
        chunk = Cleaner(True, focal_length, priors).clean(detections[start : first + _CHUNK + _OVERLAP])
        for name, table in vars(chunk).items():
            if table is None:
                continue
            rows = table[first - start :]
            if first == 0:
                tables[name] = np.empty((len(detections), *table.shape[1:]))
            else:
                earlier = tables[name][first : first + _OVERLAP // 2]
                rows[: len(earlier)] += (np.linspace(1, 0, len(earlier)) * (earlier - rows[: len(earlier)]).T).T
            tables[name][first : first + len(rows)] = rows
    return Body(**tables)


def warm_up_cleaning(landmarks: Landmarks) -> None:
    """Loads the cleaning's kernels by running them on one frame, so that the first real one is not slow."""
    Cleaner(bidirectional=False).clean([landmarks])
