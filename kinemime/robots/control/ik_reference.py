"""The pose that a Target asks of a robot at one instant, and how firmly."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.motion.channels import CHANNELS, PARTS, TRUNK
from kinemime.motion.target import Target, sample_features, sample_rows
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.retarget import Retargeter

_LEANING = [CHANNELS.index(f"{part}.{axis}") for part in ("root", "trunk") for axis in ("roll", "pitch")]


class IkReference:
    """`plan` overwrites every attribute. It retargets once in `stride` periods, and at once for a new Target."""

    def __init__(self, mechanism: Mechanism, period: float, stride: int = 1) -> None:
        self._retargeter = Retargeter(mechanism.robot)
        self._joints = mechanism.joints
        self._period = period
        self._clock = 0.0
        self.root_pos = self._retargeter.root_pos
        self.root_wxyz = self._retargeter.root_wxyz
        self.values, self._rates, self.presence = np.zeros((3, len(CHANNELS)))
        self.impedance, self.stiffness = np.zeros((2, len(PARTS)))
        self.recite: Callable[[Array, float], Array] = lambda plan, time: plan  # a practised movement's say
        self.steepest = math.inf  # the most tilt of the trunk to follow
        self.too_steep = False  # whether more is asked
        self._stride = stride
        self._left = 0
        self._target = cast(Target | None, None)
        self._knot, self._slope = np.zeros((2, len(mechanism.joints)))
        self._speeds = self._retargeter.max_speeds
        self._top_speeds = self._speeds.copy()
        self.restrain: Callable[[Array], Array] = lambda plan: plan  # the safety layer's say

    def start_from(self, joint_pos: Array) -> None:
        """Go on from this pose, in the robot's order."""
        self._retargeter.start_from(joint_pos, self._clock)

    def slow_to(self, share: float) -> None:
        """Plan with this share of the robot's speed limits."""
        self._speeds[:] = share * self._top_speeds

    def keep_apart(self, gaps: Array) -> None:
        """Plan with at least these gaps between the robot's `hull_pairs`."""
        self._retargeter.keep_clear(gaps)

    def plan(self, target: Target, time: float, lean: float = 1.0) -> Array:
        """Joint positions, in the mechanism's order. A call counts as one period. `lean` scales the trunk's tilt."""
        if not self._left or target is not self._target:
            self._retarget(target, time + (self._stride - 1) * self._period, lean)
        self._left -= 1
        return self.restrain(self.recite(self._knot - self._left * self._slope, time))

    def _retarget(self, target: Target, time: float, lean: float) -> None:
        """Find the pose at the stride's end, and the straight way there."""
        tables = target.time, target.values, target.rates, target.presence, target.impedance, target.stiffness
        _sample(*tables, time, self.values, self._rates, self.presence, self.impedance, self.stiffness)
        tilt = math.hypot(self.values[TRUNK], self.values[TRUNK + 1])
        self.too_steep = tilt > self.steepest
        if (lean := lean * self.steepest / tilt if self.too_steep else lean) < 1:
            self.values[_LEANING] *= lean
        self._clock += self._period * (self._stride - self._left)
        knot = self._retargeter.step(self._clock, self.values, self.presence)[self._joints]
        if self._target:
            self._slope = (knot - self._knot + self._left * self._slope) / self._stride
        self._knot = knot
        self._left = self._stride
        self._target = target


@kernel
def _sample(
    times: Array,
    values: Array,
    rates: Array,
    presences: Array,
    impedances: Array,
    stiffnesses: Array,
    time: float,
    value: Array,
    rate: Array,
    presence: Array,
    impedance: Array,
    stiffness: Array,
) -> None:
    index = sample_features(times, values, rates, time, value, rate)
    sample_rows(presences, index, presence)
    sample_rows(impedances, index, impedance)
    sample_rows(stiffnesses, index, stiffness)
