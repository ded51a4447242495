"""Pushes a simulated robot and tilts its floor, as its `Conditions` say."""

import math

from kinemime.common.geometry import ZERO, Vector, add
from kinemime.robots.conditions import TILT_FREQUENCY, Conditions
from kinemime.robots.drivers.simulator import Simulator
from kinemime.robots.robot import Robot

_TILT_EASE_RATE = 5.0  # 1/s: the floor's amplitude grows and dies away gently


class Disturbances:
    """Call `apply` every `period` seconds. `pushes` and `tilt_degrees` may be changed in between."""

    def __init__(self, robot: Robot, conditions: Conditions, period: float) -> None:
        self.pushes = conditions.pushes
        self.tilt_degrees = conditions.tilt_degrees
        self.period = period
        self._torso = robot.link_names[robot.anatomy.torso.link]
        for push in self.pushes:
            robot.link_index(push.link or self._torso)  # raises for an unknown link
        self.level_floor()

    def apply(self, world: Simulator, now: float) -> None:
        if self.pushes or world.pushes:
            world.pushes = self._push_forces(now)
        if self.tilt_degrees or self._tilt_amplitude:
            world.tilt = self._next_tilt()

    def level_floor(self) -> None:
        """The tilt grows again from nothing."""
        self._tilt_amplitude = 0.0
        self._tilt_amplitude_rate = 0.0
        self._tilt_phase = 0.0

    def _push_forces(self, now: float) -> dict[str, Vector]:
        forces: dict[str, Vector] = {}
        for push in self.pushes:
            if push.time <= now + self.period / 2 < push.time + push.seconds:
                link = push.link or self._torso
                forces[link] = add(forces.get(link, ZERO), push.force)
        return forces

    def _next_tilt(self) -> tuple[float, float]:
        """The floor's pitch and its rate, in rad and rad/s."""
        error = math.radians(self.tilt_degrees) - self._tilt_amplitude
        acceleration = _TILT_EASE_RATE * (_TILT_EASE_RATE * error - 2 * self._tilt_amplitude_rate)
        self._tilt_amplitude_rate += acceleration * self.period
        self._tilt_amplitude += self._tilt_amplitude_rate * self.period
        phase_rate = math.tau * TILT_FREQUENCY
        self._tilt_phase += phase_rate * self.period
        sine = math.sin(self._tilt_phase)
        cosine = math.cos(self._tilt_phase)
        return (
            self._tilt_amplitude * sine,
            self._tilt_amplitude_rate * sine + self._tilt_amplitude * phase_rate * cosine,
        )
