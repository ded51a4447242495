"""The joint table: `time`, the root's pose, then each joint's angle under its URDF name."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.motion.body import Motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.hints import BadFileError, ReadOptions
from kinemime.pipeline.formats.text.growing_table import GrowingTable
from kinemime.pipeline.formats.text.tables import (
    Header,
    plain,
    read_timed_columns,
    remark_columns,
    time_column,
    write_table,
)

ROOT_COLUMNS = ("root_x", "root_y", "root_z", "root_qw", "root_qx", "root_qy", "root_qz")


def read_joint_table(path: Path, header: Header, hints: ReadOptions) -> Motion:
    from kinemime.pipeline.formats.body.robot_performer import robot_performer

    spellings = [plain(cell) for cell in header.cells]
    root = [spellings.index(name) for name in ROOT_COLUMNS if name in spellings]
    if 0 < len(root) < len(ROOT_COLUMNS):
        raise BadFileError(f"It has only some of the root's columns. Give all of {', '.join(ROOT_COLUMNS)}, or none.")
    taken = {time_column(header), *root, *remark_columns(path, header)}
    others = (column for column, cell in enumerate(header.cells) if cell and column not in taken)
    columns = {header.cells[column].removeprefix("'"): column for column in others}
    notes: list[str] = []
    time, values = read_timed_columns(path, header, [*columns.values(), *root], hints.fps, notes=notes)
    angles, pose = np.split(values, [len(columns)], axis=1)
    motion = robot_performer(path, time, list(columns), angles, pose if root else None, hints)
    return replace(motion, notes=(*notes, *motion.notes))


def write_joint_table(motion: RobotMotion, path: Path | str) -> None:
    columns = [motion.time, motion.root_pos, motion.root_wxyz, motion.joint_pos]
    write_table(Path(path), ["time", *ROOT_COLUMNS, *motion.joint_names], columns)


class GrowingJointTable(GrowingTable):
    def __init__(self, path: Path, joint_names: tuple[str, ...]) -> None:
        super().__init__(path, ["time", *ROOT_COLUMNS, *joint_names])
