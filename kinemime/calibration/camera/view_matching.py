"""Matches views to the cameras of a rig: which camera took each, in which rotation, and when it started."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.calibration.body_model import MIRROR_ORDER
from kinemime.calibration.camera.ray_intersection import intersect_rays
from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.synchronization import (
    KeypointTrack,
    clock_offset,
    covers,
    frame_residuals,
    keypoint_rays,
)
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

_INLIER_RESIDUAL = 0.03  # m; up to this, two views show the same person at the same time
_GOOD_RESIDUAL = 0.025  # m; under this mean, no other assignment is tried
_TYPICAL_SHAPE_DISTANCE = 0.15  # m between two cameras' 3D estimates of one body
_SHAPE_WEIGHT = 0.2  # of any further distance, in the residual
_MIN_INLIER_SHARE = 0.4  # of the frames that two views share
_CHECKED_FRAMES = 100
_MAX_SEARCHED_CAMERAS = 8  # in a larger rig, the given assignment is trusted


@dataclass(frozen=True, eq=False)
class ViewMatch:
    camera: RigCamera  # adapted to the view's image size and rotation
    offset: float = 0.0  # seconds to add to its times to get the first view's
    residual: float = 0.0  # metres
    inlier_share: float = 1.0  # the share of frames in which it fits the first view


def cameras_for_size(rig: Rig, source: object, choices: Sequence[RigCamera], size: tuple[int, int]) -> list[RigCamera]:
    """Each of the `choices`, in each rotation that gives images of this size. Raises InputError if there is none."""
    fitting = [adapted for camera in choices for adapted in camera.for_image_size(size)]
    if not fitting:
        width, height = choices[0].lens.extent
        raise InputError(
            f"{source}: Its images are {size[0]}x{size[1]}, and {rig.source} has {choices[0].name} at "
            f"{width:.0f}x{height:.0f}, which is another shape. Calibrate at the size that you film in."
        )
    return fitting


def match_views(
    rig: Rig,
    sources: Sequence[object],
    given: Sequence[RigCamera] | None,
    views: Sequence[KeypointTrack],
    max_offset: float,
) -> list[ViewMatch | None]:
    """Each view's match, or None if it does not fit the first. If the `given` cameras fit badly, others are tried."""
    choices = [[camera] for camera in given] if given else [rig.cameras] * len(views)
    candidates = [
        cameras_for_size(rig, source, cameras, view.size)
        for source, cameras, view in zip(sources, choices, views, strict=True)
    ]
    best = _best_assignment(candidates, views, max_offset)
    if (
        given
        and (_mean_residual(best) > _GOOD_RESIDUAL or len(rig.cameras) == 2)
        and len(rig.cameras) <= _MAX_SEARCHED_CAMERAS
    ):
        candidates = [
            cameras_for_size(rig, source, rig.cameras, view.size) for source, view in zip(sources, views, strict=True)
        ]
        candidates[0] = [
            camera for camera in candidates[0] if len(rig.cameras) > 2 or camera.name != given[0].name
        ] or candidates[0]
        other = _best_assignment(candidates, views, max_offset)
        best = other if _mean_residual(other) < 0.85 * _mean_residual(best) else best
    return [match if match.inlier_share >= _MIN_INLIER_SHARE else None for match in best]


def triangulate_skeleton(matches: Sequence[ViewMatch], views: Sequence[KeypointTrack], frames: int = 400) -> Array:
    """(frames, 12, 3) points in the rig's world, at a sample of the first view's times."""
    time = views[0].sampled(frames).time
    aligned = aligned_sides(matches, [view.at(time - match.offset) for match, view in zip(matches, views, strict=True)])
    rays = np.array([match.camera.rays(view.pixels) for match, view in zip(matches, aligned, strict=True)])
    centres = np.array([match.camera.position for match in matches])
    return intersect_rays(centres, rays, np.array([view.weights * (view.weights > 0.1) for view in aligned]))


def aligned_sides(matches: Sequence[ViewMatch], views: Sequence[KeypointTrack]) -> list[KeypointTrack]:
    """Simultaneous views, with left and right swapped wherever that makes a view agree with the first."""
    aligned = []
    for match, view in zip(matches, views, strict=True):
        as_labelled, flipped = shape_distances((matches[0].camera, match.camera), views[0], view)[..., 0]
        order = (
            np.arange(len(view.time))[:, None],
            np.where((flipped < as_labelled)[:, None], MIRROR_ORDER, np.arange(len(MIRROR_ORDER))),
        )
        shape = view.shape[order] * np.where((flipped < as_labelled)[:, None, None], (1, 1, -1), 1)
        aligned.append(KeypointTrack(view.time, view.pixels[order], view.weights[order], shape, view.size))
    return aligned


def shape_distances(cameras: Sequence[RigCamera], one: KeypointTrack, other: KeypointTrack) -> Array:
    """(2, frames, 2) mean metres between two cameras' 3D estimates of a body.

    The first axis is as labelled, then with front and back confused. The last is the upper body, then the lower.
    """
    ours, theirs = (
        np.array([view.shape, view.shape[:, MIRROR_ORDER] * (1, 1, -1)]) @ camera.rotation
        for camera, view in zip(cameras, (one, other), strict=True)
    )
    distances = np.linalg.norm(ours[[0, 0, 1]] - theirs[[0, 1, 0]], axis=3).reshape(3, -1, 2, 6).mean(axis=3)
    return np.array([distances[0], distances[1:].min(axis=0)])


def _mean_residual(matches: Sequence[ViewMatch]) -> float:
    return float(np.mean([match.residual for match in matches[1:]]))


def _best_assignment(
    candidates: list[list[RigCamera]], views: Sequence[KeypointTrack], max_offset: float
) -> list[ViewMatch]:
    """Tries each candidate for the first view, and greedily assigns a camera to each other view."""
    tried = []
    for first in candidates[0]:
        matches = [ViewMatch(first)]
        for cameras, view in zip(candidates[1:], views[1:], strict=True):
            options = [ViewMatch(cameras[0], residual=1.0, inlier_share=0.0)]
            for camera in cameras:
                if all(np.abs(camera.position - match.camera.position).max() > 1e-9 for match in matches):
                    options.append(_match_pair(first, camera, views[0], view, max_offset))
                if options[-1].residual < _GOOD_RESIDUAL and len(cameras) <= 2:
                    break
            matches.append(min(options, key=lambda match: match.residual))
        tried.append(matches)
        if _mean_residual(matches) < _GOOD_RESIDUAL and len(candidates[0]) <= 2:
            break
    return min(tried, key=_mean_residual)


def _match_pair(
    first: RigCamera, camera: RigCamera, one: KeypointTrack, other: KeypointTrack, max_offset: float
) -> ViewMatch:
    offset = clock_offset((first, camera), one, other, max_offset)
    shared = np.flatnonzero(covers(other.time, one.time - offset))
    samples = one.rows(shared).sampled(_CHECKED_FRAMES) if len(shared) else one.sampled(1)
    theirs_then = other.at(samples.time - offset)
    epipolar = frame_residuals(
        camera.position - first.position, keypoint_rays(first, samples), keypoint_rays(camera, theirs_then)
    )
    # Cameras at one height can be far from their stated positions and still have rays that meet. The body then comes
    # out sheared or back to front, which the network's 3D estimates reveal.
    distances = shape_distances((first, camera), samples, theirs_then)[..., 0].min(axis=0)
    residuals = (epipolar + _SHAPE_WEIGHT * np.maximum(distances - _TYPICAL_SHAPE_DISTANCE, 0))[np.isfinite(epipolar)]
    if not len(residuals):
        return ViewMatch(camera, residual=1.0, inlier_share=0.0)
    return ViewMatch(camera, offset, float(residuals.mean()), float((residuals < _INLIER_RESIDUAL).mean()))
