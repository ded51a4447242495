"""The server's settings, and a stream's: a client's `open` request, with its ids resolved to files."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.pipeline.calibrations import load_calibrations
from kinemime.pipeline.formats.readers.reader_table import check_readable
from kinemime.pipeline.live.pose_sources import is_mocap
from kinemime.robots.built_in import BUILT_IN
from kinemime.robots.drivers.choice import DriverChoice, open_driver, simulator_name
from kinemime.robots.robot import Robot
from kinemime.service.limits import Capacity
from kinemime.service.socket_commands import Open
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.upload_files import input_of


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
    request: Open
    server_settings: ServerSettings
    robot_id: str
    robot: str
    library: Path | None
    sources: tuple[str, ...]  # none if the client sends the frames
    cameras: Path | None = None
    performer: Path | None = None

    @property
    def is_hardware(self) -> bool:
        return self.request.control and not self.server_settings.driver.simulated

    @property
    def needs(self) -> set[str]:
        """What only one stream at a time can have."""
        is_needed = {"robot": self.request.control, "camera": self.request.source == "camera"}
        return {name for name in is_needed if is_needed[name]}

    def cost(self, capacity: Capacity) -> float:
        """The share of a core that is kept for it."""
        source = self.request.source
        video = 1 / capacity.video
        if source == "poses" or any(map(is_mocap, self.sources)):
            perception = 1 / capacity.poses
        else:
            perception = video * max(len(self.sources), 1) * (2 if self.request.hands else 1)
        return min(perception + (video if self.request.control else 0.0), 1.0)


def stream_settings(request: Open, catalog: Catalog, server_settings: ServerSettings) -> StreamSettings:
    robot_id = request.robot or catalog.own_robot_id
    files = catalog.calibrations(request)
    if request.control and not server_settings.driver.simulated and robot_id != catalog.own_robot_id:
        raise InputError(f"The real robot is {catalog.own_robot_id!r}. Choose that one, or go without control.")
    if (request.source == "upload") != (request.upload is not None):
        raise InputError('The source "upload" and the id of an upload go together. Give both or neither.')
    sources: tuple[str, ...] = ()
    if request.upload is not None:
        sources = (str(input_of(catalog.store.get("upload", request.upload), request.input)),)
    elif request.source == "camera":
        if not (sources := server_settings.sources):
            raise InputError(
                "The server offers no camera. Use the browser's, or start the server with a camera as its source."
            )
        files = ({"cameras": server_settings.cameras} if server_settings.cameras else {}) | files
    library = None if request.library is None else catalog.libraries.path(request.library)
    return StreamSettings(request, server_settings, robot_id, catalog.robot(robot_id), library, sources, **files)


def checked_server_settings(
    robot: str, driver: DriverChoice, dry_run: bool, sources: list[str] | None, cameras: Path | None
) -> ServerSettings:
    """Checks them when the server starts, so that the first client does not get the error."""
    if dry_run and driver.simulated:
        raise InputError("`dry_run=True` is for a real robot. Name its driver with `driver=`.")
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
