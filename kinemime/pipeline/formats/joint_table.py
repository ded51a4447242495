"""The joint table: `time`, the root's pose, then each joint's angle under its URDF name."""

from pathlib import Path

from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.tables import write_table

ROOT_COLUMNS = ("root_x", "root_y", "root_z", "root_qw", "root_qx", "root_qy", "root_qz")


def write_joint_table(motion: RobotMotion, path: Path | str) -> None:
    columns = [motion.time, motion.root_pos, motion.root_wxyz, motion.joint_pos]
    write_table(Path(path), ["time", *ROOT_COLUMNS, *motion.joint_names], columns)
