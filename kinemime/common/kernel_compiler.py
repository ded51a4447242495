"""Compiles kernels in fewer steps than numba's own pipeline, through numba's private methods.

numba optimizes every function and makes machine code of it, and does both again in each of its callers.
Here that is done once, for the kernel, with all that it calls.
"""

import gc
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _InnerCode(JITCodeLibrary):
    """LLVM code that is only ever linked into a caller's, so it has no address, and no Python objects to refer to."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class KernelCompiler(Compiler):
    code_class: type[JITCodeLibrary] = JITCodeLibrary

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.library = self.code_class(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # it would search the compiler's many small objects over and over
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()


class InnerCompiler(KernelCompiler):
    code_class = _InnerCode
