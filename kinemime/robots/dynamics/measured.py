"""A robot's measured state, as rows of numbers that pass between processes and into recordings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.motion.robot_motion import RobotMotion

_ROOT = 3
_JOINTS = 10
# The balance status. SCALED_BACK: it follows less than the whole lean or squat. FALLING: no step can save it.
STEADY, SCALED_BACK, FALLING, FALLEN = range(4)


@dataclass(frozen=True, eq=False)
class Measured:
    """One row, or a table of them, in seconds, metres and radians.

    The root's pose is in the world. Joints are in the order of the robot's `joint_names`.
    """

    numbers: Array

    @classmethod
    def of(
        cls, time: float, balance_status: int, root: Array, joint_pos: Array, joint_vel: Array, floor_pitch: float = 0.0
    ) -> "Measured":
        """One row. `root` is (7,): the position and then wxyz."""
        return cls(np.concatenate([(time, balance_status, floor_pitch), root, joint_pos, joint_vel]))

    @staticmethod
    def width(joints: int) -> int:
        """The length of a row."""
        return _JOINTS + 2 * joints

    @property
    def time(self) -> Array:
        return self.numbers[..., 0]

    @property
    def balance_status(self) -> Array:
        return self.numbers[..., 1]

    @property
    def floor_pitch(self) -> Array:
        return self.numbers[..., 2]

    @property
    def fallen(self) -> NDArray[np.bool_]:
        return self.balance_status == FALLEN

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
    """The motion in a table of `Measured` rows, with a note on each fall and on what was scaled back."""
    table = Measured(rows)
    wxyz = table.root_wxyz / np.linalg.norm(table.root_wxyz, axis=1, keepdims=True)
    fell_at = round(float(table.time[table.fallen.argmax()]), 3) if table.fallen.any() else None
    return RobotMotion(
        table.time.copy(),
        joint_names,
        np.ascontiguousarray(table.joint_pos),
        np.ascontiguousarray(table.joint_vel),
        np.ascontiguousarray(table.root_pos),
        wxyz,
        _notes(table),
        fell_at=fell_at,
    )


def _spans(time: Array, flags: NDArray[np.bool_], gap: float) -> list[tuple[float, float]]:
    """The start and end of each run of set flags. Breaks shorter than `gap` seconds are ignored."""
    frames = np.flatnonzero(flags)
    breaks = np.flatnonzero((np.diff(frames) > 1) & (np.diff(time[frames]) > gap)) + 1
    return [(time[run[0]], time[run[-1]]) for run in np.split(frames, breaks) if len(run)]


def listed_spans(time: Array, flags: NDArray[np.bool_], gap: float, min_seconds: float) -> str:
    """The spans of set flags that last over `min_seconds`, for a sentence. It is empty if there are none."""
    spans = [f"{start:.1f}-{end:.1f} s" for start, end in _spans(time, flags, gap) if end - start > min_seconds]
    return ", ".join(spans[:8]) + (f" and {len(spans) - 8} more times" if len(spans) > 8 else "")


def scaled_back_notes(time: Array, is_scaled_back: NDArray[np.bool_]) -> list[str]:
    listed = listed_spans(time, is_scaled_back, 0.5, 0.2)
    return [f"To stay on its feet, the robot scaled back the performer's lean or squat at {listed}."] if listed else []


def _notes(table: Measured) -> tuple[str, ...]:
    notes = scaled_back_notes(table.time, table.balance_status == SCALED_BACK)
    for start, end in _spans(table.time, table.balance_status >= FALLING, 0.0):
        down = table.time[table.fallen & (table.time >= start) & (table.time <= end)]
        if len(down):
            foreseen = f" From {start:.2f} s no step could have saved it." if start < down[0] else ""
            notes.append(f"The robot fell at {down[0]:.2f} s.{foreseen}")
    return tuple(notes)
