"""Reads a robot's joint angles from a joint table, or from Unitree's CSV for the G1."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from kinemime.motion.body import Motion
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.robot_layouts import ROOT_COLUMNS, UNITREE_FPS
from kinemime.pipeline.formats.text.tables import (
    Header,
    non_data_columns,
    read_columns,
    read_timed_columns,
    snake_case,
    time_column,
)
from kinemime.robots.drivers.unitree.g1 import G1_JOINTS

UNITREE_COLUMNS = len(ROOT_COLUMNS) + len(G1_JOINTS)


def read_joint_table(path: Path, header: Header, options: ReadOptions) -> Motion:
    from kinemime.pipeline.formats.body.robot_performer import robot_performer

    spellings = [snake_case(cell) for cell in header.cells]
    root = [spellings.index(name) for name in ROOT_COLUMNS if name in spellings]
    if 0 < len(root) < len(ROOT_COLUMNS):
        raise BadFileError(f"It has only some of the root's columns. Give all of {', '.join(ROOT_COLUMNS)}, or none.")
    taken = {time_column(header), *root, *non_data_columns(path, header)}
    others = (column for column, cell in enumerate(header.cells) if cell and column not in taken)
    columns = {header.cells[column].removeprefix("'"): column for column in others}
    notes: list[str] = []
    time, values = read_timed_columns(path, header, [*columns.values(), *root], options.fps, notes=notes)
    angles, pose = np.split(values, [len(columns)], axis=1)
    motion = robot_performer(path, time, list(columns), angles, pose if root else None, options)
    return replace(motion, notes=(*notes, *motion.notes))


def read_unitree(path: Path, header: Header, options: ReadOptions) -> Motion:
    """Unitree's CSV has no header: the root's position and `xyzw` quaternion, then the G1's joints in radians."""
    from kinemime.pipeline.formats.body.robot_performer import robot_performer, robot_with_joints
    from kinemime.pipeline.formats.readers.quaternion_order import with_likeliest_order

    rows = read_columns(path, header, range(UNITREE_COLUMNS))
    rate = options.fps or UNITREE_FPS
    time = np.arange(len(rows), dtype=np.float64) / rate
    root = rows[:, [0, 1, 2, 6, 3, 4, 5]]
    if not np.allclose(np.nanmedian(np.linalg.norm(root[:, 3:], axis=1)), 1, atol=0.01):
        raise BadFileError("It has no header, and is not Unitree's CSV. Add one with time and the columns' names.")
    names, angles = list(G1_JOINTS), rows[:, 7:]
    robot = robot_with_joints(path, names, options)
    root, notes = with_likeliest_order(root, robot, names, angles, rate)
    motion = robot_performer(path, time, names, angles, root, replace(options, body=Path(robot.source)))
    return replace(motion, notes=(*notes, *motion.notes))
