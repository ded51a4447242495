"""Parses and prints rows of numbers, with kernels that are several times as fast as NumPy's text functions."""

import math
from collections.abc import Callable, Sequence
from typing import BinaryIO, TextIO

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.pipeline.formats.file_errors import BadFileError, cut_off
from kinemime.pipeline.formats.size_limits import check_frame_count

Text = NDArray[np.uint8]

BYTES_A_NUMBER = 16  # while it is read: once in its block, and once in the whole
_CHARACTERS_AT_ONCE = 1 << 22
_ROWS_AT_ONCE = 4096
_DECIMALS = 6
_MAX_MAGNITUDE = 9e12  # milliseconds since 1970 fit, and so do its millionths in 64 bits
_TAB, _NEWLINE, _SPACE, _QUOTE, _PLUS, _COMMA, _MINUS, _POINT, _ZERO, _E = b'\t\n "+,-.0e'
_POWERS = 10.0 ** np.arange(19)


def read_rows(
    file: TextIO,
    separator: str,
    columns: Sequence[int],
    parse_irregular: Callable[[str, int], list[float] | None],
    bytes_a_number: int,
) -> Array:
    """(rows, columns) from the rest of a file, with NaN for empty cells. A space as the separator means any blanks.

    A line that is not plain numbers goes to `parse_irregular` with its index, which returns its row, [] to skip it or
    None to stop. `bytes_a_number` is the memory that the caller will need; a file too long for that is refused.
    """
    column_slots = np.full(max(columns) + 1, -1)
    column_slots[list(columns)] = np.arange(len(columns))
    blocks = [np.empty((0, len(columns)))]
    index = 0
    while block := (file.read(_CHARACTERS_AT_ONCE) + file.readline()).encode():
        text = np.frombuffer(block, np.uint8)
        at = 0
        count = 0
        rows = np.empty((len(block) // len(column_slots) + 1, len(columns)))
        while at < len(block):
            at, count, index = _parse_rows(text, at, ord(separator), column_slots, rows, count, index)
            if at < len(block):
                end = block.find(b"\n", at) + 1 or len(block)
                if (row := parse_irregular(block[at:end].decode(), index)) is None:
                    return np.concatenate([*blocks, rows[:count]])
                if row:
                    rows = rows if count + 1 < len(rows) else np.concatenate([rows, rows])
                    rows[count] = [value if abs(value) < _MAX_MAGNITUDE else np.nan for value in row]
                    count += 1
                at = end
                index += 1
        rows.resize((count, len(columns)), refcheck=False)  # in place, which frees the unused rows
        blocks.append(rows)
        check_frame_count(sum(map(len, blocks)), bytes_a_number * len(columns))
    return np.concatenate(blocks)


def read_numbers(file: TextIO, width: int, first_line: int, row_name: str = "line") -> Array:
    """(rows, width) from lines of numbers with blanks between them."""

    def parse_irregular(line: str, index: int) -> list[float]:
        cells = line.strip("\0\x1a\n").replace(",", ".").split()
        place = f"{row_name} {first_line + index}"
        if 0 < len(cells) < width and not line.endswith("\n"):
            raise cut_off(f"{place}, its last, stops after {len(cells)} of {width} numbers")
        if cells and len(cells) != width:
            raise BadFileError(f"Its {place} holds {len(cells)} numbers where {width} belong. Export it again.")
        for cell in cells:
            if not is_number(cell):
                raise BadFileError(f"Its {place} holds {cell[:20]!r} where a number belongs. Export it again.")
        return list(map(float, cells))

    return read_rows(file, " ", range(width), parse_irregular, BYTES_A_NUMBER)


@kernel
def _parse_rows(
    text: Text, at: int, separator: int, column_slots: NDArray[np.int64], rows: Array, count: int, index: int
) -> tuple[int, int, int]:
    """Fills `rows` until a line is irregular, and returns the new `at`, `count` and `index`.

    Those are the position in the text, the number of rows filled and the line number. `column_slots` maps each column
    of the text to a column of `rows`, or to -1.
    """
    while count < len(rows):
        start = at
        column = 0
        any_number = False
        while True:
            if column < len(column_slots) and column_slots[column] >= 0:
                value, at = _parse_number(text, _skip_blanks(text, at, separator), separator)
                rows[count, column_slots[column]] = value
                any_number = any_number or not math.isnan(value)
                end = at
                at = _skip_blanks(text, at, separator)
                if separator == _SPACE and end < at < len(text) and text[at] != _NEWLINE:
                    at -= 1
            else:
                while at < len(text) and text[at] != separator and text[at] != _NEWLINE and text[at] != _QUOTE:
                    at += 1
            column += 1
            if at == len(text) or not (text[at] == separator or (separator == _SPACE and text[at] == _TAB)):
                break
            at += 1
        whole = column == len(column_slots) or (column > len(column_slots) and separator != _SPACE)
        if at == len(text) or text[at] != _NEWLINE or not (whole and any_number):
            return start, count, index
        at += 1
        count += 1
        index += 1
    return at, count, index


@inner
def _skip_blanks(text: Text, at: int, separator: int) -> int:
    while at < len(text) and (text[at] == _SPACE or (text[at] == _TAB and separator != _TAB)):
        at += 1
    return at


@inner
def _parse_number(text: Text, start: int, separator: int) -> tuple[float, int]:
    """The number that starts here and where it ends, or NaN and the start."""
    at = start + (start < len(text) and (text[start] == _MINUS or text[start] == _PLUS))
    digits = 0
    count = 0
    power = 0
    in_fraction = False
    while at < len(text):
        if _ZERO <= text[at] <= _ZERO + 9:
            fits = digits < 10**17
            digits = digits * 10 + (text[at] - _ZERO) if fits else digits
            count += 1
            power += int(not fits) - int(in_fraction)
        elif not in_fraction and (text[at] == _POINT or (text[at] == _COMMA and separator != _COMMA)):
            in_fraction = True
        else:
            break
        at += 1
    if count and at + 2 < len(text) and text[at] | 32 == _E:
        sign = -1 if text[at + 1] == _MINUS else 1
        exponent = 0
        first = at + 1 + (text[at + 1] == _MINUS or text[at + 1] == _PLUS)
        end = first
        while end < min(len(text), first + 3) and _ZERO <= text[end] <= _ZERO + 9:
            exponent = exponent * 10 + (text[end] - _ZERO)
            end += 1
        power += sign * exponent
        at = end if end > first else at
    value = digits / _POWERS[-power] if -len(_POWERS) < power <= 0 else digits * 10.0**power
    if not (count and value < _MAX_MAGNITUDE):
        return math.nan, start
    return -value if text[start] == _MINUS else value, at


def is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def write_numbers(file: BinaryIO, columns: Sequence[Array], separator: str = ",") -> None:
    """Writes arrays of the same length side by side, to six decimals. What is not finite is left empty."""
    for start in range(0, len(columns[0]), _ROWS_AT_ONCE):
        parts = [array[start : start + _ROWS_AT_ONCE] for array in columns]
        rows = np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float64)
        text = np.empty(rows.size * 22, np.uint8)
        file.write(text[: _format_rows(np.ascontiguousarray(rows), ord(separator), text)].data)


@kernel
def _format_rows(rows: Array, separator: int, text: Text) -> int:
    """Prints the rows into `text`, and returns its length."""
    at = 0
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            value = rows[row, column]
            if abs(value) < _MAX_MAGNITUDE:
                digits = int(abs(value) * 10**_DECIMALS + 0.5)
                decimals = _DECIMALS
                if value < 0 and digits:
                    text[at] = _MINUS
                    at += 1
                while decimals and digits % 10 == 0:
                    digits //= 10
                    decimals -= 1
                count = 1
                rest = digits // 10
                while rest or count <= decimals:
                    count += 1
                    rest //= 10
                at += count + (decimals > 0)
                place = at
                for written in range(count):
                    if decimals and written == decimals:
                        place -= 1
                        text[place] = _POINT
                    place -= 1
                    text[place] = _ZERO + digits % 10
                    digits //= 10
            text[at] = separator
            at += 1
        text[at - 1] = _NEWLINE
    return at
