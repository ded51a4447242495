"""Which camera of a rig took each view, which way up, and when it started."""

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

_AGREEING = 0.03  # metres of misfit, up to which two views show one person at one time
_SURE = 0.025  # a mean misfit under which nothing else is tried
_USUAL_GAP = 0.15  # metres between two cameras' guesses of one body
_GAP_SHARE = 0.2  # the share of more that is misfit
_LEAST_AGREEMENT = 0.4  # of the frames that two views share
_CHECKED = 100  # frames
_MOST_TRIED = 8  # cameras, for trying every way to deal them out


@dataclass(frozen=True, eq=False)
class ViewMatch:
    camera: RigCamera  # for the view's size and way up
    offset: float = 0.0  # added to its times, it gives the first view's
    misfit: float = 0.0  # metres
    agreement: float = 1.0  # the share of frames in which it fits the first view


def cameras_for_size(rig: Rig, source: object, choices: Sequence[RigCamera], size: tuple[int, int]) -> list[RigCamera]:
    if not (fitting := [turned for camera in choices for turned in camera.for_image_size(size)]):
        width, height = choices[0].lens.extent
        raise InputError(
            f"{source}: Its pictures are {size[0]}x{size[1]}, and {rig.source} has {choices[0].name} at "
            f"{width:.0f}x{height:.0f}, which is another shape. Calibrate at the size that you film in."
        )
    return fitting


def match_views(
    rig: Rig,
    sources: Sequence[object],
    given: Sequence[RigCamera] | None,
    views: Sequence[KeypointTrack],
    most_offset: float,
) -> list[ViewMatch | None]:
    """None for a view that does not fit the first. If the `given` cameras fit badly, others are tried."""
    choices = [[camera] for camera in given] if given else [rig.cameras] * len(views)
    ways = [
        cameras_for_size(rig, source, own, view.size) for source, own, view in zip(sources, choices, views, strict=True)
    ]
    best = _best(ways, views, most_offset)
    if given and (_misfit(best) > _SURE or len(rig.cameras) == 2) and len(rig.cameras) <= _MOST_TRIED:
        ways = [
            cameras_for_size(rig, source, rig.cameras, view.size) for source, view in zip(sources, views, strict=True)
        ]
        ways[0] = [camera for camera in ways[0] if len(rig.cameras) > 2 or camera.name != given[0].name] or ways[0]
        other = _best(ways, views, most_offset)
        best = other if _misfit(other) < 0.85 * _misfit(best) else best
    return [match if match.agreement >= _LEAST_AGREEMENT else None for match in best]


def triangulate_skeleton(matches: Sequence[ViewMatch], views: Sequence[KeypointTrack], frames: int = 400) -> Array:
    """(frames, 12, 3) points at some of the first view's times, with its left and right."""
    time = views[0].sampled(frames).time
    aligned = aligned_sides(matches, [view.at(time - match.offset) for match, view in zip(matches, views, strict=True)])
    rays = np.array([match.camera.rays(view.pixels) for match, view in zip(matches, aligned, strict=True)])
    centres = np.array([match.camera.position for match in matches])
    return intersect_rays(centres, rays, np.array([view.weights * (view.weights > 0.1) for view in aligned]))


def aligned_sides(matches: Sequence[ViewMatch], views: Sequence[KeypointTrack]) -> list[KeypointTrack]:
    """Views at the same times, each with the first's left and right, by which way round its body lies."""
    aligned = []
    for match, view in zip(matches, views, strict=True):
        kept, flipped = shape_distances((matches[0].camera, match.camera), views[0], view)[..., 0]
        order = (
            np.arange(len(view.time))[:, None],
            np.where((flipped < kept)[:, None], MIRROR_ORDER, MIRROR_ORDER[MIRROR_ORDER]),
        )
        shape = view.shape[order] * np.where((flipped < kept)[:, None, None], (1, 1, -1), 1)
        aligned.append(KeypointTrack(view.time, view.pixels[order], view.weights[order], shape, view.size))
    return aligned


def shape_distances(cameras: Sequence[RigCamera], one: KeypointTrack, other: KeypointTrack) -> Array:
    """Mean metres between two cameras' guesses of a body, as (2, frames, 2).

    First as labelled, and then if either took the front for the back; for the upper and the lower body.
    """
    ours, theirs = (
        np.array([view.shape, view.shape[:, MIRROR_ORDER] * (1, 1, -1)]) @ camera.rotation
        for camera, view in zip(cameras, (one, other), strict=True)
    )
    gaps = np.linalg.norm(ours[[0, 0, 1]] - theirs[[0, 1, 0]], axis=3).reshape(3, -1, 2, 6).mean(axis=3)
    return np.array([gaps[0], gaps[1:].min(axis=0)])


def _misfit(matches: Sequence[ViewMatch]) -> float:
    return float(np.mean([match.misfit for match in matches[1:]]))


def _best(ways: list[list[RigCamera]], views: Sequence[KeypointTrack], most_offset: float) -> list[ViewMatch]:
    """Each way for the first view, with the best of the others' that goes with it."""
    tried = []
    for first in ways[0]:
        matches = [ViewMatch(first)]
        for cameras, view in zip(ways[1:], views[1:], strict=True):
            options = [ViewMatch(cameras[0], misfit=1.0, agreement=0.0)]
            for camera in cameras:
                if all(np.abs(camera.position - match.camera.position).max() > 1e-9 for match in matches):
                    options.append(_match(first, camera, views[0], view, most_offset))
                if options[-1].misfit < _SURE and len(cameras) <= 2:
                    break
            matches.append(min(options, key=lambda match: match.misfit))
        tried.append(matches)
        if _misfit(matches) < _SURE and len(ways[0]) <= 2:
            break
    return min(tried, key=_misfit)


def _match(
    first: RigCamera, camera: RigCamera, one: KeypointTrack, other: KeypointTrack, most_offset: float
) -> ViewMatch:
    offset = clock_offset((first, camera), one, other, most_offset)
    shared = np.flatnonzero(covers(other.time, one.time - offset))
    few = one.rows(shared).sampled(_CHECKED) if len(shared) else one.sampled(1)
    same = other.at(few.time - offset)
    missed = frame_residuals(camera.position - first.position, keypoint_rays(first, few), keypoint_rays(camera, same))
    # Cameras at one height can be far from their stated places, and their rays still meet. The body then comes out
    # sheared or back to front, which the network's own guesses show.
    gaps = shape_distances((first, camera), few, same)[..., 0].min(axis=0)
    misfits = (missed + _GAP_SHARE * np.maximum(gaps - _USUAL_GAP, 0))[np.isfinite(missed)]
    if not len(misfits):
        return ViewMatch(camera, misfit=1.0, agreement=0.0)
    return ViewMatch(camera, offset, float(misfits.mean()), float((misfits < _AGREEING).mean()))
