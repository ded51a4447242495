"""Tables of numbers under a header, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from kinemime.motion.files import whole_file
from kinemime.motion.geometry import Array
from kinemime.pipeline.formats.numbers import is_number, write_numbers
from kinemime.pipeline.formats.reading import BadFileError, cut_off, open_text

_HEADER_LINES = 100
_BLANKS = {"", "na", "n/a", "#n/a", "null", "none", "-"}


@dataclass(frozen=True)
class Header:
    line: int  # from 0
    separator: str
    cells: list[str]
    rows: list[list[str]]  # the top of the file, split in the same way


def plain(name: str) -> str:
    """`Left Wrist X (m)` gives `left_wrist_x`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*?[)\]]\s*$", "", name.lower())).strip("_")


def find_header(path: Path, is_header: Callable[[list[str]], bool]) -> Header | None:
    """The first line that passes the test, with whichever separator makes it pass."""
    with open_text(path) as file:
        lines = [line[:100_000].replace("\0", "") for line in islice(file, _HEADER_LINES)]
    for number, line in enumerate(lines):
        for separator in sorted(",;\t|", key=line.count, reverse=True):
            if is_header(cells := _split(line, separator)):
                return Header(number, separator, cells, [_split(other, separator) for other in lines])
    return None


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def read_columns(path: Path, separator: str, skip: int, columns: Sequence[int], *, ragged: bool = False) -> Array:
    """(rows, columns) from the lines after `skip`, with NaN for empty cells. `ragged` rows may leave those off."""
    blocks = [np.empty((0, len(columns)))]
    with open_text(path) as file:
        lines = islice(file, skip, None)
        while block := list(islice(lines, 4096)):
            try:
                rows = [_filled(line, separator) for line in block if line.strip(f' \n"{separator}')]
                blocks.append(np.loadtxt(rows or [""], delimiter=separator, usecols=columns, ndmin=2, quotechar='"'))
            except ValueError:
                blocks.append(_untidy_rows(block, separator, skip, columns, ragged))
            skip += len(block)
    values = np.concatenate(blocks)
    values[~(np.abs(values) < 1e15)] = np.nan
    return values


def _filled(line: str, separator: str) -> str:
    empty, marked = separator * 2, f"{separator}nan{separator}"
    return (line.rstrip("\n") + separator).replace(empty, marked).replace(empty, marked)


def _untidy_rows(lines: list[str], separator: str, skip: int, columns: Sequence[int], ragged: bool) -> Array:
    rows, width = [], max(columns) + 1
    for number, line in enumerate(lines, start=skip + 1):
        cells = _split(line.replace("\0", ""), separator)
        wanted = [
            cells[column].replace(",", ".").replace("−", "-") if column < len(cells) else "" for column in columns
        ]
        if not any(map(is_number, wanted)):  # an empty row, a line of units or a remark
            continue
        if len(cells) < width and not line.endswith("\n") and not ragged:
            raise cut_off(f"line {number}, its last, stops after {len(cells)} of {width} cells")
        for cell in wanted:
            if cell.lower() not in _BLANKS and not is_number(cell):
                raise BadFileError(
                    f"Its line {number} holds {cell[:20]!r} where a number belongs. Correct or empty it."
                )
        rows.append([np.nan if cell.lower() in _BLANKS else float(cell) for cell in wanted])
    return np.array(rows).reshape(-1, len(columns))


def in_time_order(values: Array) -> Array:
    """The rows that have a time in their first column, in order, and each time once."""
    values = values if np.isfinite(values[:, 0]).all() else values[np.isfinite(values[:, 0])]
    if not len(values):
        raise BadFileError("It has no rows with a time under its header. Export it again.")
    if (np.diff(values[:, 0]) > 0).all():
        return values
    times, first = np.unique(values[:, 0], return_index=True)
    if len(times) < 0.75 * len(values):
        raise BadFileError(
            f"Its {len(values)} rows have only {len(times)} different times. Keep one take in a file, "
            "with enough decimals in its times."
        )
    return values[first]


def write_table(path: Path, names: Sequence[str], columns: Sequence[Array]) -> None:
    header = io.StringIO()
    # A name from the user's URDF must not run as a formula in a spreadsheet.
    csv.writer(header, lineterminator="\n").writerow(f"'{name}" if name[0] in "=+-@" else name for name in names)
    with whole_file(path) as draft, draft.open("wb") as file:
        file.write(header.getvalue().encode())
        write_numbers(file, columns)
