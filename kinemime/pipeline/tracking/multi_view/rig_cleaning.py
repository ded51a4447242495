"""From several cameras' views of one performer to a clean body. It is the same live and offline."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.body_model import SKELETON as SKELETON_NAMES
from kinemime.calibration.camera.floor import facing_camera
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array, Z
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.tracking.cleaning.body_assembly import assemble
from kinemime.pipeline.tracking.cleaning.bones import BONES, LONG_BONES, SHORT_ENDS
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.cleaning.cleaner import Body
from kinemime.pipeline.tracking.cleaning.depth import bone_directions
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.finger_filter import finger_shapes
from kinemime.pipeline.tracking.cleaning.jitter_filter import filter_jitter
from kinemime.pipeline.tracking.cleaning.priors import body_scale, landmark_bone_lengths
from kinemime.pipeline.tracking.cleaning.upright import stand_upright
from kinemime.pipeline.tracking.multi_view.triangulation import BONES_OF_POINTS, ray_weights, triangulate
from kinemime.pipeline.tracking.multi_view.view_association import ViewAssociator
from kinemime.pipeline.tracking.networks.landmarks import SHARPNESS, SKELETON

SKELETON_JOINTS = [MANNEQUIN_JOINTS.index(joint) for joint in SKELETON_NAMES]
_SHORT_DEPTH = 0.15  # how much a camera's word on a short bone counts along its ray
_PLACE_POOLING = np.array([0.08])  # seconds


@dataclass(frozen=True, eq=False)
class RigBody:
    body: Body
    points: Array  # (frames, 12, 3), in the cameras' world
    clarity: Array  # (frames, 11): how well two cameras see each long bone
    used: NDArray[np.bool_]  # (frames, cameras), whether each view counted


class RigCleaner:
    """The cameras' world is in metres with z up. Unless it `is_level`, the performer's usual stance corrects that."""

    def __init__(self, bidirectional: bool, cameras: Sequence[RigCamera], is_level: bool, bones: Array | None) -> None:
        self._cameras = cameras
        self._is_level = is_level
        self._bones = bones
        self._centres = np.array([camera.position for camera in cameras])
        self._facing = facing_camera(cameras[0], np.array(Z))
        self._agreement = ViewAssociator(bidirectional)
        self._smoother = Smoother(bidirectional)
        self._smoothers = [Smoother(bidirectional) for _ in cameras]

    def clean(self, views: Sequence[View]) -> RigBody:
        """A view for each camera, all at the same times. The body stands on the spot, with x towards the first."""
        views, time, smoother = self._agreement.settle(self._cameras, views), views[0].time, self._smoother
        landmarks, seen, swapped = (
            np.stack([vars(v)[name] for v in views], 1) for name in ("landmarks", "seen", "swapped")
        )
        rays = np.stack([camera.rays(view.pixels) for camera, view in zip(self._cameras, views, strict=True)], axis=1)
        guesses = np.stack([self._guess(index, view) for index, view in enumerate(views)], axis=1)
        weights = np.ascontiguousarray(ray_weights(landmarks, seen, swapped))
        points, lengths, clarity = triangulate(
            time, self._centres, rays.take(SKELETON, axis=2), weights, guesses, self._bones, smoother
        )
        trust = seen * landmarks[..., SHARPNESS] ** 2
        used = np.asarray(seen.any(axis=2))
        directions = np.hstack([unit_rows(BONES_OF_POINTS @ points), _short_bones(rays, guesses, trust, used)])

        shown = np.arange(len(time)), used.argmax(axis=1)
        clearest = landmarks[shown]
        seen = seen.max(axis=1)
        clearest[..., SHARPNESS] = (landmarks[..., SHARPNESS] * used[..., None]).max(axis=1)
        first = self._cameras[0].rotation
        directions = filter_jitter(time, np.nan_to_num(directions) @ first.T, clearest, smoother)
        tilt = self._facing @ first.T if self._is_level else None
        levelling = stand_upright(time, directions, seen, smoother, tilt, has_depth=True)
        shapes = finger_shapes(time, _clearest_hands(views), smoother) if views[0].hands.size else None
        size = body_scale(lengths)
        sizes = np.stack([view.sizes for view in views], axis=1)[shown]
        parts = assemble(directions, lengths / size[:, None], sizes, clearest, seen)
        hips = (points[:, 6:8].mean(axis=1) - self._centres[0]) @ first.T
        return RigBody(Body(time, *parts, hips, levelling, shapes, size), points, clarity, used)

    def in_world(self, found: RigBody) -> tuple[Array, Array]:
        """The body's positions and confidence, at its place in the cameras' world."""
        positions, confidence = found.body.joints()
        positions = positions @ self._facing
        weights = confidence[:, SKELETON_JOINTS]
        shifts = np.nan_to_num(found.points - positions[:, SKELETON_JOINTS]) * weights[..., None]
        # On the spot, the body rises and sinks with its lowest foot, so it is the hips' path that is smoothed.
        anchor = np.nan_to_num(np.nanmean(positions[:, SKELETON_JOINTS[:2]], axis=1))[:, None]
        places = anchor + shifts.sum(axis=1, keepdims=True) / (weights.sum(axis=1)[:, None, None] + 1e-12)
        known = found.clarity.mean(axis=1, keepdims=True) + 0.01
        return positions - anchor + self._smoother.mean(
            "place", found.body.time, places, known, _PLACE_POOLING
        ), confidence

    def _guess(self, index: int, view: View) -> Array:
        """(frames, bones, 3) directions in the world, as this camera alone would have them."""
        camera = self._cameras[index]
        directions = np.zeros((len(view.time), BONES, 3))
        if (present := view.seen.max(axis=1) > 0).any():
            own = view if present.all() else view.rows(present)
            lenses, landmarks = own.through(camera.lens)
            build = landmark_bone_lengths(self._bones)
            found, _ = bone_directions(
                own.time, lenses, landmarks, own.seen, own.swapped, self._smoothers[index], build
            )
            directions[present] = found @ camera.rotation
        return directions


def _short_bones(rays: Array, guesses: Array, trust: Array, used: NDArray[np.bool_]) -> Array:
    """Their ends are too near to triangulate, so the cameras' directions are pooled, each mostly across its ray."""
    along = rays[:, :, SHORT_ENDS[:, 0], :, None]
    weights = trust[:, :, SHORT_ENDS].min(axis=3) + 1e-3 * used[..., None] + 1e-9
    stiffness = weights[..., None, None] * (np.eye(3) - (1 - _SHORT_DEPTH) * along * along.swapaxes(3, 4))
    pulls = (stiffness @ guesses[:, :, LONG_BONES:, :, None]).sum(axis=1)
    return unit_rows(np.linalg.solve(stiffness.sum(axis=1), pulls)[..., 0])


def _clearest_hands(views: Sequence[View]) -> Array:
    """Each from the view in which it is largest."""
    hands = np.stack([view.hands for view in views], axis=1)
    spread = (
        np.nan_to_num(hands[..., :2].std(axis=3).sum(axis=3))
        * np.array([v.seen.any(axis=1) for v in views]).T[..., None]
    )
    return np.take_along_axis(hands, spread.argmax(axis=1)[:, None, :, None, None], axis=1)[:, 0]
