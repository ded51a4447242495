"""The G1's arms beside its maker's controller, or with that switched off its whole body."""

import json
import math
import time
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.robots.drivers import dds
from kinemime.robots.drivers.hardware import DAMPING, STIFFNESS, TORQUE, Hardware, HardwareOptions
from kinemime.robots.drivers.unitree import unitree_messages as messages
from kinemime.robots.drivers.unitree.g1 import (
    FIRST_ARM_SLOT,
    G1_JOINTS,
    WAIST,
    WEIGHT_SLOT,
    variant_reporting,
    variant_with,
)
from kinemime.robots.drivers.unitree.hold_marker import HoldMarker
from kinemime.robots.robot import Robot

# Stiffness and damping, from the maker's examples. Its teleoperation program holds the waist this firmly.
_ARM_GAINS = (60.0, 1.5)
_WAIST_GAINS = (300.0, 3.0)
_LEG_GAINS = [(60, 1), (60, 1), (60, 1), (100, 2), (40, 1), (40, 1)]
_GAINS = np.array(2 * _LEG_GAINS + 3 * [_WAIST_GAINS] + 14 * [_ARM_GAINS])
_MAX_GAINS = np.array([[500.0], [5.0]])
_NEAR_REST = 0.15  # rad
_REQUEST_PERIOD = 0.25
_RESPONSE_TIMEOUT = 2.0
_OTHER_PUBLISHER_TIMEOUT = 0.5
_COMMAND_FIELDS = ("q", "dq", "tau", "kp", "kd")


class UnitreeOptions(HardwareOptions):
    domain: Annotated[int, Field(ge=0, le=dds.MAX_DOMAIN)] = 0
    whole_body: bool = False


class UnitreeDriver(Hardware):
    Options = UnitreeOptions
    address_hint = dds.INTERFACE_HINT
    silence_hint = "Check the cable, that this interface has an address in 192.168.123.0/24, and the domain."
    period = 0.002
    takes_torque = True
    hands_over = True
    hottest = 80.0  # the maker's limit is 85
    hottest_winding = 115.0  # the maker's limit is 120
    senses = frozenset({"velocity", "torque", "temperature", "inertial"})

    def __init__(self, robot: Robot, address: str | None, options: Mapping[str, Any]) -> None:
        super().__init__(robot, address, options)
        dds.check_interface(self.address)
        self.variant = variant_with(robot.joint_names)
        if self.variant is None:
            raise InputError(
                f"{robot.source}: this is not a G1 with 23 or 29 joints. Give `robot=` the URDF of your variant, "
                "from Unitree's g1_description."
            )
        self._present = np.array([slot for slot, name in enumerate(G1_JOINTS) if name in robot.joint_names])
        self._present_columns = self.columns_of(G1_JOINTS[slot] for slot in self._present)
        self._slots = self._present[self._present >= (0 if self.options.whole_body else FIRST_ARM_SLOT)]
        self.take_over((G1_JOINTS[slot] for slot in self._slots), *_GAINS[self._slots].T)
        self._absent_waist: list[int] = []
        if not self.options.whole_body:
            # The weight takes the waist from the maker's controller too, and without gains it would fold.
            waist = range(WAIST.start, WAIST.stop)
            self._absent_waist = [slot for slot in waist if slot not in self._present]
            held = [slot for slot in waist if slot in self._present]
            self.held = tuple(G1_JOINTS[slot] for slot in held)
            self.held_gains = _WAIST_GAINS
            self._slots = np.append(self._slots, held)
        # Simulators report no variant, and have no controller to ask. A real G1 is never on loopback.
        self.may_be_simulated = dds.is_loopback(self.address)
        self._network: dds.Network | None = None
        self._marker = HoldMarker(self.options.domain, self.may_be_simulated)

    def open(self) -> None:
        network = dds.Network(self.address, self.options.domain)
        self._network = network
        self._topic = messages.WHOLE_BODY_TOPIC if self.options.whole_body else messages.ARMS_TOPIC
        self._states = network.reader(messages.STATE_TOPIC, messages.LowState)
        self._commands = network.writer(self._topic, messages.LowCommand)
        self._other_publishers = network.reader(self._topic, messages.LowCommand)
        self._requests = network.writer(messages.REQUEST_TOPIC, messages.Request)
        self._responses = network.reader(messages.RESPONSE_TOPIC, messages.Response, depth=8)
        self._message = messages.LowCommand()
        self._state = messages.LowState().fields
        self.winding_temperature: Array = np.zeros(len(self.joint_names))
        self._controller: str | None = None  # the maker's: its name, or "" if none is running
        self._requested_at = -math.inf
        self._other_publisher_at = -math.inf

    def settle(self) -> None:
        deadline = clock.now() + _RESPONSE_TIMEOUT
        while self._controller is None and clock.now() < deadline:
            time.sleep(0.01)
            self.poll()

    def poll(self) -> None:
        now = clock.now()
        for message in dds.take(self._states):
            state = message.fields
            simulated = self.may_be_simulated and not state["mode_machine"]
            if simulated or (message.intact and state["tick"] != self._state["tick"]):
                self._on_state(state)
        if dds.take(self._other_publishers):
            self._other_publisher_at = now
        if not self.energized and now - self._requested_at > _REQUEST_PERIOD:
            self._requested_at = now
            self._requests.write(messages.mode_request(time.time_ns()))
        for response in () if self.energized else dds.take(self._responses, 8):
            if response.header.identity.api_id == messages.CHECK_MODE and response.header.status.code == 0:
                self._controller = str(json.loads(response.data)["name"])
        self.refusal = self._find_refusal(now)

    def is_idle(self) -> bool:
        """The robot does not report its blend weight. Arms that are away from rest may be held by any program."""
        columns = self.columns_of(self.driven)
        away = np.abs(self.position[columns] - self.robot.rest[self.joints[columns]]).max()
        return not self.options.whole_body and away < _NEAR_REST and not self._marker.exists()

    def write(self, command: Array) -> None:
        fields = self._message.fields
        motors = fields["motor_cmd"]
        if not self.energized:
            fields["mode_machine"] = self._state["mode_machine"]  # and `mode_pr` 0: ankles as pitch and roll
            motors["mode"][[*self._slots, *self._absent_waist]] = 1  # enabled
            # The maker's example gives gains to all three slots of the waist, on every variant.
            motors["q"][self._absent_waist] = np.nan_to_num(self._state["motor_state"]["q"][self._absent_waist])
            motors["kp"][self._absent_waist], motors["kd"][self._absent_waist] = _WAIST_GAINS
        if self.options.whole_body:
            # With less authority, a body that is supported sinks against its damping.
            command[[TORQUE, STIFFNESS]] *= self.authority**2
            command[DAMPING] *= 2 - self.authority
        else:
            motors["q"][WEIGHT_SLOT] = self.authority
            self._marker.update(is_held=self.authority > 0)
        np.minimum(command[-2:], _MAX_GAINS, out=command[-2:])
        command[:] = command.astype(np.float32)
        for name, row in zip(_COMMAND_FIELDS, command, strict=True):
            motors[name][self._slots] = row
        self._commands.write(self._message)

    def close(self) -> None:
        if self._network:
            self._network.close()
        self._network = None

    def _on_state(self, state: Any) -> None:
        self._state = state
        motors = state["motor_state"][self._present]
        columns = self._present_columns
        self.report(columns, motors["q"], motors["dq"])
        self.torque[columns] = motors["tau_est"]
        self.temperature[columns], self.winding_temperature[columns] = motors["temperature"].T
        imu = state["imu_state"]
        if imu["quaternion"].any():
            self.inertial = np.concatenate((imu["quaternion"], imu["gyroscope"], imu["accelerometer"]), dtype=float)
        errors = [
            f"The motor of {G1_JOINTS[self._present[index]]} reports error {motors['motorstate'][index]:#x}."
            for index in motors["motorstate"].nonzero()[0]
        ]
        self.fault = " ".join([*errors, "Look it up in Unitree's app."]) if errors else ""

    def _find_refusal(self, now: float) -> str:
        mode = int(self._state["mode_machine"])
        variant = variant_reporting(mode)
        if variant != self.variant and (mode or not self.may_be_simulated):
            return (
                f"This G1 has {variant or 'joints that are not known here'} (its machine type is {mode}), and the URDF "
                f"has {self.variant}. Give `robot=` the URDF of its machine type, from Unitree's g1_description."
            )
        if self.options.whole_body and (self._controller or (self._controller is None and not self.may_be_simulated)):
            return (
                f"The G1's own controller {'is' if self._controller else 'may be'} running, and would fight ours. Hang "
                "the robot up, damp it and enter debug mode with the remote (L2+R2); or leave whole_body off."
            )
        if not self.options.whole_body and self._controller == "":
            return "The G1's own controller is off, and the arms are reached through it. Restart it and stand it up."
        if now - self._other_publisher_at < _OTHER_PUBLISHER_TIMEOUT:
            return f"Another program is commanding the G1 on {self._topic}. End that one first."
        return ""
