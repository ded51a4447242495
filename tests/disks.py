"""A full disk, as near as a test can come to one without mounting it."""

from contextlib import contextmanager

import pytest


@contextmanager
def files_of_at_most(size):
    """Within the block, this process's writes stop part way and then fail once a file has `size` bytes."""
    resource = pytest.importorskip("resource", reason="Only Unix limits the size of files.")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
