"""Reads any motion file or video. A new format is a module with a reader, and a line in `READERS`."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from kinemime.motion.body import Motion
from kinemime.motion.errors import InputError, UnknownNameError
from kinemime.motion.progress import Progress, quietly
from kinemime.pipeline.formats.reading import BadFileError, Hints, read_mapping

# Each is `reader(path, hints) -> Motion`, imported when it is needed.
READERS = {
    ".bvh": "bvh:read_bvh",
    ".amc": "amc:read_amc",
    ".csv": "pose_table:read_pose_table",
}


def load(
    path: Path | str,
    *,
    mapping: Path | str | None = None,
    body: Path | str | None = None,
    fps: float | None = None,
    progress: Progress = quietly,
) -> Motion:
    """The performer in a motion file or video, in metres with z up. Its `notes` say what was decided on the way.

    `mapping` is a TOML file of joint names, unit and up axis, for what cannot be worked out. `body` is the ASF, robot
    or SMPL model that the file's angles belong to. `fps` is the rate of a file that states none, or a wrong one.
    """
    path = Path(path)
    check_readable(path)
    hints = replace(read_mapping(Path(mapping)) if mapping else Hints(), body=Path(body) if body else None, fps=fps)
    progress("Reading", 0, None)
    try:
        motion = resolve_name(f"{__package__}.{READERS[path.suffix.lower()]}")(path, hints)
    except (BadFileError, UnknownNameError) as error:
        raise InputError(f"{path}: {error}") from None
    progress("Reading", 1, 1)
    return motion


def check_readable(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: There is no such file. Check the path.")
    if path.suffix.lower() not in READERS:
        raise InputError(f"{path}: Files with this ending are not read. Use a video or one of {', '.join(READERS)}.")
    if not path.stat().st_size:
        raise InputError(f"{path}: The file is empty. Copy or export it again.")
