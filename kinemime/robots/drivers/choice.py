"""Drivers by name. An engine is imported only when it is chosen."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from kinemime.motion.errors import InputError, MissingExtraError, UnknownNameError

if TYPE_CHECKING:
    from kinemime.robots.drivers.simulator import Simulator

# By the name of the package that each needs, in order of preference.
DRIVERS = {
    "pybullet": ("kinemime.robots.drivers.pybullet_driver", "PyBulletDriver"),
    "mujoco": ("kinemime.robots.drivers.mujoco_driver", "MuJoCoDriver"),
}


def driver_name(name: str | None) -> str:
    """Checks that the driver can run here. `None` picks PyBullet, or MuJoCo where that is missing."""
    if name is None:
        name = "pybullet" if find_spec("pybullet") else "mujoco"
    if name not in DRIVERS:
        raise UnknownNameError("driver", name, DRIVERS)
    if find_spec(name) is None:
        if name == "mujoco":
            raise MissingExtraError("The mujoco driver", "mujoco")
        raise InputError("PyBullet is not installed. Use --driver mujoco, or build it with: pip install pybullet")
    return name


def driver_class(name: str | None) -> "type[Simulator]":
    module, attribute = DRIVERS[driver_name(name)]
    return getattr(import_module(module), attribute)
