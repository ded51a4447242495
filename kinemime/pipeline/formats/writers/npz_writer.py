"""Writes a robot's motion as a NumPy archive."""

from pathlib import Path

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.robot_layouts import NPZ_ARRAYS, NPZ_VERSION
from kinemime.robots.robot import Robot


def write_npz(motion: RobotMotion, robot: Robot, path: Path) -> None:
    from kinemime.robots.feasibility.touching_parts import PARTS, touching_parts

    arrays = {key: getattr(motion, key) for key in NPZ_ARRAYS}
    arrays |= {"fps": motion.fps, "contact_names": PARTS, "contacts": touching_parts(robot, motion)}
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, joint_names=np.array(motion.joint_names), version=NPZ_VERSION, **arrays)
