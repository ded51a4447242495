"""What the server has to offer, and what a client's choices come to."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.pipeline.calibrations import load_calibrations
from kinemime.pipeline.formats.readers.reader_table import check_readable
from kinemime.pipeline.video_source import VIDEO_ENDINGS
from kinemime.robots.built_in import BUILT_IN
from kinemime.robots.drivers.choice import DriverChoice, open_driver, simulator_name
from kinemime.robots.robot import Robot
from kinemime.service.limits import Capacity
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.upload_files import input_of
from kinemime.service.socket_commands import Open


@dataclass(frozen=True)
class ServerSettings:
    """Only the command line chooses these."""

    robot: str = "adonis"
    driver: DriverChoice = field(default_factory=DriverChoice)
    dry_run: bool = False
    sources: tuple[str, ...] = ()  # the server's cameras
    cameras: Path | None = None  # their calibration


@dataclass(frozen=True)
class StreamSettings:
    asked: Open
    equipment: ServerSettings
    robot_id: str
    robot: str
    library: Path | None
    sources: tuple[str, ...]  # none if the client sends the frames
    cameras: Path | None = None
    performer: Path | None = None

    @property
    def is_hardware(self) -> bool:
        return self.asked.control and not self.equipment.driver.simulated

    @property
    def needs(self) -> set[str]:
        """What only one stream at a time can have."""
        return {name for name, so in (("robot", self.asked.control), ("camera", self.asked.source == "camera")) if so}

    def cost(self, capacity: Capacity) -> float:
        """The share of a core that is kept for it."""
        source = self.asked.source
        video = 1 / capacity.video
        is_mocap = source == "upload" and not self.sources[0].lower().endswith(VIDEO_ENDINGS)
        if source == "poses" or is_mocap:
            seeing = 1 / capacity.poses
        else:
            seeing = video * max(len(self.sources), 1) * (2 if self.asked.hands else 1)
        return min(seeing + video * self.asked.control, 1.0)


def resolve(asked: Open, catalog: Catalog, equipment: ServerSettings) -> StreamSettings:
    robot_id = asked.robot or catalog.own_robot_id
    files = catalog.calibrations(asked)
    if asked.control and not equipment.driver.simulated and robot_id != catalog.own_robot_id:
        raise InputError(f"The real robot is {catalog.own_robot_id!r}. Choose that one, or go without control.")
    if (asked.source == "upload") != (asked.upload is not None):
        raise InputError('The source "upload" and the id of an upload go together. Give both or neither.')
    sources: tuple[str, ...] = ()
    if asked.upload is not None:
        sources = (str(input_of(catalog.store.get("upload", asked.upload), asked.input)),)
    elif asked.source == "camera":
        if not (sources := equipment.sources):
            raise InputError("The server offers no camera. Use the browser's, or start it with --source 0.")
        files = ({"cameras": equipment.cameras} if equipment.cameras else {}) | files
    library = None if asked.library is None else catalog.libraries.path(asked.library)
    return StreamSettings(asked, equipment, robot_id, catalog.robot(robot_id), library, sources, **files)


def checked_equipment(
    robot: str, driver: DriverChoice, dry_run: bool, sources: list[str] | None, cameras: Path | None
) -> ServerSettings:
    """What is wrong is said at the start, and not to the first client."""
    if dry_run and driver.simulated:
        raise InputError("--dry-run is for a real robot. Name its driver with --driver.")
    if robot not in BUILT_IN or not driver.simulated:
        loaded = Robot.load(robot)
        robot = loaded.source
        if not driver.simulated:
            open_driver(driver, loaded)  # it checks, and does not connect
    if driver.simulated and driver.name:
        simulator_name(driver.name)
    if sources is None:
        sources = ["0"] if sys.platform != "linux" or Path("/dev/video0").exists() else []
    sources = [source for source in sources if source != "none"]
    for source in sources:
        if not (source.isdecimal() or "://" in source):
            check_readable(Path(source))
    load_calibrations(cameras, None)
    return ServerSettings(robot, driver, dry_run, tuple(sources), cameras)
