"""Removes foot sliding from a fixed camera's take, by pinning each foot that the contact model finds planted."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion import mannequin
from kinemime.motion.body import SIDES, frame_rate
from kinemime.motion.contacts import FootTolerance, Rule, foot_gaps, speed, touching
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.motion.metrics import resampled
from kinemime.pipeline.tracking.cleaning.body_assembly import HEEL_BEHIND, SOLE_BELOW_ANKLE, TOE_AHEAD
from kinemime.pipeline.tracking.cleaning.cleaner import Body

HIP, KNEE, ANKLE, HEEL, TOE = (
    [MANNEQUIN_JOINTS.index(f"{side}_{name}") for side in SIDES] for name in ("hip", "knee", "ankle", "heel", "foot")
)
_ABOVE_KNEES = [joint for joint in range(len(MANNEQUIN_JOINTS)) if joint not in (*KNEE, *ANKLE, *HEEL, *TOE)]

_LEG = mannequin.THIGH + mannequin.SHIN
# The contact model, for feet in an image. A striding leg's depth, and so its height over the other foot, is rough.
_SEEN_FOOT = FootTolerance(height=0.33, speed=0.29, spans=((0.05, 0.05, 1.0),))
_SEEN_RULE = Rule(hysteresis=1.5, min_seconds=0.09)
_SPEED_PER_HIP_SPEED = 0.5  # added to the tolerance
_HIP_SPEED_SECONDS = 0.4
_MAX_CREEP = 0.18  # metres that a foot may creep in the image before it counts as having moved
STANDING_SECONDS = 1.2  # a longer contact is no step
_STAND_HEIGHT = 0.18  # leg lengths over the other foot, at most, in such a contact
_BLEND_SECONDS = 0.25  # seconds
_RELEASE = 0.5  # seconds from a contact, after which the foot is no longer corrected
_HALF_STEP = 0.3  # metres: from a flat foot to its hip, along the floor
_MAX_HIP_DROP = 0.1  # metres that the hips may drop to reach a planted foot
_LEG_REACH = 0.995 * _LEG


@dataclass(frozen=True)
class FootContact:
    """One foot on the floor, from `start` to `end` in seconds. `side` is 0 for the left."""

    side: int
    frames: slice
    start: float
    end: float


def find_foot_contacts(body: Body, rays: Array) -> list[FootContact]:
    """Both feet's contacts, in order of time. `rays` scales fractions of the image to the tangents of angles."""
    time = body.time
    distance = body.hips_in_camera[:, 2] / _LEG
    hips = body.image_points[:, HIP].mean(axis=1) * rays
    hip_speed = np.nan_to_num(speed(time, hips, _HIP_SPEED_SECONDS, _HIP_SPEED_SECONDS))
    tolerance = _SEEN_FOOT._replace(speed=_SEEN_FOOT.speed / distance + _SPEED_PER_HIP_SPEED * hip_speed)
    heights = (body.positions[:, ANKLE, 2].T - np.fmin(*body.positions[:, ANKLE, 2].T)) / _LEG
    contacts = []
    for side, height in enumerate(heights):
        points = body.image_points[:, [ANKLE[side], HEEL[side], TOE[side]]].mean(axis=1)
        points = np.where(np.isfinite(points), points, body.image_points[:, ANKLE[side]]) * rays
        gap = np.where(np.isfinite(points[:, 0]), foot_gaps(time, points, height, tolerance), np.nan)
        for first, last in runs(touching(time, gap, _SEEN_RULE) == 1):
            for frames in _without_creep(points[first : last + 1] * distance[first] * _LEG, first):
                start, end = time[frames][[0, -1]]
                is_held_up = end - start >= STANDING_SECONDS and np.median(height[frames]) > _STAND_HEIGHT
                if end - start >= _SEEN_RULE.min_seconds and not is_held_up:
                    contacts.append(FootContact(side, frames, start, end))
    return sorted(contacts, key=lambda contact: contact.start + contact.end)


def _without_creep(points: Array, first: int) -> list[slice]:
    """Splits a run where the foot has slid away, leaving the slide itself out."""
    pieces = []
    start = 0
    settled = 0
    anchor = complex(*points[0])
    for frame, (across, down) in enumerate(points.tolist()):
        away = abs(complex(across, down) - anchor)
        settled = frame if away < _MAX_CREEP / 2 else settled
        if away > _MAX_CREEP:
            pieces.append(slice(first + start, first + max(min(settled, frame - 4), start) + 1))
            start = frame
            settled = frame
            anchor = complex(across, down)
    return [*pieces, slice(first + start, first + len(points))]


def plant_feet(time: Array, positions: Array, contacts: list[FootContact]) -> None:
    """Pins each planted foot flat at its mean position, and solves the legs to suit. Changes `positions` in place."""
    forward = np.cross(positions[:, HIP[0]] - positions[:, HIP[1]], (0.0, 0.0, 1.0))
    knee_directions = positions[:, KNEE] - (positions[:, HIP] + positions[:, ANKLE]) / 2 + 0.5 * forward[:, None]
    thigh = np.nanmedian(np.linalg.norm(positions[:, HIP] - positions[:, KNEE], axis=2))
    # So far the hips' height has followed whichever foot was lowest, with all of its noise.
    blend_frames = 2 * round(_BLEND_SECONDS * frame_rate(time) / 2) + 1
    height = positions[:, HIP, 2].mean(axis=1)
    height = np.interp(time, time[np.isfinite(height)], height[np.isfinite(height)])
    positions[..., 2] += (uniform_filter1d(height, blend_frames // 4 * 2 + 1) - height)[:, None]
    contacts = [_trimmed_to_step(contact, positions) for contact in contacts]
    planted = np.zeros((len(time), 2))
    for contact in contacts:
        planted[contact.frames, contact.side] = 1.0
    for side in range(2):
        of_side = [contact for contact in contacts if contact.side == side]
        if of_side:
            _pin_foot(time, positions, side, of_side)
    legs = positions[:, HIP] - positions[:, ANKLE]
    highest = np.sqrt(np.maximum(_LEG_REACH**2 - np.square(legs[..., :2]).sum(axis=2), (0.6 * _LEG_REACH) ** 2))
    drop = np.nan_to_num((legs[..., 2] - highest) * planted).max(axis=1).clip(0, _MAX_HIP_DROP)
    positions[:, _ABOVE_KNEES, 2] -= uniform_filter1d(maximum_filter1d(drop, blend_frames), blend_frames)[:, None]
    # A foot that is still out of reach trails after its hip.
    legs = positions[:, HIP] - positions[:, ANKLE]
    trailing = np.nan_to_num(legs - unit_rows(legs) * np.linalg.norm(legs, axis=2, keepdims=True).clip(max=_LEG_REACH))
    for joints in (ANKLE, HEEL, TOE):
        positions[:, joints] += trailing
    _bend_knees(positions, knee_directions, thigh)


def _trimmed_to_step(contact: FootContact, positions: Array) -> FootContact:
    """A foot that moves towards the camera looks still for longer than it is, so its contact is cut to one step."""
    hips = positions[contact.frames, HIP[contact.side], :2]
    away = np.linalg.norm(hips - np.median(hips, axis=0), axis=1)
    near = contact.frames.start + np.flatnonzero(away <= max(_HALF_STEP, away.min()))
    return replace(contact, frames=slice(near[0], near[-1] + 1))


def _pin_foot(time: Array, positions: Array, side: int, contacts: list[FootContact]) -> None:
    sole = np.nan_to_num(positions[:, TOE[side]] - positions[:, HEEL[side]])
    yaw = np.unwrap(np.arctan2(sole[:, 1], sole[:, 0]))
    pitch = np.arctan2(-sole[:, 2], np.hypot(*sole[:, :2].T))
    foot = np.column_stack([positions[:, ANKLE[side]], yaw, pitch])
    shift = np.full(foot.shape, np.nan)
    for contact in contacts:
        x, y, _, heading, _ = foot[contact.frames].mean(axis=0)
        shift[contact.frames] = (x, y, mannequin.ANKLE_HEIGHT, heading, 0.0) - foot[contact.frames]
    planted = time[np.isfinite(shift[:, 0])]
    nearest = planted[np.rint(np.interp(time, planted, np.arange(len(planted)))).astype(int)]
    shift[np.abs(time - nearest) > _RELEASE] = 0.0
    has_shift = np.isfinite(shift[:, 0])
    foot += resampled(time[has_shift], shift[has_shift], time.clip(*time[has_shift][[0, -1]]))

    yaw, pitch = foot[:, 3:].T
    level = np.column_stack([np.cos(yaw), np.sin(yaw), np.zeros(len(time))])
    along = level * np.cos(pitch)[:, None] - np.outer(np.sin(pitch), (0, 0, 1))
    below = -SOLE_BELOW_ANKLE * (level * np.sin(pitch)[:, None] + np.outer(np.cos(pitch), (0, 0, 1)))
    offsets = np.stack([np.zeros_like(below), below - HEEL_BEHIND * along, below + TOE_AHEAD * along], axis=1)
    points = foot[:, None, :3] + offsets
    points[..., 2] += (mannequin.ANKLE_HEIGHT - SOLE_BELOW_ANKLE - points[..., 2].min(axis=1, keepdims=True)).clip(0)
    joints = [ANKLE[side], HEEL[side], TOE[side]]
    positions[:, joints] = np.where(np.isfinite(positions[:, joints]), points, np.nan)


def _bend_knees(positions: Array, knee_directions: Array, thigh: float) -> None:
    """Two-link inverse kinematics for each knee, from its hip and ankle."""
    legs = positions[:, ANKLE] - positions[:, HIP]
    span = np.linalg.norm(legs, axis=2, keepdims=True)
    along = unit_rows(legs)
    down = (span**2 + thigh**2 - (_LEG - thigh) ** 2) / (2 * span)
    out = unit_rows(np.cross(np.cross(along, knee_directions), along)) * np.sqrt((thigh**2 - down**2).clip(0))
    knees = positions[:, HIP] + along * down + out
    positions[:, KNEE] = np.where(np.isfinite(knees), knees, positions[:, KNEE])
