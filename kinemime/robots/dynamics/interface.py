"""The interface to a robot, simulated or real: a Driver takes Commands and reports States."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from kinemime.common.errors import KinemimeError
from kinemime.common.geometry import Array

Sense = Literal["velocity", "torque", "temperature", "inertial"]


class LinkLostError(KinemimeError):
    """The robot has stopped answering. The message says where it was expected, and what to check."""


@dataclass(eq=False, slots=True)  # not frozen, which would cost a microsecond for each
class Command:
    """Each motor applies `torque + stiffness * (position - measured) + damping * (velocity - measured)`."""

    joint_names: tuple[str, ...]
    position: Array  # rad
    velocity: Array  # rad/s
    torque: Array  # N·m
    stiffness: Array  # N·m/rad
    damping: Array  # N·m·s/rad
    authority: float = 1.0  # for a driver that `hands_over`: this command's share in the control of the joints


@dataclass(frozen=True, eq=False, slots=True)
class State:
    """One reading of the robot's sensors. Joint arrays are (joints,). The IMU is in the base link, with its axes.

    A quantity that the driver does not sense reads as on a robot at rest, except velocity, which is differenced.
    """

    joint_names: tuple[str, ...]
    position: Array  # rad
    velocity: Array  # rad/s
    torque: Array  # N·m, as the motors last applied it
    base_wxyz: Array  # the base link's orientation in the world
    gyroscope: Array  # rad/s
    accelerometer: Array  # m/s², which is 9.81 upwards at rest
    age: float = 0.0  # s from the measurement of the oldest position to this reading
    temperature: Array | None = None  # °C, and 0 for a joint that has no sensor
    fault: str = ""  # what is wrong with the robot, or why it must not be armed, as a sentence for the user
    winding_temperature: Array | None = None  # °C, for motors that have a second sensor there
    limp: tuple[str, ...] = ()  # joints whose motors have switched off since they were energized


class Driver(ABC):
    """Takes a command every `period` seconds. A `with` block connects, and stops on an error too.

    The attributes are known before it connects.
    """

    joint_names: tuple[str, ...]  # of every State: all of the robot's joints
    commanded: tuple[str, ...]  # those of them that it moves
    stiffness: Array  # N·m/rad: the default gains of the commanded joints; 0 where it takes only positions
    damping: Array  # N·m·s/rad
    period: float  # s
    hardware: bool = True  # whether it can hurt anyone, and so has to be armed
    takes_torque: bool = False  # whether it takes a whole Command, or only its positions
    senses: frozenset[Sense] = frozenset()  # besides positions
    balances_itself: bool = False  # the maker's controller keeps it up, so our balance and gait are off
    hottest: float = 70.0  # °C: the limit of a motor's casing temperature
    hottest_winding: float = math.inf  # °C: the limit of its winding temperature
    held: tuple[str, ...] = ()  # joints that it must command as well, and that stay where they were at the start
    held_gains: tuple[float, float] = (0.0, 0.0)  # their stiffness and damping
    hands_over: bool = False  # whether less `authority` gives the joints back: to the maker's controller, or to gravity

    @property
    def driven(self) -> tuple[str, ...]:
        """Every joint that gets a command."""
        return self.commanded + self.held

    @property
    def driven_gains(self) -> tuple[Array, Array]:
        """The default stiffness and damping of the `driven` joints."""
        stiffness, damping = (np.full(len(self.held), gain) for gain in self.held_gains)
        return np.append(self.stiffness, stiffness), np.append(self.damping, damping)

    @abstractmethod
    def connect(self) -> None:
        """Wait for the first state. Moves and energizes nothing."""

    @abstractmethod
    def read(self) -> State:
        """The newest state. Moves and energizes nothing. A silent robot's state ages, and then LinkLostError comes."""

    @abstractmethod
    def send(self, command: Command) -> Command:
        """Send a command to any of the joints, in any order. The first one energizes the motors.

        Returns it as it really went out: after limits, and without the joints that are not `driven`.
        """

    @abstractmethod
    def stop(self) -> None:
        """Close the link. The last command stays in force: moving and handing over are the safety layer's job."""

    def suspend(self) -> None:  # noqa: B027
        """Forget the last command, and send nothing. The next one is a first one again."""

    def is_idle(self) -> bool:
        """For a driver that `hands_over`: whether it is known that no program's command is in force."""
        return False

    def seconds_since_command(self) -> float:
        """Seconds on the wall clock, by which the robot's own watchdog runs."""
        return 0.0

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
