"""The base class of the stand-ins: a thread, a simulated body, and faults that can be injected while they run."""

import random
import socket
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np

from kinemime.common import clock
from kinemime.common.errors import KinemimeError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.drivers.stand_ins.physics import Body
from kinemime.robots.robot import Robot

STAND_INS = {
    "unitree": "kinemime.robots.drivers.stand_ins.g1_robot:G1StandIn",
    "dynamixel": "kinemime.robots.drivers.stand_ins.dynamixel_bus:DynamixelStandIn",
    "feetech": "kinemime.robots.drivers.stand_ins.feetech_bus:FeetechStandIn",
    "ros2": "kinemime.robots.drivers.stand_ins.ros2_control:Ros2StandIn",
}
LOOPBACK = "127.0.0.1"
_MAX_STEP = 0.03  # s: after a longer stall, the body loses the time


def stand_in(driver: str, robot: Robot, **settings: Any) -> "StandIn":
    """The stand-in for a driver. It runs inside a `with` block, and its `choice` then connects to it."""
    if driver not in STAND_INS:
        raise UnknownNameError("stand-in", driver, STAND_INS)
    return resolve_name(STAND_INS[driver])(robot, **settings)


class StandIn(ABC):
    choice: DriverChoice

    def __init__(self, robot: Robot) -> None:
        self.robot = robot
        self.body = Body(robot)
        self.commands = 0  # how many messages have come that could move or energize it
        self.silent = False  # as with its cable out, it neither receives nor sends
        self.blocked: set[str] = set()
        self.temperature = dict.fromkeys(self.body.joint_names, 35.0)
        self.misread: dict[str, float] = {}  # rad by which a joint's reported position is false
        self._body_lock = threading.Lock()

    @property
    def position(self) -> dict[str, float]:
        return dict(zip(self.body.joint_names, self.body.position.tolist(), strict=True))

    @property
    def reported_position(self) -> Array:
        return self.body.position + [self.misread.get(name, 0.0) for name in self.body.joint_names]

    def place(self, angles: Mapping[str, float]) -> None:
        """Put these joints at angles in rad, as a hand would. They stay there only if they are `blocked`."""
        with self._body_lock:
            for name, angle in angles.items():
                self.body.position[self.body.joint_names.index(name)] = angle

    def __enter__(self) -> Self:
        self._ended = threading.Event()
        self._error: Exception | None = None
        with ExitStack() as stack:
            self.choice = self.open(stack)
            thread = threading.Thread(target=self._run, daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._ended.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._stack.close()
        if self._error:
            raise self._error

    def wait(self) -> None:
        """Until it fails, or Ctrl-C."""
        while not self._ended.wait(0.5):
            pass

    @abstractmethod
    def open(self, stack: ExitStack) -> DriverChoice: ...

    @abstractmethod
    def communicate(self) -> None:
        """Receive and send messages, for a few milliseconds."""

    @abstractmethod
    def motor_command(self, seconds: float) -> Array:
        """The (5, joints) rows of a Command, which the motors follow for this long."""

    def servo_gains(self) -> Array:
        """The (2, joints) stiffness and damping of a position servo that saturates 3 degrees from its goal."""
        return np.outer((20.0, 0.4), self.body.effort)

    def advance(self, seconds: float) -> None:
        stuck = np.array([name in self.blocked for name in self.body.joint_names])
        with self._body_lock:
            self.body.step(self.motor_command(seconds), stuck, seconds)

    def _run(self) -> None:
        before = clock.now()
        try:
            while not self._ended.is_set():
                self.communicate()
                now = clock.now()
                seconds = min(now - before, _MAX_STEP)
                if seconds >= 0.002:
                    before = now
                    self.advance(seconds)
        except Exception as error:
            self._error = error
            self._ended.set()


def private_domain(stack: ExitStack) -> int:
    """A DDS domain that no other stand-in has. Holding the TCP twin of its first port says so to the others."""
    for domain in random.sample(range(20, 100), 80):
        try:
            stack.enter_context(socket.create_server((LOOPBACK, 7400 + 250 * domain)))
        except OSError:
            continue
        return domain
    raise KinemimeError("Every DDS domain for stand-ins is taken. End some of them.")
