"""Reads what research code saves as `.npz`, `.npy`, `.pkl` or `.pt`. The arrays' names and shapes say what they are."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.errors import UnknownNameError, listed
from kinemime.motion.body import Motion
from kinemime.pipeline.formats.file_errors import BadFileError, NoMotionError
from kinemime.pipeline.formats.read_options import JOINT_ANGLE_OPTIONS, POINT_OPTIONS, ReadOptions
from kinemime.pipeline.formats.readers.archives import open_contents
from kinemime.pipeline.formats.readers.humanml import holds_joints, joints_motion
from kinemime.pipeline.formats.readers.robot_arrays import robot_angles, robot_arrays_motion
from kinemime.pipeline.formats.readers.smpl import MOTION_X_WIDTH, motion_x_arrays, smpl_frame_count, smpl_motion

Take = Mapping[str, Any] | np.ndarray

_GVHMR_WORLD = "smpl_params_global"  # the rest of that file is the same take in the camera's frame, and raw outputs
_MAX_DEPTH = 3  # of dicts and lists around a take


def read_saved_arrays(path: Path, options: ReadOptions) -> Motion:
    with open_contents(path) as contents:
        take, notes = _chosen(_takes(contents), options.take)
        if isinstance(take, np.ndarray):
            motion = joints_motion(take, options)
        elif robot_angles(take):
            motion = robot_arrays_motion(path, take, options)
        else:
            motion = smpl_motion(take, options)
    return replace(motion, notes=(*notes, *motion.notes))


def saved_array_options(path: Path) -> set[str]:
    with open_contents(path) as contents:
        takes = _takes(contents)
    options = {"take"} if len(takes) > 1 else set()
    for take in takes.values():
        if isinstance(take, np.ndarray):
            options.update(POINT_OPTIONS)
        else:
            options.update(JOINT_ANGLE_OPTIONS if robot_angles(take) else (*POINT_OPTIONS, "body"))
    return options


def _takes(contents: Any) -> dict[str, Take]:
    """Each motion in the file, by the keys that lead to it."""
    if isinstance(contents, np.ndarray):
        array = contents[0] if contents.ndim > 2 and len(contents) == 1 else contents  # a batch of one
        if array.ndim == 2 and array.shape[1] == MOTION_X_WIDTH:
            return {"": motion_x_arrays(array)}
        if holds_joints(array):
            return {"": array}
        raise NoMotionError(
            f"It holds no motion that is known: its array of shape {contents.shape} is neither HumanML3D's nor "
            "Motion-X's. If those are SMPL poses, save them as `poses` and `trans` in an .npz."
        )
    if takes := dict(_named_takes(contents, ())):
        return takes
    only = f", only {listed(list(contents), 6)}" if isinstance(contents, Mapping) and contents else ""
    raise NoMotionError(
        "It holds no motion: neither SMPL poses (`poses`, or `global_orient` and `body_pose`) nor a robot's "
        f"`joint_pos` or `dof_pos`{only}. If it has poses, save them under those names."
    )


def _named_takes(value: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Take]]:
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value) if isinstance(item, dict)}
    if not isinstance(value, Mapping):
        return
    if _GVHMR_WORLD in value:
        yield "/".join(keys), value[_GVHMR_WORLD]
    elif robot_angles(value) or smpl_frame_count(value) is not None:
        yield "/".join(keys), value
    elif len(keys) < _MAX_DEPTH:
        for key, item in value.items():
            yield from _named_takes(item, (*keys, key))


def _chosen(takes: dict[str, Take], wanted: str | None) -> tuple[Take, tuple[str, ...]]:
    """The longest take unless one is named, and a note if there are several."""
    if len(takes) == 1:
        return next(iter(takes.values())), ()
    if wanted is not None and wanted not in takes:
        raise UnknownNameError("take", wanted, takes)
    lengths = {name: _frame_count(take) for name, take in takes.items()}
    if max(lengths.values()) <= 1:
        raise BadFileError(
            f"It holds {len(takes)} single poses. Save one person's as the arrays `poses` and `trans`, "
            "with a row for each frame."
        )
    name = wanted or max(lengths, key=lengths.__getitem__)
    return takes[name], (f"It holds the takes {listed(list(takes), 6)}; took {name} (`take=` picks another).",)


def _frame_count(take: Any) -> int:
    return len(take[key]) if (key := robot_angles(take)) else smpl_frame_count(take) or 0
