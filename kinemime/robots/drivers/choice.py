"""Drivers by name: ours, and those that other packages add. One is imported only when it is chosen."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from kinemime.common.errors import InputError, MissingExtraError, UnknownNameError

if TYPE_CHECKING:
    from kinemime.robots.drivers.simulator import Simulator
    from kinemime.robots.dynamics.interface import Driver
    from kinemime.robots.robot import Robot

ENTRY_POINTS = "kinemime.drivers"
# By the name of the package that each needs, in order of preference.
SIMULATORS = {
    "pybullet": "kinemime.robots.drivers.pybullet_driver:PyBulletDriver",
    "mujoco": "kinemime.robots.drivers.mujoco_driver:MuJoCoDriver",
}
HARDWARE = {
    "unitree": "kinemime.robots.drivers.unitree.unitree_driver:UnitreeDriver",
    "dynamixel": "kinemime.robots.drivers.servos.dynamixel:DynamixelDriver",
    "feetech": "kinemime.robots.drivers.servos.feetech:FeetechDriver",
    "ros2": "kinemime.robots.drivers.ros2.ros2_driver:Ros2Driver",
}


@dataclass(frozen=True)
class DriverChoice:
    """A driver's name, address and options. `dataclasses.asdict` makes it JSON, and `DriverChoice(**that)` reads it."""

    name: str | None = None  # None is the default simulator
    address: str | None = None
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def parse(cls, name: str | None, address: str | None, options: Iterable[str] | None) -> "DriverChoice":
        """From the command line, whose options are KEY=VALUE."""
        pairs = [option.partition("=") for option in options or ()]
        if malformed := [key for key, equals, _ in pairs if not equals]:
            raise InputError(f"A driver option is written KEY=VALUE, such as domain=0, not {malformed[0]!r}.")
        return cls(name, address, {key.strip().replace("-", "_"): value.strip() for key, _, value in pairs})

    def __post_init__(self) -> None:
        if self.simulated and (self.address or self.options):
            raise InputError("`address=` and `options=` are for a real robot. Name its driver with `driver=`.")
        if not self.simulated:
            _hardware_reference(str(self.name))

    @property
    def simulated(self) -> bool:
        return self.name is None or self.name in SIMULATORS


def open_driver(choice: DriverChoice, robot: "Robot") -> "Driver":
    """The driver, with its address and options checked. It has not connected yet."""
    if choice.simulated:
        from kinemime.robots.dynamics.mechanism import Mechanism

        return simulator_class(choice.name)(Mechanism.of(robot))
    return resolve_name(_hardware_reference(str(choice.name)))(robot, choice.address, choice.options)


def simulator_name(name: str | None) -> str:
    """Checks that the simulator can run here. `None` picks PyBullet, or MuJoCo where that is missing."""
    if name is None:
        name = "pybullet" if find_spec("pybullet") else "mujoco"
    if name not in SIMULATORS:
        _hardware_reference(name)
        raise InputError(f"The {name} driver moves a real robot, and this is a simulation. Use pybullet or mujoco.")
    if find_spec(name) is None:
        if name == "mujoco":
            raise MissingExtraError("The mujoco driver", "mujoco")
        raise InputError('PyBullet is not installed. Use `driver="mujoco"`, or build it with: pip install pybullet')
    return name


def simulator_class(name: str | None) -> "type[Simulator]":
    return resolve_name(SIMULATORS[simulator_name(name)])


def added_drivers() -> dict[str, str]:
    """The drivers that other packages register as entry points: "module:class" by name."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ENTRY_POINTS)}


def _hardware_reference(name: str) -> str:
    if name in HARDWARE:
        return HARDWARE[name]
    if name not in (added := added_drivers()):
        raise UnknownNameError("driver", name, [*SIMULATORS, *HARDWARE, *added])
    return added[name]
