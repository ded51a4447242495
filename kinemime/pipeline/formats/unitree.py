"""Unitree's CSV for the G1, which BeyondMimic takes. It has no header and no times, so its order and rate are fixed."""

from pathlib import Path

import numpy as np

from kinemime.motion.errors import InputError
from kinemime.motion.files import whole_file
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.numbers import write_numbers

FPS = 30.0

_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
_PARTS = (("left", _LEG), ("right", _LEG), ("waist", ("yaw", "roll", "pitch")), ("left", _ARM), ("right", _ARM))
G1_JOINTS = tuple(f"{part}_{joint}_joint" for part, joints in _PARTS for joint in joints)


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
