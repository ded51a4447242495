"""Reads a pose table: `time`, then x, y, z and optionally a confidence for each joint."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.motion.gap_filling import repair_recording
from kinemime.pipeline.formats.body.world_frame import body_size, choose_unit, choose_up, turn_to_z_up
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.text.tables import (
    Header,
    plain,
    read_timed_columns,
)


def read_pose_table(path: Path, header: Header, columns: dict[str, list[int]], options: ReadOptions) -> Motion:
    """`columns` are each joint's x, y and z."""
    names = [plain(cell) for cell in header.cells]
    joints = tuple(columns)
    rated = {index: names.index(name) for index, j in enumerate(joints) if (name := f"{j}_confidence") in names}
    wanted = [column for found in columns.values() for column in found]
    notes: list[str] = []
    time, values = read_timed_columns(path, header, [*wanted, *rated.values()], options.fps, notes=notes)
    positions = values[:, : len(wanted)].reshape(len(time), -1, 3).copy()
    confidence = np.ones(positions.shape[:2])
    confidence[:, list(rated)] = np.nan_to_num(values[:, len(wanted) :], nan=1.0).clip(0, 1)
    # Trackers write a lost body as zeros.
    distance = np.abs(positions) @ np.ones(3)
    confidence[np.isnan(distance)] = confidence[~(distance > 0).any(axis=1)] = 0
    positions[confidence == 0] = np.nan
    notes += _bring_to_our_frame(joints, positions, options)
    return repair_recording(Motion(time, joints, positions, confidence, tuple(notes)))


def _bring_to_our_frame(joints: tuple[str, ...], positions: Array, options: ReadOptions) -> tuple[str, ...]:
    """A pose table is in metres with z up, unless the body in it plainly says otherwise."""
    points = dict(zip(joints, positions[:: len(positions) // 600 + 1].swapaxes(0, 1), strict=True))
    up = options.up or "z"
    (unit, unit_name) = choose_unit(1.0, options.unit, 1.0)
    with suppress(BadFileError):
        size = body_size(points)
        unit, unit_name = choose_unit(size, options.unit, 1.0)
        up = options.up or choose_up(points, size, "z", trust=1.2 if unit == 1 else 0.5)
    if up == "z" and unit == 1:
        return ()
    positions[:] = positions @ (unit * turn_to_z_up(up).T)
    return (f"Read it in {unit_name} with {up} up.",)
