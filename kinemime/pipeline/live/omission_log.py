"""What a simulated robot on its own legs left out of a live performance: travel, jumps, raised legs and deep bends."""

import math
from array import array

import numpy as np

from kinemime.motion.channels import FOOT_CONTACTS, ROOT
from kinemime.motion.target import Target
from kinemime.pipeline.live.backends import RobotState
from kinemime.pipeline.live.settings import LiveSettings
from kinemime.robots.dynamics.measured import scaled_back_notes
from kinemime.robots.robot import Robot

_PERIOD = 0.06  # seconds between rows, at least
_COLUMNS = 8
_MOST_NUMBERS = 120_000 * _COLUMNS  # over two hours, after which the later half is kept
_JUMP_HEIGHT = 1.03  # leg lengths, of the hips
_SETTING_UP_SECONDS = 1.5  # after a fall or a stop, for which the robot's place does not count


class OmissionLog:
    def __init__(self, settings: LiveSettings) -> None:
        self._settings = settings
        self._rows = array("d")
        self._due = -math.inf
        self._counts_from = -math.inf

    def add(self, time: float, target: Target, state: RobotState | None, is_following: bool) -> None:
        """`time` is in seconds on the source's clock."""
        if time < self._due or state is None:
            return
        self._due = time + _PERIOD
        if state.has_fallen or not is_following:
            self._counts_from = time + _SETTING_UP_SECONDS
        values = np.where((target.presence[0] > 0.5) & (time >= self._counts_from), target.values[0], np.nan)
        is_lifted = values[FOOT_CONTACTS : FOOT_CONTACTS + 2] < 0.5
        if is_lifted.all() and not values[ROOT + 2] > _JUMP_HEIGHT:
            is_lifted[:] = False  # a live contact begins late, so a quick step can seem a flight
        self._rows.extend([time, *values[ROOT : ROOT + 2], *state.root_pos[:2], *is_lifted, state.is_scaled_back])
        if len(self._rows) > _MOST_NUMBERS:
            del self._rows[: _MOST_NUMBERS // 2]

    def notes(self) -> list[str]:
        rows = np.reshape(self._rows, (-1, _COLUMNS))
        if len(rows) < 2 or not rows[:, 3:5].any():  # a base that is bolted down stays at the origin
            return []
        from kinemime.robots.simulation.omissions import Travel, footwork_notes, travel_notes

        robot = Robot.load(self._settings.robot)
        if not robot.anatomy.floating:
            return []
        time = rows[:, 0]
        travel = Travel(time, rows[:, 1:3], rows[:, 3:5])
        if self._settings.policy:
            return travel_notes(robot, travel, "the policy went slower than the performer")
        footwork = footwork_notes(time, rows[:, 5:7] > 0)
        return [*travel_notes(robot, travel), *footwork, *scaled_back_notes(time, rows[:, 7] > 0)]
