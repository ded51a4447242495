"""The safety layer of a simulated robot: the URDF's limits on each command, and an interlock that starts armed.

A stop does not replace commands, which may be keeping the robot up. The simulation's reference holds still instead.
"""

import math

import numpy as np

from kinemime.common.geometry import Array, clamp
from kinemime.common.jit import kernel
from kinemime.common.records import Records
from kinemime.robots.dynamics.interface import Command, State
from kinemime.robots.dynamics.mechanism import Body, Mechanism
from kinemime.robots.safety.interlock import NOT_FINITE, STOPPED_BY_USER, Interlock


class SimulatedSafety:
    def __init__(self, mechanism: Mechanism) -> None:
        self.interlock = Interlock(hardware=False)
        self.faults: list[str] = []
        self._bodies = mechanism.bodies
        self._last_rows = np.zeros((5, len(mechanism.joints)))

    @property
    def last_position(self) -> Array:
        """That of the last command, in radians."""
        return self._last_rows[0]

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        self.interlock.halt(reason)

    def limit(self, command: Command, state: State) -> Command:
        """The command within the motors' limits. One that is not finite causes a stop, and the last is sent again."""
        rows = np.array((command.position, command.velocity, command.torque, command.stiffness, command.damping))
        if _clip_command(self._bodies, rows, state.position, state.velocity):
            self._last_rows = rows
        else:
            rows = self._last_rows.copy()
            if self.interlock.mode != "stopped":
                self.halt(NOT_FINITE)
                self.faults.append(NOT_FINITE)
        return Command(command.joint_names, rows[0], rows[1], rows[2], rows[3], rows[4])


@kernel
def _clip_command(bodies: Records[Body], rows: Array, angles: Array, rates: Array) -> bool:
    """`rows` are a Command's five arrays, which are clipped in place. Returns whether they are finite."""
    position, velocity, torque, stiffness, damping = rows[0], rows[1], rows[2], rows[3], rows[4]
    for joint in range(len(angles)):
        if not math.isfinite(position[joint] + velocity[joint] + torque[joint] + stiffness[joint] + damping[joint]):
            return False
        body = bodies[joint + 1]
        position[joint] = clamp(position[joint], body.lower, body.upper)
        velocity[joint] = clamp(velocity[joint], -body.speed, body.speed)
        feedback = stiffness[joint] * (position[joint] - angles[joint]) + damping[joint] * (
            velocity[joint] - rates[joint]
        )
        torque[joint] = clamp(torque[joint], -body.effort - feedback, body.effort - feedback)
    return True
