"""Unitree's CSV for the G1, which BeyondMimic takes. It has no header and no times, so its order and rate are fixed."""

from pathlib import Path

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.common.errors import InputError
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.text.numbers import write_numbers
from kinemime.robots.drivers.unitree.g1 import G1_JOINTS


def check_g1(joint_names: tuple[str, ...], path: Path) -> None:
    if missing := [name for name in G1_JOINTS if name not in joint_names]:
        raise InputError(
            f"{path}: Unitree's CSV is only for the G1 with 29 joints, and this robot has no {missing[0]}. "
            "Give the G1's URDF with `robot=`, or write a .joints.csv."
        )


def write_unitree(motion: RobotMotion, path: Path) -> None:
    joints = motion.joint_pos[:, [motion.joint_names.index(name) for name in G1_JOINTS]]
    with atomic_write(path) as draft, draft.open("wb") as file:
        write_numbers(file, [motion.root_pos, np.roll(motion.root_wxyz, -1, axis=1), joints])
