"""Servos on a pseudo-terminal. Each is a control table, which a subclass lays out as its maker does."""

import math
import os
import select
import sys
from abc import abstractmethod
from contextlib import ExitStack
from typing import ClassVar

import numpy as np

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.drivers.stand_ins.stand_in import StandIn
from kinemime.robots.robot import Robot
from kinemime.robots.robot.profile import TICKS, ServoProfile

# Instructions:
_READ = 0x02
_WRITE = 0x03
_SYNC_READ = 0x82
_SYNC_WRITE = 0x83

_GEAR_DRAG = 0.3  # of a limp servo, as a share of its strength for each rad/s
OVERHEATING = 0x04
SHUTDOWN_TEMPERATURE = 72


class Servo:
    def __init__(self, joint: str, mounting: ServoProfile, table: bytearray) -> None:
        self.joint = joint
        self.id = mounting.id
        self.table = table
        self.tick = mounting.sign * math.tau / TICKS
        self.offset = mounting.offset
        self.heard_at = clock.now()
        self.path = math.nan  # rad: where its speed limit lets it be by now

    def get(self, address: int, size: int = 1) -> int:
        return int.from_bytes(self.table[address : address + size], "little")

    def put(self, address: int, size: int, value: int) -> None:
        self.table[address : address + size] = value.to_bytes(size, "little", signed=value < 0)


class ServoBusStandIn(StandIn):
    driver: ClassVar[str]
    width: ClassVar[int]  # the bytes of an address or a length

    def __init__(self, robot: Robot) -> None:
        if sys.platform == "win32":
            raise InputError("The servos' stand-ins need a pseudo-terminal, which Windows lacks.")
        if robot.profile.servos is None:
            raise InputError(f"{robot.source}: it has no [servos] to stand in for. Try examples/hobby/hobby.toml.")
        super().__init__(robot)
        self.servos = {
            mount.id: Servo(name, mount, self.new_table()) for name, mount in robot.profile.servos.joints.items()
        }
        self._columns = {number: self.body.joint_names.index(servo.joint) for number, servo in self.servos.items()}
        self.absent: set[int] = set()  # the ids that do not answer
        self.corrupt = 0.0  # the share of answers that get a wrong bit
        self._random = np.random.default_rng(0)
        self._receive_buffer = bytearray()

    def open(self, stack: ExitStack) -> DriverChoice:
        import tty

        self._line, far_end = os.openpty()
        for end in (self._line, far_end):
            stack.callback(os.close, end)
        tty.setraw(far_end)
        os.set_blocking(self._line, False)
        return DriverChoice(self.driver, os.ttyname(far_end))

    def communicate(self) -> None:
        if select.select([self._line], [], [], 0.01)[0]:
            self.receive_bytes(os.read(self._line, 4096))

    def receive_bytes(self, data: bytes) -> None:
        self._receive_buffer += data
        if self.silent:
            self._receive_buffer.clear()
        while packet := self.next_packet(self._receive_buffer):
            self._execute(*packet)

    def motor_command(self, seconds: float) -> Array:
        body = self.body
        command = np.zeros((5, len(body.position)))
        command[0] = self.robot.rest[[self.robot.joint_index(name) for name in body.joint_names]]
        command[3:] = self.servo_gains()
        for number, servo in self.servos.items():
            column = self._columns[number]
            setpoint = self.update_servo(servo)
            if setpoint is None:
                servo.path = math.nan
                command[3:, column] = (0.0, _GEAR_DRAG * body.effort[column])
                continue
            start = body.position[column] if math.isnan(servo.path) else servo.path
            goal_ticks, speed = setpoint
            goal = (goal_ticks - servo.offset) * servo.tick
            step = (speed or math.inf) * abs(servo.tick) * seconds
            servo.path = min(max(goal, start - step), start + step)
            command[0, column] = servo.path
        return command

    def ticks(self, servo: Servo) -> int:
        return round(self.body.position[self._columns[servo.id]] / servo.tick + servo.offset)

    def reported_ticks(self, servo: Servo) -> int:
        return self.ticks(servo) + round(self.misread.get(servo.joint, 0.0) / servo.tick)

    def reboot(self, number: int) -> None:
        """As after a dip in its power."""
        self.servos[number].table = self.new_table()

    @abstractmethod
    def new_table(self) -> bytearray: ...

    @abstractmethod
    def next_packet(self, received: bytearray) -> tuple[int, int, bytes] | None:
        """Take the next valid packet off the front: its id, instruction and parameters."""

    @abstractmethod
    def answer(self, servo: Servo, data: bytes) -> bytes: ...

    @abstractmethod
    def update_servo(self, servo: Servo) -> tuple[int, float] | None:
        """Bring the table up to date. Returns the goal and the speed in ticks, or None if it is limp."""

    @abstractmethod
    def store(self, servo: Servo, address: int, data: bytes) -> None: ...

    def _execute(self, number: int, instruction: int, parameters: bytes) -> None:
        width = self.width
        address, size = (int.from_bytes(parameters[at : at + width], "little") for at in (0, width))
        rest = parameters[2 * width :]
        present = {servo.id: servo for servo in self.servos.values() if servo.id not in self.absent}
        for servo in present.values():
            self.update_servo(servo)
            servo.heard_at = clock.now()
        self.commands += instruction in (_WRITE, _SYNC_WRITE)
        if instruction == _SYNC_WRITE:
            for at in range(0, len(rest), size + 1):
                if rest[at] in present:
                    self.store(present[rest[at]], address, rest[at + 1 : at + 1 + size])
        elif instruction == _WRITE and number in present:
            self.store(present[number], address, parameters[width:])
            self._transmit_with_noise(self.answer(present[number], b""))
        elif instruction in (_READ, _SYNC_READ):
            for asked in rest or [number]:
                if asked not in present:
                    break  # each waits for the answer of the one before it
                self._transmit_with_noise(
                    self.answer(present[asked], bytes(present[asked].table[address : address + size]))
                )

    def _transmit_with_noise(self, packet: bytes) -> None:
        noisy = bytearray(packet)
        if self.corrupt and self._random.random() < self.corrupt:
            noisy[self._random.integers(len(noisy))] ^= 1 << int(self._random.integers(8))
        self.transmit(bytes(noisy))

    def transmit(self, data: bytes) -> None:
        if select.select([], [self._line], [], 0)[1]:
            os.write(self._line, data)
