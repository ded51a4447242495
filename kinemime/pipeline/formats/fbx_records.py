"""The tree of records in an FBX file, binary or text."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kinemime.pipeline.formats.reading import BadFileError, cut_off

_MAGIC = b"Kaydara FBX Binary"
_SCALARS = {ord(code): struct.Struct("<" + kind) for code, kind in zip("YCBIFDL", "hccifdq", strict=True)}
_ARRAYS = {
    ord(code): np.dtype(kind) for code, kind in zip("fdlibc", ("<f4", "<f8", "<i8", "<i4", "u1", "u1"), strict=True)
}
_UNUSED = {"Geometry", "Video", "Deformer", "Vertices", "PolygonVertexIndex", "Normals", "UV", "Edges", "Content"}
_LONGEST_ARRAY = 1 << 26
_TOKEN = re.compile(
    r';[^\r\n]*|"(?P<text>[^"]*)"|\*\d+\s*\{\s*a:(?P<array>[^}]*)\}|(?P<name>[A-Za-z][\w|-]*):|(?P<brace>[{}])'
    r"|(?P<number>[-+.\d][^\s,{}]*)|(?P<word>\w+)"
)


@dataclass(eq=False)
class Record:
    name: str
    values: list[Any] = field(default_factory=list)
    children: list["Record"] = field(default_factory=list)

    def all(self, *names: str) -> Iterator["Record"]:
        return (child for child in self.children if child.name in names)

    def first(self, *names: str) -> "Record":
        """An empty record if there is none."""
        return next(self.all(*names), Record(names[0]))


def read_records(data: bytes) -> Record:
    if not data.startswith(_MAGIC):
        return _text_records(data.decode(errors="replace"))
    (version,) = struct.unpack_from("<I", data, 23)
    head = struct.Struct("<QQQB" if version >= 7500 else "<IIIB")
    return Record("", children=_binary_records(data, head, 27, len(data) + 1))


def _binary_records(data: bytes, head: struct.Struct, at: int, stop: int) -> list[Record]:
    records = []
    while at < stop:
        end, count, _, name_size = head.unpack_from(data, at)
        if not end:
            break
        if not at < end <= len(data):
            raise cut_off(f"it promises at least {end} bytes and holds {len(data)}")
        at += head.size + name_size
        record = Record(data[at - name_size : at].decode(errors="replace"))
        if record.name not in _UNUSED:
            for _ in range(count):
                value, at = _binary_value(data, at)
                record.values.append(value)
            record.children = _binary_records(data, head, at, end)
            records.append(record)
        at = end
    return records


def _binary_value(data: bytes, at: int) -> tuple[Any, int]:
    code, at = data[at], at + 1
    if scalar := _SCALARS.get(code):
        (value,) = scalar.unpack_from(data, at)
        return value.decode("latin-1") if isinstance(value, bytes) else value, at + scalar.size
    if code in b"SR":
        end = at + 4 + struct.unpack_from("<I", data, at)[0]
        # Binary files spell `Model::Hips` backwards.
        return "::".join(data[at + 4 : end].decode(errors="replace").split("\0\1")[::-1]), end
    count, packed, size = struct.unpack_from("<III", data, at)
    if count > _LONGEST_ARRAY:
        raise BadFileError(f"It holds an array of {count} numbers, which is too many. Export a shorter range.")
    raw, kind = data[at + 12 : at + 12 + size], _ARRAYS[code]
    raw = zlib.decompressobj().decompress(raw, count * kind.itemsize + 1) if packed else raw
    return np.frombuffer(raw, kind, count), at + 12 + size


def _text_records(text: str) -> Record:
    opened = [record := Record("")]
    for token in _TOKEN.finditer(text):
        kind, value = token.lastgroup, token[token.lastgroup or 0]
        if kind == "name":
            opened[-1].children.append(record := Record(value))
        elif kind == "brace":
            opened = [*opened, record] if value == "{" else opened[:-1]
        elif kind == "array" and opened[-1].name != "Geometry" and record.name.startswith("Key"):
            record.values.append(np.array(value.replace(",", " ").split(), float))
        elif kind == "number":
            record.values.append(int(value) if value.lstrip("-").isdigit() else float(value.partition("#")[0]))
        elif kind in ("text", "word"):
            record.values.append(value)
    if len(opened) > 1:
        raise cut_off(f"it ends inside its {opened[1].name}")
    return opened[0]
