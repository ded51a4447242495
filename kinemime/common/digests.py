"""SHA-256 digests of file contents. Sizes and dates cannot identify a file, since copies and archives keep them."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

_SETTLED_SECONDS = 2.0  # the coarsest step of a file system's clock


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def file_digest(path: Path) -> str:
    """A process reads an untouched file only once, so that a batch does not read its robot again for each take."""
    stamp = file_stamp(path)
    return _read_once(path, stamp) if stamp else _read(path)


def file_stamp(path: Path) -> str | None:
    """Changes when the file is written or replaced. None while it is so new that another write might not show."""
    status = path.stat()
    if time.time() - max(status.st_ctime, status.st_mtime) < _SETTLED_SECONDS:
        return None
    return ascii((str(path.absolute()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(4096)
def _read_once(path: Path, _stamp: str) -> str:
    return _read(path)


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
