"""The one interface to a robot, simulated or real."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from kinemime.motion.geometry import Array


@dataclass(frozen=True, eq=False, slots=True)
class Command:
    """Each motor gives `torque + stiffness * (position - measured) + damping * (velocity - measured)`."""

    joint_names: tuple[str, ...]
    position: Array  # rad
    velocity: Array  # rad/s
    torque: Array  # N·m
    stiffness: Array  # N·m/rad
    damping: Array  # N·m·s/rad


@dataclass(frozen=True, eq=False, slots=True)
class State:
    """What the robot's own sensors say. The inertial sensor sits in the base link, with that link's axes."""

    joint_names: tuple[str, ...]
    position: Array  # rad
    velocity: Array  # rad/s
    torque: Array  # N·m, as the motors last gave it
    base_wxyz: Array
    gyroscope: Array  # rad/s
    accelerometer: Array  # m/s², which is 9.81 upwards at rest


class Driver(ABC):
    """Takes a command every `period` seconds. A `with` block connects, and stops on an error too."""

    joint_names: tuple[str, ...]
    period: float

    @abstractmethod
    def connect(self) -> None: ...

    @abstractmethod
    def read(self) -> State:
        """The newest state, in the order of `joint_names`."""

    @abstractmethod
    def send(self, command: Command) -> Command:
        """Send a command to any of the joints, in any order. Returns it as it really went out, after limits."""

    @abstractmethod
    def stop(self) -> None:
        """Leave the robot safe and let go of it. Stopping twice does no harm."""

    def __enter__(self) -> Self:
        self.connect()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()
