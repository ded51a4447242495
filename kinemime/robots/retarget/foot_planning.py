"""Planning hips and feet for a whole take, so that a planted foot stays where it is put.

Every choice here looks ahead, or back by under half a second, so the plan does not depend on where the take starts.
"""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.robots.retarget.root_placement import copy_stance, crouch, stand
from kinemime.robots.retarget.solver_records import FEET, HIPS, PLANTED, STANCE_SIZE, YAW
from kinemime.robots.retarget.zero_phase_filters import calmed, eased, smoothed, widened

# Seconds over which a foot is let go: its hold on the spot, its flatness, and the shift that put it there.
_HOLD = 0.16
_FLATTEN = 0.24
_SHIFT = 0.35
_SETTLED = 0.35  # seconds
_STEP = 0.25  # seconds
# How far the performer's planted foot may be from the robot's: in leg lengths, and in radians.
_LEASH = 0.22
_TURN_LEASH = 0.9


def plan_stances(holder: Array, time: Array, values: Array, presence: Array) -> Array:
    """(frames, `STANCE_SIZE`) for a robot with legs."""
    stances = np.empty((len(time), STANCE_SIZE))
    grounded = np.empty(len(time))
    _copy_stances(holder, values, presence, stances, grounded)
    stances[:, np.add(FEET, YAW)] = np.unwrap(stances[:, np.add(FEET, YAW)], axis=0)
    placing = np.setdiff1d(np.arange(FEET[0], STANCE_SIZE), np.add(FEET, PLANTED))
    stances[:, placing] = calmed(time, stances[:, placing], 0.12)
    if not holder[0]["floating"]:
        _stand_all(holder, values, stances, grounded)
        return stances
    planted = stances[:, np.add(FEET, PLANTED)] > 0.5

    # The robot's proportions are not the performer's, so its height comes from the feet that it stands on.
    standing = planted.any(axis=1)
    if standing.any():
        share = smoothed(time, standing.astype(float), 0.3)
        rise = smoothed(time, standing * (grounded - stances[:, HIPS + 2]), 0.3)[standing] / share[standing]
        stances[:, np.add((HIPS, *FEET), 2)] += np.interp(time, time[standing], rise)[:, None]

    leash = _LEASH * holder[0]["leg_length"]
    for foot, down in zip(FEET, planted.T, strict=True):
        columns = [foot, foot + 1, foot + YAW]
        if down.any():
            path = np.ascontiguousarray(stances[:, columns])
            leashes = np.array([leash, _TURN_LEASH])
            stances[:, columns], stances[:, foot + PLANTED] = _planted_path(time, path, down, leashes)

    drop = np.empty(len(time))
    _stand_all(holder, values, stances, drop)
    stances[:, HIPS + 2] -= smoothed(time, widened(time, drop, 0.09), 0.15)
    return stances


def _planted_path(time: Array, path: Array, down: NDArray[np.bool_], leashes: Array) -> tuple[Array, Array]:
    """The foot's x, y and yaw, and how planted it is."""
    spots = path.copy()
    frames = np.arange(len(time))
    down = down.copy()
    _anchor(time, path, leashes, down, spots)
    before = np.maximum.accumulate(np.where(down, frames, -1))
    after = np.minimum.accumulate(np.where(down, frames, len(time))[::-1])[::-1]
    edges = np.clip([before, after], 0, len(time) - 1)
    away = np.where([before >= 0, after < len(time)], np.abs(time - time[edges]), 1e3)

    def nearness(seconds: float) -> Array:
        """(2, frames, 1): for the last stance and the next. In a quick step they share the time between them."""
        span = np.clip(away.sum(axis=0), 1e-9, seconds)
        return (eased(1 - away / span) * np.where(down, 0.5, 1.0))[..., None]

    shifted = path + (nearness(_SHIFT) * (spots - path)[edges]).sum(axis=0)
    held = shifted + (nearness(_HOLD) * (spots[edges] - shifted)).sum(axis=0)
    held = np.column_stack([smoothed(time, column, 0.04) for column in held.T])
    flatten = np.clip(0.55 * away.sum(axis=0), 0.12, _FLATTEN)
    return held, 1 - (1 - eased(1 - away / flatten)).prod(axis=0)


@kernel
def _anchor(time: Array, path: Array, leashes: Array, down: NDArray[np.bool_], spots: Array) -> None:
    """Through each stance, from its end backwards, keep the foot where it stood on average in its last moments.

    Where the performer's foot has shuffled further from there than a leash, the stance is cut for a step.
    """
    end = len(time) - 1
    while end >= 0:
        start = end
        while down[end] and start > 0 and down[start - 1] and _strain(path, start - 1, end, leashes) < 1:
            start -= 1
        if down[end] and start > 0 and down[start - 1]:
            fastest = frame = start
            while frame < end and time[frame] - time[start] < 2 * _STEP:
                frame += 1
                if _strain(path, frame - 1, frame, leashes) > _strain(path, fastest - 1, fastest, leashes):
                    fastest = frame
            start = fastest
            while start < end and time[start] - time[fastest] < _STEP / 2:
                start += 1
            frame = start - 1
            while frame >= 0 and (frame == start - 1 or time[fastest] - time[frame] < _STEP / 2):
                down[frame] = False
                frame = frame - 1
        for column in range(3):
            count = 0
            total = 0.0
            while end - count >= start and time[end] - time[end - count] < _SETTLED:
                count, total = count + 1, total + path[end - count, column]
            for frame in range(start, end + 1):
                spots[frame, column] = total / count
        end = start - 1


@inner
def _strain(path: Array, one: int, other: int, leashes: Array) -> float:
    moved = math.hypot(path[one, 0] - path[other, 0], path[one, 1] - path[other, 1])
    return math.hypot(moved / leashes[0], (path[one, 2] - path[other, 2]) / leashes[1])


@kernel
def _copy_stances(holder: Array, values: Array, presence: Array, stances: Array, grounded: Array) -> None:
    for frame in range(len(values)):
        grounded[frame] = copy_stance(holder[0], values[frame], presence[frame], stances[frame])


@kernel
def _stand_all(holder: Array, values: Array, stances: Array, drop: Array) -> None:
    for frame in range(len(values)):
        stand(holder[0], stances[frame])
        drop[frame] = crouch(holder[0], values[frame], stances[frame])
