"""Finds points that leap away for a few frames and come back, as a mislabelled marker or a tracker's slip does.

A limb gathers speed over several frames, however quick it is. A leap makes its whole step at once.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import listed
from kinemime.common.geometry import Array, length, subtract, vector
from kinemime.common.jit import inner, kernel
from kinemime.motion.body import MAIN_JOINTS, Pose

_NOISE = 0.1  # m by which any step may differ from the last
_ACCELERATION = 70.0  # m/s²
_LONGEST_LEAP = 0.17  # seconds from its first frame to its last
_BLOCK = 256  # frames that are screened at once, to bound the memory
# Live, it is not yet known whether the point will come back, so it must be further out, and is held for less long.
_LIVE_ACCELERATION = 130.0
_LONGEST_HOLD = 0.085


def find_leaps(time: Array, positions: Array) -> Iterator[tuple[int, slice]]:
    """The column and the frames of each leap in (frames, joints, 3) metres, which are NaN where unseen."""
    for column in _rough_columns(time, positions):
        seen = np.flatnonzero(np.isfinite(positions[:, column, 0]))
        for first, last in _leaps_of_path(time[seen], positions[seen, column]):
            yield column, slice(seen[first], seen[last] + 1)


def leaps_note(counts: Counter[str]) -> str:
    """`counts` has the number of each joint's leaps. Fingers and the like are named only if nothing else leapt."""
    main = [joint for joint, _ in counts.most_common() if joint in MAIN_JOINTS]
    named = [f"{joint} ({counts[joint]})" for joint in main or counts]
    return f"Bridged leaps of a few frames that no body could make: {listed(named, 4)}."


def _rough_columns(time: Array, positions: Array) -> list[int]:
    """A quick screening, which most joints pass."""
    is_rough = np.zeros(positions.shape[1], bool)
    for start in range(0, len(time) - 2, _BLOCK):
        block = slice(start, start + _BLOCK + 2)
        bends = np.diff(positions[block], 2, axis=0)
        bends *= bends
        largest = bends.max(axis=0).sum(axis=1)
        is_rough |= ~(largest < _allowance(np.diff(time[block]).min(), _ACCELERATION) ** 2)
    return np.flatnonzero(is_rough).tolist()


@inner
def _allowance(seconds: Array | float, acceleration: float) -> Array | float:
    """The metres by which noise and muscle can take a point off its course in this time."""
    return _NOISE + acceleration * seconds**2


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))


def _leaps_of_path(time: Array, path: Array) -> Iterator[tuple[int, int]]:
    """The first and last frame of each."""
    if len(time) < 5:
        return
    seconds = np.diff(time)
    steps = np.diff(path, axis=0)
    velocities = np.pad(steps / seconds[:, None], ((1, 1), (0, 0)))
    # Each step against the one before it, and against the one after it. A quick limb is allowed more.
    courses = np.stack([velocities[:-2], velocities[2:]]) * seconds[:, None]
    surprises = _lengths(steps - courses)
    is_abrupt = (surprises > _allowance(seconds, _ACCELERATION) + _lengths(courses) / 2) & (_lengths(steps) > _NOISE)
    departures, returns = map(np.flatnonzero, is_abrupt)
    mended = -1
    for out in departures.tolist():
        if out <= mended:
            continue
        for back in returns[returns.searchsorted(out + 1) : returns.searchsorted(_last_frame(time, out) + 1)].tolist():
            size = min(surprises[0, out], surprises[1, back])
            course = (velocities[out] + velocities[back + 2]) / 2 * (time[back + 1] - time[out])
            rejoins = math.dist(path[back + 1], path[out] + course) < size / 2
            if rejoins and not _gathers_speed(steps[out : back + 1]):
                yield out + 1, back
                mended = back
                break


def _last_frame(time: Array, before: int) -> int:
    return int(time.searchsorted(time[before + 1] + _LONGEST_LEAP, "right")) - 1


def _gathers_speed(steps: Array) -> bool:
    """Whether both the way out and the way back take several steps, as a jab's do at a low frame rate."""
    return len(steps) > 3 and bool(_goes_on(steps[0], steps[1]) and _goes_on(steps[-1], steps[-2]))


def _goes_on(step: Array, following: Array) -> Array:
    return np.einsum("...i,...i", step, following - 0.4 * step) > 0


@kernel
def _abrupt_steps(before: Array, now: Array, seconds: float, is_steady: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which steady points have left their course, from two frames' (points, 3) velocities. It updates `is_steady`."""
    is_abrupt = np.zeros(len(now), np.bool_)
    for point in range(len(now)):
        speed = length(vector(before[point]))
        surprise = length(subtract(vector(now[point]), vector(before[point])))
        excess = (surprise - speed / 2) * seconds - _allowance(seconds, _LIVE_ACCELERATION)
        # A sudden stop or turn is no leap.
        is_abrupt[point] = is_steady[point] and excess > 0 and length(vector(now[point])) > 1.5 * speed
        is_steady[point] = excess <= 0
    return is_abrupt


class LeapFilter:
    """Live: a point that leaps is kept on its course until it comes back, or shows that it has really gone."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()  # of the leaps that came back, by joint
        self._last: Pose | None = None  # as it was passed on
        self._measured: Array
        self._velocities: Array  # NaN until a point has been seen twice
        self._is_steady: NDArray[np.bool_]  # whether each point kept its course, which can then be trusted
        self._leaps: dict[int, tuple[float, Array]] = {}  # when each held point leapt, and by how much

    def push(self, pose: Pose) -> Pose:
        last = self._last
        measured = pose.positions.copy()  # the caller may use its array again
        positions = measured
        if last is None or last.joints != pose.joints or pose.time - last.time > _LONGEST_LEAP:
            self._velocities = np.full(measured.shape, np.nan)
            self._is_steady = np.zeros(len(measured), bool)
            self._leaps = {}
        else:
            seconds = pose.time - last.time
            before = self._velocities
            self._velocities = np.divide(measured - last.positions, seconds, dtype=np.float64, order="C")
            is_abrupt = _abrupt_steps(before, self._velocities, seconds, self._is_steady)
            for column in {*is_abrupt.nonzero()[0].tolist(), *self._leaps}:
                expected = last.positions[column] + before[column] * seconds
                step = measured[column] - self._measured[column]
                if self._is_held(pose, column, measured[column] - expected, step):
                    positions = measured.copy() if positions is measured else positions
                    positions[column] = expected
                self._velocities[column] = before[column]
        self._measured = measured
        self._last = replace(pose, positions=positions)
        return self._last

    def _is_held(self, pose: Pose, column: int, surprise: Array, step: Array) -> bool:
        began, leap = self._leaps.setdefault(column, (pose.time, surprise))
        if began == pose.time:
            return True
        is_back = _lengths(surprise) < _lengths(leap) / 2
        if _lengths(surprise) >= _lengths(leap) / 2 and pose.time - began < _LONGEST_HOLD and not _goes_on(leap, step):
            return True
        if is_back:
            self.counts[pose.joints[column]] += 1
        del self._leaps[column]
        return False
