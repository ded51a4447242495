"""The performer's way over the floor, from one fixed camera.

Their place in the picture gives the direction from the lens, and their size the distance. That distance grows with the
focal length. Without a calibration, the one is taken at which they walk the way they face, with ordinary steps.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.ndimage import grey_opening
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from kinemime.calibration.camera.floor import PERSON_SIZE_RANGE
from kinemime.calibration.camera.lens import DEFAULT_FOCAL_LENGTH
from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.body import frame_rate
from kinemime.pipeline.tracking.cleaning.cleaner import Body, clean_offline
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.foot_contacts import (
    ANKLE,
    HIP,
    STANDING_SECONDS,
    FootContact,
    find_foot_contacts,
    plant_feet,
)
from kinemime.pipeline.tracking.cleaning.priors import Priors
from kinemime.pipeline.tracking.networks.landmarks import Landmarks

_SMOOTHING = (0.2, 0.07)  # seconds, of the path towards the camera and across it
_STANCE_HOLD = 20.0  # seconds over which standing feet overrule the distance that size gives
_WALKING = 0.45  # metres a second
_ASKEW = np.radians(40)  # between path and heading, past which they are not walking forwards

_STRETCHES = np.geomspace(0.5, 2.2, 41)  # of the usual focal length
# Spreads: of the logarithms of focal lengths, of people's step lengths and of one person's steps; of headings.
_FOCAL_SPREAD = 0.3
_WALKER_SPREAD = 0.1
_STEP_SPREAD = 0.15
_HEADING_SPREAD = np.radians(7)
_STEP = 0.66  # metres and seconds, at 1.75 m
_STEP_TIME = 0.55  # quicker steps are longer

_JUMP, _LONGEST_JUMP = 0.07, 1.0  # metres and seconds


def _shows_the_feet(body: Body) -> bool:
    """Whether enough is seen to follow the performer over the floor."""
    return len(body.time) > 5 and bool(body.confidence[:, ANKLE].any(axis=1).mean() > 0.3)


def clean_with_root_travel(detections: Sequence[Landmarks], priors: Priors) -> Body:
    """The body moving over the floor from the origin, with its planted feet held. With feet unseen, it stays put."""
    body = clean_offline(detections, priors)
    if not _shows_the_feet(body):
        return body
    sizes = np.array([found.size for found in detections], np.float64)
    focal = priors.lens.focal if priors.lens else DEFAULT_FOCAL_LENGTH * sizes.max(axis=1, keepdims=True)
    footfalls = find_foot_contacts(body, sizes * body.hips_from_lens[:, 2:] / focal)
    if priors.lens is None:
        focal_length = DEFAULT_FOCAL_LENGTH * _stretch(body, footfalls)
        del body  # a long take's is large
        body = clean_offline(detections, priors, focal_length)
    hips = _hips(body) if priors.tilt is None else body.hips_from_lens @ priors.tilt.T
    if priors.camera_height and priors.bones is None:
        size = priors.camera_height / np.nanmedian(body.positions[:, HIP, 2].mean(axis=1) - hips[:, 2])
        body = replace(body, size=size * body.size) if PERSON_SIZE_RANGE[0] < size < PERSON_SIZE_RANGE[1] else body
    path = _path(body, hips, footfalls)
    turn = np.exp(1j * _heading_correction(body, path))
    clearance = _clearance(body, hips, footfalls)
    for joint in body.positions.swapaxes(0, 1):
        flat = (joint[:, 0] + 1j * joint[:, 1]) * turn + path - path[0]
        joint[:] = np.column_stack([flat.real, flat.imag, joint[:, 2] + clearance])
    plant_feet(body.time, body.positions, footfalls)
    return body


def _hips(body: Body) -> Array:
    """From the lens, in the world's axes."""
    return Rotation.from_quat(body.levelling_wxyz[:, (1, 2, 3, 0)]).apply(
        body.hips_from_lens[:, (2, 0, 1)] * (-1, 1, -1)
    )


def _facing(body: Body) -> Array:
    """Places and directions on the floor are complex numbers, x + iy."""
    across = np.nan_to_num(body.positions[:, HIP[0]] - body.positions[:, HIP[1]])
    return across[:, 1] - 1j * across[:, 0]


def _path(body: Body, hips: Array, footfalls: list[FootContact]) -> Array:
    """The smooth path nearest the hips' places that does not drag a standing foot."""
    steps = np.diff(body.time)
    held = np.zeros(len(steps))
    ankle_moves = np.zeros((len(steps), 2))
    for footfall in footfalls:
        if footfall.end - footfall.start > STANDING_SECONDS:
            moves = np.diff(body.positions[footfall.frames, ANKLE[footfall.side], :2], axis=0)
            held[footfall.frames.start : footfall.frames.stop - 1] += 1
            ankle_moves[footfall.frames.start : footfall.frames.stop - 1] += moves
    speed = sparse.diags(1 / steps) @ _differences(len(body.time))
    acceleration = sparse.diags(2 / (steps[1:] + steps[:-1])) @ _differences(len(steps)) @ speed
    stance = sparse.identity(len(body.time)) + _STANCE_HOLD**2 * speed.T @ sparse.diags(held) @ speed
    # The stiffness of a stance would undo the smoothing, so the two are done in turn.
    x, y = (
        spsolve(
            (sparse.identity(len(body.time)) + seconds**4 * acceleration.T @ acceleration).tocsc(),
            spsolve(stance.tocsc(), hips[:, axis] - _STANCE_HOLD**2 * speed.T @ (ankle_moves[:, axis] / steps)),
        )
        for axis, seconds in enumerate(_SMOOTHING)
    )
    return x + 1j * y


def _differences(count: int) -> sparse.spmatrix:
    return sparse.eye(count - 1, count, 1) - sparse.eye(count - 1, count)


def _stretch(body: Body, footfalls: list[FootContact]) -> float:
    """The focal length over the usual one: the mean of those that fit the walking, weighted by how well."""
    path = _path(body, _hips(body), footfalls)
    velocity = np.gradient(path, body.time)
    facing = _facing(body)
    walking = (np.abs(velocity) > _WALKING) & (np.abs(np.angle(velocity * facing.conj())) < _ASKEW)
    strides = _strides(footfalls, walking)
    stretch = _STRETCHES[:, None]
    if not len(strides):
        return 1.0
    ends = np.interp(strides, body.time, path)
    usual = 2 * _STEP * np.sqrt(2 * _STEP_TIME / np.diff(strides)[:, 0])
    longer = np.log(np.abs(_stretched(ends[:, 1] - ends[:, 0], stretch)) / usual)
    misfit = longer.var(axis=1) * min(len(strides), 8) / _STEP_SPREAD**2 / 2
    misfit += longer.mean(axis=1) ** 2 / (_WALKER_SPREAD**2 + _STEP_SPREAD**2 / (len(strides) + 2)) / 2

    # The network sees a heading against the line of sight, which itself turns with the focal length.
    sampled = body.time.searchsorted(np.linspace(strides[:, 0], strides[:, 1], 6).ravel())
    facings = facing[sampled] * _stretched(path[sampled], stretch) / path[sampled]
    askew = np.angle(_stretched(velocity[sampled], stretch) * facings.conj())
    misfit += 2 * np.log1p((askew / _HEADING_SPREAD) ** 2 / 3).mean(axis=1) * min(len(strides), 6)
    misfit += (np.log(_STRETCHES) / _FOCAL_SPREAD) ** 2 / 2
    return float(np.exp(np.average(np.log(_STRETCHES), weights=np.exp(misfit.min() - misfit))))


def _strides(footfalls: list[FootContact], walking: NDArray[np.bool_]) -> Array:
    """(strides, 2) times, from the middle of a footfall to that of the same foot's next, in steady walking."""
    strides = []
    for first, between, last in zip(footfalls, footfalls[1:], footfalls[2:], strict=False):
        start, middle, end = ((footfall.start + footfall.end) / 2 for footfall in (first, between, last))
        even = 0.7 < end - start < 1.8 and 0.3 < (middle - start) / (end - start) < 0.7
        if (
            even
            and first.side != between.side != last.side
            and walking[first.frames.start : last.frames.stop].mean() > 0.8
        ):
            strides.append((start, end))
    return np.array(strides)


def _stretched(places: Array, stretch: Array) -> Array:
    return places.real * stretch + 1j * places.imag


def _heading_correction(body: Body, path: Array) -> Array:
    """Someone who walks forwards faces along their path, on average, and the path is the better known."""
    velocity = np.gradient(path, body.time)
    askew = np.angle(velocity * _facing(body).conj())
    walking = (np.abs(velocity) > _WALKING) & (np.abs(askew) < _ASKEW)
    values = np.where(walking, askew, 0.0)[:, None, None]
    return 0.6 * Smoother(True).mean("", body.time, values, 0.2 + walking[:, None], np.array([1.0]))[:, 0, 0]


def _clearance(body: Body, hips: Array, footfalls: list[FootContact]) -> Array:
    """How high the lowest foot is in each jump; 0 between them."""
    lowest = hips[:, 2] - body.positions[:, HIP, 2].mean(axis=1)
    aloft = np.isfinite(body.positions[:, ANKLE, 2].sum(axis=1))
    for footfall in footfalls:
        aloft[footfall.frames] = False
    lowest = np.nan_to_num(lowest, nan=np.nanmedian(lowest))
    above = lowest - grey_opening(lowest, size=round(_LONGEST_JUMP * frame_rate(body.time)) + 1)
    clearance = np.zeros(len(above))
    for first, last in runs(aloft):
        flight = above[first : last + 1]
        flight = (flight - np.linspace(flight[0], flight[-1], len(flight))).clip(0)
        if flight.max() > _JUMP:
            clearance[first : last + 1] = flight
    return clearance
