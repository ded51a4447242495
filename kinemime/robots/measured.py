"""What a robot really did, as rows of numbers that pass between processes and into recordings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.motion.geometry import Array
from kinemime.motion.robot_motion import RobotMotion

_ROOT, _JOINTS = 2, 9


@dataclass(frozen=True, eq=False)
class Measured:
    """One row, or a table of them. Joints are in the order of the robot's `joint_names`."""

    numbers: Array

    @classmethod
    def of(cls, time: float, fallen: bool, root: Array, joint_pos: Array, joint_vel: Array) -> "Measured":
        return cls(np.concatenate([(time, fallen), root, joint_pos, joint_vel]))

    @staticmethod
    def width(joints: int) -> int:
        return _JOINTS + 2 * joints

    @property
    def time(self) -> Array:
        return self.numbers[..., 0]

    @property
    def fallen(self) -> NDArray[np.bool_]:
        return self.numbers[..., 1] > 0

    @property
    def root_pos(self) -> Array:
        return self.numbers[..., _ROOT : _ROOT + 3]

    @property
    def root_wxyz(self) -> Array:
        return self.numbers[..., _ROOT + 3 : _JOINTS]

    @property
    def joint_pos(self) -> Array:
        return self.numbers[..., _JOINTS : (_JOINTS + self.numbers.shape[-1]) // 2]

    @property
    def joint_vel(self) -> Array:
        return self.numbers[..., (_JOINTS + self.numbers.shape[-1]) // 2 :]


def measured_motion(rows: Array, joint_names: tuple[str, ...]) -> RobotMotion:
    table = Measured(rows)
    wxyz = table.root_wxyz / np.linalg.norm(table.root_wxyz, axis=1, keepdims=True)
    columns = (np.ascontiguousarray(column) for column in (table.joint_pos, table.joint_vel, table.root_pos))
    return RobotMotion(table.time.copy(), joint_names, next(columns), next(columns), next(columns), wxyz)
