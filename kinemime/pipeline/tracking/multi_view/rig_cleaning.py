"""From several cameras' views of one performer to a clean body. Live and offline use the same code."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.body_model import SKELETON as SKELETON_NAMES
from kinemime.calibration.camera.floor import facing_camera
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.batch_geometry import unit_rows, unit_rows_or_zero
from kinemime.common.geometry import Array, Z
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.tracking.cleaning.body_assembly import assemble
from kinemime.pipeline.tracking.cleaning.bones import BONES, LONG_BONES, SHORT_ENDS
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.cleaning.cleaner import Body
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.finger_filter import finger_shapes
from kinemime.pipeline.tracking.cleaning.jitter_filter import filter_jitter
from kinemime.pipeline.tracking.cleaning.lifter import Lifter
from kinemime.pipeline.tracking.cleaning.priors import body_scale
from kinemime.pipeline.tracking.cleaning.upright import stand_upright
from kinemime.pipeline.tracking.multi_view.triangulation import BONES_OF_POINTS, Measurements, ray_weights, triangulate
from kinemime.pipeline.tracking.multi_view.view_association import ViewAssociator
from kinemime.pipeline.tracking.networks.landmarks import SHARPNESS, SKELETON

SKELETON_JOINTS = [MANNEQUIN_JOINTS.index(joint) for joint in SKELETON_NAMES]
_ALONG_RAY_WEIGHT = 0.15  # of a short bone's depth, against its direction in the image
_DOUBT_IF_ABSENT = 1e3  # radians
_POSITION_TIME_CONSTANT = np.array([0.08])  # seconds


@dataclass(frozen=True, eq=False)
class RigBody:
    body: Body
    points: Array  # (frames, 12, 3) metres, in the rig's world frame
    observability: Array  # (frames, 11): how well two cameras see each long bone
    used: NDArray[np.bool_]  # (frames, cameras), whether each view counted


class RigCleaner:
    """The rig's world frame is in metres with z up. Unless it `is_level`, the performer's stance levels it."""

    def __init__(self, bidirectional: bool, cameras: Sequence[RigCamera], is_level: bool, bones: Array | None) -> None:
        self._cameras = cameras
        self._bones = bones
        self._centres = np.array([camera.position for camera in cameras])
        self._facing = facing_camera(cameras[0], np.array(Z))
        self.tilt = self._facing @ cameras[0].rotation.T if is_level else None  # of the first camera
        self._associator = ViewAssociator(bidirectional)
        self._smoother = Smoother(bidirectional)
        self._lifters = [Lifter(bidirectional, bones) for _ in cameras]

    def clean(self, views: Sequence[View]) -> RigBody:
        """Takes each camera's view of the same times. The body is at the origin, with x towards the first camera."""
        time = views[0].time
        smoother = self._smoother
        views = self._associator.associate(self._cameras, views)
        landmarks = np.stack([view.landmarks for view in views], axis=1)
        seen = np.stack([view.seen for view in views], axis=1)
        swapped = np.stack([view.swapped for view in views], axis=1)
        rays = np.stack([camera.rays(view.pixels) for camera, view in zip(self._cameras, views, strict=True)], axis=1)
        lifted = [self._monocular(index, view) for index, view in enumerate(views)]
        monocular, ups, doubt = (np.stack(each, axis=1) for each in zip(*lifted, strict=True))
        weights = np.ascontiguousarray(ray_weights(landmarks, seen, swapped))
        measurements = Measurements(self._centres, rays.take(SKELETON, axis=2), weights, monocular)
        points, lengths, observability = triangulate(time, measurements, self._bones, smoother)
        quality = seen * landmarks[..., SHARPNESS] ** 2
        used = np.asarray(seen.any(axis=2))
        directions = np.hstack([unit_rows(BONES_OF_POINTS @ points), _short_bones(rays, monocular, quality, used)])

        shown = np.arange(len(time)), used.argmax(axis=1)
        sharpest = landmarks[shown]
        seen = seen.max(axis=1)
        sharpest[..., SHARPNESS] = (landmarks[..., SHARPNESS] * used[..., None]).max(axis=1)
        first = self._cameras[0].rotation
        directions = np.nan_to_num(directions)
        up = _vertical(directions, monocular, ups, doubt) @ first.T if self.tilt is None else ups[:, 0]
        directions = filter_jitter(time, directions @ first.T, sharpest, smoother)
        levelling = stand_upright(time, directions, up, doubt[..., -1].min(axis=1), smoother, self.tilt)
        shapes = finger_shapes(time, _largest_hands(views), smoother) if views[0].hands.size else None
        size = body_scale(lengths)
        sizes = np.stack([view.sizes for view in views], axis=1)[shown]
        parts = assemble(directions, lengths / size[:, None], sizes, sharpest, seen)
        hips = (points[:, 6:8].mean(axis=1) - self._centres[0]) @ first.T
        return RigBody(Body(time, *parts, hips, levelling, shapes, size), points, observability, used)

    def in_world(self, rig_body: RigBody) -> tuple[Array, Array]:
        """The body's positions in the rig's world frame, in metres, and their confidence."""
        positions, confidence = rig_body.body.joints()
        positions = positions @ self._facing
        weights = confidence[:, SKELETON_JOINTS]
        shifts = np.nan_to_num(rig_body.points - positions[:, SKELETON_JOINTS]) * weights[..., None]
        # At the origin, the body rises and sinks with its lowest foot, so it is the shoulders' path that is smoothed.
        anchor = np.nan_to_num(np.nanmean(positions[:, SKELETON_JOINTS[:2]], axis=1))[:, None]
        path = anchor + shifts.sum(axis=1, keepdims=True) / (weights.sum(axis=1)[:, None, None] + 1e-12)
        path_weights = rig_body.observability.mean(axis=1, keepdims=True) + 0.01
        path = self._smoother.mean("position", rig_body.body.time, path, path_weights, _POSITION_TIME_CONSTANT)
        return positions - anchor + path, confidence

    def _monocular(self, index: int, view: View) -> tuple[Array, Array, Array]:
        """This camera's own directions and vertical, in the world frame, and their doubt, as in `Lifted`."""
        camera = self._cameras[index]
        directions = np.zeros((len(view.time), BONES, 3))
        up = np.zeros((len(view.time), 3))
        doubt = np.full((len(view.time), LONG_BONES + 1), _DOUBT_IF_ABSENT)
        present = view.seen.max(axis=1) > 0
        if present.any():
            seen_view = view if present.all() else view.rows(present)
            lifted = self._lifters[index].lift(seen_view, camera.lens)
            directions[present] = lifted.directions @ camera.rotation
            up[present] = lifted.up @ camera.rotation
            doubt[present] = lifted.doubt
        return directions, up, doubt


def _vertical(directions: Array, monocular: Array, ups: Array, doubt: Array) -> Array:
    """The (frames, 3) vertical that the triangulated bones make the same angles with as each camera's bones do.

    A camera that has the whole body leaning has its vertical leaning too, and this cancels that.
    """
    bones = directions[:, :LONG_BONES]
    weights = doubt[..., :LONG_BONES] ** -2
    cosines = (monocular[:, :, :LONG_BONES] @ ups[..., None])[..., 0]
    information = np.einsum("fcb,fbi,fbj->fij", weights, bones, bones) + np.eye(3)
    weighted = np.einsum("fcb,fbi->fi", weights * cosines, bones) + ups.mean(axis=1)
    return unit_rows_or_zero(np.linalg.solve(information, weighted[..., None])[..., 0])


def _short_bones(rays: Array, monocular: Array, quality: Array, used: NDArray[np.bool_]) -> Array:
    """Short bones cannot be triangulated, so the cameras' directions are averaged, each mostly across its ray."""
    along = rays[:, :, SHORT_ENDS[:, 0], :, None]
    weights = quality[:, :, SHORT_ENDS].min(axis=3) + 1e-3 * used[..., None] + 1e-9
    information = weights[..., None, None] * (np.eye(3) - (1 - _ALONG_RAY_WEIGHT) * along * along.swapaxes(3, 4))
    weighted = (information @ monocular[:, :, LONG_BONES:, :, None]).sum(axis=1)
    return unit_rows(np.linalg.solve(information.sum(axis=1), weighted)[..., 0])


def _largest_hands(views: Sequence[View]) -> Array:
    """Each hand from the view in which it is largest."""
    hands = np.stack([view.hands for view in views], axis=1)
    present = np.array([view.seen.any(axis=1) for view in views]).T
    sizes = np.nan_to_num(hands[..., :2].std(axis=3).sum(axis=3)) * present[..., None]
    return np.take_along_axis(hands, sizes.argmax(axis=1)[:, None, :, None, None], axis=1)[:, 0]
