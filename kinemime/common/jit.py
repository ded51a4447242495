"""The one decorator for compiled code."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from kinemime.common.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk and release the GIL. Division by zero gives inf or NaN, as in NumPy."""
    dispatcher: Any = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = KernelCache(function)
    return cast(Function, dispatcher)


def inner(function: Function) -> Function:
    """A function that only kernels call. It compiles faster, having no Python entry; from Python it runs uncompiled."""
    return cast(Function, numba.extending.register_jitable(error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """An `inner` function copied into each caller, for the hottest loops: passing an array is dear."""
    return cast(Function, numba.extending.register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function))
