"""The pose table: `time`, then x, y, z and perhaps a confidence for each joint."""

from pathlib import Path

import numpy as np

from kinemime.motion.body import JOINTS, Motion
from kinemime.pipeline.formats.reading import BadFileError, Hints
from kinemime.pipeline.formats.tables import find_header, in_time_order, plain, read_columns, write_table


def read_pose_table(path: Path, hints: Hints) -> Motion:
    header = find_header(path, lambda cells: "time" in map(plain, cells))
    names = [plain(cell) for cell in header.cells] if header else []
    joints = tuple(joint for joint in JOINTS if all(f"{joint}_{axis}" in names for axis in "xyz"))
    if not header or not joints:
        raise BadFileError("It has no header with time and columns such as left_wrist_x, left_wrist_y, left_wrist_z.")
    rated = [joint for joint in joints if f"{joint}_confidence" in names]
    wanted = ["time", *(f"{joint}_{axis}" for joint in joints for axis in "xyz"), *(f"{j}_confidence" for j in rated)]
    values = in_time_order(read_columns(path, header.separator, header.line + 1, [names.index(n) for n in wanted]))
    positions = values[:, 1 : 1 + 3 * len(joints)].reshape(len(values), -1, 3).copy()
    confidence = np.ones(positions.shape[:2])
    confidence[:, [joints.index(joint) for joint in rated]] = np.nan_to_num(values[:, 1 + 3 * len(joints) :], nan=1.0)
    confidence[~np.isfinite(positions).all(axis=2)] = 0
    positions[confidence <= 0] = np.nan
    return Motion(values[:, 0].copy(), joints, positions, confidence.clip(0, 1))


def write_pose_table(motion: Motion, path: Path | str) -> None:
    """A joint gets a confidence column only if that says more than its empty cells do."""
    names, columns = ["time"], [motion.time]
    for index, joint in enumerate(motion.joints):
        path_of_joint, confidence = motion.positions[:, index], motion.confidence[:, index]
        names += [f"{joint}_{axis}" for axis in "xyz"]
        columns.append(path_of_joint)
        if (confidence != np.isfinite(path_of_joint[:, 0])).any():
            names.append(f"{joint}_confidence")
            columns.append(confidence)
    write_table(Path(path), names, columns)
