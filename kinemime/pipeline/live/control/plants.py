"""What the control loop drives: a simulated robot or a real one, each behind its safety layer."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinemime.common import clock
from kinemime.motion.target import Target
from kinemime.pipeline.live.control.shared_memory_link import ControlLink
from kinemime.pipeline.live.settings import ControlSettings
from kinemime.pipeline.practice.memory_store import Learner
from kinemime.robots.drivers.choice import open_driver
from kinemime.robots.robot import Robot

if TYPE_CHECKING:
    from kinemime.robots.policies.live_simulation import PolicySimulation
    from kinemime.robots.practice.cerebellum import Practice
    from kinemime.robots.simulation import Simulation

_LYING_SECONDS = 2.0  # after a fall, before the robot is stood up again


def _open_simulation(
    robot: Robot, settings: ControlSettings, practice: "Practice | None"
) -> "Simulation | PolicySimulation":
    conditions = replace(settings.conditions, pushes=())  # those come over the link, on this process's clock
    if settings.policy:
        from kinemime.robots.policies.live_simulation import PolicySimulation
        from kinemime.robots.policies.policy import Policy

        return PolicySimulation(robot, Policy.load(settings.policy), conditions)
    from kinemime.robots.simulation import Simulation

    return Simulation(robot, settings.driver_choice.name, conditions, (), practice)


class SimulatedPlant:
    def __init__(self, robot: Robot, link: ControlLink, settings: ControlSettings) -> None:
        self._learner = Learner(robot, settings.learning) if settings.learning else None
        practice = self._learner.practice if self._learner else None
        simulation = _open_simulation(robot, settings, practice)
        self._simulation = simulation
        self.safety = simulation.safety
        self.period = simulation.period
        self.measure = simulation.measure
        self.joint_names = robot.joint_names
        self._link = link
        self._fallen_seconds = 0.0

    def start(self, target: Target) -> None:
        self._simulation.start(target, clock.now())

    def command(self, target: Target, now: float) -> None:
        self._command: Any = self._simulation.control_step(target, now)

    def advance(self, target: Target, now: float) -> None:
        simulation = self._simulation
        if (disturbances := self._link.take_disturbances()) is not None:
            simulation.disturbances.tilt_degrees, simulation.disturbances.pushes = disturbances
        if self._learner and (start := self._link.movement_start.take()) is not None:
            self._learner.practice.start_at(float(start[0]))
        simulation.advance(self._command, now)
        self._fallen_seconds = self._fallen_seconds + self.period if simulation.fallen else 0.0
        if self._fallen_seconds > _LYING_SECONDS:
            simulation.restart(target, now + self.period)

    def leave(self, *, is_asked: bool) -> None:
        pass

    def has_left(self) -> bool:
        return True

    def close(self) -> list[str]:
        self._simulation.__exit__()
        return self._learner.finish() if self._learner else []


class RealPlant:
    def __init__(self, robot: Robot, settings: ControlSettings) -> None:
        from kinemime.robots.real.real_robot import RealRobot

        records = Path(settings.flight_records) if settings.flight_records else None
        real = RealRobot(robot, open_driver(settings.driver_choice, robot), dry_run=settings.dry_run, records=records)
        self.joint_names = robot.joint_names
        self.safety = real.safety
        self.period = real.period
        self.start = real.start
        self.measure = real.measure
        self._step = real.step
        self.leave = real.safety.leave
        self.has_left = real.safety.has_left
        self.close = real.safety.close

    def command(self, target: Target, now: float) -> None:
        try:
            self._step(target, now)
        except Exception as error:
            self.safety.faults.append(f"Control failed: {error}")
            raise

    def advance(self, target: Target, now: float) -> None:
        pass


Plant = SimulatedPlant | RealPlant


def open_plant(link: ControlLink, settings: ControlSettings) -> Plant:
    robot = Robot.load(settings.robot)
    return RealPlant(robot, settings) if settings.is_real else SimulatedPlant(robot, link, settings)
