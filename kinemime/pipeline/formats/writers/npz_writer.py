"""Writes a robot's motion as a NumPy archive."""

from pathlib import Path

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.robot_layouts import NPZ_ARRAYS, NPZ_VERSION


def write_npz(motion: RobotMotion, path: Path) -> None:
    arrays = {key: getattr(motion, key) for key in NPZ_ARRAYS}
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, joint_names=np.array(motion.joint_names), version=NPZ_VERSION, **arrays)
