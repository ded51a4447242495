"""Which camera of a rig took each view, which way up, and when it started."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemime.calibration.rig import Rig, RigCamera
from kinemime.calibration.sightlines import ACROSS, meeting_points
from kinemime.calibration.synchronizing import AGREEING, Sights, clock_offset
from kinemime.motion.errors import InputError
from kinemime.motion.geometry import Array

_SURE = 0.055  # a misfit under which nothing else is tried
_SHAPES_SHARE = 0.1
_LEAST_AGREEMENT = 0.25  # of the frames that two views share
_MOST_TRIED = 8  # cameras, for trying every way to deal them out


@dataclass(frozen=True, eq=False)
class Match:
    camera: RigCamera  # for the view's size and way up
    offset: float = 0.0  # added to its times, it gives the first view's
    misfit: float = 0.0  # metres
    agreement: float = 1.0  # the share of frames in which it fits the first view


def cameras_for(rig: Rig, source: object, choices: Sequence[RigCamera], size: tuple[int, int]) -> list[RigCamera]:
    if not (fitting := [turned for camera in choices for turned in camera.for_pictures(size)]):
        width, height = choices[0].lens.extent
        raise InputError(
            f"{source}: Its pictures are {size[0]}x{size[1]}, and {rig.source} has {choices[0].name} at "
            f"{width:.0f}x{height:.0f}, which is another shape. Calibrate at the size that you film in."
        )
    return fitting


def match_views(
    rig: Rig, sources: Sequence[object], given: Sequence[RigCamera] | None, views: Sequence[Sights], most_offset: float
) -> list[Match | None]:
    """None for a view that does not fit the first. If the `given` cameras fit badly, others are tried."""
    choices = [[camera] for camera in given] if given else [rig.cameras] * len(views)
    ways = [cameras_for(rig, source, own, view.size) for source, own, view in zip(sources, choices, views, strict=True)]
    best = _best(ways, views, most_offset)
    if given and _misfit(best) > _SURE and len(rig.cameras) <= _MOST_TRIED:
        ways = [cameras_for(rig, source, rig.cameras, view.size) for source, view in zip(sources, views, strict=True)]
        other = _best(ways, views, most_offset)
        best = other if _misfit(other) < 0.85 * _misfit(best) else best
    return [match if match.agreement >= _LEAST_AGREEMENT else None for match in best]


def skeleton_of(matches: Sequence[Match], views: Sequence[Sights], frames: int = 400) -> Array:
    """(frames, 12, 3) points at some of the first view's times, with its left and right."""
    time = views[0].sampled(frames).time
    aligned = aligned_sides(matches, [view.at(time - match.offset) for match, view in zip(matches, views, strict=True)])
    rays = np.array([match.camera.rays(view.pixels) for match, view in zip(matches, aligned, strict=True)])
    centres = np.array([match.camera.position for match in matches])
    return meeting_points(centres, rays, np.array([view.weights * (view.weights > 0.1) for view in aligned]))


def aligned_sides(matches: Sequence[Match], views: Sequence[Sights]) -> list[Sights]:
    """Views at the same times, each with the first's left and right, by which way round its body lies."""
    first, aligned = views[0].shape @ matches[0].camera.rotation, []
    for match, view in zip(matches, views, strict=True):
        kept, flipped = shape_gaps(first, view.shape, match.camera)[..., 0]
        order = np.arange(len(view.time))[:, None], np.where((flipped < kept)[:, None], ACROSS, ACROSS[ACROSS])
        shape = view.shape[order] * np.where((flipped < kept)[:, None, None], (1, 1, -1), 1)
        aligned.append(Sights(view.time, view.pixels[order], view.weights[order], shape, view.size))
    return aligned


def shape_gaps(in_world: Array, shape: Array, camera: RigCamera) -> Array:
    """Mean metres between two guesses, as (2, frames, 2): as labelled or front taken for back; upper or lower body."""
    shapes = np.array([shape, shape[:, ACROSS] * (1, 1, -1)]) @ camera.rotation
    return np.linalg.norm(in_world - shapes, axis=3).reshape(2, -1, 2, 6).mean(axis=3)


def _misfit(matches: Sequence[Match]) -> float:
    return float(np.mean([match.misfit for match in matches[1:]]))


def _best(ways: list[list[RigCamera]], views: Sequence[Sights], most_offset: float) -> list[Match]:
    """Each way for the first view, with the best of the others' that goes with it."""
    tried = []
    for first in ways[0]:
        matches = [Match(first)]
        for cameras, view in zip(ways[1:], views[1:], strict=True):
            options = [Match(cameras[0], misfit=1.0, agreement=0.0)]
            for camera in cameras:
                if all(np.abs(camera.position - match.camera.position).max() > 1e-9 for match in matches):
                    options.append(_match(first, camera, views[0], view, most_offset))
                if options[-1].misfit < _SURE * 0.8 and len(cameras) <= 2:
                    break
            matches.append(min(options, key=lambda match: match.misfit))
        tried.append(matches)
        if _misfit(matches) < _SURE * 0.8 and len(ways[0]) <= 2:
            break
    return min(tried, key=_misfit)


def _match(first: RigCamera, camera: RigCamera, one: Sights, other: Sights, most_offset: float) -> Match:
    offset, missed = clock_offset((first, camera), one, other, most_offset)
    if not np.isfinite(missed).any():
        return Match(camera, misfit=1.0, agreement=0.0)
    # Two cameras that face alike from either side can change places, and their rays still meet. The body then
    # comes out back to front, which the network's own guesses show.
    few = one.sampled(48)
    same = other.at(few.time - offset)
    gaps = shape_gaps(few.shape @ first.rotation, same.shape, camera)[:, same.weights.any(axis=1), 0].min(axis=0)
    misfit = np.nanmean(missed) + _SHAPES_SHARE * (np.median(gaps) if len(gaps) else 0.0)
    return Match(camera, offset, float(misfit), float((missed[np.isfinite(missed)] < AGREEING).mean()))
