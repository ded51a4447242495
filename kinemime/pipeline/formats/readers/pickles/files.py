"""Opens the files that pickles come in: bare, compressed by joblib, or in PyTorch's archive."""

import bz2
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from kinemime.common.archive_errors import DAMAGED_ARCHIVE
from kinemime.common.errors import InputError
from kinemime.pipeline.formats.file_errors import PARSE_ERRORS, BadFileError
from kinemime.pipeline.formats.readers.pickles.interpreter import Interpreter
from kinemime.pipeline.formats.readers.pickles.limits import MAX_BYTES, Budget
from kinemime.pipeline.formats.readers.pickles.recipes import built

_LZMA = partial(lzma.LZMADecompressor, memlimit=MAX_BYTES)
# By the bytes that a file starts with.
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x78": zlib.decompressobj,
    b"\x1f\x8b": partial(zlib.decompressobj, 31),
    b"BZ": bz2.BZ2Decompressor,
    b"\xfd7zXZ": _LZMA,
    b"\x5d\x00": _LZMA,
}
_LZ4 = b"\x04\x22\x4d\x18"


def read_pickle_file(path: Path) -> Any:
    Budget().spend(path.stat().st_size)
    return unpickle(path.read_bytes())


def unpickle(data: bytes) -> Any:
    """The dicts, lists, arrays and scalars in it. Keys become text, tuples and sets lists, and tensors arrays."""
    try:
        if data.startswith(b"PK"):
            return built(_torch_archive(data), Budget())
        return built(Interpreter(_decompressed(data), Budget()).load(), Budget())
    except InputError:
        raise
    except (*PARSE_ERRORS, *DAMAGED_ARCHIVE, lzma.LZMAError):
        raise BadFileError("It is damaged, cut off or not a pickle of arrays. Copy or save it again.") from None


def _decompressed(data: bytes) -> bytes:
    if data.startswith(_LZ4):
        raise BadFileError("It is compressed with LZ4, which is not read. Save it again without compression.")
    for start, decompressor in _DECOMPRESSORS.items():
        if data.startswith(start):
            unpacked = decompressor().decompress(data, MAX_BYTES + 1)
            Budget().spend(len(unpacked))
            return unpacked
    return data


def _torch_archive(data: bytes) -> Any:
    """A zip of one folder, with the pickle and a file for each storage."""
    budget = Budget()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}

        def read(name: str) -> bytes:
            member = members[name]
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("zipfile unpacks other kinds without a limit")
            budget.spend(member.file_size)
            with archive.open(member) as file:
                return file.read(member.file_size)

        interpreter = Interpreter(read("data.pkl"), budget)
        value = interpreter.load()
        byte_order = ">" if "byteorder" in members and read("byteorder") == b"big" else "<"
        for key, storage in interpreter.storages.items():
            storage.data = read(f"data/{key}")
            storage.byte_order = byte_order
    return value
