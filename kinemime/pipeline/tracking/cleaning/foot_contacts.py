"""When each foot is planted, as a fixed camera sees it, and how to hold it there."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion import mannequin as figure
from kinemime.motion.body import SIDES, frame_rate
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.motion.metrics import resampled
from kinemime.pipeline.tracking.cleaning.body_assembly import HEEL_BEHIND, SOLE_BELOW_ANKLE, TOE_AHEAD
from kinemime.pipeline.tracking.cleaning.cleaner import Body

HIP, KNEE, ANKLE, HEEL, TOE = (
    [MANNEQUIN_JOINTS.index(f"{side}_{name}") for side in SIDES] for name in ("hip", "knee", "ankle", "heel", "foot")
)
_ABOVE_KNEES = [joint for joint in range(len(MANNEQUIN_JOINTS)) if joint not in (*KNEE, *ANKLE, *HEEL, *TOE)]

_STILL = 0.27  # metres a second across the picture
_STILL_WHILE_WALKING = 0.5  # and a share of the hips' speed
_SPEED_SPAN = 0.05  # seconds
_PACE_SPAN = 0.4  # seconds
_SHORTEST = 0.09  # seconds
_TWITCH = 0.12  # seconds
_SHUFFLE = 0.18  # metres that a foot may creep in the picture before it counts as having moved
STANDING_SECONDS = 1.2  # seconds; a longer contact is no step
_STEP_HEIGHT = 0.28  # metres over the other foot
_STAND_HEIGHT = 0.15  # a striding leg's depth, and so height, is rough
_EASE = 0.25  # seconds
_RELEASE = 0.5  # seconds after which a foot that stays up is where the picture has it
_HALF_STEP = 0.3  # metres: from a flat foot to its hip, along the floor
_MOST_SINK = 0.1  # and of hips towards such a foot
_REACH = 0.995 * (figure.THIGH + figure.SHIN)


@dataclass(frozen=True)
class FootContact:
    side: int
    frames: slice
    start: float
    end: float


def find_foot_contacts(body: Body, in_picture: Array) -> list[FootContact]:
    """In order of time. `in_picture` turns each frame's fractions of the picture into metres at the performer."""
    time = body.time
    found = []
    pace = np.nan_to_num(_speed(time, body.image_points[:, HIP].mean(axis=1), in_picture, _PACE_SPAN))
    for side in range(2):
        places = body.image_points[:, [ANKLE[side], HEEL[side], TOE[side]]].mean(axis=1)
        places = np.where(np.isfinite(places), places, body.image_points[:, ANKLE[side]])
        height = body.positions[:, ANKLE[side], 2] - np.fmin(*body.positions[:, ANKLE, 2].T)
        speed = np.where(height < _STEP_HEIGHT, _speed(time, places, in_picture, _SPEED_SPAN), np.inf)
        for first, last in _still_runs(time, speed, _STILL + _STILL_WHILE_WALKING * pace):
            for frames in _without_creep(places[first : last + 1] * in_picture[first], first):
                start, end = time[frames][[0, -1]]
                if end - start >= _SHORTEST and (
                    end - start < STANDING_SECONDS or np.median(height[frames]) < _STAND_HEIGHT
                ):
                    found.append(FootContact(side, frames, start, end))
    return sorted(found, key=lambda footfall: footfall.start + footfall.end)


def _speed(time: Array, places: Array, in_picture: Array, span: float) -> Array:
    before = np.maximum(time - span, time[0])
    after = np.minimum(time + span, time[-1])
    moved = (resampled(time, places, after) - resampled(time, places, before)) * in_picture
    return np.hypot(*moved.T) / np.maximum(after - before, 1e-9)


def _still_runs(time: Array, speed: Array, limit: Array) -> list[tuple[int, int]]:
    """A brief twitch, as when the other foot passes in front, does not end one."""
    still = speed < limit
    for first, last in runs(~still):
        inside = first > 0 and last < len(time) - 1
        if inside and time[last] - time[first] < _TWITCH and (speed < 2.5 * limit)[first : last + 1].all():
            still[first : last + 1] = True
    return runs(still)


def _without_creep(places: Array, first: int) -> list[slice]:
    """Splits a run where the foot has slid away, leaving the slide itself out."""
    pieces = []
    start = 0
    settled = 0
    anchor = complex(*places[0])
    for frame, (across, down) in enumerate(places.tolist()):
        away = abs(complex(across, down) - anchor)
        settled = frame if away < _SHUFFLE / 2 else settled
        if away > _SHUFFLE:
            pieces.append(slice(first + start, first + max(min(settled, frame - 4), start) + 1))
            start = frame
            settled = frame
            anchor = complex(across, down)
    return [*pieces, slice(first + start, first + len(places))]


def plant_feet(time: Array, positions: Array, footfalls: list[FootContact]) -> None:
    """Holds each planted foot flat at its mean place, in place, and bends the legs to suit."""
    forward = np.cross(positions[:, HIP[0]] - positions[:, HIP[1]], (0.0, 0.0, 1.0))
    bulges = positions[:, KNEE] - (positions[:, HIP] + positions[:, ANKLE]) / 2 + 0.5 * forward[:, None]
    thigh = np.nanmedian(np.linalg.norm(positions[:, HIP] - positions[:, KNEE], axis=2))
    # So far the hips' height has followed whichever foot was lowest, with all of its noise.
    ease = 2 * round(_EASE * frame_rate(time) / 2) + 1
    height = positions[:, HIP, 2].mean(axis=1)
    height = np.interp(time, time[np.isfinite(height)], height[np.isfinite(height)])
    positions[..., 2] += (uniform_filter1d(height, ease // 4 * 2 + 1) - height)[:, None]
    footfalls = [_within_a_step(footfall, positions) for footfall in footfalls]
    planted = np.zeros((len(time), 2))
    for footfall in footfalls:
        planted[footfall.frames, footfall.side] = 1.0
    for side in range(2):
        if own := [footfall for footfall in footfalls if footfall.side == side]:
            _plant(time, positions, side, own)
    legs = positions[:, HIP] - positions[:, ANKLE]
    highest = np.sqrt(np.maximum(_REACH**2 - np.square(legs[..., :2]).sum(axis=2), (0.6 * _REACH) ** 2))
    sink = np.nan_to_num((legs[..., 2] - highest) * planted).max(axis=1).clip(0, _MOST_SINK)
    positions[:, _ABOVE_KNEES, 2] -= uniform_filter1d(maximum_filter1d(sink, ease), ease)[:, None]
    # A foot that is still out of reach trails after its hip.
    legs = positions[:, HIP] - positions[:, ANKLE]
    trailing = np.nan_to_num(legs - unit_rows(legs) * np.linalg.norm(legs, axis=2, keepdims=True).clip(max=_REACH))
    for joints in (ANKLE, HEEL, TOE):
        positions[:, joints] += trailing
    _bend_knees(positions, bulges, thigh)


def _within_a_step(footfall: FootContact, positions: Array) -> FootContact:
    """A foot that moves towards the camera looks still for longer than it is."""
    hips = positions[footfall.frames, HIP[footfall.side], :2]
    away = np.linalg.norm(hips - np.median(hips, axis=0), axis=1)
    near = footfall.frames.start + np.flatnonzero(away <= max(_HALF_STEP, away.min()))
    return replace(footfall, frames=slice(near[0], near[-1] + 1))


def _plant(time: Array, positions: Array, side: int, footfalls: list[FootContact]) -> None:
    sole = np.nan_to_num(positions[:, TOE[side]] - positions[:, HEEL[side]])
    yaw = np.unwrap(np.arctan2(sole[:, 1], sole[:, 0]))
    pitch = np.arctan2(-sole[:, 2], np.hypot(*sole[:, :2].T))
    foot = np.column_stack([positions[:, ANKLE[side]], yaw, pitch])
    shift = np.full(foot.shape, np.nan)
    for footfall in footfalls:
        x, y, _, heading, _ = foot[footfall.frames].mean(axis=0)
        shift[footfall.frames] = (x, y, figure.ANKLE_HEIGHT, heading, 0.0) - foot[footfall.frames]
    planted = time[np.isfinite(shift[:, 0])]
    nearest = planted[np.rint(np.interp(time, planted, np.arange(len(planted)))).astype(int)]
    shift[np.abs(time - nearest) > _RELEASE] = 0.0
    given = np.isfinite(shift[:, 0])
    foot += resampled(time[given], shift[given], time.clip(*time[given][[0, -1]]))

    yaw, pitch = foot[:, 3:].T
    level = np.column_stack([np.cos(yaw), np.sin(yaw), np.zeros(len(time))])
    along = level * np.cos(pitch)[:, None] - np.outer(np.sin(pitch), (0, 0, 1))
    below = -SOLE_BELOW_ANKLE * (level * np.sin(pitch)[:, None] + np.outer(np.cos(pitch), (0, 0, 1)))
    points = foot[:, None, :3] + np.stack([0 * below, below - HEEL_BEHIND * along, below + TOE_AHEAD * along], axis=1)
    points[..., 2] += (figure.ANKLE_HEIGHT - SOLE_BELOW_ANKLE - points[..., 2].min(axis=1, keepdims=True)).clip(0)
    joints = [ANKLE[side], HEEL[side], TOE[side]]
    positions[:, joints] = np.where(np.isfinite(positions[:, joints]), points, np.nan)


def _bend_knees(positions: Array, bulges: Array, thigh: float) -> None:
    legs = positions[:, ANKLE] - positions[:, HIP]
    span = np.linalg.norm(legs, axis=2, keepdims=True)
    along = unit_rows(legs)
    down = (span**2 + thigh**2 - (figure.THIGH + figure.SHIN - thigh) ** 2) / (2 * span)
    out = unit_rows(np.cross(np.cross(along, bulges), along)) * np.sqrt((thigh**2 - down**2).clip(0))
    knees = positions[:, HIP] + along * down + out
    positions[:, KNEE] = np.where(np.isfinite(knees), knees, positions[:, KNEE])
