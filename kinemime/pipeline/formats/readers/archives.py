"""Opens NumPy archives, and never unpickles."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from kinemime.common.archive_errors import DAMAGED_ARCHIVE
from kinemime.common.errors import InputError
from kinemime.pipeline.formats.file_errors import PARSE_ERRORS, BadFileError

MAX_UNPACKED_BYTES = 1_000_000_000


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """Arrays are read when they are asked for, so a fault in one is reported from anywhere in the block."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise BadFileError("It unpacks to more than 1 GB. Split it into shorter takes.")
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except DAMAGED_ARCHIVE:
        raise BadFileError("It is damaged, cut off or not a NumPy .npz archive. Save it again.") from None
    except PARSE_ERRORS as error:
        cause = "it holds pickled objects, which are never read" if "pickle" in str(error) else str(error)[:100]
        raise BadFileError(f"Its arrays cannot be used: {cause}. Save plain arrays, a row for each frame.") from None
