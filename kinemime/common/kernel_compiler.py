"""Compiles kernels in about half of numba's usual time, through numba's private methods.

numba optimizes every function and makes machine code of it, and does both again in each of its callers.
Here that is done once, for the kernel, with all that it calls.
"""

import copy
import gc
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _KernelCode(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """A light pass over each definition is enough, since the whole kernel gets the full one."""
        ll_module.data_layout = self._codegen._data_layout
        for function in ll_module.functions:
            if not function.is_declaration:
                passes, builder = self._codegen._function_pass_manager(opt=1)
                passes.run(function, builder)


class _InnerCode(_KernelCode):
    """LLVM code that is only ever linked into a caller's, so it has no address, and no Python objects to refer to."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class KernelCompiler(Compiler):
    code_class = _KernelCode

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.typingctx = _remembering_operators(self.state.typingctx)
        self.state.library = self.code_class(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # it would search the compiler's many small objects over and over
        try:
            return super().compile_extra(func)
        finally:
            if was_collecting:
                gc.enable()

    # A large frame leaves room for the calls below it. Else Python maps and unmaps its stack as the compiler recurses.
    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=2**15)


class InnerCompiler(KernelCompiler):
    code_class = _InnerCode


@cache
def _remembering_operators(context: Any) -> Any:
    """A typing context that works out the type of `a + b` or `a[i]` once for each kind of operands."""
    remembered = cache(lambda function, arguments: context.resolve_function_type(function, arguments, {}))

    def resolve(function: Any, arguments: Any, keywords: Any) -> Any:
        module = getattr(getattr(function, "typing_key", function), "__module__", None)
        if module in ("_operator", "builtins", "math") and not keywords:
            return remembered(function, tuple(arguments))
        return context.resolve_function_type(function, arguments, keywords)

    remembering = copy.copy(context)
    remembering.resolve_function_type = resolve
    return remembering
