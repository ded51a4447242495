"""The settings of a conversion."""

from dataclasses import dataclass
from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.pipeline.calibrations import load_calibrations, range_map
from kinemime.pipeline.performance import check_practice, check_speed
from kinemime.pipeline.practice.memory_store import memory_path
from kinemime.primitives.learned.performing import PlayOptions
from kinemime.primitives.score.score import Score
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES, tolerance_radians
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.drivers.choice import simulator_name


@dataclass(frozen=True)
class Settings:
    """Everything that decides what a conversion writes. It holds plain values, since batches send it to workers.

    `SCOPES` says what each one acts on.
    """

    # Reading; see `load`.
    mapping: Path | None = None
    body: Path | str | None = None
    input_fps: float | None = None
    take: str | None = None
    tracker: str = "onnx"
    hands: bool = False
    cameras: Path | None = None
    performer: Path | None = None
    # Transcribing.
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES
    mirror: bool = False
    stretch: bool = False  # the performer's range, to the robot's
    library: str | None = None
    stiffness: Path | None = None  # from `calibrate stiffness`
    # Performing a library's primitive, which the source then names, in place of a score.
    manner: PlayOptions | None = None
    # Performing; see `perform`.
    robot: str = "adonis"
    fps: float | None = None
    speed: float = 1.0
    retime: bool = False
    simulate: bool = False
    driver: str | None = None
    conditions: Conditions = NO_DISTURBANCE
    practice: int = 0
    fresh: bool = False  # neither use nor change what the robot has learned before
    remember: bool = True  # whether practice adds to that. A batch's files must not depend on their order.

    def __post_init__(self) -> None:
        tolerance_radians(self.tolerance_degrees)
        check_speed(self.speed)
        if load_calibrations(self.cameras, self.performer)[1] is None:
            range_map(None, self.stretch, self.robot)
        check_practice(self.practice, self.simulate)
        if self.driver:
            simulator_name(self.driver)
        if self.conditions != NO_DISTURBANCE and not self.simulate:
            raise InputError(
                "Only a robot under physics can be pushed, tilted, delayed, loaded or made to sway. Add --simulate."
            )
        Score(0, 30, ()).times(self.fps)

    @property
    def memory(self) -> Path | None:
        """Where the robot keeps what it learns, if this run is to use that."""
        return memory_path(self.robot) if self.simulate and not self.fresh else None

    @property
    def files(self) -> list[Path]:
        """Those that it names."""
        named = self.mapping, self.body, self.cameras, self.performer
        return [
            Path(name)
            for name in (*named, self.library, self.stiffness, self.robot, self.memory)
            if name and Path(name).is_file()
        ]
