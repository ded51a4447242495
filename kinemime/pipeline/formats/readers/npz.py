"""Reads the `.npz` of a robot's motion that kinemime writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.readers.archives import open_arrays
from kinemime.pipeline.formats.readers.named_arrays import names_in
from kinemime.pipeline.formats.robot_layouts import NPZ_ARRAYS, NPZ_VERSION
from kinemime.pipeline.formats.size_limits import check_frame_count


def read_robot_motion(path: Path) -> RobotMotion:
    with open_arrays(path) as arrays:
        return robot_motion_from(arrays)


def robot_motion_from(arrays: Mapping[str, Any]) -> RobotMotion:
    if missing := [key for key in ("joint_names", *NPZ_ARRAYS) if key not in arrays]:
        raise BadFileError(f"It holds a robot's motion, but lacks {', '.join(missing)}. Save those with it.")
    if arrays.get("version", NPZ_VERSION) > NPZ_VERSION:
        raise BadFileError("It was written by a newer kinemime. Upgrade this one.")
    names = tuple(names_in(arrays["joint_names"]))
    frames = len(arrays["time"])
    check_frame_count(frames, 32 * len(names))  # positions and velocities, as stored and as converted
    "".join(names).encode("utf-32").decode("utf-32")  # NumPy lets through code points that are no characters
    widths = dict(zip(NPZ_ARRAYS, (1, len(names), len(names), 3, 4), strict=True))
    time, joint_pos, joint_vel, root_pos, root_wxyz = (
        arrays[key].astype(np.float64, casting="same_kind").reshape(frames, width) for key, width in widths.items()
    )
    return RobotMotion(time[:, 0], names, joint_pos, joint_vel, root_pos, root_wxyz)
