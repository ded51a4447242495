"""The tree of records in an FBX file, binary or text."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from kinemime.pipeline.formats.file_errors import BadFileError, cut_off

_MAGIC = b"Kaydara FBX Binary"
_SCALARS = {ord(code): struct.Struct("<" + kind) for code, kind in zip("YCBIFDL", "hccifdq", strict=True)}
_ARRAYS = {
    ord(code): np.dtype(kind) for code, kind in zip("fdlibc", ("<f4", "<f8", "<i8", "<i4", "u1", "u1"), strict=True)
}
_UNUSED = {"Geometry", "Video", "Deformer", "Vertices", "PolygonVertexIndex", "Normals", "UV", "Edges", "Content"}
MAX_UNPACKED_BYTES = 500_000_000  # of all the arrays together
_MAX_DEPTH = 100
_TOKEN = re.compile(
    r';[^\r\n]*|"(?P<text>[^"]*)"|\*\d+\s*\{\s*a:(?P<array>[^{}]*+)\}|(?P<name>[A-Za-z][\w|-]{0,99}+):|(?P<brace>[{}])'
    r"|(?P<number>[-+.\d][^\s,{}]*)|(?P<word>\w+)"
)


@dataclass(eq=False)
class FbxRecord:
    name: str
    values: list[Any] = field(default_factory=list)
    children: list["FbxRecord"] = field(default_factory=list)

    def all(self, *names: str) -> Iterator["FbxRecord"]:
        return (child for child in self.children if child.name in names)

    def first(self, *names: str) -> "FbxRecord":
        """An empty record if there is none."""
        return next(self.all(*names), FbxRecord(names[0]))


class _PendingArray(NamedTuple):
    """An array that is unpacked into `values[place]` once the total size is known to be within the limit."""

    values: list[Any]
    place: int
    raw: memoryview
    compressed: bool
    kind: np.dtype
    size: int


def read_records(data: bytes) -> FbxRecord:
    if not data.startswith(_MAGIC):
        return _text_records(data.decode(errors="replace"))
    (version,) = struct.unpack_from("<I", data, 23)
    head = struct.Struct("<QQQB" if version >= 7500 else "<IIIB")
    arrays: list[_PendingArray] = []
    records = _binary_records(data, head, 27, len(data) + 1, arrays)
    if sum(each.size for each in arrays) > MAX_UNPACKED_BYTES:
        raise BadFileError("Its animation unpacks to more than 500 MB. Export a shorter range.")
    for each in arrays:
        raw = zlib.decompressobj().decompress(each.raw, each.size + 1) if each.compressed else each.raw
        each.values[each.place] = np.frombuffer(raw, each.kind, each.size // each.kind.itemsize)
    return FbxRecord("", children=records)


def _binary_records(
    data: bytes, head: struct.Struct, at: int, stop: int, arrays: list[_PendingArray]
) -> list[FbxRecord]:
    records = []
    while at < stop:
        end, count, _, name_size = head.unpack_from(data, at)
        if not end:
            break
        if not at < end <= len(data):
            raise cut_off(f"it promises at least {end} bytes and holds {len(data)}")
        at += head.size + name_size
        record = FbxRecord(data[at - name_size : at].decode(errors="replace"))
        if record.name not in _UNUSED:
            for _ in range(count):
                value, at = _binary_value(data, at, record.values, arrays)
                record.values.append(value)
            record.children = _binary_records(data, head, at, end, arrays)
            records.append(record)
        at = end
    return records


def _binary_value(data: bytes, at: int, values: list[Any], arrays: list[_PendingArray]) -> tuple[Any, int]:
    code = data[at]
    at += 1
    if scalar := _SCALARS.get(code):
        (value,) = scalar.unpack_from(data, at)
        return value.decode("latin-1") if isinstance(value, bytes) else value, at + scalar.size
    if code in b"SR":
        end = at + 4 + struct.unpack_from("<I", data, at)[0]
        # Binary files spell `Model::Hips` backwards.
        return "::".join(data[at + 4 : end].decode(errors="replace").split("\0\1")[::-1]), end
    count, packed, size = struct.unpack_from("<III", data, at)
    kind = _ARRAYS[code]
    end = at + 12 + size
    arrays.append(
        _PendingArray(values, len(values), memoryview(data)[at + 12 : end], bool(packed), kind, count * kind.itemsize)
    )
    return None, end


def _text_records(text: str) -> FbxRecord:
    record = FbxRecord("")
    open_records = [record]
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        value = token[token.lastgroup or 0]
        if kind == "name":
            record = FbxRecord(value)
            open_records[-1].children.append(record)
        elif kind == "brace":
            open_records = [*open_records, record] if value == "{" else open_records[:-1]
            if len(open_records) > _MAX_DEPTH:
                raise ValueError("nested too deeply")
        elif kind == "array" and open_records[-1].name != "Geometry" and record.name.startswith("Key"):
            record.values.append(np.array(value.replace(",", " ").split(), float))
        elif kind == "number":
            record.values.append(int(value) if value.lstrip("-").isdigit() else float(value.partition("#")[0]))
        elif kind in ("text", "word"):
            record.values.append(value)
    if len(open_records) > 1:
        raise cut_off(f"it ends inside its {open_records[1].name}")
    return open_records[0]
