"""A robot of position servos on one bus. It follows a command's positions, as stiffly as its servos are set."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.robots.drivers.hardware import POSITION, Hardware, HardwareOptions
from kinemime.robots.drivers.servos.bus import Bus, Health, Setup, Span
from kinemime.robots.dynamics.interface import LinkLostError
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import TICKS

WATCHDOG_SECONDS = 0.5
MAX_ENERGIZE_ERROR = 0.1  # rad: a servo is energized only for a goal this near to it, so that it never jumps
_REBOOT_SECONDS = 0.07  # a servo that was silent for this long may have lost its power, and rebooted


class ServoOptions(HardwareOptions):
    release: bool = False  # switch the servos off at the end, and do not leave them holding


class ServoDriver(Hardware):
    bus_class: ClassVar[type[Bus]]
    Options = ServoOptions
    address_hint = "serial port, such as /dev/ttyUSB0 or COM3,"
    silence_hint = "Check the servos' power and cables, and the ids and the baud in the profile."
    period = 0.02
    hottest = 65.0
    senses = frozenset({"temperature"})

    def __init__(self, robot: Robot, address: str | None, options: Mapping[str, Any]) -> None:
        super().__init__(robot, address, options)
        self.bus = self.bus_class(self.address)
        servos = robot.profile.servos
        if servos is None:
            raise InputError(
                f"{robot.source}: it does not say which servo moves which joint. "
                "Run `kinemime calibrate servos` with this driver, address and robot, to write a profile that does."
            )
        try:
            self.take_over(servos.joints)
        except InputError as error:
            raise InputError(f"{robot.source}: {error}") from None
        self.hands_over = self.options.release
        self.baud = servos.baud
        self.ids = [servo.id for servo in servos.joints.values()]
        self._offset = np.array([servo.offset for servo in servos.joints.values()])
        self._radians_per_tick = np.array([servo.sign for servo in servos.joints.values()]) * math.tau / TICKS
        joints = self.joints[self.columns]
        self._speed = (robot.velocity[joints] / np.abs(self._radians_per_tick)).tolist()
        self._middle = (robot.lower[joints].clip(-math.pi) + robot.upper[joints].clip(max=math.pi)) / 2
        # A position, a goal and their packets' frames for each servo, and the health of one; ten bits to a byte.
        bits_per_period = 10 * (
            len(self.ids) * (2 * self.bus.overhead + 7) + 3 * self.bus.overhead + self.bus.health_span[1]
        )
        if bits_per_period / self.baud > self.period:
            raise InputError(
                f"{robot.source}: at {self.baud} baud the bus is too slow for {len(self.ids)} servos. Set them to "
                "1000000 baud in their maker's program, and change the profile to match."
            )

    def open(self) -> None:
        self.bus.open(self.baud)
        setups = [self.bus.setup(self._read_required(number, self.bus.setup_span)) for number in self.ids]
        for index, setup in enumerate(setups):
            if setup.problem:
                raise InputError(f"{self.address}: {self._name(index)} {setup.problem}.")
        self._setups: list[Setup] = setups
        self._min_goal, self._max_goal = np.array([(setup.min_goal, setup.max_goal) for setup in setups]).T
        self._ticks = np.zeros(len(setups), int)
        self._heard_at = np.zeros(len(setups))
        self._next_health_check = 0
        self._is_checked = np.zeros(len(setups), bool)  # its health has been read since it was last silent
        self.suspend()
        self._errors = [""] * len(setups)
        for index, number in enumerate(self.ids):
            self._update_health(index, self.bus.health(self._read_required(number, self.bus.health_span)))

    def suspend(self) -> None:
        super().suspend()
        self._engaged = np.zeros(len(self.ids), bool)
        self._was_energized = np.zeros(len(self.ids), bool)
        self._is_limp = np.zeros(len(self.ids), bool)

    def poll(self) -> None:
        answers = self.bus.read(self.ids, self.bus.position_span, self.period)
        now = clock.now()
        heard = [index for index, number in enumerate(self.ids) if number in answers]
        for index in heard:
            self._ticks[index] = self._setups[index].within_turn(self.bus.position(answers[self.ids[index]]))
        self._is_checked &= now - self._heard_at < _REBOOT_SECONDS
        self._heard_at[heard] = now
        angles = (self._ticks - self._offset) * self._radians_per_tick
        self.report(self.columns[heard], angles[heard])
        self._check_health(heard)
        self.fault = " ".join(filter(None, self._errors))
        self.limp = tuple(self.commanded[index] for index in self._is_limp.nonzero()[0])
        self.refusal = "" if self.energized else self._out_of_span(angles)

    def write(self, command: Array) -> None:
        if self.authority == 0:
            self.bus.set_torque(self.ids, on=False)
            self.bus.set_watchdog(self.ids, 0.0)
            self.suspend()
            return
        goals = np.rint(command[POSITION] / self._radians_per_tick + self._offset).astype(int)
        goals = goals.clip(self._min_goal, self._max_goal)
        is_near = np.abs((goals - self._ticks) * self._radians_per_tick) <= MAX_ENERGIZE_ERROR
        is_healthy = self._is_checked & ~self._is_limp & [not error for error in self._errors]
        starting = [self.ids[index] for index in np.flatnonzero(is_near & is_healthy & ~self._engaged)]
        self._engaged |= is_near & is_healthy
        # A goal switches a Feetech on, so none goes to a servo that may have lost its power.
        active = np.flatnonzero(self._engaged & self._is_checked)
        self.bus.set_watchdog(starting, 0.0)
        self.bus.write_goals({self.ids[index]: (int(goals[index]), self._speed[index]) for index in active})
        self.bus.set_torque(starting, on=True)
        self.bus.set_watchdog(starting, WATCHDOG_SECONDS)
        command[POSITION] = (np.where(self._engaged, goals, self._ticks) - self._offset) * self._radians_per_tick

    def close(self) -> None:
        try:
            if self.energized:  # so that they go on holding, and obey the next program
                self.bus.set_watchdog([self.ids[index] for index in np.flatnonzero(self._engaged)], 0.0)
        finally:
            self.bus.close()

    def _check_health(self, heard: list[int]) -> None:
        """One servo each period, since all would take longer than that; and any that has just been silent."""
        self._next_health_check = (self._next_health_check + 1) % len(self.ids)
        asked = [index for index in heard if index == self._next_health_check or not self._is_checked[index]]
        if asked:
            answers = self.bus.read([self.ids[index] for index in asked], self.bus.health_span, self.period)
            for index in asked:
                if data := answers.get(self.ids[index]):
                    self._update_health(index, self.bus.health(data))

    def _read_required(self, number: int, span: Span) -> bytes:
        data = self.bus.read_with_retries(number, span, self.connect_seconds / 2)
        if not data:
            name = self._name(self.ids.index(number))
            raise LinkLostError(f"{self.address}: {name} does not answer. {self.silence_hint}")
        return data

    def _update_health(self, index: int, health: Health) -> None:
        self.temperature[self.columns[index]] = health.temperature
        self._is_checked[index] = True
        self._is_limp[index] |= self._was_energized[index] and not health.is_energized
        self._was_energized[index] |= self._engaged[index] and health.is_energized
        # A goal switches a Feetech on again, so goals would undo its own protection.
        self._engaged[index] &= health.accepts_goals and not health.error
        advice = "Mend the cause, then switch its power off and on."
        self._errors[index] = f"The {self._name(index)} reports {health.error}. {advice}" if health.error else ""

    def _out_of_span(self, angles: Array) -> str:
        """A servo beyond the ends of its count would take the long way round, through the robot."""
        beyond = np.abs((self._ticks - self._ticks.clip(self._min_goal, self._max_goal)) * self._radians_per_tick)
        is_outside = (np.abs(angles - self._middle) > math.pi) | (beyond > MAX_ENERGIZE_ERROR)
        if not is_outside.any():
            return ""
        return (
            f"The {self._name(int(is_outside.argmax()))} is outside the span that it can be driven in. Turn the joint "
            "towards its middle by hand. If it is there, mount the horn anew or calibrate again."
        )

    def _name(self, index: int) -> str:
        return f"servo {self.ids[index]} ({self.commanded[index]})"
