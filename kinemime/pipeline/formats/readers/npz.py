"""Reads NumPy archives, which hold either a robot's motion or SMPL poses."""

from pathlib import Path

import numpy as np

from kinemime.motion.body import Motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import JOINT_ANGLE_OPTIONS, POINT_OPTIONS, ReadOptions
from kinemime.pipeline.formats.readers.archives import open_arrays
from kinemime.pipeline.formats.readers.smpl import smpl_motion
from kinemime.pipeline.formats.robot_layouts import NPZ_ARRAYS, NPZ_VERSION
from kinemime.pipeline.formats.size_limits import check_frame_count
from kinemime.pipeline.formats.text.tables import time_order


def read_npz(path: Path, options: ReadOptions) -> Motion:
    with open_arrays(path) as arrays:
        if "joint_pos" not in arrays:
            return smpl_motion(arrays, options)
    from kinemime.pipeline.formats.body.robot_performer import robot_performer

    motion = read_robot_motion(path)
    time = np.arange(len(motion), dtype=np.float64) / options.fps if options.fps else motion.time
    order = time_order(time)
    root = np.hstack([motion.root_pos, motion.root_wxyz])
    return robot_performer(path, time[order], list(motion.joint_names), motion.joint_pos[order], root[order], options)


def npz_options(path: Path) -> tuple[str, ...]:
    with open_arrays(path) as arrays:
        return JOINT_ANGLE_OPTIONS if "joint_pos" in arrays else (*POINT_OPTIONS, "body")


def read_robot_motion(path: Path) -> RobotMotion:
    with open_arrays(path) as arrays:
        if missing := [key for key in ("joint_names", *NPZ_ARRAYS) if key not in arrays]:
            raise BadFileError(f"It holds a robot's motion, but lacks {', '.join(missing)}. Save those with it.")
        if arrays.get("version", NPZ_VERSION) > NPZ_VERSION:
            raise BadFileError("It was written by a newer kinemime. Upgrade this one.")
        names = tuple(arrays["joint_names"].astype(str).tolist())
        frames = len(arrays["time"])
        check_frame_count(frames, 32 * len(names))  # positions and velocities, as stored and as converted
        "".join(names).encode("utf-32").decode("utf-32")  # NumPy lets through code points that are no characters
        widths = dict(zip(NPZ_ARRAYS, (1, len(names), len(names), 3, 4), strict=True))
        time, joint_pos, joint_vel, root_pos, root_wxyz = (
            arrays[key].astype(np.float64, casting="same_kind").reshape(frames, width) for key, width in widths.items()
        )
    return RobotMotion(time[:, 0], names, joint_pos, joint_vel, root_pos, root_wxyz)
