"""A robot's movement over time, planned or measured."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kinemime.motion.body import frame_rate


@dataclass(frozen=True, eq=False)
class RobotMotion:
    """Joint angles in radians, and the URDF's base link over a floor at z = 0."""

    time: NDArray[np.float64]  # (frames,)
    joint_names: tuple[str, ...]
    joint_pos: NDArray[np.float64]  # (frames, joints)
    joint_vel: NDArray[np.float64]  # (frames, joints)
    root_pos: NDArray[np.float64]  # (frames, 3)
    root_wxyz: NDArray[np.float64]  # (frames, 4)
    notes: tuple[str, ...] = ()  # what the robot could not do, in sentences for the user
    score_time: NDArray[np.float64] | None = None  # (frames,), on the score's clock, where the pace was changed
    fell_at: float | None = None  # when a robot under physics first fell

    def __len__(self) -> int:
        return len(self.time)

    def rows(self, frames: slice | NDArray[np.int64]) -> "RobotMotion":
        """Only these frames."""
        return replace(self, **{name: v[frames] for name, v in vars(self).items() if isinstance(v, np.ndarray)})  # type: ignore[arg-type]

    @property
    def fps(self) -> float:
        return frame_rate(self.time)
