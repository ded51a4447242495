"""The performer's path over the floor, from one fixed camera.

Their position in the image gives the direction from the camera, and their size gives the distance, which is
proportional to the focal length. Without a calibration, the focal length is estimated as the one at which they walk in
the direction that they face, with steps of typical length.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from kinemime.calibration.camera.floor import PERSON_SIZE_RANGE
from kinemime.calibration.camera.lens import DEFAULT_FOCAL_LENGTH
from kinemime.common.geometry import Array
from kinemime.motion.root_path import stance_path
from kinemime.pipeline.tracking.cleaning.cleaner import Body, clean_offline
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother
from kinemime.pipeline.tracking.cleaning.focal_length import (
    FOCAL_SCALES,
    STRIDE_SECONDS,
    depth_scaled,
    posterior_scale,
    stride_costs,
)
from kinemime.pipeline.tracking.cleaning.foot_pinning import (
    ANKLE,
    HIP,
    STANDING_SECONDS,
    FootContact,
    find_foot_contacts,
    plant_feet,
)
from kinemime.pipeline.tracking.cleaning.jumps import support_and_clearance
from kinemime.pipeline.tracking.cleaning.priors import Priors
from kinemime.pipeline.tracking.networks.landmarks import Landmarks

_SMOOTHING = (0.2, 0.07)  # seconds, of the path towards the camera and across it
_MIN_WALKING_SPEED = 0.45  # metres a second
_MAX_HEADING_ERROR = np.radians(40)  # between path and heading, past which they are not walking forwards
_HEADING_SIGMA = np.radians(7)


def _shows_the_feet(body: Body) -> bool:
    """Whether enough is seen to follow the performer over the floor."""
    return len(body.time) > 5 and bool(body.confidence[:, ANKLE].any(axis=1).mean() > 0.3)


def clean_with_root_travel(detections: Sequence[Landmarks], priors: Priors) -> Body:
    """Cleans a take, moves the body along its path from the origin and pins its feet. Without feet it stays put."""
    body = clean_offline(detections, priors)
    if not _shows_the_feet(body):
        return body
    sizes = np.array([detection.size for detection in detections], np.float64)
    focal = priors.lens.focal if priors.lens else DEFAULT_FOCAL_LENGTH * sizes.max(axis=1, keepdims=True)
    contacts = find_foot_contacts(body, sizes / focal)
    if priors.lens is None:
        focal_length = DEFAULT_FOCAL_LENGTH * _estimate_focal_scale(body, contacts)
        del body  # a long take's is large
        body = clean_offline(detections, priors, focal_length)
    hips = _levelled_hips(body) if priors.tilt is None else body.hips_in_camera @ priors.tilt.T
    if priors.camera_height and priors.bones is None:
        size = priors.camera_height / np.nanmedian(body.positions[:, HIP, 2].mean(axis=1) - hips[:, 2])
        body = replace(body, size=size * body.size) if PERSON_SIZE_RANGE[0] < size < PERSON_SIZE_RANGE[1] else body
    path = _floor_path(body, hips, contacts)
    turn = np.exp(1j * _heading_correction(body, path))
    support, clearance = support_and_clearance(body, hips, path, contacts)
    for joint in body.positions.swapaxes(0, 1):
        flat = (joint[:, 0] + 1j * joint[:, 1]) * turn + path - path[0]
        joint[:] = np.column_stack([flat.real, flat.imag, joint[:, 2] + clearance])
    plant_feet(body.time, body.positions, contacts)
    body.positions[..., 2] += support[:, None]
    return body


def _levelled_hips(body: Body) -> Array:
    """The hips' (frames, 3) position from the camera, along the world's axes."""
    return Rotation.from_quat(body.levelling_wxyz[:, (1, 2, 3, 0)]).apply(
        body.hips_in_camera[:, (2, 0, 1)] * (-1, 1, -1)
    )


def _facing(body: Body) -> Array:
    """The direction that the hips face. Points and directions on the floor are complex numbers, x + iy."""
    across = np.nan_to_num(body.positions[:, HIP[0]] - body.positions[:, HIP[1]])
    return across[:, 1] - 1j * across[:, 0]


def _floor_path(body: Body, hips: Array, contacts: list[FootContact]) -> Array:
    """The least-squares smooth path nearest the hips' positions that does not drag a standing foot."""
    held = np.zeros(len(body.time) - 1)
    ankle_moves = np.zeros((len(held), 2))
    for contact in contacts:
        if contact.end - contact.start > STANDING_SECONDS:
            moves = np.diff(body.positions[contact.frames, ANKLE[contact.side], :2], axis=0)
            held[contact.frames.start : contact.frames.stop - 1] += 1
            ankle_moves[contact.frames.start : contact.frames.stop - 1] += moves
    x, y = stance_path(body.time, hips, held, ankle_moves, _SMOOTHING).T
    return x + 1j * y


def _estimate_focal_scale(body: Body, contacts: list[FootContact]) -> float:
    """The focal length over the default one: its posterior mean, given the stride lengths and headings."""
    path = _floor_path(body, _levelled_hips(body), contacts)
    velocity = np.gradient(path, body.time)
    facing = _facing(body)
    walking = (np.abs(velocity) > _MIN_WALKING_SPEED) & (
        np.abs(np.angle(velocity * facing.conj())) < _MAX_HEADING_ERROR
    )
    strides = _strides(contacts, walking)
    scale = FOCAL_SCALES[:, None]
    if not len(strides):
        return 1.0
    ends = np.interp(strides, body.time, path)
    cost = stride_costs(ends[:, 1] - ends[:, 0], np.diff(strides)[:, 0])

    # The network sees a heading against the line of sight, which itself turns with the focal length.
    sampled = body.time.searchsorted(np.linspace(strides[:, 0], strides[:, 1], 6).ravel())
    facings = facing[sampled] * depth_scaled(path[sampled], scale) / path[sampled]
    heading_error = np.angle(depth_scaled(velocity[sampled], scale) * facings.conj())
    cost += 2 * np.log1p((heading_error / _HEADING_SIGMA) ** 2 / 3).mean(axis=1) * min(len(strides), 6)
    return posterior_scale(cost)


def _strides(contacts: list[FootContact], walking: NDArray[np.bool_]) -> Array:
    """(strides, 2) times, from the middle of a contact to that of the same foot's next, in steady walking."""
    strides = []
    for first, between, last in zip(contacts, contacts[1:], contacts[2:], strict=False):
        start, middle, end = ((contact.start + contact.end) / 2 for contact in (first, between, last))
        even = STRIDE_SECONDS[0] < end - start < STRIDE_SECONDS[1] and 0.3 < (middle - start) / (end - start) < 0.7
        if (
            even
            and first.side != between.side != last.side
            and walking[first.frames.start : last.frames.stop].mean() > 0.8
        ):
            strides.append((start, end))
    return np.array(strides)


def _heading_correction(body: Body, path: Array) -> Array:
    """Radians to add to each heading. A walker faces along their path on average, and the path is the better known."""
    velocity = np.gradient(path, body.time)
    heading_error = np.angle(velocity * _facing(body).conj())
    walking = (np.abs(velocity) > _MIN_WALKING_SPEED) & (np.abs(heading_error) < _MAX_HEADING_ERROR)
    values = np.where(walking, heading_error, 0.0)[:, None, None]
    return 0.6 * Smoother(True).mean("", body.time, values, 0.2 + walking[:, None], np.array([1.0]))[:, 0, 0]
