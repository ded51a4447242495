"""The pose table: `time`, then x, y, z and perhaps a confidence for each joint."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion, Pose
from kinemime.motion.gap_filling import cleaned
from kinemime.pipeline.formats.body.world_frame import body_size, choose_unit, choose_up, turn_to_z_up
from kinemime.pipeline.formats.hints import BadFileError, ReadOptions
from kinemime.pipeline.formats.text.growing_table import GrowingTable
from kinemime.pipeline.formats.text.tables import (
    Header,
    plain,
    read_columns,
    read_timed_columns,
    time_order,
    write_table,
)


def read_pose_table(path: Path, header: Header, columns: dict[str, list[int]], hints: ReadOptions) -> Motion:
    """`columns` are each joint's x, y and z."""
    names = [plain(cell) for cell in header.cells]
    joints = tuple(columns)
    rated = {index: names.index(name) for index, j in enumerate(joints) if (name := f"{j}_confidence") in names}
    wanted = [column for found in columns.values() for column in found]
    notes: list[str] = []
    time, values = read_timed_columns(path, header, [*wanted, *rated.values()], hints.fps, notes=notes)
    positions = values[:, : len(wanted)].reshape(len(time), -1, 3).copy()
    confidence = np.ones(positions.shape[:2])
    confidence[:, list(rated)] = np.nan_to_num(values[:, len(wanted) :], nan=1.0).clip(0, 1)
    # Trackers write a lost body as zeros.
    distance = np.abs(positions) @ np.ones(3)
    confidence[np.isnan(distance)] = confidence[~(distance > 0).any(axis=1)] = 0
    positions[confidence == 0] = np.nan
    notes += _bring_to_our_frame(joints, positions, hints)
    return cleaned(Motion(time, joints, positions, confidence, tuple(notes)))


def _bring_to_our_frame(joints: tuple[str, ...], positions: Array, hints: ReadOptions) -> tuple[str, ...]:
    """A pose table is in metres with z up, unless the body in it plainly says otherwise."""
    points = dict(zip(joints, positions[:: len(positions) // 600 + 1].swapaxes(0, 1), strict=True))
    up = hints.up or "z"
    (unit, unit_name) = choose_unit(1.0, hints.unit, 1.0)
    with suppress(BadFileError):
        size = body_size(points)
        unit, unit_name = choose_unit(size, hints.unit, 1.0)
        up = hints.up or choose_up(points, size, "z", trust=1.2 if unit == 1 else 0.5)
    if up == "z" and unit == 1:
        return ()
    positions[:] = positions @ (unit * turn_to_z_up(up).T)
    return (f"Read it in {unit_name} with {up} up.",)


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
