"""Converts features to anatomical angles and back, and maps a performer's range of motion onto a robot's."""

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

# The lower and upper bound, in radians, of each of `MOVEMENTS` that a body can be asked for.
FULL_RANGE = np.radians(
    [(-35, 35), (-20, 70), (-50, 50), (-35, 35), (-45, 45), (-70, 70), *[(-50, 165), (-15, 165), (0, 145)] * 2]
)
MIN_RANGE = math.radians(10)  # a smaller one is the tracker's noise, and is not stretched
_MAX_GAIN = 8.0
_ROTATION_CHANNELS = np.array([*range(TRUNK, TRUNK + 3), *range(HEAD, HEAD + 3)])
_FIRST_ARM_ANGLE = 6  # among the movements; each arm has forward, out and elbow
_OUT_AND_BACK = np.sin(np.linspace(0, np.pi, 31)) ** 2


def movement_angles(values: Array) -> Array:
    """(frames, movements) radians, from (frames, channels) features. NaN where unseen."""
    angles = np.empty((len(values), len(MOVEMENTS)))
    _angles_from_features(np.require(values, np.float64, ["C", "W"]), angles)
    return angles


def with_angles(values: Array, angles: Array) -> Array:
    """A copy of the features that has these `movement_angles`. Each elbow keeps its plane of flexion."""
    changed = np.array(values, np.float64, order="C")
    _features_from_angles(np.ascontiguousarray(angles), changed)
    return changed


class RangeMap:
    """Maps a performer's neutral pose to the rest pose. Given a robot, it also widens their range to the robot's."""

    def __init__(self, performer: Performer, robot: "Robot | None" = None) -> None:
        self._rest = movement_angles(REST[None])[0]
        spans = [performer.degrees.get(name) for name in MOVEMENTS]
        measured = np.radians([(s.least, s.neutral, s.most) if s else (np.nan,) * 3 for s in spans])
        self._neutral = np.where(np.isfinite(measured[:, 1]), measured[:, 1], self._rest)
        if robot is None:
            self._neutral[_FIRST_ARM_ANGLE:] = self._rest[_FIRST_ARM_ANGLE:]
        # How far each movement goes from neutral, in the negative and the positive direction.
        self._performer_extent = np.abs(measured[:, ::2] - measured[:, 1:2])
        self._robot_extent = np.abs((FULL_RANGE if robot is None else robot_range(robot)) - self._rest[:, None]).clip(
            1e-3
        )
        is_widened = (
            (self._performer_extent >= MIN_RANGE) & (self._performer_extent < self._robot_extent) & (robot is not None)
        )
        self._performer_extent = np.where(
            is_widened, np.maximum(self._performer_extent, self._robot_extent / _MAX_GAIN), self._robot_extent
        )

    def __call__(self, values: Array) -> Array:
        """The mapped copy of (frames, channels) features."""
        moved = movement_angles(values) - self._neutral
        sides = np.arange(len(MOVEMENTS)), (moved > 0).astype(int)
        performer_share = np.abs(moved) / self._performer_extent[sides]
        robot_share = np.abs(moved) / self._robot_extent[sides]
        for forward in (_FIRST_ARM_ANGLE, _FIRST_ARM_ANGLE + 3):  # an arm goes further in the same direction
            for shares in (performer_share, robot_share):
                shares[:, forward : forward + 2] = np.hypot(*shares[:, forward : forward + 2].T)[:, None]
        gain = np.maximum(np.minimum(performer_share, 1.0) / (robot_share + 1e-12), 1.0)
        return with_angles(values, self._rest + moved * gain)


def robot_range(robot: "Robot") -> Array:
    """(movements, 2) radians: the extremes that the robot reaches when each movement is retargeted alone."""
    from kinemime.motion.features import extract_features
    from kinemime.motion.target import Target
    from kinemime.robots.embodiment import body_motion
    from kinemime.robots.retarget import retarget

    rest = movement_angles(REST[None])[0]
    count = len(MOVEMENTS)
    requested = np.tile(rest, (count, 2, len(_OUT_AND_BACK), 1))
    for movement in range(count):
        requested[movement, :, :, movement] += np.outer(FULL_RANGE[movement] - rest[movement], _OUT_AND_BACK)
    requested = requested.reshape(-1, count)
    target = Target.from_features(
        np.arange(len(requested)) / 5, with_angles(np.tile(REST, (len(requested), 1)), requested)
    )
    reached = movement_angles(extract_features(body_motion(robot, retarget(robot, target)), contacts=False).values)
    reached = np.einsum("mswm->msw", reached.reshape(count, 2, len(_OUT_AND_BACK), count))
    extremes = np.column_stack([reached[:, 0].min(axis=1), reached[:, 1].max(axis=1)])
    return np.nan_to_num(extremes).clip(
        np.column_stack([FULL_RANGE[:, 0], rest]), np.column_stack([rest, FULL_RANGE[:, 1]])
    )


@inner
def _to_hanging_frame(direction: Vector) -> Vector:
    """To axes whose y points down and whose z points out, so that a swing is measured from a hanging arm."""
    return direction[0], -direction[2], direction[1]


@inner
def _from_hanging_frame(direction: Vector) -> Vector:
    return direction[0], direction[2], -direction[1]


@inner
def _upper_arm_angles(values: Array, side: int) -> tuple[float, float]:
    return swing_angles(_to_hanging_frame(rotate(from_swing(values[ARM[side]], values[ARM[side] + 1]), Y)))


@kernel
def _angles_from_features(frames: Array, angles: Array) -> None:
    for frame in range(len(frames)):
        values = frames[frame]
        out = angles[frame]
        for index in range(_FIRST_ARM_ANGLE):
            out[index] = values[_ROTATION_CHANNELS[index]]
        for side in range(2):
            first = _FIRST_ARM_ANGLE + 3 * side
            out[first], out[first + 1] = _upper_arm_angles(values, side)
            out[first + 2] = math.hypot(values[ARM[side] + 2], values[ARM[side] + 3])


@kernel
def _features_from_angles(angles: Array, frames: Array) -> None:
    for frame in range(len(frames)):
        values = frames[frame]
        wanted = angles[frame]
        for index in range(_FIRST_ARM_ANGLE):
            values[_ROTATION_CHANNELS[index]] = wanted[index]
        for side in range(2):
            first = _FIRST_ARM_ANGLE + 3 * side
            arm = ARM[side]
            forward, out = _upper_arm_angles(values, side)
            swing: Quaternion = from_swing(wanted[first], wanted[first + 1])
            change = compose(swing, inverse(from_swing(forward, out)))
            fore = _from_hanging_frame(
                rotate(change, _to_hanging_frame(reflected(arm_directions(values, side)[1], SIDE_SIGNS[side])))
            )
            values[arm], values[arm + 1] = swing_angles(_from_hanging_frame(rotate(swing, Y)))
            across, up = swing_angles(unrotate(from_swing(values[arm], values[arm + 1]), fore))
            bend = max(wanted[first + 2], 0.0) / (math.hypot(across, up) + 1e-12)
            values[arm + 2], values[arm + 3] = across * bend, up * bend
