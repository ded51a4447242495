"""The contact model: what bears on the floor, and when a hand touches the other hand, the head or a hip.

Each contact has a gap, which is its distance (and a foot's speed) as a share of a tolerance. A contact begins where its
gap is under 1, and lasts while the gap is under its hysteresis. `touching` decides that for a whole take, looking both
ways. `ContactLatch` decides it from the past alone, and `live_contacts` feeds it one pose at a time.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.common.spans import runs
from kinemime.motion.body import SIDES, Motion

Paths = Callable[[str], Array]  # a joint's (sides, frames, 3) positions by its name without a side; NaN where unseen


class Rule(NamedTuple):
    hysteresis: float
    min_seconds: float


class FootTolerance(NamedTuple):
    """How high and how fast a planted foot may seem to be, which depends on what measures it."""

    height: float  # leg lengths
    speed: float | Array  # leg lengths a second
    # Speed is the least over these spans. Each is seconds back and ahead, and a factor on its speed.
    spans: tuple[tuple[float, float, float], ...]


# A short span suits a running foot, and one-sided ones find its ends. A long one suits a standing foot in a noisy
# recording, and its factor keeps a shuffle from averaging out.
MEASURED_FOOT = FootTolerance(0.06, 0.3, ((0.03, 0.0, 1.0), (0.0, 0.03, 1.0), (0.3, 0.3, 2.5)))
FOOT_POINTS = ("ankle", "foot", "heel")

# Each in the order of its part's channels.
FOOT_RULE = Rule(1.8, 0.06)
HAND_RULES = tuple(Rule(1.15, seconds) for seconds in (0.0, 0.15, 0.15, 0.3, 0.3))
BODY_RULES = (Rule(1.4, 0.1),) * 9

_HAND_TO_HAND = 0.23  # arm lengths between centres, as are the next two
_HAND_TO_HEAD = 0.34
_HAND_TO_HIP = 0.26
# How high a joint is above the floor when the flesh round it lies there, in leg lengths.
CLEARANCE = {
    "ankle": 0.1,
    "foot": 0.02,
    "heel": 0.02,
    "knee": 0.07,
    "wrist": 0.05,
    "elbow": 0.06,
    "hip": 0.12,
    "shoulder": 0.1,
    "head": 0.12,
}
_CLEARANCES = np.array(list(CLEARANCE.values()))[:, None, None]
_BODY_HEIGHT = 0.06  # leg lengths above that clearance
_FOOT_HEIGHT = MEASURED_FOOT.height
# Where no contact is given, a foot is down below the first of these heights in leg lengths, and clear above the second.
LIFT_HEIGHTS = (_FOOT_HEIGHT / FOOT_RULE.hysteresis, _FOOT_HEIGHT * FOOT_RULE.hysteresis)


def foot_contacts(motion: Motion, leg_length: float) -> Array:
    """(frames, 2): 1 while some point of the foot is still and at its floor level, NaN while the foot is unseen."""
    paths = _paths_of(motion)
    gaps = np.full((2, len(motion)), np.nan)
    floor = usual_level(resting_levels(paths, leg_length))
    for point in FOOT_POINTS:
        path = paths(point) / leg_length
        if np.isfinite(path).any():
            height = path[..., 2] - standing_level(point, path[..., 2], floor / leg_length)
            gaps = np.fmin(gaps, foot_gaps(motion.time, path, height, MEASURED_FOOT))
    return np.column_stack([touching(motion.time, gap, FOOT_RULE) for gap in gaps])


def floor_contacts(motion: Motion, leg_length: float) -> Array:
    """(frames, 9), in the order of the part's channels: 1 while on the floor. NaN throughout if no leg is ever seen."""
    if not leg_length > 0:
        return np.full((len(motion), len(BODY_RULES)), np.nan)
    levels = resting_levels(_paths_of(motion), leg_length)
    gaps = body_gaps((levels - usual_level(levels)) / leg_length)
    return np.column_stack([touching(motion.time, *each) for each in zip(gaps, BODY_RULES, strict=True)])


def hand_contacts(motion: Motion) -> Array:
    """(frames, 5), in the order of the part's channels; NaN throughout if no arm is ever seen."""
    paths = _paths_of(motion)
    arms = limb_lengths(paths, "shoulder", "elbow", "wrist")
    if not (arms > 0).any():
        return np.full((len(motion), len(HAND_RULES)), np.nan)
    gaps = hand_gaps(paths, float(np.median(arms[arms > 0])))
    return np.nan_to_num(np.column_stack([touching(motion.time, *each) for each in zip(gaps, HAND_RULES, strict=True)]))


def _paths_of(motion: Motion) -> Paths:
    return cache(lambda joint: np.array([motion.path(joint_name(side, joint)) for side in SIDES]))


def joint_name(side: str, joint: str) -> str:
    return joint if joint == "head" else f"{side}_{joint}"


def limb_lengths(paths: Paths, start: str, middle: str, end: str) -> Array:
    """(sides, frames) metres."""
    between = paths(middle)
    return _distance(paths(start), between) + _distance(between, paths(end))


def resting_levels(paths: Paths, leg_length: float) -> Array:
    """(joints, sides, frames): the level in metres of the floor that each joint of `CLEARANCE` would lie on."""
    return np.array([paths(joint)[..., 2] for joint in CLEARANCE]) - _CLEARANCES * leg_length


def usual_level(heights: Array) -> float:
    """The level that the lowest of (..., frames) heights is usually at, or NaN if none is ever seen."""
    lowest = np.fmin.reduce(heights.reshape(-1, heights.shape[-1]))
    seen = np.sort(lowest[np.isfinite(lowest)])
    return float(seen[len(seen) // 5]) if len(seen) else np.nan


def standing_level(point: str, heights: Array, floor: float) -> float:
    """The level of one of `FOOT_POINTS` on a planted foot, from its (..., frames) heights. All are in leg lengths.

    Skeletons differ in how high these points stand, but feet that are held up throughout are not planted.
    """
    return min(usual_level(heights), floor + CLEARANCE[point] + _FOOT_HEIGHT)


def foot_gaps(time: Array, paths: Array, heights: Array, tolerance: FootTolerance, first: int = 0) -> Array:
    """The gaps of points of the feet, from frame `first` on. The (..., frames, axes) paths are in leg lengths.

    `heights` are over where each point stands, for those frames only.
    """
    speeds = [factor * speed(time, paths, back, ahead, first) for back, ahead, factor in tolerance.spans]
    return np.fmax(heights / tolerance.height, np.fmin.reduce(speeds) / tolerance.speed)


def body_gaps(heights: Array) -> Array:
    """(9, frames), from the `resting_levels` over the floor, in leg lengths. What is unseen is far from it."""
    gap = dict(zip(CLEARANCE, np.where(np.isnan(heights), np.inf, heights / _BODY_HEIGHT), strict=True))
    either_side = [np.minimum(*gap[joint])[None] for joint in ("hip", "shoulder", "head")]
    return np.concatenate([gap["knee"], gap["wrist"], gap["elbow"], *either_side])


def hand_gaps(paths: Paths, arm_length: float) -> Array:
    """(5, frames). `arm_length` is in metres."""
    shoulders, elbows, wrists, hands, hips, ears = map(paths, ("shoulder", "elbow", "wrist", "hand", "hip", "ear"))
    hands = np.where(np.isfinite(hands), hands, wrists + 0.3 * (wrists - elbows))
    between_ears = (ears[0] + ears[1]) / 2
    head = np.where(np.isfinite(between_ears), between_ears, paths("head")[0])
    crests = hips + 0.15 * (shoulders - hips) + 0.3 * (hips - hips[::-1])
    # A hanging hand is beside the hip too, so the elbow must be bent.
    to_hip = np.where(_distance(shoulders, wrists) < 0.9 * arm_length, _distance(hands, crests), np.inf)
    gaps = (_distance(*hands)[None] / _HAND_TO_HAND, _distance(hands, head) / _HAND_TO_HEAD, to_hip / _HAND_TO_HIP)
    return np.concatenate(gaps) / arm_length


def speed(time: Array, paths: Array, back: float, ahead: float, first: int = 0) -> Array:
    """The speed of (..., frames, axes) paths from frame `first` on, over as much of a span in seconds as there is."""
    *leading, frames, axes = paths.shape
    speeds = np.empty((math.prod(leading), len(time[first:])))
    _fill_speeds(
        time.astype(np.float64), paths.astype(np.float64, "C").reshape(len(speeds), frames, axes), back, ahead, speeds
    )
    return speeds.reshape(*leading, speeds.shape[1])


@kernel
def _fill_speeds(time: Array, paths: Array, back: float, ahead: float, speeds: Array) -> None:
    """`speeds` is (paths, frames), for the last of the frames."""
    first = len(time) - speeds.shape[1]
    before = 0
    after = 0
    for frame in range(first, len(time)):
        while before + 1 < len(time) and time[before + 1] <= time[frame] - back:
            before += 1
        while after + 1 < len(time) and time[after] < time[frame] + ahead:
            after += 1
        seconds = time[after] - time[before] if after > before else math.nan
        for path in range(len(paths)):
            square = 0.0
            for axis in range(paths.shape[2]):
                square += (paths[path, after, axis] - paths[path, before, axis]) ** 2
            speeds[path, frame - first] = math.sqrt(square) / seconds


def _distance(a: Array, b: Array) -> Array:
    squares = np.square(a - b)
    return np.sqrt(squares @ np.ones(squares.shape[-1]))


def touching(time: Array, gap: Array, rule: Rule) -> NDArray[np.float64]:
    """(frames,): 1 from the first to the last close frame of each contact, 0 between them, and NaN where unseen."""
    is_touching = np.where(np.isnan(gap), np.nan, 0.0)
    close = (gap < 1).nonzero()[0].tolist()
    shortest = min(rule.min_seconds, time.item(-1) - time.item(0))
    for first, last in runs(gap < rule.hysteresis) if close else ():
        own = close[bisect_left(close, first) : bisect_right(close, last)]
        if own and time.item(own[-1]) - time.item(own[0]) >= shortest:
            is_touching[own[0] : own[-1] + 1] = 1.0
    return is_touching


class ContactLatch:
    """`touching` from the past alone. It cannot take a contact back, so each begins and ends a little later."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.is_touching = np.zeros(len(rules), np.bool_)
        self._hysteresis, self._min_seconds = np.array(rules).T
        self._close_since = np.full(len(rules), np.inf)

    def push(self, time: float, gaps: Array) -> NDArray[np.bool_]:
        """Takes a gap for each rule, NaN where unseen."""
        is_close = gaps < 1
        is_near = gaps < self._hysteresis
        self._close_since[~is_near] = np.inf
        self._close_since[is_close & np.isinf(self._close_since)] = time
        self.is_touching = is_near & self.is_touching | is_close & (time - self._close_since >= self._min_seconds)
        return self.is_touching


@inner
def is_foot_lifted(height: float, was_lifted: bool) -> bool:
    """For a foot of which only the height is known, in leg lengths over the other. A kernel may call it."""
    return height > (LIFT_HEIGHTS[0] if was_lifted else _FOOT_HEIGHT)
