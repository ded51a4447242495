"""Loads the calibrations that a run is given. A run without any imports none of their code."""

from pathlib import Path
from typing import TYPE_CHECKING

from kinemime.common.errors import InputError
from kinemime.motion.channels import Ranges

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer
    from kinemime.robots.robot import Robot


def load_calibrations(
    cameras: "Rig | Path | str | None", performer: "Performer | Path | str | None"
) -> "tuple[Rig | None, Performer | None]":
    """Both calibrations as objects. Those that are given as paths are read."""
    if isinstance(cameras, Path | str):
        from kinemime.calibration.camera.rig import Rig

        cameras = Rig.load(cameras)
    if isinstance(performer, Path | str):
        from kinemime.calibration.performer.performer import Performer

        performer = Performer.load(performer)
    return cameras, performer


def range_map(performer: "Performer | None", stretch: bool, robot: "Robot | Path | str") -> Ranges | None:
    """The map from the performer's features to the robot's. With `stretch`, it widens their range to the robot's."""
    if performer is None:
        if stretch:
            raise InputError(
                "`stretch=True` needs the performer's own range. Add `performer=`, a calibrated performer."
            )
        return None
    from kinemime.calibration.performer.ranges import RangeMap
    from kinemime.robots.robot import Robot

    if not stretch:
        return RangeMap(performer)
    return RangeMap(performer, robot if isinstance(robot, Robot) else Robot.load(robot))
