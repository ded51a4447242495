"""The inverse-kinematics reference: the joint positions that a Target asks of a robot, period by period."""

import math

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.common.records import Records
from kinemime.motion.channels import CHANNELS, TRUNK
from kinemime.motion.target import Target, sample_features, sample_rows
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.reference import LeanLimit, Setpoint, TargetArrays, TargetTables, target_arrays
from kinemime.robots.retarget import Retargeter

_LEAN_CHANNELS = [CHANNELS.index(f"{part}.{axis}") for part in ("root", "trunk") for axis in ("roll", "pitch")]
_NO_LEAN_LIMIT = LeanLimit()
# A balancing leg is not where inverse kinematics has it, and a hand that swung close by would catch on it.
_ROOM_FOR_LEGS = 0.07  # leg lengths


class IkReference:
    """Solves once in `stride` periods, and at once for a new Target. In between it interpolates linearly.

    `plan` overwrites every attribute. `values`, `presence` and `stiffness` are views of `setpoint`.
    """

    def __init__(self, mechanism: Mechanism, period: float, stride: int = 1) -> None:
        self._retargeter = Retargeter(mechanism.robot)
        if mechanism.stands_free:
            self._retargeter.repel_arms_from_legs(_ROOM_FOR_LEGS * sum(mechanism.robot.anatomy.legs[0].lengths))
        self._joints = mechanism.joints
        self._period = period
        self._stride = stride
        self._clock = 0.0
        self.setpoint = Setpoint.zeros()
        self.values = self.setpoint["features"][0]
        self.presence = self.setpoint["presence"][0]
        self.stiffness = self.setpoint["stiffness"][0]
        self._root_wxyz = self.setpoint["root_wxyz"][0]
        self.root_pos = self._retargeter.root_pos
        self.is_tilt_limited = False
        self._target: Target | None = None
        self._periods_left = 0  # until the knot
        self._knot = np.zeros(len(mechanism.joints))  # the last solution
        self._slope = np.zeros(len(mechanism.joints))  # rad a period, on the way there
        self._speeds = self._retargeter.max_speeds
        self._max_speeds = self._speeds.copy()

    def start_from(self, joint_pos: Array) -> None:
        """Continue from this pose: radians, in the robot's order."""
        self._retargeter.start_from(joint_pos, self._clock)

    def scale_speed_limits(self, share: float) -> None:
        """Solve within this share of the robot's speed limits."""
        self._speeds[:] = share * self._max_speeds

    def keep_clear(self, gaps: Array) -> None:
        """Solve with at least these gaps, in metres, between the robot's `hull_pairs`."""
        self._retargeter.keep_clear(gaps)

    def plan(self, target: Target, time: float, lean: LeanLimit = _NO_LEAN_LIMIT) -> Array:
        """Joint positions at this time, in radians and the mechanism's order. Each call counts as one period."""
        if not self._periods_left or target is not self._target:
            self._solve(target, time + (self._stride - 1) * self._period, lean)
        self._periods_left -= 1
        return self._knot - self._periods_left * self._slope

    def _solve(self, target: Target, time: float, lean: LeanLimit) -> None:
        """Find the pose at the stride's end, and the straight way there."""
        if target is not self._target:
            self.tables = target_arrays(target)
        _sample(self.tables, target.impedance, target.stiffness, time, self.setpoint)
        self._limit_lean(lean)
        self._clock += self._period * (self._stride - self._periods_left)
        knot = self._retargeter.step(self._clock, self.values, self.presence)[self._joints]
        self._root_wxyz[:] = self._retargeter.root_wxyz
        if self._target is not None:
            self._slope = (knot - self._knot + self._periods_left * self._slope) / self._stride
        self._knot = knot
        self._periods_left = self._stride
        self._target = target

    def _limit_lean(self, lean: LeanLimit) -> None:
        tilt = math.hypot(self.values[TRUNK], self.values[TRUNK + 1])
        self.is_tilt_limited = tilt > lean.max_tilt
        scale = lean.scale * lean.max_tilt / tilt if self.is_tilt_limited else lean.scale
        if scale < 1:
            self.values[_LEAN_CHANNELS] *= scale


@kernel
def _sample(tables: TargetArrays, impedance: Array, stiffness: Array, time: float, holder: Records[Setpoint]) -> None:
    target = TargetTables(*tables)
    setpoint = holder[0]
    index = sample_features(target.time, target.values, target.rates, time, setpoint.features, setpoint.feature_rates)
    sample_rows(target.presence, index, setpoint.presence)
    sample_rows(impedance, index, setpoint.impedance)
    sample_rows(stiffness, index, setpoint.stiffness)
