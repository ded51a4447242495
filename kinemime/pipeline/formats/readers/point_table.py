"""Reads any table of points over time: a pose table, or markers as Vicon, Motive and other tools export them."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from kinemime.motion.body import JOINTS, SIDES, Motion
from kinemime.pipeline.formats.body.marker_motion import Markers, marker_motion
from kinemime.pipeline.formats.body.marker_names import with_limb_ends
from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.read_options import JOINT_ANGLE_OPTIONS, POINT_OPTIONS, ReadOptions
from kinemime.pipeline.formats.readers.joint_csv import UNITREE_COLUMNS, read_joint_table, read_unitree
from kinemime.pipeline.formats.readers.pose_csv import read_pose_table
from kinemime.pipeline.formats.text.numbers import is_number
from kinemime.pipeline.formats.text.tables import (
    Header,
    find_header,
    is_time_name,
    read_timed_columns,
    snake_case,
    time_column,
)

_COORDINATE = re.compile(r"(.+?)[\W_]*+(?:pos(?:ition)?[\W_]*+)?([xyz])|([xyz])[\W_]+(.+)", re.IGNORECASE)
_SUBSCRIPT = re.compile(r"(.+?)\s*[\[(]\s*(\d+|[xyz])\s*[\])](?:\s*\(\w+\))?", re.IGNORECASE)
# The subscripts of a point's x, y and z. A fourth from 0 is the 1 of homogeneous coordinates.
_POINT_SUBSCRIPTS = ("xyz", "012", "123", "0123")


def read_table(path: Path, options: ReadOptions) -> Motion:
    """Picks the reader by the header: Unitree's CSV, a joint table, a pose table or markers."""
    header = find_header(path, _names_points)
    if not header and (first := find_header(path, _is_unitree_row)) and not find_header(path, _names_joints):
        return read_unitree(path, replace(first, cells=[]), options)
    if not header or _has_root(header):
        if header := header or find_header(path, _names_joints):
            return read_joint_table(path, header, options)
        raise BadFileError("It has no header with time and columns such as left_wrist_x, left_wrist_y, left_wrist_z.")
    points = _named_points(header.cells)
    if (pose_joints := _pose_columns(points)) and not options.joints:
        return read_pose_table(path, header, pose_joints, options)
    rate = None
    if not points:
        points = _points_named_above(header)
        rate = _stated_rate(header)
    columns = [column for found in points.values() for column in found]
    notes: list[str] = []
    time, values = read_timed_columns(path, header, columns, options.fps, rate, notes=notes)
    return marker_motion(
        Markers(time, list(points), values.reshape(len(time), -1, 3), None, None, tuple(notes)), options
    )


def table_options(path: Path) -> tuple[str, ...]:
    """The keywords of `load` that act on this table."""
    header = find_header(path, _names_points)
    if not header or _has_root(header):
        return JOINT_ANGLE_OPTIONS
    return POINT_OPTIONS if _pose_columns(_named_points(header.cells)) else (*POINT_OPTIONS, "take")


def _pose_columns(points: dict[str, list[int]]) -> dict[str, list[int]]:
    """Empty unless most of the points are a pose table's joints."""
    columns = {snake_case(name): found for name, found in points.items()}
    joints = {name: found for name, found in columns.items() if name in JOINTS}
    if len(joints) <= len(points) / 2:
        return {}
    toes = {f"{side}_foot": columns[name] for side in SIDES if (name := f"{side}_foot_index") in columns}  # MediaPipe's
    return with_limb_ends(joints | {name: found for name, found in toes.items() if name not in joints})


def _has_root(header: Header) -> bool:
    return "root_qw" in map(snake_case, header.cells)


def _names_points(cells: list[str]) -> bool:
    return bool(_named_points(cells) or _unnamed_points(cells))


def _names_joints(cells: list[str]) -> bool:
    return len(cells) > 3 and any(map(is_time_name, cells))


def _is_unitree_row(cells: list[str]) -> bool:
    """With room for a faulty cell, so that a first frame is never taken for a title."""
    fits = len(cells) >= UNITREE_COLUMNS and not any(cells[UNITREE_COLUMNS:])
    return fits and sum(is_number(cell.replace(",", ".")) for cell in cells) > UNITREE_COLUMNS / 2


def _named_points(cells: list[str]) -> dict[str, list[int]]:
    """The x, y and z columns of each point, from names such as `Hips.x`, `LWRA X (mm)` or `x_wrist`."""
    found: dict[str, dict[str, int]] = {}
    for column, cell in enumerate(cells):
        if len(cell) < 200 and (match := _as_coordinate(cell)):
            axes = found.setdefault(match[1] or match[4], {})
            axis = (match[2] or match[3]).lower()
            if axis in axes and len(axes) == 3:
                raise BadFileError(f"Its header has the column {cell!r} twice. Keep one of them.")
            axes[axis] = column
    for name, axes in found.items():
        if len(axes) == 2 and snake_case(name) in JOINTS:
            missing = f"{name}_{({*'xyz'} - axes.keys()).pop()}"
            raise BadFileError(f"Its header lacks the column {missing}. Add it, or remove that joint's other two.")
    named = {name: [axes[axis] for axis in "xyz"] for name, axes in found.items() if len(axes) == 3}
    return named or _subscripted_points(cells)


def _subscripted_points(cells: list[str]) -> dict[str, list[int]]:
    """The same from `LWRA[0]`, `LWRA(1)` or `LWRA[x]`. A robot's table has such vectors too, but few."""
    found: dict[str, dict[str, int]] = {}
    for column, cell in enumerate(cells):
        if len(cell) < 200 and (match := _SUBSCRIPT.fullmatch(cell)):
            found.setdefault(match[1], {})[match[2].lower()] = column
    points = {
        name: [columns[subscript] for subscript in subscripts[:3]]
        for name, columns in found.items()
        for subscripts in _POINT_SUBSCRIPTS
        if columns.keys() == set(subscripts)
    }
    return points if len(points) >= 3 and 6 * len(points) > len(cells) else {}


@lru_cache(4096)
def _as_coordinate(cell: str) -> re.Match[str] | None:
    return _COORDINATE.fullmatch(re.split(r"[(\[]", cell)[0].rstrip())


def _unnamed_points(cells: list[str]) -> list[int]:
    """The first column of each bare X, Y, Z triple that is not part of a quaternion."""
    letters = "".join(cell.lower() if len(cell) == 1 else "?" for cell in cells)
    return [match.start() for match in re.finditer("xyz(?!w)", letters)]


def _points_named_above(header: Header) -> dict[str, list[int]]:
    """Under a header of bare X, Y and Z, the names are in Motive's `Name` row or else in the row just above."""
    above = [row for row in header.above if any(row)]
    names = next((row for row in above if "Name" in row[:2]), above[-1] if above else [])
    rotation_columns = {column for row in above for column, cell in enumerate(row) if cell == "Rotation"}
    # Motive lists its bones too, under names that markers also have.
    bones = {column for row in above if "Bone Marker" in row for column, cell in enumerate(row) if cell == "Bone"}
    starts = [
        start for start in _unnamed_points(header.cells) if start < len(names) and start not in rotation_columns | bones
    ]
    if not starts:
        raise BadFileError("Its X, Y and Z columns have no names. Name them like left_wrist_x.")
    return {names[start]: [start, start + 1, start + 2] for start in starts[::-1]}


def _stated_rate(header: Header) -> float | None:
    """Vicon gives it on the line after `Trajectories`."""
    above = [row[0] for row in header.above if any(row)]
    stated = [rate for title, rate in pairwise(above) if snake_case(title) == "trajectories"]
    return float(stated[0]) if stated and is_number(stated[0]) and time_column(header) is None else None
