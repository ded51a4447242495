"""Writes a joint table: `time`, the root's pose, then each joint's angle in radians under its URDF name."""

from pathlib import Path

from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.robot_layouts import ROOT_COLUMNS
from kinemime.pipeline.formats.text.growing_table import GrowingTable
from kinemime.pipeline.formats.text.tables import (
    write_table,
)


def write_joint_table(motion: RobotMotion, path: Path | str) -> None:
    columns = [motion.time, motion.root_pos, motion.root_wxyz, motion.joint_pos]
    write_table(Path(path), ["time", *ROOT_COLUMNS, *motion.joint_names], columns)


class GrowingJointTable(GrowingTable):
    """A joint table that is written while it is recorded."""

    def __init__(self, path: Path, joint_names: tuple[str, ...]) -> None:
        super().__init__(path, ["time", *ROOT_COLUMNS, *joint_names])
