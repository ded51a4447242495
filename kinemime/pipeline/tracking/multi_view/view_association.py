"""Data association across cameras: makes their views agree on who the performer is, and on left and right."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.camera.epipolar_residuals import half_body_residuals
from kinemime.calibration.camera.ray_intersection import intersect_rays
from kinemime.calibration.camera.rig import RigCamera
from kinemime.calibration.camera.synchronization import keypoint_rays
from kinemime.calibration.camera.view_matching import shape_distances
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.side_swaps import SideSwapFilter
from kinemime.pipeline.tracking.networks.landmarks import (
    ANKLE,
    EAR,
    HEEL,
    HIP,
    KNEE,
    METRES,
    NOSE,
    SHARPNESS,
    SHOULDER,
    SKELETON,
    TOE,
    WRIST,
)

_SHAPE_WEIGHT = 0.25  # of the network's 3D shapes, against the epipolar residuals
_MARGIN = 0.01  # metres by which exchanged sides must fit better
_SIDES_TIME_CONSTANT = 0.05  # seconds
_RESIDUAL_TIME_CONSTANT = 0.3  # seconds
_QUALITY_TIME_CONSTANT = 0.3  # seconds
_TIME_CONSTANTS = np.array([_SIDES_TIME_CONSTANT, _SIDES_TIME_CONSTANT, _RESIDUAL_TIME_CONSTANT])
_MAX_RESIDUAL = 0.055  # metres of mean epipolar residual, above which two views show different people
_FRONTAL_TIME_CONSTANT = np.array([1.0])  # seconds
_CLEARLY_AHEAD = 0.08  # metres
_FACE_BONUS = 0.1  # a view with a sharp face has seldom mistaken the back for the front


class ViewAssociator:
    def __init__(self, bidirectional: bool) -> None:
        self._smoother = Smoother(bidirectional)
        self._side_swaps = SideSwapFilter(bidirectional)

    def associate(self, cameras: Sequence[RigCamera], views: Sequence[View]) -> list[View]:
        """The views, with sides exchanged where they are outvoted, and unseen where they show someone else."""
        time = views[0].time
        frames = np.arange(len(views[0].time))
        label_margin, agree = self._compare(cameras, views)
        present = np.array([view.seen.any(axis=1) for view in views]).T
        # The view that most others fit leads, and among equals the first.
        agree &= present[:, :, None] & present[:, None]
        used = agree[frames, agree.sum(axis=2).argmax(axis=1)]
        sharpness = np.array([_sharpness(view) for view in views]).T[..., None].copy()
        quality = self._smoother.mean(
            "quality", time, sharpness, used.astype(np.float64), np.full(len(views), _QUALITY_TIME_CONSTANT)
        )
        quality = quality[..., 0] * used
        mirrored = label_margin[frames, quality.argmax(axis=1)] < -_MARGIN
        votes = (np.where(mirrored, -1, 1) * quality[..., None]).sum(axis=1, keepdims=True)
        disputed = (mirrored[..., 0] & used).any(axis=1)
        if disputed.any():
            frontal = np.zeros((len(time), 1, 1))
            rows = [view.rows(disputed).relabelled(mirrored[disputed, index]) for index, view in enumerate(views)]
            frontal[disputed, 0, 0] = _frontal(cameras, rows, used[disputed])
            votes += self._smoother.mean(
                "frontal", time, frontal, disputed[:, None].astype(np.float64), _FRONTAL_TIME_CONSTANT
            )
        exchanged = mirrored ^ (votes < 0)
        # A sharp view can be wrong too. The body would then turn round at once, which the side swap filter undoes.
        consensus = np.zeros(views[0].landmarks.shape)
        for index, (camera, view) in enumerate(zip(cameras, views, strict=True)):
            landmarks = view.relabelled(exchanged[:, index]).landmarks.copy()
            landmarks[..., METRES : METRES + 3] = landmarks[..., METRES : METRES + 3] @ camera.rotation
            consensus += landmarks * (quality[:, index] / (quality.sum(axis=1) + 1e-12))[:, None, None]
        states = self._side_swaps.repair(time, consensus)[1]
        exchanged ^= (states[:, None, None] & np.array([1, 2])) > 0
        return [
            replace(view, seen=view.seen * used[:, index, None]).relabelled(exchanged[:, index])
            for index, view in enumerate(views)
        ]

    def _compare(self, cameras: Sequence[RigCamera], views: Sequence[View]) -> tuple[Array, NDArray[np.bool_]]:
        """For (frames, views, views): by how much each half fits better as labelled, and whether they fit at all."""
        time = views[0].time
        keypoints = [view.keypoints() for view in views]
        lines = [keypoint_rays(*each) for each in zip(cameras, keypoints, strict=True)]
        pooled = np.zeros((len(time), len(views), len(views), 3))
        for one, other in itertools.combinations(range(len(views)), 2):
            residuals, weights = half_body_residuals(
                cameras[other].position - cameras[one].position, lines[one], lines[other]
            )
            distances = shape_distances((cameras[one], cameras[other]), keypoints[one], keypoints[other])
            weight = weights.min(axis=0)
            total = weight.sum(axis=1, keepdims=True)
            residual = (residuals.min(axis=0) * weight).sum(axis=1, keepdims=True) / (total + 1e-12)
            label_margin = (residuals[1] - residuals[0]) * (weight > 0) + _SHAPE_WEIGHT * (distances[1] - distances[0])
            values = np.hstack([label_margin, residual])[..., None]
            shared = np.repeat(total, 3, axis=1)
            means = self._smoother.mean(f"{one} {other}", time, values, shared, _TIME_CONSTANTS)[..., 0]
            pooled[:, one, other] = means
            pooled[:, other, one] = means
        return pooled[..., :2], pooled[..., 2] < _MAX_RESIDUAL


def _frontal(cameras: Sequence[RigCamera], views: Sequence[View], used: NDArray[np.bool_]) -> Array:
    """(frames,) from -1 to 1: whether nose, hands, knees and toes lie ahead, if left and right are as labelled."""
    rays = np.array([camera.rays(view.pixels) for camera, view in zip(cameras, views, strict=True)])
    seen = np.array([view.seen for view in views]) * used.T[..., None]
    points = intersect_rays(np.array([camera.position for camera in cameras]), rays, seen)
    ears, shoulders, wrists, hips, knees, ankles, heels, toes = (
        points[:, pair].mean(axis=1) for pair in (EAR, SHOULDER, WRIST, HIP, KNEE, ANKLE, HEEL, TOE)
    )
    up = np.where(np.isfinite(hips), shoulders - hips, (0.0, 0.0, 1.0))
    forward = unit_rows(np.cross(points[:, SHOULDER[0]] - points[:, SHOULDER[1]], up))
    leads = np.array([points[:, NOSE] - ears, wrists - shoulders, 2 * knees - hips - ankles, toes - heels])
    ahead = np.nan_to_num(np.tanh((leads * forward).sum(axis=2) / _CLEARLY_AHEAD)).mean(axis=0)
    # A network that takes the front for the back also takes near for far.
    triangulated = (
        np.nan_to_num(points[:, SKELETON] - shoulders[:, None]) @ np.array([c.rotation[2] for c in cameras]).T
    )
    monocular = np.array([view.landmarks[:, SKELETON, METRES + 2] for view in views]).transpose(1, 2, 0) * used[:, None]
    triangulated, monocular = (depths - depths.mean(axis=1, keepdims=True) for depths in (triangulated, monocular))
    return (ahead + np.tanh((triangulated * monocular).mean(axis=(1, 2)) / _CLEARLY_AHEAD**2)) / 2


def _sharpness(view: View) -> Array:
    sharpness = view.landmarks[..., SHARPNESS]
    faces_camera = view.landmarks[:, SHOULDER[0], METRES] > view.landmarks[:, SHOULDER[1], METRES]
    return sharpness[:, SHOULDER[0] :].mean(axis=1) + _FACE_BONUS * faces_camera * sharpness[:, NOSE] + 1e-3
