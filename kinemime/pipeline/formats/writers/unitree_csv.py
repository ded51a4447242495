"""Unitree's CSV for the G1, which BeyondMimic takes. It has no header and no times, so its order and rate are fixed."""

from pathlib import Path

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.files import whole_file
from kinemime.motion.body import Motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.hints import BadFileError, ReadOptions
from kinemime.pipeline.formats.text.numbers import write_numbers
from kinemime.pipeline.formats.text.tables import Header, read_columns
from kinemime.robots.drivers.unitree.g1 import G1_JOINTS

FPS = 30.0
COLUMNS = 7 + len(G1_JOINTS)


def read_unitree(path: Path, header: Header, hints: ReadOptions) -> Motion:
    from kinemime.pipeline.formats.body.robot_performer import robot_performer

    rows = read_columns(path, header, range(COLUMNS))
    time = np.arange(len(rows), dtype=np.float64) / (hints.fps or FPS)
    root = rows[:, [0, 1, 2, 6, 3, 4, 5]]
    if not np.allclose(np.nanmedian(np.linalg.norm(root[:, 3:], axis=1)), 1, atol=0.01):
        raise BadFileError("It has no header, and is not Unitree's CSV. Add one with time and the columns' names.")
    return robot_performer(path, time, list(G1_JOINTS), rows[:, 7:], root, hints)


def check_g1(joint_names: tuple[str, ...], path: Path) -> None:
    if missing := [name for name in G1_JOINTS if name not in joint_names]:
        raise InputError(
            f"{path}: Unitree's CSV is only for the G1 with 29 joints, and this robot has no {missing[0]}. "
            "Give the G1's URDF with --robot, or write a .joints.csv."
        )


def write_unitree(motion: RobotMotion, path: Path) -> None:
    joints = motion.joint_pos[:, [motion.joint_names.index(name) for name in G1_JOINTS]]
    with whole_file(path) as draft, draft.open("wb") as file:
        write_numbers(file, [motion.root_pos, np.roll(motion.root_wxyz, -1, axis=1), joints])
