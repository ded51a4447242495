"""NumPy archives: a robot's motion, in and out, and SMPL poses in."""

from pathlib import Path

import numpy as np

from kinemime.common.files import whole_file
from kinemime.motion.body import Motion
from kinemime.motion.robot_motion import RobotMotion
from kinemime.pipeline.formats.hints import JOINT_ANGLES, POINTS, BadFileError, ReadOptions
from kinemime.pipeline.formats.readers.archives import open_arrays
from kinemime.pipeline.formats.readers.smpl import smpl_motion
from kinemime.pipeline.formats.text.tables import time_order

VERSION = 1
_NUMBERS = ("time", "joint_pos", "joint_vel", "root_pos", "root_wxyz")


def read_npz(path: Path, hints: ReadOptions) -> Motion:
    with open_arrays(path) as arrays:
        if "joint_pos" not in arrays:
            return smpl_motion(arrays, hints)
    from kinemime.pipeline.formats.body.robot_performer import robot_performer

    motion = read_robot_motion(path)
    time = np.arange(len(motion), dtype=np.float64) / hints.fps if hints.fps else motion.time
    order = time_order(time)
    root = np.hstack([motion.root_pos, motion.root_wxyz])
    return robot_performer(path, time[order], list(motion.joint_names), motion.joint_pos[order], root[order], hints)


def npz_options(path: Path) -> tuple[str, ...]:
    with open_arrays(path) as arrays:
        return JOINT_ANGLES if "joint_pos" in arrays else (*POINTS, "body")


def read_robot_motion(path: Path) -> RobotMotion:
    with open_arrays(path) as arrays:
        if missing := [key for key in ("joint_names", *_NUMBERS) if key not in arrays]:
            raise BadFileError(f"It holds a robot's motion, but lacks {', '.join(missing)}. Save those with it.")
        if arrays.get("version", VERSION) > VERSION:
            raise BadFileError("It was written by a newer kinemime. Upgrade this one.")
        names = tuple(arrays["joint_names"].astype(str).tolist())
        frames = len(arrays["time"])
        "".join(names).encode("utf-32").decode("utf-32")  # NumPy lets through code points that are no characters
        widths = dict(zip(_NUMBERS, (1, len(names), len(names), 3, 4), strict=True))
        time, *rest = (
            arrays[key].astype(np.float64, casting="same_kind").reshape(frames, width) for key, width in widths.items()
        )
    return RobotMotion(time[:, 0], names, rest[0], rest[1], rest[2], rest[3])


def write_npz(motion: RobotMotion, path: Path) -> None:
    arrays = {key: getattr(motion, key) for key in _NUMBERS}
    with whole_file(path) as draft, draft.open("wb") as file:
        np.savez(file, joint_names=np.array(motion.joint_names), version=VERSION, **arrays)
