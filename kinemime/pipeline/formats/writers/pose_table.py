"""Writes a pose table: `time`, then x, y, z and optionally a confidence for each joint."""

from pathlib import Path

import numpy as np

from kinemime.motion.body import Motion, Pose
from kinemime.pipeline.formats.text.growing_table import GrowingTable
from kinemime.pipeline.formats.text.tables import (
    Header,
    read_columns,
    time_order,
    write_table,
)


def write_pose_table(motion: Motion, path: Path | str) -> None:
    """A joint gets a confidence column only if that says more than its empty cells do."""
    names = ["time"]
    columns = [motion.time]
    for index, joint in enumerate(motion.joints):
        path_of_joint = motion.positions[:, index]
        confidence = motion.confidence[:, index]
        names += [f"{joint}_{axis}" for axis in "xyz"]
        columns.append(path_of_joint)
        if (confidence != np.isfinite(path_of_joint[:, 0])).any():
            names.append(f"{joint}_confidence")
            columns.append(confidence)
    write_table(Path(path), names, columns)


class GrowingPoseTable(GrowingTable):
    """A pose table that is written while it is recorded."""

    def __init__(self, path: Path, joints: tuple[str, ...]) -> None:
        names = [f"{joint}_{column}" for joint in joints for column in ("x", "y", "z", "confidence")]
        super().__init__(path, ["time", *names])
        self.joints = joints

    def add(self, pose: Pose) -> None:
        """`pose` has the table's joints, in their order."""
        cells = np.column_stack([pose.positions, pose.confidence]).reshape(1, -1)
        self.append([np.array([pose.time]), cells])

    def motion(self) -> Motion:
        """The poses so far as they were added, with nothing guessed or cleaned."""
        rows = read_columns(self.path, Header(",", ["time"], []), range(1 + 4 * len(self.joints)))
        rows = rows[time_order(rows[:, 0])]
        cells = rows[:, 1:].reshape(len(rows), -1, 4)
        return Motion(rows[:, 0].copy(), self.joints, cells[..., :3].copy(), cells[..., 3].copy())
