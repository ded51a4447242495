"""Switches the robot between imitating, standing and playing a move, with no jump in position or velocity."""

import math
from dataclasses import replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, HEADING, PARTS, REST, ROOT
from kinemime.motion.target import Target, sample_features, sample_rows
from kinemime.pipeline.live.answers.prepared_move import PreparedMove

_SHORTEST_SECONDS = 0.4
_SECONDS_PER_RADIAN = 0.3
_PLACE = slice(ROOT, ROOT + 2)
_WRAPS = np.array([name.endswith(("heading", "twist")) for name in CHANNELS])
_LEVELS = ("presence", "impedance", "stiffness")
_STANDING = Target(np.zeros(1), REST[None].copy(), *np.zeros((2, 1, len(CHANNELS))), *np.ones((2, 1, len(PARTS))))


class Switchover:
    """Whatever takes over starts where the robot stands. Times are on the Targets' clock."""

    def __init__(self, imitates: bool) -> None:
        self.move_end = -math.inf
        self._source: Target | None = None if imitates else _STANDING  # None is the imitation
        self._source_start = 0.0
        self._shift = np.zeros(2)  # of the robot's place from the performer's, since it last played or stood
        self._last: Target | None = None
        self._offset = _STANDING  # of the robot from the source, at the last switch
        self._switched_at = 0.0
        self._seconds = 0.0  # in which that offset decays

    def is_easing(self, now: float) -> bool:
        return self._seconds > 0 and now < self._switched_at + self._seconds

    def imitate(self, imitation: Target) -> None:
        if self._source is not None:
            robot = self._robot_now(imitation)
            self._shift = robot.values[0, _PLACE] - imitation.values[0, _PLACE]
            self._switch(None, robot, self._shifted(imitation))

    def stand(self, imitation: Target) -> None:
        robot = self._robot_now(imitation)
        standing = _placed(_STANDING, robot)
        self._switch(standing, robot, standing)

    def hold(self, imitation: Target) -> None:
        """Freeze the robot where it is, unless it is not imitating."""
        if self._source is None:
            robot = self._robot_now(imitation)
            still = replace(robot, rates=0 * robot.rates, gait=None)
            self._switch(still, still, still)

    def play(self, move: PreparedMove, imitation: Target) -> None:
        """The move begins once the robot has eased into its first pose."""
        robot = self._robot_now(imitation)
        placed = _placed(move.target, robot)
        self._switch(placed, robot, _sampled(placed, np.array([-1.0])))
        self._source_start = self._switched_at + self._seconds
        self.move_end = self._source_start + move.duration

    def target(self, imitation: Target) -> Target:
        """What the robot follows, at the imitation's times."""
        time = imitation.time
        if self._source is None:
            target = self._shifted(imitation)
        else:
            target = replace(_sampled(self._source, time - self._source_start), time=time)
        self._last = self._with_offset(target) if self.is_easing(time[0]) else target
        return self._last

    def _robot_now(self, imitation: Target) -> Target:
        return _sampled(self._last or self.target(imitation), imitation.time[:1])

    def _shifted(self, imitation: Target) -> Target:
        if not self._shift.any():
            return imitation
        values = imitation.values.copy()
        values[:, _PLACE] += self._shift
        return replace(imitation, values=values)

    def _switch(self, source: Target | None, robot: Target, entry: Target) -> None:
        offsets = {name: getattr(robot, name) - getattr(entry, name)[:1] for name in ("values", "rates", *_LEVELS)}
        offsets["values"][0, _WRAPS] = (offsets["values"][0, _WRAPS] + math.pi) % math.tau - math.pi
        self._source = source
        self._offset = Target(robot.time, **offsets)
        self._switched_at = float(robot.time[0])
        self._seconds = _SHORTEST_SECONDS + _SECONDS_PER_RADIAN * float(np.abs(offsets["values"]).max())

    def _with_offset(self, target: Target) -> Target:
        """Adds a cubic that starts at the offset and its rate, and decays to zero."""
        seconds = self._seconds
        s = ((target.time[:, None] - self._switched_at) / seconds).clip(0, 1)
        offset = self._offset.values
        slope = self._offset.rates * seconds
        share = (1 - s) ** 2 * (1 + 2 * s)
        levels = {name: getattr(target, name) + share * getattr(self._offset, name) for name in _LEVELS}
        return replace(
            target,
            values=target.values + share * offset + (1 - s) ** 2 * s * slope,
            rates=target.rates + (1 - s) * (slope * (1 - 3 * s) - 6 * offset * s) / seconds,
            presence=levels["presence"].clip(0, 1),
            impedance=levels["impedance"].clip(0, 1),
            stiffness=levels["stiffness"].clip(0.05),
        )


def _sampled(target: Target, time: Array) -> Target:
    """It holds still, and does not walk, outside the Target's own times."""
    values, rates, presence = np.empty((3, len(time), len(CHANNELS)))
    impedance, stiffness = np.empty((2, len(time), len(PARTS)))
    for row, now in enumerate(time.tolist()):
        index = sample_features(target.time, target.values, target.rates, now, values[row], rates[row])
        sample_rows(target.presence, index, presence[row])
        sample_rows(target.impedance, index, impedance[row])
        sample_rows(target.stiffness, index, stiffness[row])
    gait = None
    if target.gait is not None:
        is_within = (time >= target.time[0]) & (time < target.time[-1])
        gait = target.gait[target.time.searchsorted(time, "right") - 1] * is_within
    return Target(time, values, rates, presence, impedance, stiffness, gait)


def _placed(target: Target, robot: Target) -> Target:
    """The Target, moved and turned so that it begins at the robot's place and heading."""
    turn = robot.values[0, HEADING] - target.values[0, HEADING]
    rotation = np.array([[math.cos(turn), math.sin(turn)], [-math.sin(turn), math.cos(turn)]])
    values = target.values.copy()
    values[:, _PLACE] = (values[:, _PLACE] - values[0, _PLACE]) @ rotation + robot.values[0, _PLACE]
    values[:, HEADING] += turn
    rates = target.rates.copy()
    rates[:, _PLACE] = rates[:, _PLACE] @ rotation
    return replace(target, values=values, rates=rates)
