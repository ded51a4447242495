"""Trajectory playback: a practised movement's joint positions, in place of those from inverse kinematics."""

import math

import numpy as np

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import kernel
from kinemime.common.records import Records
from kinemime.motion.target import sample_features
from kinemime.robots.control.controller import Controller
from kinemime.robots.control.joint_servo import LEAD
from kinemime.robots.dynamics.actuators import Servo
from kinemime.robots.practice.memory import Routine
from kinemime.robots.practice.payload_torques import ArmEstimate

# A servo's trajectory is held to cautious torque budgets. One that was optimized within the limits needs no such care.
_BUDGET_SCALE = 30.0
_BLEND_SECONDS = 0.6


class TrajectoryPlayback:
    """`start` is when the movement begins, in seconds. It may be set later; while it is NaN, nothing is played."""

    def __init__(self, controller: Controller, hands: Records[ArmEstimate], routine: Routine, start: float) -> None:
        self.start = start
        self._weight = 1.0 if math.isfinite(start) else 0.0
        self._weight_step = controller.period / _BLEND_SECONDS
        self._servos = controller.servos
        self._hands = hands
        self._loads = routine.loads
        self._elapsed = 0.0
        # The servos trail by the whole of LEAD, so they need goals from a little past the end too.
        self._extra_lead = LEAD - controller.lead
        self._goals = np.concatenate([routine.goals, [2 * routine.goals[-1] - routine.goals[-2]]])
        period = routine.seconds / (len(routine.goals) - 1)
        self._time = np.arange(len(self._goals), dtype=np.float64) * period
        self._rates = np.gradient(self._goals, period, axis=0)
        self._goal = np.zeros(len(self._servos))
        self._rate = np.zeros(len(self._servos))
        self._default_budgets = np.stack([self._servos["acceleration_budget"], self._servos["centrifugal_budget"]])
        # On its feet, a robot needs that care to keep its balance.
        self._budget_scale = 1.0 if controller.balancer else _BUDGET_SCALE

    def blend(self, joint_pos: Array, time: float) -> Array:
        """Move these joint positions, in place, towards the trajectory's at this time. Each call is one period."""
        is_due = time > self.start - _BLEND_SECONDS
        if is_due:
            self._elapsed = time + self._extra_lead - self.start
        self._weight = clamp(self._weight + (self._weight_step if is_due else -self._weight_step), 0.0, 1.0)
        sample_features(self._time, self._goals, self._rates, self._elapsed, self._goal, self._rate)
        _blend_towards(joint_pos, self._goal, self._weight)
        scale = self._budget_scale if self._weight == 1 else 1.0
        _scale_budgets(self._servos, self._default_budgets, scale, self._hands, self._loads)
        return joint_pos


@kernel
def _blend_towards(joint_pos: Array, goal: Array, weight: float) -> None:
    """By smoothstep. A joint whose goal is NaN is left as it is."""
    for joint in range(len(joint_pos)):
        if math.isfinite(goal[joint]):
            joint_pos[joint] += weight * weight * (3 - 2 * weight) * (goal[joint] - joint_pos[joint])


@kernel
def _scale_budgets(
    servos: Records[Servo], defaults: Array, scale: float, hands: Records[ArmEstimate], practised_loads: Array
) -> None:
    """With a heavier load than it practised with, the robot keeps the default budgets."""
    for side in range(2):
        if hands[side].load > 1.2 * practised_loads[side] + 2 * hands[side].load_resolution:
            scale = 1.0
    for joint in range(len(servos)):
        servos[joint].acceleration_budget = scale * defaults[0, joint]
        servos[joint].centrifugal_budget = scale * defaults[1, joint]
