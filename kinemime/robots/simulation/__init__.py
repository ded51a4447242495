"""A robot under physics, on whatever clock the caller keeps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Vector, add
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target
from kinemime.robots.conditions import NO_DISTURBANCE, TILT_FREQUENCY, Conditions
from kinemime.robots.control.controller import Controller
from kinemime.robots.control.fields import ForceField
from kinemime.robots.drivers.choice import simulator_class
from kinemime.robots.drivers.simulator import PERIOD
from kinemime.robots.dynamics.interface import Command
from kinemime.robots.dynamics.measured import FALLEN, STEADY, Measured, measured_motion
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.robot import Robot
from kinemime.robots.safety.simulated import SimulatedSafety

_SETTLE_SECONDS = 0.3
_STAND_UP_SECONDS = 1.5
_TILT_EASE = 5.0  # 1/s: the floor's swing grows and dies away gently

Prepare = Callable[[Controller], None]  # is given each new controller before it starts, to add a learner


def simulate(
    robot: Robot,
    target: Target,
    *,
    driver: str | None = None,
    conditions: Conditions = NO_DISTURBANCE,
    fields: Sequence[ForceField] = (),
    prepare: Prepare | None = None,
    progress: Progress = no_progress,
) -> RobotMotion:
    """What the robot really does, at the Target's times. It starts at rest in the Target's first pose."""
    rows = np.empty((len(target.time), Measured.width(len(robot.joint_names))))
    start = float(target.time[0])
    ticks = 0
    with Simulation(robot, driver, conditions, fields, prepare) as simulation:
        simulation.start(target, start)
        before = after = simulation.measure(start).numbers
        for frame, time in enumerate(target.time.tolist()):
            while (now := start + ticks * simulation.period) < time:
                if is_last := start + (ticks + 1) * simulation.period >= time:
                    before = simulation.measure(now).numbers
                simulation.advance(simulation.control_step(target, now), now)
                ticks += 1
                if is_last:
                    after = simulation.measure(now + simulation.period).numbers
            rows[frame] = after + (before - after) * (now - time) / simulation.period
            rows[frame, :2] = time, after[1]
            if frame % 30 == 0:
                progress("Simulating", frame, len(rows))
    return measured_motion(rows, robot.joint_names)


class Simulation:
    """A controller, and the world that it acts in. Between the two pass only sensor readings and commands."""

    def __init__(
        self,
        robot: Robot,
        driver: str | None = None,
        conditions: Conditions = NO_DISTURBANCE,
        fields: Sequence[ForceField] = (),
        prepare: Prepare | None = None,
    ) -> None:
        truth = Mechanism.of(robot, mass_scale=conditions.mass_scale, payload=conditions.payload)
        if callable(conditions.balance.ankles) and not truth.stands_free:
            raise InputError(
                f"{robot.source} does not stand on free legs, so it cannot sway. Try --robot adonis-biped."
            )
        if (conditions.balance.delay or conditions.balance.predictor == "none") and not truth.stands_free:
            raise InputError(
                f"{robot.source} does not stand on free legs, so --delay and --no-predictor would do nothing. "
                "Try --robot adonis-biped."
            )
        self._new_world = partial(simulator_class(driver), truth, friction=conditions.friction, seed=conditions.seed)
        self._new_controller = partial(Controller, robot, PERIOD, fields=fields, balance=conditions.balance)
        self.period, self.world, self.controller = PERIOD, self._new_world(), self._new_controller()
        self.safety = SimulatedSafety(truth, PERIOD)
        self.pushes = conditions.pushes
        self.tilt_degrees = conditions.tilt_degrees
        self._torso = robot.link_names[robot.anatomy.torso.link]
        for push in self.pushes:
            robot.link_index(push.link or self._torso)
        self._in_robot_order = np.argsort(truth.joints)
        self._swing = self._swing_rate = self._swing_phase = 0.0
        self._prepare = prepare

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.world.stop()

    def start(self, target: Target, now: float) -> None:
        """Put the robot in the Target's pose at this time, and let it settle there."""
        if self._prepare:
            self._prepare(self.controller)
        self.controller.planner.restrain = self.safety.restrain
        self.world.position, self.world.base[:7] = self.controller.opening_pose(target, now)
        self.world.connect()
        seconds = _STAND_UP_SECONDS if self.controller.balancer else _SETTLE_SECONDS
        first = max(int(np.searchsorted(target.time, now, "right")) - 1, 0)
        opening = replace(target.rows(slice(first, first + 1)), gait=None)
        for _ in range(round(seconds / self.period)):
            self.world.send(self.control_step(opening, now))

    def restart(self, target: Target, now: float) -> None:
        """Begin again after a fall, on a level floor."""
        self.world.stop()
        self.world, self.controller = self._new_world(), self._new_controller()
        self._swing = self._swing_rate = self._swing_phase = 0.0
        self.start(self.safety.allowed(target, now), now)

    @property
    def footing(self) -> int:
        return self.controller.balancer.footing if self.controller.balancer else STEADY

    @property
    def fallen(self) -> bool:
        return self.footing == FALLEN

    @property
    def steps(self) -> int:
        return int(self.controller.balancer.gait["steps"][0]) if self.controller.balancer else 0

    def control_step(self, target: Target, now: float) -> Command:
        state = self.world.read()
        return self.safety.bound(self.controller.step(self.safety.allowed(target, now), now, state), state)

    def advance(self, command: Command, now: float) -> None:
        if self.pushes or self.world.pushes:
            self.world.pushes = self._forces(now)
        if self.tilt_degrees or self._swing:
            self.world.tilt = self._rock()
        self.world.send(command)

    def measure(self, now: float) -> Measured:
        world = self.world
        order = self._in_robot_order
        return Measured.of(
            now, self.footing, world.base[:7], world.position[order], world.velocity[order], world.tilt[0]
        )

    def _forces(self, now: float) -> dict[str, Vector]:
        forces: dict[str, Vector] = {}
        for push in self.pushes:
            if push.time <= now + self.period / 2 < push.time + push.seconds:
                link = push.link or self._torso
                forces[link] = add(forces.get(link, (0.0, 0.0, 0.0)), push.force)
        return forces

    def _rock(self) -> tuple[float, float]:
        """The floor's next pitch and its rate."""
        short = math.radians(self.tilt_degrees) - self._swing
        self._swing_rate += _TILT_EASE * (_TILT_EASE * short - 2 * self._swing_rate) * self.period
        self._swing += self._swing_rate * self.period
        rate = math.tau * TILT_FREQUENCY
        self._swing_phase += rate * self.period
        sine = math.sin(self._swing_phase)
        cosine = math.cos(self._swing_phase)
        return self._swing * sine, self._swing_rate * sine + self._swing * rate * cosine
