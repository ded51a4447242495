"""The baseline that balance is measured against: stiff PD on every joint, and nothing else."""

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.target import Target
from kinemime.robots.conditions import Conditions
from kinemime.robots.dynamics.interface import Command
from kinemime.robots.dynamics.measured import FALLEN, STEADY
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot import Robot
from kinemime.robots.simulation import Simulation

STIFFNESSES = (0.75, 1.5, 3.0, 6.0)  # the tunings that it gets the best of
_SUBSTEPS = 4  # stiff PD is only stable at a higher rate


class StiffSimulation(Simulation):
    """The legs hold a pose that has the centre of mass over the soles' middle. The rest follows the plan."""

    def __init__(self, robot: Robot, driver: str | None, conditions: Conditions, stiffness: float) -> None:
        """`stiffness` is each joint's, in mgh, as far as its inertia allows."""
        super().__init__(robot, driver, conditions)
        self._standing = Simulation(robot, driver)
        self._relative = stiffness
        self.world.period = self.period / _SUBSTEPS
        mechanism = self.world.mechanism
        self._legs = mechanism.bodies_of(tuple(joint for leg in robot.anatomy.legs for joint in leg.joints)) - 1

    def start(self, target: Target, now: float) -> None:
        with self._standing as standing:
            standing.start(target, now)
        assert standing.controller.balancer
        self._pose = self.world.position = standing.world.position
        self.world.base[:7] = standing.world.base[:7]
        dynamics = standing.controller.dynamics
        step = self.world.period
        mobility = np.diag(np.linalg.inv(dynamics.inertia))[6:]
        mgh = dynamics.frames["mass"][0] * GRAVITY * standing.controller.balancer.stance["com_height"][0]
        stiffness = np.minimum(self._relative * mgh, 0.1 / mobility / step**2)
        self._gains: tuple[Array, Array] = stiffness, np.minimum(0.1 * stiffness, 0.4 / mobility / step)
        self._height = self.world.base[2]
        self.world.connect()
        command = self.control_step(target, now)
        for _ in range(round(0.5 / step)):
            self.world.send(command)

    def control_step(self, target: Target, now: float) -> Command:
        goal = self.controller.planner.plan(target, now)
        goal[self._legs] = self._pose[self._legs]
        return Command(self.world.joint_names, goal, 0 * goal, 0 * goal, *self._gains)

    def advance(self, command: Command, now: float) -> None:
        super().advance(command, now)
        for _ in range(_SUBSTEPS - 1):
            self.world.send(command)

    @property
    def footing(self) -> int:
        return FALLEN if self.world.base[2] < 0.7 * self._height else STEADY
