"""The one decorator for compiled code."""

import hashlib
import logging
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (kinemime[\w.]*) import", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk and release the GIL. Division by zero gives inf or NaN, as in NumPy."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _ImportAwareCache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """A function that only kernels call. It compiles faster, having no Python entry; from Python it runs uncompiled."""
    return cast(Function, numba.extending.register_jitable(error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """An `inner` function copied into each caller, for the hottest loops: passing an array is dear."""
    return cast(Function, numba.extending.register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function))


class _ImportAwareCache(FunctionCache):
    """numba watches only a kernel's own file, so it would run stale code after a change to a module that it imports."""

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return *super()._index_key(sig, codegen), _digest(Path(self._py_func.__code__.co_filename))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first load its whole compiler, and SciPy with it. Cached code needs only the runtime.
        rtsys.initialize(target_context)
        if (compiled := self._load_overload(sig, target_context)) is None:
            _announce_compiling()
        return compiled


@cache
def _announce_compiling() -> None:
    logging.getLogger("kinemime").info("Compiling for this machine. This happens once, and can take a minute.")


@cache
def _digest(path: Path) -> str:
    source = path.read_bytes()
    imported = (_ROOT / (name.decode().replace(".", "/") + ".py") for name in _OWN_IMPORT.findall(source))
    return hashlib.sha256(source + "".join(_digest(file) for file in imported if file.exists()).encode()).hexdigest()
