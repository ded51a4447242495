"""Reads TRC marker files, as Motion Analysis, OpenSim and Pose2Sim write them."""

import re
from pathlib import Path

import numpy as np

from kinemime.motion.body import Motion
from kinemime.pipeline.formats.body.marker_motion import Markers, marker_motion
from kinemime.pipeline.formats.file_errors import BadFileError, cut_off
from kinemime.pipeline.formats.read_options import METRES_PER_UNIT, ReadOptions
from kinemime.pipeline.formats.text.numbers import is_number
from kinemime.pipeline.formats.text.tables import Header, find_header, first_rows, read_columns, snake_case, time_order


def read_trc(path: Path, options: ReadOptions) -> Motion:
    return marker_motion(read_markers(path, options), options)


def read_markers(path: Path, options: ReadOptions) -> Markers:
    header = find_header(path, lambda cells: bool(re.match(r"frame\w* time", " ".join(map(snake_case, cells[:2])))))
    if not header:
        raise BadFileError("It has no header that starts with Frame# and Time. Export it as TRC, in UTF-8 text.")
    if not (labels := [label for label in header.cells[2:] if label]):
        raise BadFileError("It holds no markers. Export it with its marker trajectories.")
    _check_axes_row(path, header)
    above = [" ".join(row).replace(",", ".").lower().split() for row in header.above if any(row)]
    stated = dict(zip(*above[-2:], strict=False)) if len(above) > 1 else {}
    rate, claimed = (float(text) if is_number(text := stated.get(key, "")) else 0 for key in ("datarate", "numframes"))

    values = read_columns(path, header, range(2 + 3 * len(labels)), ragged=True)
    if len(values) < claimed:
        raise cut_off(f"it promises {claimed:.0f} frames (NumFrames) and holds {len(values)}")
    values = values[time_order(values[:, 0])]
    time = values[:, 1]
    # Its times are rounded, often to a millisecond, so the rate is used wherever they agree with it.
    rate = options.fps or rate
    if rate > 0:
        counted = np.nan_to_num(time[0]) + (values[:, 0] - values[0, 0]) / rate
        time = counted if options.fps or not (np.diff(time) > 0).all() or np.abs(counted - time).max() < 0.006 else time
    order = time_order(time)
    unit = METRES_PER_UNIT.get(re.sub(r"\W", "", stated.get("units", "")))
    points = values[order, 2:].reshape(len(order), len(labels), 3)
    return Markers(time[order], labels, points, "y", unit)


def _check_axes_row(path: Path, header: Header) -> None:
    """The row under the labels names the columns X1, Y1, Z1 and so on. Writers number them loosely."""
    names = [cell for row in first_rows(path, header, 1) for cell in row if re.fullmatch(r"[XYZxyz]\d*", cell)]
    for column, name in enumerate(names):
        if name[0].upper() != (due := "XYZ"[column % 3]):
            raise BadFileError(
                f"Its line {header.lines + 1} has {name[:20]} where {due} belongs. "
                "Keep the columns in TRC's order: Frame#, Time, and then X, Y and Z of each marker."
            )
