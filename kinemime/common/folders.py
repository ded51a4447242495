"""Where caches and logs go, also when the home or the install is read-only."""

import hashlib
import os
import stat
import sys
import tempfile
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

_NO_HOME = Path("~")  # never written: see `can_write`


def default_cache_folder() -> Path:
    from platformdirs import user_cache_path

    try:
        return user_cache_path("kinemime")
    except RuntimeError:  # the user has no home
        return _NO_HOME / "cache"


def default_log_folder() -> Path:
    from platformdirs import user_log_path

    try:
        return user_log_path("kinemime", appauthor=False)
    except RuntimeError:
        return _NO_HOME / "log"


def writable_folder(preferred: Path) -> Path:
    """`preferred` if it can be written, or else its substitute. Raises OSError if neither can."""
    folder = preferred if can_write(preferred) else substitute_folder(preferred)
    folder.mkdir(exist_ok=True)
    return folder


def substitute_folder(preferred: Path) -> Path:
    """What stands in for `preferred`, in this user's own part of the temporary folder."""
    return _own_temporary_folder() / f"{preferred.name}-{hashlib.sha256(os.fsencode(preferred)).hexdigest()[:8]}"


def existing_or_writable_file(preferred: Path) -> Path:
    """`preferred` if it exists, as in a read-only container image, or else a place where it can be written."""
    return preferred if os.access(preferred, os.R_OK) else writable_folder(preferred.parent) / preferred.name


def can_write(folder: Path) -> bool:
    """Makes the folder if it is missing."""
    if not folder.is_absolute():  # under "~", for a user who has no home
        return False
    # Not tempfile: on Windows it tries other names almost for ever in a folder that it may not write.
    probe = folder / f".{uuid.uuid4().hex}"
    try:
        folder.mkdir(mode=0o755, parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
    except OSError:
        return False
    return True


def is_trusted(status: os.stat_result) -> bool:
    """Whether nobody but this user or root can have written a file or folder."""
    if sys.platform == "win32":  # there the home and the temporary folder are the user's own, and have no such bits
        return True
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _own_temporary_folder() -> Path:
    """The same one on every run, unless another user has taken its name."""
    user = "" if sys.platform == "win32" else f"-{os.geteuid()}"
    folder = Path(tempfile.gettempdir()) / f"kinemime{user}"
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        if not folder.is_symlink() and is_trusted(folder.lstat()) and can_write(folder):
            return folder
    return _folder_for_this_run()


@cache
def _folder_for_this_run() -> Path:
    return Path(tempfile.mkdtemp(prefix="kinemime-"))
