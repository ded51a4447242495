"""Extrinsic calibration: the poses and clock offsets of several cameras, from a board or a person that all see."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from kinemime.calibration.body_model import LINK_LENGTHS, LINKS, MIRROR_ORDER
from kinemime.calibration.camera.boards import Board, Corners
from kinemime.calibration.camera.bundle_adjustment import BundleResult, ScenePriors, bundle_adjust
from kinemime.calibration.camera.coverage import board_pose
from kinemime.calibration.camera.rig import RigCamera
from kinemime.calibration.camera.synchronization import (
    MAX_FRAME_GAP,
    MAX_OFFSET,
    KeypointTrack,
    best_offset,
    clock_offset,
    covers,
    interpolate,
    keypoint_rays,
)
from kinemime.calibration.camera.view_matching import ViewMatch, aligned_sides
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array

MAX_STD_DEGREES = 7.5  # of a camera's rotation, beyond which a person's movement has not measured it
_MAX_MEAN_ERROR = 0.025  # m, of reprojection in each of two views
_MAX_FRAMES = 120
_MIN_POSE_DISTANCE = 0.15  # m between body poses that count as different
_MAX_POSES = 16
_CLEARLY_BETTER = 0.8  # the ratio of two costs below which the first wins


@dataclass(frozen=True, eq=False)
class _PointTrack:
    """3D points as one camera alone estimates them, in its own frame."""

    time: Array
    points: Array  # (frames, points, 3)
    max_gap: float  # seconds; longer gaps between frames are not interpolated


class _Registration(NamedTuple):
    """The rigid transform from one camera's frame to another's, and the offset of the other's clock."""

    residual: float  # the mean distance that is left between their points
    offset: float
    rotation: Array
    translation: Array


def extrinsics_from_board(
    cameras: Sequence[RigCamera],
    board: Board,
    times: Sequence[Array],
    views: Sequence[Sequence[Corners]],
    max_gap: float,
) -> BundleResult | None:
    """Camera poses in the first camera's frame. None unless shared views of the board link all the cameras.

    Each camera has its `views` at its `times`. Still images of one instant have the same time, and a `max_gap` of 0.
    """
    tracks = []
    tables = []
    for camera, time, camera_views in zip(cameras, times, views, strict=True):
        poses = [board_pose(board, corners, camera.lens) for corners in camera_views]
        outline = board.points[[0, board.columns - 1, -board.columns, -1]]
        in_camera = np.array([outline @ rotation.T + translation for rotation, translation in poses])
        tracks.append(_PointTrack(time, in_camera, max_gap))
        table = np.full((len(time), len(board.points), 2), np.nan)
        for row, corners in zip(table, camera_views, strict=True):
            row[corners.ids] = corners.pixels
        tables.append(table)
    matches = _chain_poses(cameras, tracks, MAX_OFFSET if max_gap else 0.0)
    if matches is None:
        return None
    clocks = [time + match.offset for time, match in zip(times, matches, strict=True)]
    at = np.unique(np.concatenate(clocks).round(4))
    at = at[np.sum([covers(clock, at, max_gap) for clock in clocks], axis=0) > 1]
    at = at[:: len(at) // _MAX_FRAMES + 1]
    pixels = np.array([interpolate(clock, table, at) for clock, table in zip(clocks, tables, strict=True)])
    weights = np.isfinite(pixels[..., 0]) * np.array([covers(clock, at, max_gap) for clock in clocks])[..., None]
    ids = np.arange(len(board.points))
    links = np.column_stack([ids, np.roll(ids, len(ids) // 2 + 1)])
    lengths = np.linalg.norm(np.diff(board.points[links], axis=1)[:, 0], axis=1)
    square = board.square or 1.0
    priors = ScenePriors(
        links,
        lengths,
        length_freedom=0.0,
        length_std=0.05 * square,
        point_std=0.02 * square,
        independent_frames=len(at),
        rotation_std=1.0,
    )
    if not (weights.sum(axis=0) > 1).any():
        return None
    return bundle_adjust([match.camera for match in matches], np.nan_to_num(pixels), weights.astype(np.float64), priors)


def extrinsics_from_person(
    cameras: Sequence[RigCamera],
    views: Sequence[KeypointTrack],
    max_offset: float = MAX_OFFSET,
    frames: int = _MAX_FRAMES,
) -> tuple[BundleResult, list[float]] | None:
    """Camera poses in the first camera's frame, and each view's start in seconds on the first's clock.

    None unless every view overlaps with the first in time. So many `frames` are sampled.
    """
    first = RigCamera(cameras[0].name, cameras[0].lens)
    guesses = [
        _initial_matches(first, views[0], *other, max_offset) for other in zip(cameras[1:], views[1:], strict=True)
    ]
    if not all(guesses):
        return None
    matches = [ViewMatch(first)]
    for view, (labelled, *flipped) in zip(views[1:], guesses, strict=True):
        # From behind, the network may take the back for the front throughout. Only the rays can tell.
        match = labelled
        if flipped:
            labelled_cost, flipped_cost = (
                _adjust_to_person([matches[0], candidate], [views[0], view], _MAX_FRAMES // 3).cost
                for candidate in (labelled, flipped[0])
            )
            if flipped_cost < _CLEARLY_BETTER * labelled_cost:
                match = flipped[0]
        matches.append(match)
    for _ in range(2):
        found = _adjust_to_person(matches, views, frames)
        for index in range(1, len(views)):  # rays synchronize better than the network's 3D estimates
            shifted = replace(views[index], time=views[index].time + matches[index].offset)
            correction = clock_offset((found.cameras[0], found.cameras[index]), views[0], shifted, 0.3)
            matches[index] = replace(matches[index], offset=matches[index].offset + correction)
    return found, [match.offset for match in matches]


def misfitting_view(placed: BundleResult, max_error: float = _MAX_MEAN_ERROR) -> int | None:
    """The index of the view that fits worst, if it fits too badly to show the same person at the same time."""
    metres_per_pixel = [
        np.nanmedian(np.linalg.norm(placed.points - c.position, axis=2)) / c.lens.focal[0] for c in placed.cameras
    ]
    errors = np.minimum(placed.reprojection_errors * np.reshape(metres_per_pixel, (-1, 1, 1)), 0.1)
    mean_errors = np.nanmean(errors, axis=(1, 2))
    if mean_errors.max() < max_error * np.sqrt(min(len(placed.cameras), 4) - 1):
        return None
    return int(np.nan_to_num(mean_errors, nan=1).argmax())


def _initial_matches(
    first: RigCamera, ours: KeypointTrack, camera: RigCamera, theirs: KeypointTrack, max_offset: float
) -> list[ViewMatch]:
    """The second camera's pose from the network's 3D estimates: as labelled, and flipped if that fits about as well."""
    rays = keypoint_rays(first, ours), keypoint_rays(RigCamera(camera.name, camera.lens), theirs)
    our_centre, their_centre = (each[:, :8, :3].mean(axis=1) / each[:, :1, 4] for each in rays)
    track = _PointTrack(ours.time, _upper_body(ours.shape, our_centre), MAX_FRAME_GAP)
    matches = []
    for shape in (theirs.shape, theirs.shape[:, MIRROR_ORDER] * (1, 1, -1)):
        fit = _register(track, _PointTrack(theirs.time, _upper_body(shape, their_centre), MAX_FRAME_GAP), max_offset)
        if fit is None:
            return []
        residual, offset, rotation, _ = fit
        shifts = interpolate(theirs.time, their_centre, ours.time - offset) - our_centre @ rotation.T
        translation = np.median(shifts[covers(theirs.time, ours.time - offset)], axis=0)
        matches.append(ViewMatch(replace(camera, rotation=rotation, translation=translation), offset, residual))
    return [match for match in matches if _CLEARLY_BETTER * match.residual <= matches[0].residual]


def _adjust_to_person(matches: Sequence[ViewMatch], views: Sequence[KeypointTrack], frames: int) -> BundleResult:
    time = views[0].sampled(frames).time
    aligned = aligned_sides(matches, [view.at(time - match.offset) for match, view in zip(matches, views, strict=True)])
    weights = np.array([view.weights * (view.weights > 0.1) for view in aligned])
    priors = ScenePriors(
        LINKS,
        LINK_LENGTHS,
        length_freedom=0.8,
        length_std=0.03,
        point_std=0.015,
        independent_frames=_count_distinct_poses(aligned[0].shape),
        rotation_std=np.radians(12),
    )
    pixels = np.array([view.pixels for view in aligned])
    return bundle_adjust([match.camera for match in matches], pixels, weights, priors)


def _upper_body(shape: Array, middle: Array) -> Array:
    """The centred upper body in the camera's frame. The network gives it as if it lay on the optical axis."""
    rotations = Rotation.from_rotvec(np.cross((0, 0, 1), unit_rows(middle)))
    return (shape[:, :8] - shape[:, :8].mean(axis=1, keepdims=True)) @ rotations.as_matrix().swapaxes(1, 2)


def _count_distinct_poses(shapes: Array) -> int:
    """By farthest-point sampling."""
    distances = np.full(len(shapes), np.inf)
    count = 0
    while count < _MAX_POSES and distances.max() > _MIN_POSE_DISTANCE:
        distances = np.minimum(distances, np.linalg.norm(shapes - shapes[distances.argmax()], axis=2).max(axis=1) / 2)
        count += 1
    return count


def _register(one: _PointTrack, other: _PointTrack, max_offset: float) -> _Registration | None:
    """Aligns the two tracks by the Kabsch algorithm, at the best clock offset. None if they never overlap."""
    rows = np.unique(np.linspace(0, len(one.time) - 1, 60).astype(int))
    time = one.time[rows]
    ours = one.points[rows]

    def fit(offsets: Array) -> tuple[Array, Array, Array]:
        at = time - offsets[:, None]
        theirs = interpolate(other.time, other.points, at)
        shared = covers(other.time, at, other.max_gap)
        weights = (shared / np.maximum(shared.sum(axis=1, keepdims=True), 1) / ours.shape[1])[..., None, None]
        our_centre, their_centre = ((weights * points).sum(axis=(1, 2), keepdims=True) for points in (ours, theirs))
        left, _, right = np.linalg.svd(
            np.einsum("ofpi,ofpj->oij", weights * (theirs - their_centre), ours - our_centre, optimize=True)
        )
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        rotations = (left @ right).swapaxes(1, 2)[:, None]
        residuals = np.linalg.norm((ours - our_centre) @ rotations + their_centre - theirs, axis=3).mean(axis=2)
        return np.where(shared, residuals, np.nan), left @ right, (their_centre - our_centre @ rotations)[:, 0, 0]

    offset = best_offset(lambda offsets: fit(offsets)[0], time, other.time, max_offset) if max_offset else 0.0
    (residuals,), (rotation,), (translation,) = fit(np.array([offset]))
    if not np.isfinite(residuals).any():
        return None
    return _Registration(float(np.nanmean(residuals)), offset, rotation, translation)


def _chain_poses(
    cameras: Sequence[RigCamera], tracks: Sequence[_PointTrack], max_offset: float
) -> list[ViewMatch] | None:
    """Builds a spanning tree from the first camera, adding the best-fitting pair at each step."""
    placed = {0: ViewMatch(RigCamera(cameras[0].name, cameras[0].lens))}
    fits = {
        (a, b): _register(tracks[a], tracks[b], max_offset)
        for a, b in itertools.permutations(range(len(tracks)), 2)
        if b
    }
    while len(placed) < len(cameras):
        steps = [(fit, a, b) for (a, b), fit in fits.items() if fit and a in placed and b not in placed]
        if not steps:
            return None
        (_, offset, rotation, translation), known, new = min(steps, key=lambda step: step[0].residual)
        base = placed[known].camera
        camera = replace(
            cameras[new], rotation=rotation @ base.rotation, translation=rotation @ base.translation + translation
        )
        placed[new] = ViewMatch(camera, placed[known].offset + offset)
    return [placed[index] for index in range(len(cameras))]
