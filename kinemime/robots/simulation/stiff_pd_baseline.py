"""The baseline that balance is measured against: stiff PD on every joint, and nothing else."""

import numpy as np

from kinemime.motion.target import Target
from kinemime.robots.conditions import Conditions
from kinemime.robots.control.ik_reference import IkReference
from kinemime.robots.dynamics.interface import Command
from kinemime.robots.dynamics.measured import FALLEN, STEADY
from kinemime.robots.dynamics.rigid_body import BASE
from kinemime.robots.dynamics.spatial import GRAVITY
from kinemime.robots.robot import Robot
from kinemime.robots.simulation import Simulation
from kinemime.robots.simulation.reference_generator import IK_SECONDS

STIFFNESSES = (0.75, 1.5, 3.0, 6.0)  # mgh: the tunings that it gets the best of
_SUBSTEPS = 4  # stiff PD is only stable at a higher rate


class StiffPdSimulation(Simulation):
    """The legs hold a pose that has the centre of mass over the soles' middle. The rest follows inverse kinematics."""

    def __init__(self, robot: Robot, driver: str | None, conditions: Conditions, stiffness: float) -> None:
        """`stiffness` is each joint's, in mgh, as far as its inertia allows."""
        super().__init__(robot, driver, conditions)
        self._balanced = Simulation(robot, driver)
        self._stiffness = stiffness
        self.world.period = self.period / _SUBSTEPS
        mechanism = self.world.mechanism
        self._ik = IkReference(mechanism, self.period, round(IK_SECONDS / self.period))
        self._legs = mechanism.bodies_of(tuple(joint for leg in robot.anatomy.legs for joint in leg.joints)) - 1

    def start(self, target: Target, now: float) -> None:
        """Begin in the pose in which the balance controller settles."""
        with self._balanced as balanced:
            balanced.start(target, now)
        assert balanced.controller.balancer
        self._pose = balanced.world.position
        self.world.position = balanced.world.position
        self.world.base[:7] = balanced.world.base[:7]
        self._standing_height = self.world.base[2]

        dynamics = balanced.controller.dynamics
        substep = self.world.period
        mobility = np.diag(np.linalg.inv(dynamics.inertia))[BASE + 1 :]
        mgh = dynamics.frames["mass"][0] * GRAVITY * balanced.controller.balancer.stance["com_height"][0]
        stiffness = np.minimum(self._stiffness * mgh, 0.1 / mobility / substep**2)
        self._gains = stiffness, np.minimum(0.1 * stiffness, 0.4 / mobility / substep)

        self.world.connect()
        command = self.control_step(target, now)
        for _ in range(round(0.5 / substep)):
            self.world.send(command)

    def control_step(self, target: Target, now: float) -> Command:
        goal = self._ik.plan(target, now)
        goal[self._legs] = self._pose[self._legs]
        zeros = np.zeros(len(goal))
        return Command(self.world.joint_names, goal, zeros, zeros, *self._gains)

    def advance(self, command: Command, now: float) -> None:
        super().advance(command, now)
        for _ in range(_SUBSTEPS - 1):
            self.world.send(command)

    @property
    def balance_status(self) -> int:
        return FALLEN if self.world.base[2] < 0.7 * self._standing_height else STEADY
