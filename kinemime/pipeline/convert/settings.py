"""The settings of a conversion."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from kinemime.common.errors import InputError
from kinemime.pipeline.calibrations import load_calibrations, range_map
from kinemime.pipeline.formats.readers.reader_table import DEFAULT_TRACKER, check_span
from kinemime.pipeline.performance import check_policy_options, check_practice, check_speed
from kinemime.pipeline.practice.memory_store import memory_path
from kinemime.pipeline.source_names import check_person
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.performing import PlayOptions
from kinemime.primitives.score.score import Score
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES, tolerance_radians
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.drivers.choice import simulator_name
from kinemime.robots.robot import Robot

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer
    from kinemime.calibration.stiffness.stiffness_file import Stiffness


@dataclass(frozen=True)
class Settings:
    """Everything that decides what a conversion writes. `SCOPES` says which inputs and outputs each field acts on.

    A batch sends its settings to workers and hashes them, so it gives names and paths, not loaded objects.
    """

    # Reading; see `load`.
    mapping: Path | str | None = None
    body: Robot | Path | str | None = None
    input_fps: float | None = None
    take: str | None = None
    tracker: str = DEFAULT_TRACKER
    hands: bool = False
    person: int | None = None
    cameras: "Rig | Path | str | None" = None
    performer: "Performer | Path | str | None" = None
    start: float | None = None  # seconds on the input's clock; the outputs then start at 0
    end: float | None = None
    # Transcribing; see `transcribe`.
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES
    mirror: bool = False
    stretch: bool = False  # scale the performer's range of motion to the robot's
    library: Library | Path | str | None = None
    stiffness: "Stiffness | Path | str | None" = None
    stance: bool = False  # begin and end at rest
    split: bool = False  # write a clip for each move
    # If these are given, the source is the name of one of the library's primitives.
    play_options: PlayOptions | None = None
    # Performing; see `perform`.
    robot: Robot | Path | str = "adonis"
    fps: float | None = None
    speed: float = 1.0
    retime: bool = False
    mend: bool = True
    policy: Path | str | None = None  # it implies `simulate`
    simulate: bool = False
    driver: str | None = None
    conditions: Conditions = NO_DISTURBANCE
    practice: int = 0
    fresh: bool = False  # neither use nor change what the robot has learned before
    save_practice: bool = True  # off in a batch, whose outputs must not depend on their order

    def __post_init__(self) -> None:
        """Refuses bad values before any long work."""
        tolerance_radians(self.tolerance_degrees)
        check_span(self.start, self.end)
        check_person(self.person)
        check_speed(self.speed)
        _, performer = load_calibrations(self.cameras, self.performer)
        if performer is None:
            range_map(None, self.stretch, self.robot)
        if self.policy:
            check_policy_options(self.driver, self.conditions, self.practice > 0)
            object.__setattr__(self, "simulate", True)
        check_practice(self.practice, self.simulate)
        if self.driver:
            simulator_name(self.driver)
        if self.conditions != NO_DISTURBANCE and not self.simulate:
            raise InputError(
                "Only a simulated robot can be pushed, tilted, delayed, loaded or made to sway. Add `simulate=True`."
            )
        Score(0, 30, ()).times(self.fps)

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Picks the settings out of a function's arguments, by name."""
        return cls(**{field.name: arguments[field.name] for field in fields(cls) if field.name in arguments})

    @property
    def changed(self) -> list[str]:
        """The names of the fields that differ from their defaults."""
        values = vars(self) | {"robot": self.robot_source}
        return [name for name, default in DEFAULTS.items() if values[name] != default]

    @property
    def robot_source(self) -> str:
        """The robot's built-in name, or the path of its URDF or profile."""
        return self.robot.source if isinstance(self.robot, Robot) else str(self.robot)

    @property
    def memory(self) -> Path | None:
        """The file in which the robot keeps what it learns by practice, if this run is to use it."""
        return memory_path(self.robot_source) if self.simulate and not (self.fresh or self.policy) else None

    @property
    def files(self) -> list[Path]:
        """The existing files that these settings name."""
        reading = self.mapping, self.body, self.cameras, self.performer
        named: tuple = *reading, self.library, self.stiffness, self.robot_source, self.memory
        if self.policy:
            from kinemime.robots.policies.policy import policy_files

            named += tuple(policy_files(self.policy))
        return [Path(name) for name in named if isinstance(name, Path | str) and Path(name).is_file()]


DEFAULTS: dict[str, Any] = {field.name: field.default for field in fields(Settings)}
