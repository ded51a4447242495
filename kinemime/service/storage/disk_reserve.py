"""Room on the disk that the store keeps for its database, since even a deletion has to write before it frees any."""

import os
from contextlib import suppress
from pathlib import Path

RESERVE_BYTES = 4_000_000


class DiskReserve:
    def __init__(self, path: Path) -> None:
        self._path = path

    @property
    def size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0

    def fill(self) -> None:
        """As far as the disk lets it. The bytes are random, since a file system may store zeros in no room."""
        with suppress(OSError), self._path.open("ab", buffering=0) as file:
            file.write(os.urandom(max(RESERVE_BYTES - self.size, 0)))

    def free(self) -> None:
        self._path.unlink(missing_ok=True)
