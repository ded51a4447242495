"""A G1 in a gantry, on loopback. Its own controller only holds the rest pose, and nothing balances."""

import json
import math
import time
from collections import deque
from contextlib import ExitStack
from typing import Any

import numpy as np

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.robots.drivers import dds
from kinemime.robots.drivers.choice import DriverChoice
from kinemime.robots.drivers.stand_ins.stand_in import LOOPBACK, StandIn, private_domain
from kinemime.robots.drivers.unitree import unitree_messages as messages
from kinemime.robots.drivers.unitree.g1 import G1_JOINTS, VARIANTS, WAIST, WEIGHT_SLOT, variant_with
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot import Robot

_QUEUE_DEPTH = 5000  # messages


class G1StandIn(StandIn):
    def __init__(self, robot: Robot, *, whole_body: bool = False) -> None:
        variant = variant_with(robot.joint_names)
        if variant is None:
            raise InputError(f"{robot.source}: this is not a G1. Give `robot=` a URDF from Unitree's g1_description.")
        super().__init__(robot)
        self.mode_machine = VARIANTS[variant][1][0]
        self.controller: str | None = "" if whole_body else "ai"  # "" is off, and None does not answer
        self.errors: dict[str, int] = {}
        self.received: deque[Any] = deque(maxlen=_QUEUE_DEPTH)  # the fields of the commands that it obeyed
        self.winding_temperature: dict[str, float] = {}  # where it differs from the casing's
        self.command_timeout = math.inf  # s of silence after which it drops its last command; the maker documents none
        self._received_at = -math.inf
        self._options = {"whole_body": True, "supported": True} if whole_body else {}
        self._slots = np.array([slot for slot, name in enumerate(G1_JOINTS) if name in robot.joint_names])
        self._names = [G1_JOINTS[slot] for slot in self._slots]
        self._columns = np.array([self.body.joint_names.index(name) for name in self._names])
        self._own_command = np.array([self.body.position, self.body.velocity, self.body.torque, *self.servo_gains()])
        self._state = messages.LowState()
        imu = self._state.fields["imu_state"]
        imu["quaternion"] = self.body.base_wxyz
        imu["accelerometer"] = (0, 0, GRAVITY)

    @property
    def is_commanded(self) -> bool:
        return bool(self.received) and clock.now() - self._received_at < self.command_timeout

    def open(self, stack: ExitStack) -> DriverChoice:
        domain = private_domain(stack)
        network = dds.Network(LOOPBACK, domain)
        stack.callback(network.close)
        self._states = network.writer(messages.STATE_TOPIC, messages.LowState)
        self._arms = network.reader(messages.ARMS_TOPIC, messages.LowCommand, depth=_QUEUE_DEPTH)
        self._whole_body = network.reader(messages.WHOLE_BODY_TOPIC, messages.LowCommand, depth=_QUEUE_DEPTH)
        self._requests = network.reader(messages.REQUEST_TOPIC, messages.Request)
        self._responses = network.writer(messages.RESPONSE_TOPIC, messages.Response)
        return DriverChoice("unitree", LOOPBACK, {"domain": domain, **self._options})

    def communicate(self) -> None:
        time.sleep(0.002)
        arms, whole_body, requests = (dds.take(reader, 64) for reader in (self._arms, self._whole_body, self._requests))
        if self.silent:
            return
        self.commands += len(arms) + len(whole_body)
        for command in arms if self.controller else whole_body:
            if command.intact and command.fields["mode_machine"] == self.mode_machine:
                self.received.append(command.fields)
                self._received_at = clock.now()
        for request in requests if self.controller is not None else ():
            mode = json.dumps({"form": "0", "name": self.controller})
            self._responses.write(messages.response_to(request, mode))
        state = self._state.fields
        motors = state["motor_state"]
        state["mode_machine"] = self.mode_machine
        state["tick"] = round(1000 * clock.now()) % 2**32
        motors["q"][self._slots] = self.reported_position[self._columns]
        motors["dq"][self._slots] = self.body.velocity[self._columns]
        motors["tau_est"][self._slots] = self.body.torque[self._columns]
        motors["temperature"][self._slots] = [
            (self.temperature[name], self.winding_temperature.get(name, self.temperature[name])) for name in self._names
        ]
        motors["motorstate"][self._slots] = [self.errors.get(name, 0) for name in self._names]
        self._states.write(self._state)

    def motor_command(self, seconds: float) -> Array:
        command = self._own_command.copy()
        if self.received and not self.is_commanded and not self.controller:
            command[3:] *= [[0.0], [0.1]]  # it hangs, damped
        if self.is_commanded:
            motors = self.received[-1]["motor_cmd"]
            ours = np.array([motors[name][self._slots] for name in ("q", "dq", "tau", "kp", "kd")])
            ours[2:] *= motors["mode"][self._slots] == 1
            weight = motors["q"][WEIGHT_SLOT] * (self._slots >= WAIST.start) if self.controller else 1.0
            command[:, self._columns] += weight * (ours - command[:, self._columns])
        return command
