"""The base class of the drivers of real robots. A new one implements `open`, `poll`, `write` and `close`."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from kinemime.common import clock
from kinemime.common.errors import InputError, KinemimeError, UnknownNameError
from kinemime.common.geometry import Array, Indices
from kinemime.common.toml_files import Table
from kinemime.robots.dynamics.interface import Command, Driver, LinkLostError, State
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot import Robot

POSITION, VELOCITY, TORQUE, STIFFNESS, DAMPING = range(5)  # the rows of a command
_VELOCITY_SMOOTHING = 0.02  # s


class HardwareOptions(Table):
    supported: bool = False  # the user's word that the robot hangs in a gantry, without which no leg is commanded


class Hardware(Driver):
    """Handles joint names, URDF limits, options, the state's age and link loss for a subclass."""

    Options: ClassVar[type[HardwareOptions]] = HardwareOptions
    address_hint: ClassVar[str]  # completes "Name the robot's ..."
    silence_hint = "Check the cable and the power."
    connect_seconds = 5.0
    lost_seconds = 1.0
    # `poll` keeps these two current, and both become the State's fault.
    fault = ""  # what is wrong with the robot
    refusal = ""  # why it must not be commanded; `send` raises it
    limp: tuple[str, ...] = ()  # as in a State
    winding_temperature: Array | None = None
    authority = 1.0  # of the command that is being written

    def __init__(self, robot: Robot, address: str | None, options: Mapping[str, Any]) -> None:
        if not address:
            raise InputError(f"A real robot is never searched for. Name its {self.address_hint} with `address=`.")
        self.robot = robot
        self.address = address
        self.options = self._parse_options(options)
        self.joints = robot.link_joint[robot.link_joint >= 0]  # each of `joint_names`, as its index in the robot
        self.joint_names = tuple(robot.joint_names[joint] for joint in self.joints)
        self.connected = False
        self.energized = False
        self._sent_at = -math.inf

    def take_over(self, names: Iterable[str], stiffness: ArrayLike = 0.0, damping: ArrayLike = 0.0) -> None:
        """Declare the commanded joints and their default gains, in N·m/rad and N·m·s/rad. Call it from `__init__`."""
        robot = self.robot
        self.commanded = tuple(names)
        self.columns = self.columns_of(self.commanded)
        self.stiffness = np.full(len(self.commanded), stiffness, float)
        self.damping = np.full(len(self.commanded), damping, float)
        legs = {joint for leg in robot.anatomy.legs for joint in leg.joints}
        self.balances_itself = robot.anatomy.floating and legs.isdisjoint(self.joints[self.columns])
        if robot.anatomy.floating and not self.balances_itself and not self.options.supported:
            raise InputError(
                "This would command the legs of a robot that stands on them, and it would fall. Hang it in a gantry "
                'with its feet clear of the floor, and say so with `options={"supported": True}`.'
            )

    def columns_of(self, names: Iterable[str]) -> Indices:
        """Where these joints are in `joint_names`."""
        return np.argsort(self.joints)[[self.robot.joint_index(name) for name in names]]

    @abstractmethod
    def open(self) -> None:
        """Open the link. `close` follows even if this fails."""

    @abstractmethod
    def poll(self) -> None:
        """Hand whatever is new to `report`, within about a period. Also set `inertial`, `fault` and `refusal`."""

    @abstractmethod
    def write(self, command: Array) -> None:
        """Send a (5, driven) command, and change it in place to what went out. `energized` is False the first time.

        Its rows are POSITION in rad, VELOCITY in rad/s, TORQUE in N·m, STIFFNESS and DAMPING.
        """

    @abstractmethod
    def close(self) -> None:
        """Close the link, and move nothing."""

    def report(self, columns: Indices, position: Array, velocity: Array | None = None) -> None:
        """Record new measurements, in rad and rad/s, of these columns of `joint_names`.

        Without a velocity, a filtered finite difference is used. `torque` and `temperature` are written directly.
        """
        finite = np.isfinite(position)
        if not finite.all():
            columns = columns[finite]
            position = position[finite]
            velocity = None
        now = clock.now()
        if velocity is None or not np.isfinite(velocity).all():
            since = now - self._measured_at[columns]
            filtered_travel = self.velocity[columns] * _VELOCITY_SMOOTHING + position - self.position[columns]
            velocity = filtered_travel / (since + _VELOCITY_SMOOTHING)
        self.position[columns] = position
        self.velocity[columns] = velocity
        self._measured_at[columns] = now

    def connect(self) -> None:
        if self.connected:
            return
        self.position = self.robot.rest[self.joints]
        self.velocity, self.torque, self.temperature = np.zeros((3, len(self.joints)))
        wxyz = self.robot.rest_root[1]
        self.inertial = np.array([*wxyz, 0, 0, 0, *GRAVITY * self.robot.anatomy.base_axes[:, 2]])  # as in a State
        self._measured_at = np.full(len(self.joints), -math.inf)
        self._oldest = -math.inf
        self._silent_since = math.inf
        self.fault = ""
        self.refusal = ""
        self.connected = True
        self.energized = False
        try:
            self.open()
            while not math.isfinite(self._poll_age(self.connect_seconds)):
                time.sleep(self.period)
            self.settle()
        except BaseException:
            self.stop()
            raise

    def settle(self) -> None:
        """After the first state: wait for whatever else decides on a refusal."""

    def read(self) -> State:
        self._require_connection()
        age = self._poll_age(self.lost_seconds)
        inertial = self.inertial.copy()
        joints = self.position.copy(), self.velocity.copy(), self.torque.copy()
        temperature = self.temperature.copy() if "temperature" in self.senses else None
        windings = None if self.winding_temperature is None else self.winding_temperature.copy()
        fault = f"{self.refusal} {self.fault}".strip()
        imu = inertial[:4], inertial[4:7], inertial[7:]
        return State(self.joint_names, *joints, *imu, age, temperature, fault, windings, self.limp)

    def send(self, command: Command) -> Command:
        self._require_connection()
        if self.refusal:
            raise KinemimeError(self.refusal)
        given = np.array(
            [command.position, command.velocity, command.torque, command.stiffness, command.damping], float
        )
        if not (np.isfinite(given).all() and math.isfinite(command.authority)):
            raise InputError("A command holds a number that is not finite, so it was not sent.")
        if not self.energized:
            self._initialize_command()
        names = command.joint_names
        driven = self.driven
        if names == driven:
            columns: slice | list[int] = slice(None)
        else:
            self.columns_of(names)
            given = given[:, [name in driven for name in names]]
            names = tuple(name for name in names if name in driven)
            columns = [driven.index(name) for name in names]
        # Joints that the command leaves out keep their last one.
        self._last_command[:, columns] = given
        sent = np.minimum(np.maximum(self._last_command, self._lower), self._upper)
        self.authority = min(max(command.authority, 0.0), 1.0) if self.hands_over else 1.0
        try:
            self.write(sent)
        finally:
            self.energized = True
            self._sent_at = clock.now()
        position, velocity, torque, stiffness, damping = sent[:, columns]
        return Command(names, position, velocity, torque, stiffness, damping, self.authority)

    def suspend(self) -> None:
        self.energized = False

    def seconds_since_command(self) -> float:
        return clock.now() - self._sent_at if self.energized else 0.0

    def stop(self) -> None:
        if self.connected:
            try:
                self.close()
            finally:
                self.connected = False
                self.energized = False

    def _parse_options(self, options: Mapping[str, Any]) -> Any:
        for key in options.keys() - self.Options.model_fields.keys():
            raise UnknownNameError("driver option", key, self.Options.model_fields)
        try:
            return self.Options.model_validate(options)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(f"The driver option {fault['loc'][0]}={fault['input']}: {fault['msg']}.") from None

    def _require_connection(self) -> None:
        if not self.connected:
            raise KinemimeError("The driver is not connected.")

    def _poll_age(self, timeout: float) -> float:
        """Returns the state's age. Silence counts from the first poll that brought nothing, not from our own pause."""
        self.poll()
        now = clock.now()
        measured_at = self._measured_at[self.columns]
        oldest = float(measured_at.min())
        self._silent_since = math.inf if oldest > self._oldest else min(self._silent_since, now)
        self._oldest = oldest
        if now - self._silent_since > timeout:
            silent = [name for name, at in zip(self.commanded, measured_at, strict=True) if at < self._silent_since]
            who = "the robot" if len(silent) == len(self.commanded) else ", ".join(silent)
            raise LinkLostError(
                f"{self.address}: nothing has been heard of {who} for {timeout:g} s. {self.silence_hint}"
            )
        return now - oldest

    def _initialize_command(self) -> None:
        """Start from the measured pose. The position limits widen to include a joint that is found outside them."""
        columns = self.columns_of(self.driven)
        robot = self.robot
        joints = self.joints[columns]
        found = self.position[columns]
        self._last_command = np.array([found, *np.zeros((2, len(found))), *self.driven_gains])
        self._lower, self._upper = np.zeros((2, *self._last_command.shape))
        if self.takes_torque:
            self._upper[VELOCITY] = robot.velocity[joints]
            self._upper[TORQUE] = robot.effort[joints]
            self._lower = -self._upper
            self._upper[STIFFNESS:] = np.inf
        self._lower[POSITION] = np.minimum(robot.lower[joints], found)
        self._upper[POSITION] = np.maximum(robot.upper[joints], found)
