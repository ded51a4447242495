"""Backs up a file that is about to be replaced and cannot be regenerated."""

import itertools
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kinemime.common.atomic_files import atomic_write
from kinemime.common.digests import file_digest


@contextmanager
def write_with_backup(path: Path) -> Iterator[Path]:
    """As `atomic_write`, but different content at `path` is moved to a backup first."""
    with atomic_write(path) as draft:
        yield draft
        flush_to_disk(draft)
        if would_lose_content(path, draft):
            move_to_backup(path)


def would_lose_content(path: Path, draft: Path) -> bool:
    """Whether replacing `path` by `draft` would destroy something."""
    return path.is_file() and path.stat().st_size > 0 and file_digest(path) != file_digest(draft)


def flush_to_disk(draft: Path) -> None:
    """A full disk or a power cut may show only now, which must be before the earlier file goes."""
    with draft.open("r+b") as file:
        os.fsync(file.fileno())


def move_to_backup(path: Path, like: Path | None = None) -> None:
    """Rename the file to the first free one of NAME.old, NAME.2.old and so on. `like` may give another NAME.

    Nothing is copied, so a full disk cannot truncate the backup.
    """
    like = like or path
    like.parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        backup = like.with_name(f"{like.name}.old" if number == 1 else f"{like.name}.{number}.old")
        with suppress(FileExistsError):
            backup.touch(exist_ok=False)  # which claims the name against other runs
            break
        if backup.is_file() and file_digest(backup) == file_digest(path):
            break
    path.replace(backup)
    logging.getLogger("kinemime").warning("The earlier %s is kept as %s.", path, backup)
