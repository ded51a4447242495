"""The one decorator for compiled code."""

import itertools
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from kinemime.common.kernel_cache import KernelCache
from kinemime.common.kernel_compiler import InnerCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INNER_OPTIONS = _OPTIONS | {"pipeline_class": InnerCompiler}


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk and release the GIL. Division by zero gives inf or NaN, as in NumPy."""
    dispatcher: Any = numba.njit(**_OPTIONS, nogil=True, pipeline_class=KernelCompiler)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """A function that only kernels call. It compiles faster, having no Python entry; from Python it runs uncompiled."""
    return cast(Function, numba.extending.register_jitable(**_INNER_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """An `inner` function copied into each caller, for the hottest loops: passing an array is dear."""
    return cast(Function, numba.extending.register_jitable(**_INNER_OPTIONS, forceinline=True, _nrt=False)(function))


def counting_compilations(report: Callable[[int], None]) -> AbstractContextManager[Any]:
    """While it is entered, `report` is told how many functions have been compiled. A cached kernel does not count."""
    counts = itertools.count(1)

    class Counter(event.Listener):
        def on_start(self, _: Any) -> None:
            pass

        def on_end(self, _: Any) -> None:
            report(next(counts))

    return cast(AbstractContextManager[Any], event.install_listener("numba:compile", Counter()))
