"""An append-only table whose rows reach its file at once, so that a recording survives a crash."""

import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from kinemime.common.geometry import Array
from kinemime.pipeline.formats.text.numbers import write_numbers
from kinemime.pipeline.formats.text.tables import header_line


class GrowingTable:
    """Never replaces a file. When the disk is full, `append` raises OSError and the file keeps its whole rows."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path = path
        self._file = path.open("xb", buffering=0)
        try:
            self._write(header_line(names))
        except OSError:
            self._file.close()
            path.unlink()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def append(self, columns: Sequence[Array]) -> None:
        """Appends rows. The arrays have the same length, and are written side by side."""
        text = io.BytesIO()
        write_numbers(text, columns)
        self._write(text.getvalue())

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                os.fsync(self._file.fileno())

    def _write(self, lines: bytes) -> None:
        start = self._file.tell()
        try:
            while (written := self._file.tell() - start) < len(lines):
                self._file.write(lines[written:])
        except OSError as error:
            whole = lines.rfind(b"\n", 0, self._file.tell() - start) + 1
            self._file.truncate(self._file.seek(start + whole))
            raise OSError(error.errno, error.strerror, str(self.path)) from None
