"""Reads any motion file or video. A new format is a module with a reader, and a line in `READERS`."""

import math
import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from kinemime.common.errors import InputError, UnknownNameError, keyword_renamed
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import MIN_CONFIDENCE, Motion
from kinemime.pipeline.formats.file_errors import BadFileError, NoMotionError
from kinemime.pipeline.formats.read_options import POINT_OPTIONS, ReadOptions, read_mapping
from kinemime.pipeline.formats.size_limits import MAX_DURATION, check_frame_count, motion_bytes
from kinemime.pipeline.video_source import VIDEO_ENDINGS

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer
    from kinemime.robots.robot import Robot

MAX_START_TIME = 9e9  # s: a Unix time fits, and so does the score that is made of it
# The keywords of `load` that act on some inputs only, with those inputs in words.
READING_OPTIONS = {
    "mapping": "files of skeletons, markers or points",
    "body": "AMC files, SMPL poses and a robot's joint angles",
    "fps": "motion files, not videos or scores",
    "take": "files that hold several animations, takes or people",
    "tracker": "video",
    "hands": "video",
    "person": "video; in a motion file, `take=` chooses among people",
    "cameras": "video",
    "performer": "video",
}
_VIDEO_OPTIONS = ("tracker", "hands", "person", "cameras", "performer")
_LFS_POINTER_BYTES = 1024  # at most
DEFAULT_TRACKER = "onnx"


@dataclass(frozen=True)
class Reader:
    """Functions are named as `module:function`, and imported when they are needed."""

    read: str  # (path, options) -> Motion
    options: Collection[str] | str  # the keywords of `load` that it obeys, or a function of the path that gives them
    companions: str | None = None  # (path) -> the other files that it reads unless it is given a `body`


_GLTF = Reader("gltf:read_gltf", (*POINT_OPTIONS, "take"), "gltf:buffer_files")
_TABLE = Reader("point_table:read_table", "point_table:table_options")
_SAVED_ARRAYS = Reader("saved_arrays:read_saved_arrays", "saved_arrays:saved_array_options")
READERS = {
    ".bvh": Reader("bvh:read_bvh", POINT_OPTIONS),
    ".amc": Reader("amc:read_amc", (*POINT_OPTIONS, "body"), "amc:skeleton_files"),
    ".c3d": Reader("c3d:read_c3d", (*POINT_OPTIONS, "take")),
    ".trc": Reader("trc:read_trc", (*POINT_OPTIONS, "take")),
    ".fbx": Reader("fbx:read_fbx", (*POINT_OPTIONS, "take")),
    ".glb": _GLTF,
    ".gltf": _GLTF,
    ".vrma": _GLTF,
    ".csv": _TABLE,
    ".tsv": _TABLE,
    ".mvnx": Reader("mvnx:read_mvnx", POINT_OPTIONS),
    **dict.fromkeys((".npz", ".npy", ".pkl", ".joblib", ".pt"), _SAVED_ARRAYS),
}


def load(
    path: Path | str,
    *,
    mapping: Path | str | None = None,
    body: "Robot | Path | str | None" = None,
    fps: float | None = None,
    take: str | None = None,
    robot: "Robot | Path | str | None" = None,
    tracker: str = DEFAULT_TRACKER,
    hands: bool = False,
    person: int | None = None,
    cameras: "Rig | Path | str | None" = None,
    performer: "Performer | Path | str | None" = None,
    start: float | None = None,
    end: float | None = None,
    progress: Progress = no_progress,
) -> Motion:
    """The performer in a motion file or video, in metres with z up. Its `notes` say what was decided on the way.

    `mapping` is a TOML file of joint names, unit and up axis, for what cannot be inferred. `body` is the ASF, robot
    or SMPL model that the file's angles belong to. `fps` is the rate of a file that states none, or a wrong one.
    `take` names one of several animations or people in a file. `robot` is tried for joint angles that have no `body`.
    `tracker`, `hands` (fingers) and the calibrations of `cameras` and `performer` are for videos.
    So is `person`, which chooses among several, numbered from 1 as they appear and from left to right.
    `start` and `end` keep a span, in seconds on the file's clock. Of a video, only that span is tracked.
    An option that would do nothing for this file is refused.
    """
    path = Path(path)
    check_readable(path)
    check_span(start, end)
    given: dict[str, object] = {"mapping": mapping, "body": body, "fps": fps is not None, "take": take is not None}
    given |= {"tracker": tracker != DEFAULT_TRACKER, "hands": hands, "cameras": cameras, "performer": performer}
    given["person"] = person is not None
    check_reading_options([path], [name for name, value in given.items() if value])
    if path.suffix.lower() in VIDEO_ENDINGS:
        from kinemime.pipeline.tracking.video import track_video

        return track_video(
            path,
            cameras=cameras,
            performer=performer,
            tracker=tracker,
            hands=hands,
            person=person,
            start=start,
            end=end,
            progress=progress,
        )
    if fps is not None and not 0.01 < fps < 1e5:
        raise InputError(f"{path}: Its rate cannot be {fps:g} frames a second. Give one above 0.")
    options = read_mapping(Path(mapping)) if mapping else ReadOptions()
    options = replace(options, fps=fps, take=take)
    if body:
        options = replace(options, body=Path(_source_of(body)))
    if robot:
        options = replace(options, robot=_source_of(robot))
    progress("Reading", 0, None)
    try:
        # A damaged number overflows on its way to becoming an unseen joint.
        with np.errstate(all="ignore"):
            motion = _call(READERS[path.suffix.lower()].read, path, options)
        check_frame_count(len(motion), motion_bytes(len(motion.joints)))
    except NoMotionError as error:
        raise NoMotionError(f"{path}: {error}") from None
    except (BadFileError, UnknownNameError) as error:
        raise InputError(f"{path}: {error}") from None
    except FileNotFoundError as error:
        raise InputError(f"{path}: It needs {error.filename}, and there is no such file. Check the path.") from None
    if not motion.duration <= MAX_DURATION:
        raise InputError(f"{path}: It lasts {motion.duration:.0f} s, and the most is a day. Check its times.")
    if abs(motion.time[0]) > MAX_START_TIME:
        raise InputError(f"{path}: It starts at {motion.time[0]:g} s, which is no clock's time. Give times in seconds.")
    motion = span_of(motion, start, end, path)
    if not (motion.confidence >= MIN_CONFIDENCE).any():
        raise InputError(f"{path}: Nobody is seen in any of its frames. Check the recording.")
    progress("Reading", 1, 1)
    return motion


def check_span(start: float | None, end: float | None) -> None:
    if not all(math.isfinite(time) for time in (start, end) if time is not None):
        raise InputError("`start=` and `end=` are numbers of seconds.")
    if start is not None and end is not None and end <= start:
        raise InputError(f"`end=` is {end:g} s, which is not after `start=` at {start:g} s. Give the time of the end.")


def span_of(motion: Motion, start: float | None, end: float | None, name: Path) -> Motion:
    """Its frames between two times, of which either may lie beyond it."""
    if start is None and end is None:
        return motion
    # Files round their times.
    span = motion.between(-math.inf if start is None else start - 1e-3, math.inf if end is None else end + 1e-3)
    if len(span) < 2:
        raise InputError(
            f"{name}: It runs from {motion.time[0]:.2f} to {motion.time[-1]:.2f} s, so the span holds no movement. "
            "Choose `start=` and `end=` between those times."
        )
    return span


def as_motion(source: Motion | Path | str, progress: Progress = no_progress) -> Motion:
    """The motion itself, or the one in a file that is read with the default options."""
    with _lacking_options("mapping", "body", "take", "input_fps"), keyword_renamed("fps", "input_fps"):
        return source if isinstance(source, Motion) else load(source, progress=progress)


def _source_of(body: "Robot | Path | str") -> str:
    return str(body) if isinstance(body, Path | str) else body.source


def reading_options(path: Path) -> Collection[str]:
    """The keywords of `load` that act on this file. For a bad file, all: reading it will say what is really wrong."""
    try:
        check_readable(path)
        if path.suffix.lower() in VIDEO_ENDINGS:
            return _VIDEO_OPTIONS
        options = READERS[path.suffix.lower()].options
        return _call(options, path) if isinstance(options, str) else options
    except (InputError, OSError):
        return tuple(READING_OPTIONS)


def check_reading_options(paths: Collection[Path], names: Iterable[str]) -> None:
    """Refuses a keyword of `load` that acts on none of the files."""
    for name in names:
        keyword = name.removeprefix("input_")  # as callers with other rates have it
        if not any(keyword in reading_options(path) for path in paths):
            purpose = READING_OPTIONS[keyword]
            which = "it" if len(paths) == 1 else "this or any other input"
            first = next(iter(paths))
            raise InputError(
                f"{first}: `{name}=` would do nothing in reading {which}. It is for {purpose}. Leave it out."
            )


def load_one_of_many(
    path: Path, tracker: str, input_fps: float | None = None, progress: Progress = no_progress, *, hands: bool = False
) -> Motion:
    """Loads one of a mixed set of inputs. The tracker and `hands` apply to the videos, and the rate to the rest."""
    with _lacking_options("mapping", "body", "take"), keyword_renamed("fps", "input_fps"):
        if path.suffix.lower() in VIDEO_ENDINGS:
            return load(path, tracker=tracker, hands=hands, progress=progress)
        return load(path, fps=input_fps, progress=progress)


@contextmanager
def _lacking_options(*names: str) -> Iterator[None]:
    """For a caller without these keywords: an error that suggests one also says where to give it."""
    try:
        yield
    except InputError as error:
        if any(f"`{name}=`" in str(error) for name in names):
            error.args = (f"{error} That option is `kinemime convert`'s, so first convert the file to a .pose.csv.",)
        raise


def companions(path: Path, body: "Robot | Path | str | None" = None) -> list[Path]:
    """The files that reading this one depends on, besides those that the user names."""
    if (reader := READERS.get(path.suffix.lower())) is None:
        return []
    if "robot" in reading_options(path):
        from kinemime.pipeline.formats.body.robot_performer import candidate_robot_files

        return candidate_robot_files(path, _source_of(body) if body else None)
    return _call(reader.companions, path) if reader.companions and not body else []


def _call(function: str, *arguments: Any) -> Any:
    return resolve_name(f"{__package__}.{function}")(*arguments)


def recordings_in(folder: Path) -> list[Path]:
    """The motion files and videos at any depth, in order, without hidden ones. Links to folders are followed."""
    files = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = sorted(name for name in folders if name[0] != "." and Path(parent, name).resolve() not in visited)
        files += [Path(parent, name) for name in names if name[0] != "."]
    return sorted(file for file in files if file.suffix.lower() in (*READERS, *VIDEO_ENDINGS))


def check_readable(path: Path) -> None:
    """Refuses a folder, a missing or empty file, a pointer to one, and an ending that has no reader."""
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
    if path.stat().st_size < _LFS_POINTER_BYTES and path.read_bytes().startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: This is only Git LFS's pointer to the file. Run `git lfs pull` in its repository.")
