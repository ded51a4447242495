"""Runs that change the same library or folder take turns."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(lock_file: Path, what: Path) -> Iterator[None]:
    """Waits for any other run that has `what`. A run that is killed lets go, and a thread may lock it again."""
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(lock_file.resolve(), is_singleton=True)
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        logging.getLogger("kinemime").warning("Another run is writing %s. Waiting for it to finish.", what)
        held = lock.acquire()
    with held:
        yield
