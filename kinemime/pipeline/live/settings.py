"""The settings of a run in real time. Each `Keywords` class shows its settings' fields to editors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from kinemime.common.errors import InputError
from kinemime.pipeline.practice.memory_store import Learning
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.drivers.choice import DriverChoice, simulator_name
from kinemime.robots.safety.status import COUNTDOWN_SECONDS, check_countdown

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer
    from kinemime.pipeline.live.answers.rules import Playable, Rules
    from kinemime.pipeline.live.emitter import Destination
    from kinemime.pipeline.live.lesson import Lesson
    from kinemime.primitives.learned.library import Library
    from kinemime.robots.robot import Robot


@dataclass(frozen=True)
class RobotSettings:
    """Which robot moves, and through which driver."""

    robot: "Robot | str | Path" = "adonis"
    driver: DriverChoice | str | None = None  # by default, a simulator
    conditions: Conditions = NO_DISTURBANCE  # the disturbances of a simulated robot
    dry_run: bool = False  # read a real robot, and send it nothing
    countdown: float = COUNTDOWN_SECONDS  # seconds from arming a real robot to moving it

    def __post_init__(self) -> None:
        check_countdown(self.countdown)
        if self.dry_run and not self.is_real:
            raise InputError("`dry_run=True` reads a real robot. Name its driver with `driver=`.")
        if self.is_real and self.conditions != NO_DISTURBANCE:
            name = self.driver_choice.name
            raise InputError(f"Pushes, tilts, payloads and delays are for a simulated robot, not the {name} driver.")

    @cached_property
    def driver_choice(self) -> DriverChoice:
        return self.driver if isinstance(self.driver, DriverChoice) else DriverChoice(self.driver)

    @property
    def is_real(self) -> bool:
        return not self.driver_choice.simulated

    @property
    def robot_source(self) -> str:
        """The name or path from which another process loads the robot."""
        return str(self.robot) if isinstance(self.robot, str | Path) else self.robot.source


@dataclass(frozen=True)
class ControlSettings(RobotSettings):
    """What the control process is started with."""

    record: bool = False  # keep the measured states
    flight_records: str | Path | None = None  # the folder for a real robot's flight records
    learning: Learning | None = None  # how a simulated robot learns
    policy: str | Path | None = None  # a tracking policy's file, which then does the simulating

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.policy:
            from kinemime.pipeline.performance import check_policy_options

            check_policy_options(self.driver_choice.name, self.conditions, practises=self.learning is not None)
        elif not self.is_real:
            simulator_name(self.driver_choice.name)  # raises unless it is installed


@dataclass(frozen=True)
class LiveSettings(RobotSettings):
    """Everything about a live run but its source."""

    tracker: str = "onnx"
    hands: bool = False  # track the fingers too
    person: int | None = None  # whom to follow, numbered from 1 as they appear and from left to right
    cameras: "Rig | Path | str | None" = None  # a camera calibration, through which several sources are triangulated
    performer: "Performer | Path | str | None" = None  # a performer calibration
    stretch: bool = False  # widen that performer's range of motion to the robot's
    library: "Library | Path | str | None" = None  # the gestures to name and predict
    lesson: "Lesson | None" = None  # a gesture to learn; it brings its own library
    mirror: bool = False
    camera_delay: float = 0.0  # seconds that pass before a frame arrives
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES
    record: str | Path | None = None  # a folder for the take, which is written as it is made
    arm: bool = False  # arm a real robot once, when someone is first seen
    learn: bool = True  # a simulated robot learns the loads in its hands, and keeps that beside its profile
    respond: bool = False  # wave back
    rules: "Rules | None" = None  # respond by these instead: a file, or what to play for each gesture's name
    take_turns: bool = False  # watch until the performer rests, and then repeat their movement
    coach: "Playable | Sequence[Playable] | None" = None  # show these gestures or scores, and grade each attempt
    policy: str | Path | None = None  # a tracking policy's file, which then does the simulating
    emit: "Destination | None" = None  # where each frame's planned motion goes: "-", udp://HOST:PORT or a function

    def control_settings(self) -> ControlSettings:
        return ControlSettings(
            self.robot,
            self.driver,
            self.conditions,
            self.dry_run,
            self.countdown,
            record=bool(self.record),
            flight_records=self.record,
            learning=Learning.beside(self.robot_source) if self.learn and not self.policy else None,
            policy=self.policy,
        )


class _RobotKeywords(TypedDict, total=False):
    conditions: Conditions
    dry_run: bool
    countdown: float


class ControlKeywords(_RobotKeywords, total=False):
    record: bool
    flight_records: str | Path | None
    learning: Learning | None
    policy: str | Path | None


class LiveKeywords(_RobotKeywords, total=False):
    robot: "Robot | str | Path"
    driver: DriverChoice | str | None
    tracker: str
    hands: bool
    person: int | None
    cameras: "Rig | Path | str | None"
    performer: "Performer | Path | str | None"
    stretch: bool
    library: "Library | Path | str | None"
    lesson: "Lesson | None"
    mirror: bool
    camera_delay: float
    tolerance_degrees: float
    record: str | Path | None
    arm: bool
    learn: bool
    respond: bool
    rules: "Rules | None"
    take_turns: bool
    coach: "Playable | Sequence[Playable] | None"
    policy: str | Path | None
    emit: "Destination | None"
