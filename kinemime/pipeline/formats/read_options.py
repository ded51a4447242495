"""The options that every reader takes besides the path, and the mapping file that sets some of them."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

from kinemime.common.errors import InputError, UnknownNameError
from kinemime.motion.body import JOINTS
from kinemime.pipeline.formats.file_errors import PARSE_ERRORS

AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1), "-x": (-1, 0, 0), "-y": (0, -1, 0), "-z": (0, 0, -1)}
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
# The keywords of `load` that act on any skeleton or set of points, and on a robot's joint angles.
POINT_OPTIONS = ("mapping", "fps")
JOINT_ANGLE_OPTIONS = ("body", "robot", "fps")
_SWITCHES = ("level", "travel")


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file. Whatever is left out is inferred from the body."""

    joints: dict[str, tuple[str, ...]] = field(default_factory=dict)  # our joint: its bone, or the markers around it
    up: str | None = None
    unit: float | None = None  # metres
    fps: float | None = None
    take: str | None = None  # which animation or person, in a file with several
    body: Path | None = None  # the ASF, URDF or SMPL model that the file's angles belong to
    robot: str | None = None  # one more robot that they may belong to
    level: bool = True  # whether a tilted world is levelled
    travel: bool = True  # whether missing travel is restored


def read_mapping(path: Path) -> ReadOptions:
    try:
        with open_text(path) as file:
            table = tomllib.loads(file.read())
        for key in table.keys() - {"joints", "up", "unit", *_SWITCHES}:
            raise UnknownNameError("setting", key, ("up", "unit", *_SWITCHES, "[joints]"))
        for key in _SWITCHES:
            if not isinstance(table.get(key, True), bool):
                raise InputError(f"Its {key} is {table[key]!r}. Write {key} = true or {key} = false.")
        joints = {
            joint: (names,) if isinstance(names, str) else tuple(map(str, names))
            for joint, names in table.get("joints", {}).items()
        }
        for joint in joints.keys() - JOINTS:
            raise UnknownNameError("joint", joint, JOINTS)
        up = table.get("up")
        unit = table.get("unit")
        if up is not None:
            up = str(up).lower().lstrip("+")
            if up not in AXES:
                raise UnknownNameError("up axis", up, AXES)
        if unit is not None:
            unit = METRES_PER_UNIT.get(str(unit).lower(), unit)
            if not (isinstance(unit, int | float) and 0 < unit < 1e6):
                raise UnknownNameError("unit", str(unit), (*METRES_PER_UNIT, "or a length in metres"))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except PARSE_ERRORS as error:
        raise InputError(
            f'{path}: This is not a mapping file ({error}). Write TOML, with lines like left_wrist = "Bone12" '
            "under [joints]."
        ) from None
    return ReadOptions(joints, up, unit, level=table.get("level", True), travel=table.get("travel", True))


def open_text(path: Path) -> TextIO:
    return path.open(encoding="utf-8-sig", errors="replace")
