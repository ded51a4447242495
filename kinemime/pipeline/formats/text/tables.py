"""Tables of numbers under a header, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from kinemime.common.atomic_files import atomic_write
from kinemime.common.geometry import Array, Indices
from kinemime.pipeline.formats.file_errors import BadFileError, cut_off
from kinemime.pipeline.formats.read_options import open_text
from kinemime.pipeline.formats.text.numbers import is_number, read_rows, write_numbers

_MAX_HEADER_LINES = 100
_MAX_NAME_LENGTH = 200
_BYTES_A_CELL = 30  # with the copies that readers make in sorting and converting a table
_TIME = re.compile(r"t|(time(_?stamp)?|seconds)(_([mnuµ]?s|[mnu]?sec|(milli|micro|nano)?seconds))?")
# The ticks in a second, and the header's words for them.
_CLOCK_UNITS = {
    "milliseconds": (1e3, re.compile(r"(?<![a-z])(ms|milli)")),
    "microseconds": (1e6, re.compile(r"(?<![a-z])([uµ]s(ec)?\b|micro)")),
    "nanoseconds": (1e9, re.compile(r"(?<![a-z])(ns(ec)?\b|nano)")),
}
_RATES = (9.9, 1000.0)  # hertz, between which a clock that names no unit can mean only one
_UNIX_TIMES = (1e9, 4e9)  # seconds
_FRAME = re.compile(r"frame(_?(number|index|no|id))?|field")
_BLANK = re.compile(r"|n/?a|null|none|-|#.*", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    separator: str
    cells: list[str]  # none for a table that starts with its numbers
    above: list[list[str]]  # the lines before it, split in the same way

    @property
    def lines(self) -> int:
        return len(self.above) + (1 if self.cells else 0)


@lru_cache(4096)  # a folder of clips repeats its header
def snake_case(name: str) -> str:
    """`Left Wrist X (m)` gives `left_wrist_x`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*?[)\]]\s*$", "", name[:_MAX_NAME_LENGTH].lower())).strip("_")


def find_header(path: Path, is_header: Callable[[list[str]], bool]) -> Header | None:
    """The first line that passes the test, with whichever separator makes it pass."""
    above: list[str] = []
    with open_text(path) as file:
        for line in islice(file, _MAX_HEADER_LINES):
            for separator in sorted(",;\t|", key=line.count, reverse=True):
                if is_header(cells := _split(line, separator)):
                    return Header(separator, cells, [_split(other, separator) for other in above])
            above.append(line)
    return None


def _split(line: str, separator: str) -> list[str]:
    return [
        cell.strip()
        for cell in next(csv.reader([line[:100_000].replace("\0", "")], delimiter=separator, skipinitialspace=True), [])
    ]


def read_columns(
    path: Path,
    header: Header,
    columns: Sequence[int],
    *,
    ragged: bool = False,
    one_section: bool = False,
    notes: list[str] | None = None,
) -> Array:
    """(rows, columns) from the lines under the header, with NaN for empty cells. `ragged` rows may leave those off.

    A last row that was cut off is refused, unless there are `notes` in which to say that it was left out.
    """
    width = max(columns) + 1

    def parse_irregular(line: str, index: int) -> list[float] | None:
        cells = _split(line, header.separator)
        number = header.lines + index + 1
        if one_section and cells and cells[0][:1].isalpha():
            return None
        wanted = [cells[at].replace(",", ".").replace("−", "-") if at < len(cells) else "" for at in columns]
        if not any(map(is_number, wanted)):  # an empty row, a line of units or a comment
            return []
        if len(cells) < width and not line.endswith("\n") and not ragged:
            if notes is None or index == 0:
                raise cut_off(f"line {number}, its last, stops after {len(cells)} of {width} cells")
            notes.append(f"Left out its last line, {number}, which is cut off.")
            return []
        for cell in wanted:
            if not (_BLANK.fullmatch(cell) or is_number(cell)):
                raise BadFileError(
                    f"Its line {number} holds {cell[:20]!r} where a number belongs. Correct or empty it."
                )
        return [float(cell) if is_number(cell) else np.nan for cell in wanted]

    with open_text(path) as file:
        for _ in range(header.lines):
            file.readline()
        return read_rows(file, header.separator, columns, parse_irregular, _BYTES_A_CELL)


def first_rows(path: Path, header: Header, count: int) -> list[list[str]]:
    """Up to this many rows under the header, as text."""
    with open_text(path) as file:
        return [_split(line, header.separator) for line in islice(file, header.lines, header.lines + count)]


def read_cells(path: Path, header: Header, most: int) -> list[list[str]]:
    """The rows of a small table as text, each at least as wide as the header."""
    if len(rows := first_rows(path, header, most + 1)) > most:
        raise BadFileError(
            f"It has over {most} rows, which is the most for such a table. Check that it is the right file."
        )
    return [cells + [""] * (len(header.cells) - len(cells)) for cells in rows]


def non_data_columns(path: Path, header: Header) -> set[int]:
    """The columns that count the frames, or whose first rows hold words and no number."""
    rows = first_rows(path, header, 20)
    filled = [[cell for cell in column if not _BLANK.fullmatch(cell)] for column in zip_longest(*rows, fillvalue="")]
    words = {at for at, cells in enumerate(filled) if cells and not re.search(r"(?m)^[-+−]?[.,]?\d", "\n".join(cells))}
    return words | {at for at, cell in enumerate(header.cells) if _FRAME.fullmatch(snake_case(cell))}


def is_time_name(cell: str) -> bool:
    return bool(_TIME.fullmatch(snake_case(cell)))


def time_column(header: Header) -> int | None:
    return next((column for column, cell in enumerate(header.cells) if is_time_name(cell)), None)


def read_timed_columns(
    path: Path,
    header: Header,
    columns: Sequence[int],
    fps: float | None,
    stated_fps: float | None = None,
    *,
    notes: list[str] | None = None,
) -> tuple[Array, Array]:
    """The times in seconds, and the (rows, columns) values.

    With the user's `fps` or the file's `stated_fps`, rows are timed by their frame numbers instead of a time column.
    """
    clock_column = time_column(header)
    rate = fps or stated_fps
    if rate:
        clock_column = next(
            (column for column, cell in enumerate(header.cells) if _FRAME.fullmatch(snake_case(cell))), None
        )
    elif clock_column is None:
        raise BadFileError("It has no time column. Add one, in seconds, or give its rate with `fps=`.")
    wanted = columns if clock_column is None else [clock_column, *columns]
    values = read_columns(path, header, wanted, one_section=bool(stated_fps), notes=notes)
    if rate:
        frames = np.arange(len(values), dtype=np.float64) if clock_column is None else values[:, 0]
        time = (frames - frames[:1]) / rate
    else:
        time = _in_seconds(values[:, 0], header.cells[clock_column or 0], [] if notes is None else notes)
    order = time_order(time)
    if not rate and len(order) > 10 and np.diff(time[order]).min() >= 1:
        raise BadFileError(
            "Its rows are a second or more apart, so its times may be frame numbers or milliseconds. "
            "Write them in seconds, or give the rate with `fps=`."
        )
    rows = slice(None) if np.array_equal(order, np.arange(len(time))) else order
    return time[order], values[rows, len(wanted) - len(columns) :]


def _in_seconds(clock: Array, name: str, notes: list[str]) -> Array:
    """From the unit that the column's name states, or else the only one that gives a recording's rate."""
    for ticks, words in _CLOCK_UNITS.values():
        if words.search(name.lower()):
            return clock / ticks
    times = np.unique(clock[np.isfinite(clock)])
    step = np.median(np.diff(times)) if len(times) > 1 else 0.0
    for unit, (ticks, _) in _CLOCK_UNITS.items():
        # Milliseconds look like frame numbers, unless they tell the date.
        is_clear = ticks > 1e3 or (step and _UNIX_TIMES[0] < times[0] / ticks < _UNIX_TIMES[1])
        if is_clear and step * _RATES[0] < ticks <= step * _RATES[1]:
            notes.append(f"Took its times as {unit}, which gives {ticks / step:.4g} frames a second.")
            return clock / ticks
    return clock


def time_order(time: Array) -> Indices:
    """The indices of the rows that have a time, sorted by it and without repeated times."""
    timed = np.flatnonzero(np.isfinite(time))
    if not len(timed):
        raise BadFileError("It has no rows with a time under its header. Export it again.")
    _, first = np.unique(time[timed], return_index=True)
    if len(first) < 0.75 * len(timed):
        raise BadFileError(
            f"Its {len(timed)} rows have only {len(first)} different times. Keep one take in a file, "
            "with enough decimals in its times."
        )
    return timed[first]


def header_line(names: Sequence[str]) -> bytes:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(spreadsheet_text, names))
    return header.getvalue().encode()


def write_table(path: Path, names: Sequence[str], columns: Sequence[Array]) -> None:
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.write(header_line(names))
        write_numbers(file, columns)


def spreadsheet_text(text: str) -> str:
    """A user's text, such as a joint's or a file's name, as a cell that a spreadsheet does not run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
