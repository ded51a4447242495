"""The reference of a policy that follows live Targets, planned one step at a time."""

import math
from collections import deque

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target, sample_features, sample_rows
from kinemime.robots.policies.layout import Layout
from kinemime.robots.policies.reference import Reference
from kinemime.robots.retarget import Retargeter
from kinemime.robots.robot import Robot

PRESENT = 1  # the step of each live reference that is now
# A policy is given velocities, in which a tracker's jitter is loud. So the plan passes two low-pass stages of this
# time constant, and reaches the policy twice that much later.
SMOOTHING_SECONDS = 0.03


class LiveReference:
    """The steps that the policy looks ahead, and one more for their velocities, come from the Target's prediction."""

    def __init__(self, robot: Robot, layout: Layout, anchor: int) -> None:
        self._robot = robot
        self._anchor = anchor
        self._rate = layout.rate
        self._lead = (layout.lookahead + 1) / layout.rate
        self._gain = -math.expm1(-1 / layout.rate / SMOOTHING_SECONDS)
        self._retargeter = Retargeter(robot)
        self._values, self._rates, self._presence = np.zeros((3, len(CHANNELS)))
        self._clock = 0.0
        self._stages: list[Array] = []
        self._rows: deque[Array] = deque(maxlen=PRESENT + layout.lookahead + 2)

    def step(self, target: Target, now: float) -> Reference:
        """Each call counts as one of the policy's steps. The result's time is 0 at its step `PRESENT`."""
        row = self._plan(target, now + self._lead)
        self._stages = self._stages or [row.copy(), row.copy()]
        if row[3:7] @ self._stages[0][3:7] < 0:
            row[3:7] *= -1
        for stage in self._stages:
            stage += self._gain * (row - stage)
            row = stage.copy()
        self._rows.extend([row] * (1 if self._rows else self._rows.maxlen or 0))
        root_pos, root_wxyz, joint_pos = np.split(np.array(self._rows), [3, 7], axis=1)
        time = (np.arange(len(root_pos)) - PRESENT) / self._rate
        plan = RobotMotion(time, self._robot.joint_names, joint_pos, 0 * joint_pos, root_pos, unit_rows(root_wxyz))
        return Reference.at_steps(self._robot, plan, self._rate, self._anchor)

    def _plan(self, target: Target, time: float) -> Array:
        """The root's position and wxyz, and the joints' angles."""
        index = sample_features(target.time, target.values, target.rates, time, self._values, self._rates)
        sample_rows(target.presence, index, self._presence)
        self._clock += 1 / self._rate
        planned = self._retargeter
        planned.step(self._clock, self._values, self._presence)
        return np.concatenate([planned.root_pos, planned.root_wxyz, planned.joint_pos])
