"""Reads a pose table: `time`, then x, y, z and optionally a confidence for each joint."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.body import Motion
from kinemime.motion.gap_filling import repair_recording
from kinemime.pipeline.formats.body.world_frame import body_size, choose_unit, choose_up, rotation_to_z_up
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import ReadOptions
from kinemime.pipeline.formats.text.tables import (
    Header,
    read_timed_columns,
    snake_case,
)


def read_pose_table(path: Path, header: Header, columns: dict[str, list[int]], options: ReadOptions) -> Motion:
    """`columns` holds the indices of each joint's x, y and z columns."""
    names = [snake_case(cell) for cell in header.cells]
    joints = tuple(columns)
    confidence_columns = {
        index: names.index(name) for index, joint in enumerate(joints) if (name := f"{joint}_confidence") in names
    }
    wanted = [column for found in columns.values() for column in found]
    notes: list[str] = []
    time, values = read_timed_columns(path, header, [*wanted, *confidence_columns.values()], options.fps, notes=notes)
    positions = values[:, : len(wanted)].reshape(len(time), -1, 3).copy()
    confidence = np.ones(positions.shape[:2])
    confidence[:, list(confidence_columns)] = np.nan_to_num(values[:, len(wanted) :], nan=1.0).clip(0, 1)
    # Trackers write a lost body as zeros.
    distance = np.abs(positions) @ np.ones(3)
    confidence[np.isnan(distance)] = 0
    confidence[~(distance > 0).any(axis=1)] = 0
    positions[confidence == 0] = np.nan
    notes += _convert_to_world_frame(joints, positions, options)
    return repair_recording(Motion(time, joints, positions, confidence, tuple(notes)))


def _convert_to_world_frame(joints: tuple[str, ...], positions: Array, options: ReadOptions) -> tuple[str, ...]:
    """Converts in place to metres with z up, if the body plainly shows another unit or axis. Returns notes."""
    points = dict(zip(joints, positions[:: len(positions) // 600 + 1].swapaxes(0, 1), strict=True))
    up = options.up or "z"
    unit, unit_name = choose_unit(1.0, options.unit, 1.0)
    with suppress(BadFileError):
        size = body_size(points)
        unit, unit_name = choose_unit(size, options.unit, 1.0)
        up = options.up or choose_up(points, size, "z", prior=1.2 if unit == 1 else 0.5)
    if up == "z" and unit == 1:
        return ()
    positions[:] = positions @ (unit * rotation_to_z_up(up).T)
    return (f"Read it in {unit_name} with {up} up.",)
