"""Opens files of arrays: NumPy's, and pickles. Objects in them are read as data, and never run."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.archive_errors import DAMAGED_ARCHIVE
from kinemime.common.errors import InputError
from kinemime.pipeline.formats.file_errors import PARSE_ERRORS, BadFileError, cut_off
from kinemime.pipeline.formats.readers.pickles.files import read_pickle_file, unpickle
from kinemime.pipeline.formats.readers.pickles.recipes import element_count
from kinemime.pipeline.formats.size_limits import check_file_size

MAX_UNPACKED_BYTES = 1_000_000_000
_COPIES_OF_FILE = 3  # in memory, while an `.npy` is converted


class _Archive(Mapping[str, Any]):
    """The arrays of an `.npz`, each read when it is asked for."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}

    def __getitem__(self, name: str) -> Any:
        with self._archive.open(member := self._members[name]) as file:
            return _npy_contents(file.read(member.file_size))

    def __contains__(self, name: object) -> bool:
        return name in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, Any]]:
    """An `.npz`. Arrays are read when they are asked for, so a fault in one is reported from anywhere in the block."""
    with _faults_reported(".npz archive"), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise BadFileError("It unpacks to more than 1 GB. Split it into shorter takes.")
        yield _Archive(archive)


@contextmanager
def open_contents(path: Path) -> Iterator[Any]:
    """Whatever an `.npz`, an `.npy` or a pickle holds: an array, or mappings and lists of them."""
    match path.suffix.lower():
        case ".npz":
            with open_arrays(path) as arrays:
                yield arrays
        case ".npy":
            check_file_size(path, _COPIES_OF_FILE)
            with _faults_reported(".npy file"):
                yield _npy_contents(path.read_bytes())
        case _:
            with _faults_reported("pickle"):
                yield read_pickle_file(path)


def _npy_contents(data: bytes) -> Any:
    file = io.BytesIO(data)
    try:
        is_short = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_short else np.lib.format.read_array_header_2_0
        shape, fortran_order, dtype = read_header(file)
    except ValueError:
        raise EOFError from None
    if dtype.hasobject:
        return unpickle(file.read())
    promised = file.tell() + element_count(shape) * max(dtype.itemsize, 1)
    if promised > len(data):
        raise cut_off(f"it promises {promised} bytes and holds {len(data)}")
    return np.ndarray(shape, dtype, data, file.tell(), order="F" if fortran_order else "C")


@contextmanager
def _faults_reported(kind: str) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except DAMAGED_ARCHIVE:
        raise BadFileError(f"It is damaged, cut off or not a NumPy {kind}. Save it again.") from None
    except PARSE_ERRORS as error:
        cause = str(error)[:100]
        raise BadFileError(f"Its arrays cannot be used: {cause}. Save plain arrays, a row for each frame.") from None
