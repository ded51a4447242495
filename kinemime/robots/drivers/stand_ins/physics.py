"""A stand-in's physics: the URDF's bodies under gravity, on a held base, with a PD motor in each joint."""

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, Dynamics
from kinemime.robots.robot import Robot

_RIGID = 1e9  # N·m·s/rad


class Body:
    """Integrated by implicit Euler, so it is stable at any gains and however late it comes. Nothing collides."""

    def __init__(self, robot: Robot) -> None:
        mechanism = Mechanism.of(robot)
        self.joint_names = mechanism.joint_names
        self.base_wxyz = robot.rest_root[1]
        self.lower, self.upper, self.effort = (mechanism.bodies[key][1:] for key in ("lower", "upper", "effort"))
        self.position = mechanism.rest.copy()
        self.velocity, self.torque = np.zeros((2, len(self.position)))
        self._dynamics = Dynamics(mechanism)
        self._dynamics.update(self.position, self.velocity, self.base_wxyz, np.zeros(3))

    def step(self, command: Array, stuck: NDArray[np.bool_], seconds: float) -> None:
        """`command` has the five rows of a Command. Joints that are `stuck` do not turn."""
        self._dynamics.update(self.position, self.velocity, self.base_wxyz, np.zeros(3))
        inertia = self._dynamics.inertia[BASE + 1 :, BASE + 1 :]
        bias = self._dynamics.bias[BASE + 1 :]
        goal, rate, torque, stiffness, damping = command
        # A motor gives `push - drag * velocity`, at the velocity that the step ends with.
        push = torque + stiffness * (goal - self.position) + damping * rate
        drag = damping + stiffness * seconds
        momentum = inertia @ self.velocity - seconds * bias
        for _ in range(len(goal) * 2):
            velocity = np.linalg.solve(inertia + np.diag(seconds * (drag + _RIGID * stuck)), momentum + seconds * push)
            self.torque = push - drag * velocity
            reached = self.position + velocity * seconds
            saturated = np.abs(self.torque) > self.effort + 1e-9
            stopped = ~stuck & np.where(velocity > 0, reached > self.upper, reached < self.lower)
            if not (saturated | stopped).any():
                break
            push = np.where(saturated, self.torque.clip(-self.effort, self.effort), push)
            drag = np.where(saturated, 0.0, drag)
            stuck = stuck | stopped
        self.position = reached
        self.velocity = velocity
