"""What the control loop drives: a simulated robot or a real one, each behind its safety layer."""

from pathlib import Path
from typing import Any

from kinemime.common import clock
from kinemime.motion.target import Target
from kinemime.pipeline.live.control.shared_memory_link import ControlLink
from kinemime.pipeline.practice.memory_store import Learner, Learning
from kinemime.robots.balance.balance_settings import AnkleTuning, BalanceSettings
from kinemime.robots.conditions import Conditions
from kinemime.robots.drivers.choice import DriverChoice, open_driver
from kinemime.robots.robot import Robot

_LYING_SECONDS = 2.0  # after a fall, before the robot is stood up again


class SimulatedPlant:
    def __init__(self, robot: Robot, driver: str | None, link: ControlLink, settings: dict[str, Any]) -> None:
        from kinemime.robots.simulation import Simulation

        conditions = settings["conditions"]
        ankles = conditions["balance"].pop("ankles")
        balance = BalanceSettings(**conditions.pop("balance"), ankles=ankles and AnkleTuning(**ankles))
        self._learner = Learner(robot, Learning(**settings["learning"])) if settings["learning"] else None
        prepare = self._learner.practice if self._learner else None
        self._simulation = simulation = Simulation(
            robot, driver, Conditions(**conditions, balance=balance), (), prepare
        )
        self.safety = simulation.safety
        self.period = simulation.period
        self.measure = simulation.measure
        self.joint_names = robot.joint_names
        self._link = link
        self._down = 0.0

    def start(self, target: Target) -> None:
        self._simulation.start(target, clock.now())

    def command(self, target: Target, now: float) -> None:
        self._command = self._simulation.control_step(target, now)

    def advance(self, target: Target, now: float) -> None:
        simulation = self._simulation
        if (world := self._link.take_world()) is not None:
            simulation.tilt_degrees, simulation.pushes = world
        if self._learner and (start := self._link.start.take()) is not None:
            self._learner.practice.start_at(float(start[0]))
        simulation.advance(self._command, now)
        self._down = self._down + self.period if simulation.fallen else 0.0
        if self._down > _LYING_SECONDS:
            simulation.restart(target, now + self.period)

    def leave(self, *, is_asked: bool) -> None:
        pass

    def has_left(self) -> bool:
        return True

    def close(self) -> list[str]:
        self._simulation.__exit__()
        return self._learner.finish() if self._learner else []


class RealPlant:
    def __init__(self, robot: Robot, choice: DriverChoice, settings: dict[str, Any]) -> None:
        from kinemime.robots.real.real_robot import RealRobot

        records = settings["flight_records"] and Path(settings["flight_records"])
        real = RealRobot(robot, open_driver(choice, robot), dry_run=settings["dry_run"], records=records)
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


def open_plant(link: ControlLink, settings: dict[str, Any]) -> Plant:
    robot = Robot.load(settings["robot"])
    choice = DriverChoice(**settings["driver"])
    return (
        SimulatedPlant(robot, choice.name, link, settings) if choice.simulated else RealPlant(robot, choice, settings)
    )
