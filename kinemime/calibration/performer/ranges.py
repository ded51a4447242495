"""A performer's movements as angles from their neutral pose, and those angles stretched onto a robot's range."""

import math
from typing import TYPE_CHECKING

import numpy as np

from kinemime.calibration.performer.performer import MOVEMENTS, Performer
from kinemime.common.geometry import (
    Array,
    Quaternion,
    Vector,
    Y,
    compose,
    from_swing,
    inverse,
    reflected,
    rotate,
    swing_angles,
    unrotate,
)
from kinemime.common.jit import inner, kernel
from kinemime.motion.channels import ARM, HEAD, REST, SIDE_SIGNS, TRUNK
from kinemime.motion.segment_rotations import arm_directions

if TYPE_CHECKING:
    from kinemime.robots.robot import Robot

# The least and the most of each of `MOVEMENTS` that a body can be asked for.
WIDEST = np.radians(
    [(-35, 35), (-20, 70), (-50, 50), (-35, 35), (-45, 45), (-70, 70), *[(-50, 165), (-15, 165), (0, 145)] * 2]
)
LEAST_RANGE = math.radians(10)  # a smaller one is the tracker's noise, and is not stretched
_MOST_GAIN = 8.0
_TURNS = np.array([*range(TRUNK, TRUNK + 3), *range(HEAD, HEAD + 3)])
_ARMS = 6  # where they start among the movements; each has forward, out and elbow
_SWEEP = np.sin(np.linspace(0, np.pi, 31)) ** 2


def movement_angles(values: Array) -> Array:
    """(frames, movements) radians, from (frames, channels) features. NaN where unseen."""
    angles = np.empty((len(values), len(MOVEMENTS)))
    _measure(np.require(values, np.float64, ["C", "W"]), angles)
    return angles


def with_angles(values: Array, angles: Array) -> Array:
    """The features, changed to have these `movement_angles`. An elbow goes on bending the way it did."""
    changed = np.array(values, np.float64, order="C")
    _pose(np.ascontiguousarray(angles), changed)
    return changed


class RangeMap:
    """Stands the robot straight when the performer is at ease. Given a robot, it also widens their range to its own."""

    def __init__(self, performer: Performer, robot: "Robot | None" = None) -> None:
        self._rest = movement_angles(REST[None])[0]
        spans = [performer.degrees.get(name) for name in MOVEMENTS]
        own = np.radians([(s.least, s.neutral, s.most) if s else (np.nan,) * 3 for s in spans])
        self._neutral = np.where(np.isfinite(own[:, 1]), own[:, 1], self._rest)
        if robot is None:
            self._neutral[_ARMS:] = self._rest[_ARMS:]
        # How far each movement goes from neutral, to the less and to the more.
        self._own = np.abs(own[:, ::2] - own[:, 1:2])
        self._reach = np.abs((WIDEST if robot is None else robot_range(robot)) - self._rest[:, None]).clip(1e-3)
        is_widened = (self._own >= LEAST_RANGE) & (self._own < self._reach) & (robot is not None)
        self._own = np.where(is_widened, np.maximum(self._own, self._reach / _MOST_GAIN), self._reach)

    def __call__(self, values: Array) -> Array:
        """(frames, channels) features."""
        moved = movement_angles(values) - self._neutral
        sides = np.arange(len(MOVEMENTS)), (moved > 0).astype(int)
        own = np.abs(moved) / self._own[sides]
        reach = np.abs(moved) / self._reach[sides]
        for forward in (_ARMS, _ARMS + 3):  # an arm goes further in the same direction
            for shares in (own, reach):
                shares[:, forward : forward + 2] = np.hypot(*shares[:, forward : forward + 2].T)[:, None]
        gain = np.maximum(np.minimum(own, 1.0) / (reach + 1e-12), 1.0)
        return with_angles(values, self._rest + moved * gain)


def robot_range(robot: "Robot") -> Array:
    """(movements, 2): how far the robot gets when it is asked for each movement by itself, both ways."""
    from kinemime.motion.features import extract_features
    from kinemime.motion.target import Target
    from kinemime.robots.embodiment import body_motion
    from kinemime.robots.retarget import retarget

    rest = movement_angles(REST[None])[0]
    count = len(MOVEMENTS)
    asked = np.tile(rest, (count, 2, len(_SWEEP), 1))
    for movement in range(count):
        asked[movement, :, :, movement] += np.outer(WIDEST[movement] - rest[movement], _SWEEP)
    asked = asked.reshape(-1, count)
    target = Target.from_features(np.arange(len(asked)) / 5, with_angles(np.tile(REST, (len(asked), 1)), asked))
    reached = movement_angles(extract_features(body_motion(robot, retarget(robot, target)), contacts=False).values)
    reached = np.einsum("mswm->msw", reached.reshape(count, 2, len(_SWEEP), count))
    extremes = np.column_stack([reached[:, 0].min(axis=1), reached[:, 1].max(axis=1)])
    return np.nan_to_num(extremes).clip(np.column_stack([WIDEST[:, 0], rest]), np.column_stack([rest, WIDEST[:, 1]]))


@inner
def _hanging(direction: Vector) -> Vector:
    """In axes whose y points down and whose z points out, so that a swing is from a hanging arm."""
    return direction[0], -direction[2], direction[1]


@inner
def _unhung(direction: Vector) -> Vector:
    return direction[0], direction[2], -direction[1]


@inner
def _upper_arm(values: Array, side: int) -> tuple[float, float]:
    return swing_angles(_hanging(rotate(from_swing(values[ARM[side]], values[ARM[side] + 1]), Y)))


@kernel
def _measure(frames: Array, angles: Array) -> None:
    for frame in range(len(frames)):
        values = frames[frame]
        out = angles[frame]
        for turn in range(_ARMS):
            out[turn] = values[_TURNS[turn]]
        for side in range(2):
            at = _ARMS + 3 * side
            out[at], out[at + 1] = _upper_arm(values, side)
            out[at + 2] = math.hypot(values[ARM[side] + 2], values[ARM[side] + 3])


@kernel
def _pose(angles: Array, frames: Array) -> None:
    for frame in range(len(frames)):
        values = frames[frame]
        wanted = angles[frame]
        for turn in range(_ARMS):
            values[_TURNS[turn]] = wanted[turn]
        for side in range(2):
            at = _ARMS + 3 * side
            arm = ARM[side]
            forward, out = _upper_arm(values, side)
            swing: Quaternion = from_swing(wanted[at], wanted[at + 1])
            carry = compose(swing, inverse(from_swing(forward, out)))
            fore = _unhung(rotate(carry, _hanging(reflected(arm_directions(values, side)[1], SIDE_SIGNS[side]))))
            values[arm], values[arm + 1] = swing_angles(_unhung(rotate(swing, Y)))
            across, up = swing_angles(unrotate(from_swing(values[arm], values[arm + 1]), fore))
            bend = max(wanted[at + 2], 0.0) / (math.hypot(across, up) + 1e-12)
            values[arm + 2], values[arm + 3] = across * bend, up * bend
