"""Atomic writes: a file appears complete or not at all."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DRAFT_PREFIX = ".kinemime-draft-"


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A draft path with the same name, which replaces `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _errors_naming(path):
        drafts = Path(tempfile.mkdtemp(prefix=DRAFT_PREFIX, dir=path.parent))
        try:
            yield drafts / path.name
            (drafts / path.name).replace(path)
        finally:
            shutil.rmtree(drafts)


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """The user never sees a draft, so what goes wrong with one is said of the file that they asked for."""
    try:
        yield
    except OSError as error:
        if DRAFT_PREFIX not in str(error.filename):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None
