"""The pickle that GMR (General Motion Retargeting) and its trainers load. We write it, and never read it."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.motion.robot_motion import RobotMotion
from kinemime.robots.robot.tree import Tree


class _PortablePickler(pickle.Pickler):
    """NumPy 2's own pickles name modules that the NumPy 1 of many trainers lacks."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        return NotImplemented


def write_gmr(motion: RobotMotion, robot: Tree, path: Path) -> None:
    contents = {
        "fps": int(motion.fps) if motion.fps.is_integer() else motion.fps,
        "root_pos": motion.root_pos,
        "root_rot": np.roll(motion.root_wxyz, -1, axis=1),
        "dof_pos": motion.joint_pos[:, _mujoco_order(robot)],
        "local_body_pos": None,
        "link_body_list": None,
    }
    with atomic_write(path) as draft, draft.open("wb") as file:
        _PortablePickler(file, protocol=4).dump(contents)


def _mujoco_order(robot: Tree) -> list[int]:
    """MuJoCo numbers joints depth first, and the file stores no names."""

    def path_from_root(link: int) -> list[int]:
        return [*path_from_root(robot.parent[link]), link] if link else []

    return sorted(range(len(robot.joint_names)), key=lambda joint: path_from_root(int(robot.joint_link[joint])))
