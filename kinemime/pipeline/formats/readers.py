"""Reads any motion file or video. A new format is a module with a reader, and a line in `READERS`."""

import os
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from kinemime.motion.body import MIN_CONFIDENCE, Motion
from kinemime.motion.errors import InputError, UnknownNameError
from kinemime.motion.progress import Progress, quietly
from kinemime.pipeline.formats.reading import LONGEST_TAKE, BadFileError, Hints, read_mapping
from kinemime.pipeline.video_source import VIDEO_ENDINGS

LATEST_START = 9e9  # s: a Unix time fits, and so does the score that is made of it
# Each is `reader(path, hints) -> Motion`, imported when it is needed.
READERS = {
    ".bvh": "bvh:read_bvh",
    ".amc": "amc:read_amc",
    ".c3d": "c3d:read_c3d",
    ".trc": "trc:read_trc",
    ".fbx": "fbx:read_fbx",
    ".glb": "gltf:read_gltf",
    ".gltf": "gltf:read_gltf",
    ".vrma": "gltf:read_gltf",
    ".csv": "point_table:read_table",
    ".tsv": "point_table:read_table",
    ".npz": "npz:read_npz",
}


def load(
    path: Path | str,
    *,
    mapping: Path | str | None = None,
    body: Path | str | None = None,
    fps: float | None = None,
    take: str | None = None,
    robot: str | None = None,
    tracker: str = "onnx",
    hands: bool = False,
    cameras: Path | str | None = None,
    performer: Path | str | None = None,
    progress: Progress = quietly,
) -> Motion:
    """The performer in a motion file or video, in metres with z up. Its `notes` say what was decided on the way.

    `mapping` is a TOML file of joint names, unit and up axis, for what cannot be worked out. `body` is the ASF, robot
    or SMPL model that the file's angles belong to. `fps` is the rate of a file that states none, or a wrong one.
    `take` names one of several animations or people in a file. `robot` is tried for joint angles that have no `body`.
    `tracker`, `hands` (fingers) and the calibrations of `cameras` and `performer` are for videos.
    """
    path = Path(path)
    check_readable(path)
    if path.suffix.lower() in VIDEO_ENDINGS:
        from kinemime.pipeline.tracking.video import track_video

        return track_video(path, cameras=cameras, performer=performer, tracker=tracker, hands=hands, progress=progress)
    if fps is not None and not 0.01 < fps < 1e5:
        raise InputError(f"{path}: Its rate cannot be {fps:g} frames a second. Give one above 0.")
    hints = read_mapping(Path(mapping)) if mapping else Hints()
    hints = replace(hints, body=Path(body) if body else None, fps=fps, take=take, robot=robot)
    progress("Reading", 0, None)
    try:
        # A damaged number overflows on its way to becoming an unseen joint.
        with np.errstate(all="ignore"):
            motion = resolve_name(f"{__package__}.{READERS[path.suffix.lower()]}")(path, hints)
    except (BadFileError, UnknownNameError) as error:
        raise InputError(f"{path}: {error}") from None
    if not motion.duration <= LONGEST_TAKE:
        raise InputError(f"{path}: It lasts {motion.duration:.0f} s, and the most is a day. Check its times.")
    if abs(motion.time[0]) > LATEST_START:
        raise InputError(f"{path}: It starts at {motion.time[0]:g} s, which is no clock's time. Give times in seconds.")
    if not (motion.confidence >= MIN_CONFIDENCE).any():
        raise InputError(f"{path}: Nobody is seen in any of its frames. Check the recording.")
    progress("Reading", 1, 1)
    return motion


def recordings_in(folder: Path) -> list[Path]:
    """The motion files and videos at any depth, in order, without hidden ones. Links to folders are followed."""
    files, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if name[0] != "." and Path(parent, name).resolve() not in visited)
        files += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(file for file in files if file.suffix.lower() in (*READERS, *VIDEO_ENDINGS))


def check_readable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path}: This is a folder. Give one of the files in it.")
    if not path.exists():
        raise InputError(f"{path}: There is no such file. Check the path.")
    if path.suffix.lower() == ".asf":
        raise InputError(f"{path}: An ASF is only a skeleton. Give an AMC file that moves it.")
    if path.suffix.lower() not in (*READERS, *VIDEO_ENDINGS):
        raise InputError(f"{path}: Files with this ending are not read. Use a video or one of {', '.join(READERS)}.")
    if not path.stat().st_size:
        raise InputError(f"{path}: The file is empty. Copy or export it again.")
