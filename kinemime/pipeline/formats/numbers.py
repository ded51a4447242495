"""Rows of numbers, from text and to text."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from kinemime.motion.compiled import kernel
from kinemime.motion.geometry import Array
from kinemime.pipeline.formats.reading import BadFileError, cut_off

_ROWS_AT_ONCE = 4096
_DECIMALS = 6
_LARGEST = 1e12


def read_numbers(lines: Iterable[str], width: int, first_line: int, row_name: str = "line") -> Array:
    """(rows, width) from lines of numbers with spaces between them."""
    blocks, lines = [np.empty((0, width))], iter(lines)
    while block := list(islice(lines, _ROWS_AT_ONCE)):
        if rows := [line.replace(",", ".") for line in block if line.strip(" \t\n\0\x1a")]:
            try:
                blocks.append(np.loadtxt(rows, ndmin=2).reshape(len(rows), width))
            except ValueError:
                raise _fault(block, width, first_line, row_name, at_end=not any(map(str.strip, lines))) from None
        first_line += len(block)
    values = np.concatenate(blocks)
    values[~(np.abs(values) < _LARGEST)] = np.nan
    return values


def _fault(lines: list[str], width: int, first_line: int, row_name: str, at_end: bool) -> BadFileError:
    for index, line in enumerate(lines):
        cells, number = line.replace(",", ".").split(), f"{row_name} {first_line + index}"
        if 0 < len(cells) <= width and at_end and not "".join(lines[index + 1 :]).strip():
            return cut_off(f"{number}, its last, stops after {len(cells)} of {width} numbers")
        if cells and len(cells) != width:
            return BadFileError(f"Its {number} holds {len(cells)} numbers where {width} belong. Export it again.")
        for cell in cells:
            if not is_number(cell):
                return BadFileError(f"Its {number} holds {cell[:20]!r} where a number belongs. Correct it.")
    return BadFileError(f"The numbers from {row_name} {first_line} on cannot be read. Export it again.")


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
        file.write(text[: _spell(np.ascontiguousarray(rows), ord(separator), text)].data)


@kernel
def _spell(rows: Array, separator: int, text: NDArray[np.uint8]) -> int:
    """Ten times as fast as `numpy.savetxt`, which would take longer than the rest of a conversion."""
    at = 0
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            value = rows[row, column]
            if abs(value) < _LARGEST:
                digits, decimals = int(abs(value) * 10**_DECIMALS + 0.5), _DECIMALS
                if value < 0 and digits:
                    text[at] = 45  # minus
                    at += 1
                while decimals and digits % 10 == 0:
                    digits, decimals = digits // 10, decimals - 1
                count, power = 1, 10
                while power <= digits or count <= decimals:
                    count, power = count + 1, power * 10
                at += count + (decimals > 0)
                place = at
                for written in range(count):
                    if decimals and written == decimals:
                        place -= 1
                        text[place] = 46  # point
                    place -= 1
                    text[place] = 48 + digits % 10
                    digits //= 10
            text[at] = separator
            at += 1
        text[at - 1] = 10  # new line
    return at
