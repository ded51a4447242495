"""Gives the planner a practised movement's goals in place of its own. The safety layer has its say after that."""

import math
from typing import Any

import numpy as np

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import kernel
from kinemime.common.records import Records
from kinemime.motion.target import sample_features
from kinemime.robots.control.controller import Controller
from kinemime.robots.control.joint_servo import LEAD
from kinemime.robots.practice.memory import Routine
from kinemime.robots.practice.payload_torques import ArmEstimate

# A reference is held to a cautious share of each motor's torque limit. One that was rehearsed needs no such care.
_BOLDNESS = 30.0
_TAKE_OVER = 0.6  # s


class TrajectoryPlayback:
    """`start` is when the movement begins. It may be set later; while it is NaN, the planner's goals stand."""

    def __init__(self, controller: Controller, hands: Records[ArmEstimate], routine: Routine, start: float) -> None:
        self.start = start
        self._share = float(math.isfinite(start))
        self._step = controller.period / _TAKE_OVER
        self._servos = controller.servos
        self._hands = hands
        self._loads = routine.loads
        self._since = 0.0
        # The reference trails by the whole of LEAD, so it needs goals from a little past the end too.
        period = routine.seconds / (len(routine.goals) - 1)
        self._early = LEAD - controller.lead
        self._goals = np.concatenate([routine.goals, [2 * routine.goals[-1] - routine.goals[-2]]])
        self._time = np.arange(len(self._goals), dtype=np.float64) * period
        self._rates = np.gradient(self._goals, period, axis=0)
        self._usual = np.stack([self._servos["acceleration_budget"], self._servos["centrifugal_budget"]])
        self._goal, self._rate = np.zeros_like(self._usual)
        # On its feet, a robot needs that care to keep its balance.
        self._boldness = 1.0 if controller.balancer else _BOLDNESS

    def blend(self, plan: Array, time: float) -> Array:
        if is_due := time > self.start - _TAKE_OVER:
            self._since = time + self._early - self.start
        self._share = clamp(self._share + (self._step if is_due else -self._step), 0.0, 1.0)
        sample_features(self._time, self._goals, self._rates, self._since, self._goal, self._rate)
        boldness = self._boldness if self._share == 1 else 1.0
        _prompt(plan, self._goal, self._share, self._servos, self._usual, boldness, self._hands, self._loads)
        return plan


@kernel
def _prompt(
    plan: Array,
    goal: Array,
    share: float,
    servos: Records[Any],
    usual: Array,
    boldness: float,
    hands: Records[ArmEstimate],
    loads: Array,
) -> None:
    for side in range(2):
        if hands[side].load > 1.2 * loads[side] + 2 * hands[side].load_resolution:
            boldness = 1.0
    for joint in range(len(servos)):
        if math.isfinite(goal[joint]):
            plan[joint] += share * share * (3 - 2 * share) * (goal[joint] - plan[joint])
        servos[joint].acceleration_budget = boldness * usual[0, joint]
        servos[joint].centrifugal_budget = boldness * usual[1, joint]
