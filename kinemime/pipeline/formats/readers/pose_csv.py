"""Reads a pose table: `time`, then x, y, z and optionally a confidence for each joint."""

from pathlib import Path

import numpy as np

from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.pose_motion import pose_motion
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
    return pose_motion(Motion(time, joints, positions, confidence, tuple(notes)), options)
