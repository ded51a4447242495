"""Tables of an arm's two angles over time, with the torques at its joints or the force on its hand."""

import re
from pathlib import Path

import numpy as np

from kinemime.calibration.stiffness.arm import Arm
from kinemime.calibration.stiffness.arm_recording import ArmRecording
from kinemime.common.errors import listed
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.text.tables import Header, find_header, read_timed_columns, snake_case, time_column

_JOINTS = ("shoulder", "elbow")
_NUMBERS = ("(1|s)", "(2|e)")
_EXTERNAL = "(applied|external|ext)"
_PATTERNS = {
    "angles": [
        rf"({joint}(_angle)?|(angle|theta|q)_{joint}|(theta|θ|q)_?{number})(_(deg|degrees|rad|radians))?"
        for joint, number in zip(_JOINTS, _NUMBERS, strict=True)
    ],
    "muscle": [
        rf"({joint}_torque|(torque|tau|τ)_?({joint}|{number}))(_n_?m)?"
        for joint, number in zip(_JOINTS, _NUMBERS, strict=True)
    ],
    "applied": [
        rf"({joint}_{_EXTERNAL}(_torque)?|{_EXTERNAL}_{joint}(_torque)?|{_EXTERNAL}_torque_{joint})(_n_?m)?"
        for joint in _JOINTS
    ],
    "force": [rf"((hand_)?force_?{axis}|f_?{axis})(_n)?" for axis in "xy"],
}
_NAMES = {
    "angles": "shoulder and elbow",
    "muscle": "shoulder_torque and elbow_torque",
    "applied": "shoulder_applied and elbow_applied",
    "force": "force_x and force_y",
}
_MAX_MAGNITUDE = 1e5


def arm_header(path: Path) -> Header | None:
    return find_header(path, lambda cells: any(_columns(cells)["angles"]))


def read_arm(path: Path, header: Header, arm: Arm, fps: float | None, notes: list[str]) -> ArmRecording:
    """The table's angles in radians and its torques in newton-metres. What was assumed is appended to `notes`."""
    found = {kind: pair for kind, pair in _columns(header.cells).items() if any(pair)}
    for kind, pair in found.items():
        if [len(each) for each in pair] != [1, 1]:
            raise BadFileError(f"Its header needs the columns {_NAMES[kind]}, once each. Correct it.")
    columns = [each[0] for pair in found.values() for each in pair]
    unused = [cell for at, cell in enumerate(header.cells) if cell and at not in (*columns, time_column(header))]
    if unused and len(found) == 1:
        notes.append(
            f"It does not use {listed(unused)[:200]}. Name torques {_NAMES['muscle']}, or forces {_NAMES['force']}."
        )
    time, values = read_timed_columns(path, header, columns, fps)
    if (np.abs(values) > _MAX_MAGNITUDE).any():
        raise BadFileError(
            f"It holds numbers beyond {_MAX_MAGNITUDE:g}. Give radians or degrees, newtons and newton-metres."
        )
    for at in np.compress(np.isnan(values).all(axis=0), columns):
        raise BadFileError(f"Its column {header.cells[at]} is empty. Fill it, or export it again.")
    tables = dict(zip(found, np.hsplit(values, len(found)), strict=True))
    angles = tables.pop("angles")
    stated = re.search(r"(?<![a-z])(deg|rad)|°", " ".join(header.cells[at] for at in columns[:2]).lower())
    in_degrees = stated[1] != "rad" if stated else (np.abs(angles) > 2 * np.pi).any()
    if in_degrees:
        angles = np.radians(angles)
        notes += [] if stated else ["By their size, its angles are in degrees."]
    if "muscle" in tables:
        return ArmRecording.from_samples(time, angles, arm, muscle=tables["muscle"])
    if "force" in tables:
        tables["applied"] = arm.torque_of(angles, tables.pop("force")) + tables.get("applied", 0.0)
    return ArmRecording.from_samples(time, angles, arm, **tables)


def _columns(cells: list[str]) -> dict[str, list[list[int]]]:
    names = list(map(snake_case, cells))
    return {
        kind: [[at for at, name in enumerate(names) if re.fullmatch(pattern, name)] for pattern in pair]
        for kind, pair in _PATTERNS.items()
    }
