"""Several cameras' places and clocks, from a board or a person that they see together."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from kinemime.calibration.body_model import LINK_LENGTHS, LINKS, MIRROR_ORDER
from kinemime.calibration.camera.boards import Board, Corners
from kinemime.calibration.camera.bundle_adjustment import Adjusted, Subject, adjust
from kinemime.calibration.camera.coverage import board_pose
from kinemime.calibration.camera.rig import RigCamera
from kinemime.calibration.camera.synchronization import (
    MAX_OFFSET,
    KeypointTrack,
    best_offset,
    clock_offset,
    covers,
    interpolate,
    keypoint_rays,
)
from kinemime.calibration.camera.view_matching import ViewMatch, aligned_sides
from kinemime.common.geometry import Array

_FRAMES = 120
_MOVED = 0.15  # metres that a pose must differ from every other, to tell something new
_MOST_POSES = 16
_CLEARLY = 0.8  # of the other misfit


@dataclass(frozen=True, eq=False)
class _Trail:
    """Points as one camera alone places them, in its own axes."""

    time: Array
    points: Array  # (frames, points, 3)
    gap: float  # the longest time between frames across which they are known


def place_by_board(
    cameras: Sequence[RigCamera], board: Board, times: Sequence[Array], views: Sequence[Sequence[Corners]], gap: float
) -> Adjusted | None:
    """None unless shared views link all the cameras. Pictures of one instant have one time, and a `gap` of 0."""
    trails = []
    tables = []
    for camera, time, own in zip(cameras, times, views, strict=True):
        poses = [board_pose(board, corners, camera.lens) for corners in own]
        outline = board.points[[0, board.columns - 1, -board.columns, -1]]
        trails.append(_Trail(time, np.array([outline @ turn.T + shift for turn, shift in poses]), gap))
        tables.append(table := np.full((len(time), len(board.points), 2), np.nan))
        for row, corners in zip(table, own, strict=True):
            row[corners.ids] = corners.pixels
    if (matches := _chained(cameras, trails, MAX_OFFSET if gap else 0.0)) is None:
        return None
    clocks = [time + match.offset for time, match in zip(times, matches, strict=True)]
    at = np.unique(np.concatenate(clocks).round(4))
    at = at[np.sum([covers(clock, at, gap) for clock in clocks], axis=0) > 1]
    at = at[:: len(at) // _FRAMES + 1]
    pixels = np.array([interpolate(clock, table, at) for clock, table in zip(clocks, tables, strict=True)])
    weights = np.isfinite(pixels[..., 0]) * np.array([covers(clock, at, gap) for clock in clocks])[..., None]
    ids = np.arange(len(board.points))
    links = np.column_stack([ids, np.roll(ids, len(ids) // 2 + 1)])
    lengths = np.linalg.norm(np.diff(board.points[links], axis=1)[:, 0], axis=1)
    square = board.square or 1.0
    subject = Subject(links, lengths, 0.0, 0.05 * square, 0.02 * square, len(at), 1.0)
    if not (weights.sum(axis=0) > 1).any():
        return None
    return adjust([match.camera for match in matches], np.nan_to_num(pixels), 1.0 * weights, subject)


def place_by_person(
    cameras: Sequence[RigCamera], views: Sequence[KeypointTrack]
) -> tuple[Adjusted, list[float]] | None:
    """The places, and each view's start on the first's clock. None unless all views overlap with the first."""
    first = RigCamera(cameras[0].name, cameras[0].lens)
    guesses = [_from_shapes(first, views[0], *other) for other in zip(cameras[1:], views[1:], strict=True)]
    if not all(guesses):
        return None
    matches = [ViewMatch(first)]
    for view, (labelled, *flipped) in zip(views[1:], guesses, strict=True):
        # A camera behind the performer may take their back for their front throughout. Only the rays can tell.
        costs = [
            _adjusted([matches[0], match], [views[0], view], _FRAMES // 3).cost
            for match in (labelled, *flipped)
            if flipped
        ]
        matches.append(flipped[0] if costs and costs[1] < _CLEARLY * costs[0] else labelled)
    for _ in range(2):
        found = _adjusted(matches, views, _FRAMES)
        for index in range(1, len(views)):  # rays tell the time better than the network's guesses did
            shifted = replace(views[index], time=views[index].time + matches[index].offset)
            later = clock_offset((found.cameras[0], found.cameras[index]), views[0], shifted, 0.3)
            matches[index] = replace(matches[index], offset=matches[index].offset + later)
    return found, [match.offset for match in matches]


def _from_shapes(first: RigCamera, ours: KeypointTrack, camera: RigCamera, theirs: KeypointTrack) -> list[ViewMatch]:
    """The second camera's place by the network's own guesses: as labelled, and flipped if that fits about as well."""
    lines = keypoint_rays(first, ours), keypoint_rays(RigCamera(camera.name, camera.lens), theirs)
    here, there = (own[:, :8, :3].mean(axis=1) / own[:, :1, 4] for own in lines)
    trail = _Trail(ours.time, _centred(ours.shape, here), 0.26)
    matches = []
    for shape in (theirs.shape, theirs.shape[:, MIRROR_ORDER] * (1, 1, -1)):
        if (fit := _aligned(trail, _Trail(theirs.time, _centred(shape, there), 0.26), MAX_OFFSET)) is None:
            return []
        misfit, offset, rotation, _ = fit
        shifts = interpolate(theirs.time, there, ours.time - offset) - here @ rotation.T
        translation = np.median(shifts[covers(theirs.time, ours.time - offset)], axis=0)
        matches.append(ViewMatch(replace(camera, rotation=rotation, translation=translation), offset, misfit))
    return [match for match in matches if _CLEARLY * match.misfit <= matches[0].misfit]


def _adjusted(matches: Sequence[ViewMatch], views: Sequence[KeypointTrack], frames: int) -> Adjusted:
    time = views[0].sampled(frames).time
    same = aligned_sides(matches, [view.at(time - match.offset) for match, view in zip(matches, views, strict=True)])
    weights = np.array([view.weights * (view.weights > 0.1) for view in same])
    subject = Subject(LINKS, LINK_LENGTHS, 0.8, 0.03, 0.015, _poses(same[0].shape), np.radians(12))
    return adjust([match.camera for match in matches], np.array([view.pixels for view in same]), weights, subject)


def _centred(shape: Array, middle: Array) -> Array:
    """The upper body in the camera's axes. The network sees it as if it were in the middle of the picture."""
    turns = Rotation.from_rotvec(np.cross((0, 0, 1), middle / np.linalg.norm(middle, axis=1, keepdims=True)))
    return (shape[:, :8] - shape[:, :8].mean(axis=1, keepdims=True)) @ turns.as_matrix().swapaxes(1, 2)


def _poses(shapes: Array) -> int:
    """How many clearly different ones there are."""
    apart = np.full(len(shapes), np.inf)
    count = 0
    while count < _MOST_POSES and apart.max() > _MOVED:
        apart = np.minimum(apart, np.linalg.norm(shapes - shapes[apart.argmax()], axis=2).max(axis=1) / 2)
        count = count + 1
    return count


def _aligned(one: _Trail, other: _Trail, most: float) -> tuple[float, float, Array, Array] | None:
    """The misfit, the other's offset, and the rotation and translation from the first's axes to the other's."""
    rows = np.unique(np.linspace(0, len(one.time) - 1, 60).astype(int))
    time = one.time[rows]
    ours = one.points[rows]

    def fit(offsets: Array) -> tuple[Array, Array, Array]:
        at = time - offsets[:, None]
        theirs = interpolate(other.time, other.points, at)
        shared = covers(other.time, at, other.gap)
        weights = (shared / np.maximum(shared.sum(axis=1, keepdims=True), 1) / ours.shape[1])[..., None, None]
        here, there = ((weights * points).sum(axis=(1, 2), keepdims=True) for points in (ours, theirs))
        left, _, right = np.linalg.svd(
            np.einsum("ofpi,ofpj->oij", weights * (theirs - there), ours - here, optimize=True)
        )
        left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
        turns = (left @ right).swapaxes(1, 2)[:, None]
        misfits = np.linalg.norm((ours - here) @ turns + there - theirs, axis=3).mean(axis=2)
        return np.where(shared, misfits, np.nan), left @ right, (there - here @ turns)[:, 0, 0]

    offset = best_offset(lambda offsets: fit(offsets)[0], time, other.time, most) if most else 0.0
    (misfits,), (rotation,), (translation,) = fit(np.array([offset]))
    return (float(np.nanmean(misfits)), offset, rotation, translation) if np.isfinite(misfits).any() else None


def _chained(cameras: Sequence[RigCamera], trails: Sequence[_Trail], most: float) -> list[ViewMatch] | None:
    """Each camera is placed from one that is placed already, by the best fit first."""
    placed = {0: ViewMatch(RigCamera(cameras[0].name, cameras[0].lens))}
    fits = {(a, b): _aligned(trails[a], trails[b], most) for a, b in itertools.permutations(range(len(trails)), 2) if b}
    while len(placed) < len(cameras):
        steps = [(fit, a, b) for (a, b), fit in fits.items() if fit and a in placed and b not in placed]
        if not steps:
            return None
        (_, offset, rotation, translation), known, new = min(steps, key=lambda step: step[0][0])
        base = placed[known].camera
        camera = replace(
            cameras[new], rotation=rotation @ base.rotation, translation=rotation @ base.translation + translation
        )
        placed[new] = ViewMatch(camera, placed[known].offset + offset)
    return [placed[index] for index in range(len(cameras))]
