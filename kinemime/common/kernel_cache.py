"""Keeps compiled kernels on disk. It replaces numba's own cache, through numba's private methods.

numba's cache watches only a kernel's own file, fails where it cannot write, and unpickles whatever it finds.
"""

import hashlib
import logging
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from kinemime.common.folders import can_write, default_cache_folder, is_trusted, substitute_folder
from kinemime.common.source_digest import source_digest
from kinemime.common.stored_kernel import StoredKernel

_PACKAGE = Path(__file__).parents[1]


class KernelCache(NullCache):
    """A file for each kernel, signature and machine: a checksum of its key and code, and then the code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._sources = source_digest(Path(function.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first load its whole compiler, and SciPy with it. Cached code needs only the runtime.
        rtsys.initialize(target_context)
        name = self._file_name(sig, target_context.codegen())
        for folder in _folders():
            checksum, _, code = _trusted_content(folder / name).partition(b"\n")
            if checksum == self._checksum(name, code):
                stored = pickle.loads(code)
                if stored.signature.args == tuple(sig):
                    return stored.loaded(target_context)
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals:  # addresses that hold in this process only
            return
        name = self._file_name(sig, cres.codegen)
        code = dumps(StoredKernel.of(cres))
        for folder in _folders():
            with suppress(OSError):  # a full disk only costs the next run a compile
                if can_write(folder) and is_trusted(folder.stat()):
                    _replace(folder / name, self._checksum(name, code) + b"\n" + code)
                    return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        captured = dumps([cell.cell_contents for cell in self._function.__closure__ or ()])
        variant = self._function.__module__, self._function.__qualname__, str(signature), captured
        machine = codegen.magic_tuple(), sys.implementation.cache_tag, numba.__version__
        return f"{self._function.__name__}-{hashlib.sha256(repr((variant, machine)).encode()).hexdigest()[:16]}.kernel"

    def _checksum(self, name: str, code: bytes) -> bytes:
        key = f"{name} {self._function.__code__.co_firstlineno} {self._sources}"
        return hashlib.sha256(key.encode() + code).hexdigest().encode()


def _folders() -> Iterator[Path]:
    """Where kernels may be, best first. A folder that cannot be written is still read."""
    named = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    yield Path(named).absolute() / "kinemime" if named else _PACKAGE / "__pycache__" / "kernels"
    install = hashlib.sha256(os.fsencode(_PACKAGE)).hexdigest()[:8]
    user_folder = default_cache_folder() / f"kernels-{install}"
    yield user_folder
    with suppress(OSError):
        yield substitute_folder(user_folder)


def _trusted_content(path: Path) -> bytes:
    """Empty if it is missing, or if another user could have written it: unpickling runs code."""
    with suppress(OSError):
        if is_trusted(path.parent.stat()):
            with path.open("rb") as file:
                return file.read() if is_trusted(os.fstat(file.fileno())) else b""
    return b""


def _replace(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.touch(mode=0o644)
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@cache
def _announce_compiling() -> None:
    logging.getLogger("kinemime").info("Compiling for this machine. This happens once, and can take a minute.")
