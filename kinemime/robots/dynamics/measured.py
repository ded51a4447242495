"""What a robot really did, as rows of numbers that pass between processes and into recordings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.robot_motion import RobotMotion

_ROOT = 3
_JOINTS = 10
# How a robot is doing on its feet.
STEADY, HELD_BACK, FALLING, FALLEN = range(4)


@dataclass(frozen=True, eq=False)
class Measured:
    """One row, or a table of them. Joints are in the order of the robot's `joint_names`."""

    numbers: Array

    @classmethod
    def of(
        cls, time: float, footing: int, root: Array, joint_pos: Array, joint_vel: Array, floor_pitch: float = 0.0
    ) -> "Measured":
        return cls(np.concatenate([(time, footing, floor_pitch), root, joint_pos, joint_vel]))

    @staticmethod
    def width(joints: int) -> int:
        return _JOINTS + 2 * joints

    @property
    def time(self) -> Array:
        return self.numbers[..., 0]

    @property
    def footing(self) -> Array:
        return self.numbers[..., 1]

    @property
    def floor_pitch(self) -> Array:
        return self.numbers[..., 2]

    @property
    def fallen(self) -> NDArray[np.bool_]:
        return self.footing == FALLEN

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
    fell_at = round(float(table.time[table.fallen.argmax()]), 3) if table.fallen.any() else None
    return RobotMotion(
        table.time.copy(),
        joint_names,
        next(columns),
        next(columns),
        next(columns),
        wxyz,
        _notes(table),
        fell_at=fell_at,
    )


def _spans(time: Array, flags: NDArray[np.bool_], gap: float) -> list[tuple[float, float]]:
    """When a flag is up. Breaks shorter than `gap` do not count."""
    frames = np.flatnonzero(flags)
    breaks = np.flatnonzero((np.diff(frames) > 1) & (np.diff(time[frames]) > gap)) + 1
    return [(time[run[0]], time[run[-1]]) for run in np.split(frames, breaks) if len(run)]


def _notes(table: Measured) -> tuple[str, ...]:
    notes = []
    held = [f"{a:.1f}-{b:.1f} s" for a, b in _spans(table.time, table.footing == HELD_BACK, 0.5) if b - a > 0.2]
    if held:
        listed = ", ".join(held[:8]) + (f" and {len(held) - 8} more times" if len(held) > 8 else "")
        notes.append(f"To stay on its feet, the robot scaled back the performer's lean or squat at {listed}.")
    for start, end in _spans(table.time, table.footing >= FALLING, 0.0):
        down = table.time[table.fallen & (table.time >= start) & (table.time <= end)]
        if len(down):
            foreseen = f" From {start:.2f} s no step could have saved it." if start < down[0] else ""
            notes.append(f"The robot fell at {down[0]:.2f} s.{foreseen}")
    return tuple(notes)
