"""File locks, so that runs that change the same library or folder take turns."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(lock_file: Path, resource: Path) -> Iterator[None]:
    """Wait for any other run that holds the lock on `resource`. It is reentrant, and released if the process dies."""
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file.resolve(), is_singleton=True)
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        logging.getLogger("kinemime").warning("Another run is writing %s. Waiting for it to finish.", resource)
        held = lock.acquire()
    with held:
        yield
