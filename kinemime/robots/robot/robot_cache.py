"""Where generated URDFs and slow measurements of robots are kept between runs."""

import hashlib
import zipfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kinemime.common.atomic_files import atomic_write
from kinemime.common.batch_geometry import unit_rows_or_zero
from kinemime.common.digests import file_digest, file_stamp
from kinemime.common.folders import default_cache_folder, writable_folder

Arrays = dict[str, NDArray]


@cache
def _folder() -> Path:
    return writable_folder(default_cache_folder() / "robots")


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


def digest_of_files(files: Sequence[Path]) -> bytes:
    """Of their paths and contents. Meshes take long to read, so that is done once while they are untouched."""

    def read() -> Arrays:
        return {"digest": np.array(digest(ascii([(file, file_digest(file)) for file in files]).encode()).encode())}

    stamps = [file_stamp(file) for file in files]
    return (read() if None in stamps else cached_arrays(digest(repr(stamps).encode()), read))["digest"].item()


def cached_file(name: str, content: bytes) -> Path:
    """A file with this name and content."""
    path = _folder() / digest(content) / name
    if not path.is_file() or path.read_bytes() != content:
        with atomic_write(path) as draft:
            draft.write_bytes(content)
    return path


def cached_stl(triangles: NDArray) -> Path:
    """A binary STL file of (faces, 3, 3) corners."""
    facets = np.zeros(len(triangles), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
    facets["corners"] = triangles
    facets["normal"] = unit_rows_or_zero(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))
    return cached_file("mesh.stl", bytes(80) + len(facets).to_bytes(4, "little") + facets.tobytes())


def cached_arrays(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` gave the last time that it ran for this key."""
    path = _folder() / f"{key}.npz"
    try:
        with np.load(path, allow_pickle=False) as stored:
            return dict(stored)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        arrays = compute()
    with atomic_write(path) as draft:
        np.savez(draft, allow_pickle=False, **arrays)
    return arrays
