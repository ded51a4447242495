"""Planning hips and feet for a whole take, so that a planted foot stays where it is put.

Every choice here looks ahead, or back by under half a second, so the plan does not depend on where the take starts.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.common.records import Records
from kinemime.robots.retarget.easing import smoothstep_array
from kinemime.robots.retarget.root_placement import copy_stance, ground_feet, hip_drop
from kinemime.robots.retarget.solver_records import FEET, HIPS, PLANTED, STANCE_SIZE, YAW, Solver
from kinemime.robots.retarget.zero_phase_filters import low_pass, moving_max, smoothed

# The times over which a foot is released from its foothold, from lying flat, and from the shift that put it there.
_HOLD_SECONDS = 0.16
_FLATTEN_SECONDS = 0.24
_SHIFT_SECONDS = 0.35
_SETTLED_SECONDS = 0.35
_STEP_SECONDS = 0.25
# How far the performer's planted foot may be from the robot's: in leg lengths, and in radians.
_MAX_SLIP = 0.22
_MAX_TURN = 0.9


def plan_stances(holder: Records[Solver], time: Array, values: Array, presence: Array) -> Array:
    """(frames, `STANCE_SIZE`) for a robot with legs, from (frames, channels) features."""
    stances = np.empty((len(time), STANCE_SIZE))
    standing_height = np.empty(len(time))
    _copy_stances(holder, values, presence, stances, standing_height)
    stances[:, np.add(FEET, YAW)] = np.unwrap(stances[:, np.add(FEET, YAW)], axis=0)
    pose_columns = np.setdiff1d(np.arange(FEET[0], STANCE_SIZE), np.add(FEET, PLANTED))
    stances[:, pose_columns] = low_pass(time, stances[:, pose_columns], 0.12)
    if not holder[0]["is_floating"]:
        _ground_all(holder, values, stances, np.empty(len(time)))
        return stances
    planted = stances[:, np.add(FEET, PLANTED)] > 0.5

    # The robot's proportions are not the performer's, so its height comes from the feet that it stands on.
    standing = planted.any(axis=1)
    if standing.any():
        share = smoothed(time, standing.astype(float), 0.3)
        rise = smoothed(time, standing * (standing_height - stances[:, HIPS + 2]), 0.3)[standing] / share[standing]
        stances[:, np.add((HIPS, *FEET), 2)] += np.interp(time, time[standing], rise)[:, None]

    tolerances = np.array([_MAX_SLIP * holder[0]["leg_length"], _MAX_TURN])
    for foot, is_down in zip(FEET, planted.T, strict=True):
        columns = [foot, foot + 1, foot + YAW]
        if is_down.any():
            path = np.ascontiguousarray(stances[:, columns])
            stances[:, columns], stances[:, foot + PLANTED] = _planted_path(time, path, is_down, tolerances)

    drop = np.empty(len(time))
    _ground_all(holder, values, stances, drop)
    stances[:, HIPS + 2] -= smoothed(time, moving_max(time, drop, 0.09), 0.15)
    return stances


def _planted_path(time: Array, path: Array, is_down: NDArray[np.bool_], tolerances: Array) -> tuple[Array, Array]:
    """The foot's (frames, 3) x, y and yaw, held still through each stance phase, and how planted it is."""
    footholds = path.copy()
    frames = np.arange(len(time))
    is_down = is_down.copy()
    _pin_footholds(time, path, tolerances, is_down, footholds)
    before = np.maximum.accumulate(np.where(is_down, frames, -1))
    after = np.minimum.accumulate(np.where(is_down, frames, len(time))[::-1])[::-1]
    edges = np.clip([before, after], 0, len(time) - 1)
    seconds_away = np.where([before >= 0, after < len(time)], np.abs(time - time[edges]), 1e3)

    def blend_weights(seconds: float) -> Array:
        """(2, frames, 1): of the last foothold and the next. In a quick step they share the time between them."""
        span = np.clip(seconds_away.sum(axis=0), 1e-9, seconds)
        return (smoothstep_array(1 - seconds_away / span) * np.where(is_down, 0.5, 1.0))[..., None]

    shifted = path + (blend_weights(_SHIFT_SECONDS) * (footholds - path)[edges]).sum(axis=0)
    held = shifted + (blend_weights(_HOLD_SECONDS) * (footholds[edges] - shifted)).sum(axis=0)
    held = np.column_stack([smoothed(time, column, 0.04) for column in held.T])
    flatten = np.clip(0.55 * seconds_away.sum(axis=0), 0.12, _FLATTEN_SECONDS)
    return held, 1 - (1 - smoothstep_array(1 - seconds_away / flatten)).prod(axis=0)


@kernel
def _pin_footholds(time: Array, path: Array, tolerances: Array, is_down: NDArray[np.bool_], footholds: Array) -> None:
    """Through each stance phase, from its end backwards, keep the foot where it stood on average in its last moments.

    Where the performer's foot has slipped from there by more than a tolerance, a step is put in.
    """
    end = len(time) - 1
    while end >= 0:
        start = end
        while is_down[end] and start > 0 and is_down[start - 1] and _slip_ratio(path, start - 1, end, tolerances) < 1:
            start -= 1
        if is_down[end] and start > 0 and is_down[start - 1]:
            fastest = start
            frame = start
            while frame < end and time[frame] - time[start] < 2 * _STEP_SECONDS:
                frame += 1
                if _slip_ratio(path, frame - 1, frame, tolerances) > _slip_ratio(
                    path, fastest - 1, fastest, tolerances
                ):
                    fastest = frame
            start = fastest
            while start < end and time[start] - time[fastest] < _STEP_SECONDS / 2:
                start += 1
            frame = start - 1
            while frame >= 0 and (frame == start - 1 or time[fastest] - time[frame] < _STEP_SECONDS / 2):
                is_down[frame] = False
                frame -= 1
        for column in range(3):
            count = 0
            total = 0.0
            while end - count >= start and time[end] - time[end - count] < _SETTLED_SECONDS:
                total += path[end - count, column]
                count += 1
            for frame in range(start, end + 1):
                footholds[frame, column] = total / count
        end = start - 1


@inner
def _slip_ratio(path: Array, one: int, other: int, tolerances: Array) -> float:
    """How far the foot moved and turned between two frames, where 1 is the most allowed."""
    moved = math.hypot(path[one, 0] - path[other, 0], path[one, 1] - path[other, 1])
    return math.hypot(moved / tolerances[0], (path[one, 2] - path[other, 2]) / tolerances[1])


@kernel
def _copy_stances(
    holder: Records[Solver], values: Array, presence: Array, stances: Array, standing_height: Array
) -> None:
    for frame in range(len(values)):
        standing_height[frame] = copy_stance(holder[0], values[frame], presence[frame], stances[frame])


@kernel
def _ground_all(holder: Records[Solver], values: Array, stances: Array, drop: Array) -> None:
    for frame in range(len(values)):
        ground_feet(holder[0], stances[frame])
        drop[frame] = hip_drop(holder[0], values[frame], stances[frame])
