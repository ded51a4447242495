"""The closed loop of a robot under physics, on whatever clock the caller keeps.

`simulate` runs a whole Target, and `Simulation.control_step` shows one period: start there. `reference_generator` is
its first stage. `balance_trials` and `human_sway` are experiments on it, and `stiff_pd_baseline` is what they compare
with.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from kinemime.common.batch_geometry import wxyz_from_matrix
from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.robots.balance.balance_settings import BalanceSettings
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.control.controller import Controller
from kinemime.robots.control.fields import ForceField
from kinemime.robots.drivers.choice import simulator_class
from kinemime.robots.drivers.simulator import PERIOD
from kinemime.robots.dynamics.interface import Command
from kinemime.robots.dynamics.measured import FALLEN, STEADY, Measured, measured_motion
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.robot import Robot
from kinemime.robots.safety.simulated import SimulatedSafety
from kinemime.robots.simulation.disturbances import Disturbances
from kinemime.robots.simulation.omissions import omission_notes
from kinemime.robots.simulation.reference_generator import ReferenceGenerator

if TYPE_CHECKING:
    from kinemime.robots.practice.cerebellum import Practice

_SETTLE_SECONDS = 0.3
_FLOATING_SETTLE_SECONDS = 1.5


def simulate(
    robot: Robot,
    target: Target,
    *,
    driver: str | None = None,
    conditions: Conditions = NO_DISTURBANCE,
    fields: Sequence[ForceField] = (),
    practice: "Practice | None" = None,
    progress: Progress = no_progress,
) -> RobotMotion:
    """What the robot does under physics, at the Target's times. It starts at rest in the Target's first pose."""
    rows = np.empty((len(target.time), Measured.width(len(robot.joint_names))))
    start = float(target.time[0])
    ticks = 0
    with Simulation(robot, driver, conditions, fields, practice) as simulation:
        period = simulation.period
        simulation.start(target, start)
        # Each frame is interpolated between the measurements of the periods just before and after it.
        before = after = simulation.measure(start).numbers
        for frame, time in enumerate(target.time.tolist()):
            while (now := start + ticks * period) < time:
                ticks += 1
                reaches_frame = start + ticks * period >= time
                if reaches_frame:
                    before = simulation.measure(now).numbers
                simulation.advance(simulation.control_step(target, now), now)
                if reaches_frame:
                    after = simulation.measure(now + period).numbers
            rows[frame] = after + (before - after) * (now - time) / period
            rows[frame, :2] = time, Measured(after).balance_status
            if frame % 30 == 0:
                progress("Simulating", frame, len(rows))
    motion = measured_motion(rows, robot.joint_names)
    return replace(motion, notes=(*omission_notes(robot, target, motion), *motion.notes))


class Simulation:
    """A controller, and the world that it acts in. Only sensor readings and commands pass between the two.

    Call `start`, and then `control_step` and `advance` every `period` seconds.
    """

    def __init__(
        self,
        robot: Robot,
        driver: str | None = None,
        conditions: Conditions = NO_DISTURBANCE,
        fields: Sequence[ForceField] = (),
        practice: "Practice | None" = None,
    ) -> None:
        actual = Mechanism.of(robot, mass_scale=conditions.mass_scale, payload=conditions.payload)
        if not actual.stands_free:
            _refuse_balance_settings(robot, conditions.balance)
        self._new_world = partial(simulator_class(driver), actual, friction=conditions.friction, seed=conditions.seed)
        self._new_controller = partial(Controller, robot, PERIOD, fields=fields, balance=conditions.balance)
        self._practice = practice
        self.period = PERIOD
        self.safety = SimulatedSafety(actual)
        self.reference = ReferenceGenerator(actual, PERIOD, self.safety)
        self.disturbances = Disturbances(robot, conditions, PERIOD)
        self._base_link = actual.robot.link_index(robot.link_names[0])
        self._in_robot_order = np.argsort(actual.joints)
        self._reset()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.world.stop()

    def start(self, target: Target, now: float) -> None:
        """Put the robot in the Target's pose at this time, and let it settle there."""
        self._learner = self._practice.new_learner(self.controller) if self._practice else None
        self.reference.reset(self.controller.lead, self._practice.playback if self._practice else None)
        self.world.position, self.world.base[:7] = self.reference.initial_pose(target, now)
        self.world.connect()
        seconds = _FLOATING_SETTLE_SECONDS if self.controller.balancer else _SETTLE_SECONDS
        first = max(int(np.searchsorted(target.time, now, "right")) - 1, 0)
        still = replace(target.rows(slice(first, first + 1)), gait=None)
        for _ in range(round(seconds / self.period)):
            self.world.send(self.control_step(still, now))

    def control_step(self, target: Target, now: float) -> Command:
        """Reference, controller, safety. `advance` gives the result to the driver."""
        state = self.world.read()
        if self._learner and not self.fallen:
            self._learner.adapt(state)
        reference = self.reference.step(target, now, self.controller.lean_limit)
        command = self.controller.step(reference, state)
        return self.safety.limit(command, state)

    def advance(self, command: Command, now: float) -> None:
        """Run the world for one period under this command, with the pushes and the tilt that are due."""
        self.disturbances.apply(self.world, now)
        self.world.send(command)

    def restart(self, target: Target, now: float) -> None:
        """Begin again after a fall, on a level floor."""
        self.world.stop()
        self._reset()
        self.start(self.reference.freeze_if_stopped(target, now), now)

    def measure(self, now: float) -> Measured:
        """The true state, free of sensor noise."""
        world = self.world
        order = self._in_robot_order
        root = world.base[:7]
        if self._base_link:  # it rides on a column: see `Robot.mounted`
            pose = world.mechanism.robot.link_poses(world.position[order], root[:3], root[3:])[self._base_link]
            root = np.concatenate([pose[:3, 3], wxyz_from_matrix(pose[:3, :3])])
        return Measured.of(now, self.balance_status, root, world.position[order], world.velocity[order], world.tilt[0])

    @property
    def balance_status(self) -> int:
        return self.controller.balancer.status if self.controller.balancer else STEADY

    @property
    def fallen(self) -> bool:
        return self.balance_status == FALLEN

    @property
    def steps(self) -> int:
        """How many the robot has taken since it last started."""
        return int(self.controller.balancer.gait["steps"][0]) if self.controller.balancer else 0

    def _reset(self) -> None:
        self.world = self._new_world()
        self.controller = self._new_controller()
        self.disturbances.level_floor()


def _refuse_balance_settings(robot: Robot, balance: BalanceSettings) -> None:
    """For a robot on a fixed base."""
    if callable(balance.ankles):
        consequence = "it cannot sway"
    elif balance.delay or balance.predictor == "none":
        consequence = '`delay=` and `predictor="none"` would do nothing'
    else:
        return
    raise InputError(f'{robot.source} does not stand on free legs, so {consequence}. Try `robot="adonis-biped"`.')
