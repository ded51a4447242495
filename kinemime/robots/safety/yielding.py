"""Blocked joints stop pressing: their command goes back to where they are, and the body does not move.

A false reading, or a sagging limb, looks the same as an obstacle at first. But such a joint follows its command,
which a blocked one does not, and so it is left alone as soon as it begins to move.
"""

from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array
from kinemime.robots.safety.governor import Governor

YIELD_DELAY_SECONDS = 1.0  # before a robot at rest gives way, and after a stop has interrupted that
# As shares of the following error:
PRESSING = 1 / 6  # a smaller error than this is left as it is
_SLACK = 1 / 15  # how far a blocked joint may move, besides springing back by half of its command's travel
_ARRIVED = 1 / 300
_TIMEOUT_SECONDS = 8.0


@dataclass
class _Relief:
    """One joint on its way. Angles in rad."""

    command: float  # at the start
    measured: float
    deadline: float


class Yielding:
    def __init__(self, governor: Governor) -> None:
        self._governor = governor
        self._joints = governor.joints[: governor.planned_count]
        self._due: dict[int, float] = {}  # when each joint that presses will give way
        self._moving: dict[int, _Relief] = {}
        self._exempt: set[int] = set()  # those that giving way did not help, for as long as their error lasts

    @property
    def is_busy(self) -> bool:
        return bool(self._due or self._moving)

    def begin(self, measured: Array, share: float, due: float) -> None:
        """Joints that are off by this share of the following error give way at the time `due`."""
        for joint in self._off_by(measured, share) - self._moving.keys() - self._exempt:
            self._due.setdefault(joint, due)

    def interrupt(self, now: float) -> None:
        self._due |= dict.fromkeys(self._moving, now + YIELD_DELAY_SECONDS)
        self._moving.clear()

    def reset(self) -> None:
        self._due.clear()
        self._moving.clear()
        self._exempt.clear()

    def goal(self, measured: Array, now: float) -> Array | None:
        """The pose to head for, or None while no joint gives way."""
        if not (self.is_busy or self._exempt):
            return None
        pressing = self._off_by(measured, PRESSING)
        self._exempt &= pressing
        self._due = {joint: due for joint, due in self._due.items() if joint in pressing}
        if self._moving or self._governor.is_at_rest:
            self._start(measured, now)
        self._moving = {
            joint: relief for joint, relief in self._moving.items() if self._continues(joint, relief, measured, now)
        }
        if not self._moving:
            return None
        self._governor.free_only(list(self._moving))
        goal = self._joints["position"].copy()
        goal[list(self._moving)] = [relief.measured for relief in self._moving.values()]
        return goal

    def _off_by(self, measured: Array, share: float) -> set[int]:
        error = np.abs(self._joints["position"] - measured[: len(self._joints)])
        return set(np.flatnonzero(error > share * self._joints["following_error"]).tolist())

    def _start(self, measured: Array, now: float) -> None:
        for joint in [joint for joint, due in self._due.items() if due <= now]:
            if not self._moving:
                self._governor.start_slowly(stays_slow=True)
            del self._due[joint]
            self._moving[joint] = _Relief(self._joints["position"][joint], measured[joint], now + _TIMEOUT_SECONDS)

    def _continues(self, joint: int, relief: _Relief, measured: Array, now: float) -> bool:
        command = self._joints["position"][joint]
        tolerance = self._joints["following_error"][joint]
        direction = np.sign(relief.measured - relief.command)
        remaining = min(direction * (relief.measured - command), direction * (measured[joint] - command))
        if remaining < _ARRIVED * tolerance:
            return False
        travel = direction * (command - relief.command)
        followed = direction * (measured[joint] - relief.measured)
        if followed > _SLACK * tolerance + travel / 2 or now > relief.deadline:
            self._exempt.add(joint)
            return False
        return True
