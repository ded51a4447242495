"""Feeds a practised movement's goals to the servos, in place of the planner's."""

import numpy as np

from kinemime.motion.compiled import kernel
from kinemime.motion.geometry import Array
from kinemime.motion.target import sample_features
from kinemime.robots.control.controller import Controller
from kinemime.robots.control.spatial import Records
from kinemime.robots.practice.memory import Routine

# A reference is held to a cautious share of each motor's strength. One that was rehearsed needs no such care.
_BOLDNESS = 30.0


class Recital:
    def __init__(self, controller: Controller, routine: Routine, start: float, end: float) -> None:
        self._servos, self._lead, self._loads = controller.servos, controller.lead, routine.loads
        self._time, self._goals = np.linspace(start, end, len(routine.goals)), np.nan_to_num(routine.goals)
        self._rates = np.gradient(self._goals, self._time[1] - self._time[0], axis=0)
        self._usual = np.stack([self._servos["budget"], self._servos["whirl"]])
        # On its feet, a robot needs that care to keep its balance.
        self._boldness, self._sampled = 1.0 if controller.balancer else _BOLDNESS, np.zeros_like(self._usual)
        self._servos["rehearsed"], self._servos["rehearsal"] = self._goals[0], np.isfinite(routine.goals[0])

    def step(self, now: float, hands: Records) -> None:
        sample_features(self._time, self._goals, self._rates, now + self._lead, self._sampled[0], self._sampled[1])
        _prompt(self._servos, self._sampled, self._usual, self._boldness, hands, self._loads)


@kernel
def _prompt(servos: Records, sampled: Array, usual: Array, boldness: float, hands: Records, loads: Array) -> None:
    for side in range(2):
        if hands[side].load > 1.2 * loads[side] + 2 * hands[side].alike:
            boldness = 1.0
    for joint in range(len(servos)):
        servo = servos[joint]
        servo.rehearsed = sampled[0, joint]
        servo.budget, servo.whirl = boldness * usual[0, joint], boldness * usual[1, joint]
