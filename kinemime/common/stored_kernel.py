"""What is kept of a compiled kernel, and how it is loaded again, through numba's private methods.

numba would also parse the kernel's LLVM code, and import the module of every function that went into it.
"""

from typing import Any, NamedTuple, Self

import llvmlite.binding as llvm
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CR_FIELDS, CompileResult


class StoredKernel(NamedTuple):
    machine_code: bytes
    bitcode: bytes  # for compiling another kernel that calls this one
    fndesc: Any
    environment: Any
    signature: Any

    @classmethod
    def of(cls, compiled: CompileResult) -> Self:
        (_, _, (machine_code, bitcode)), fndesc, environment, signature, *_ = compiled._reduce()
        return cls(machine_code, bitcode, fndesc, environment, signature)

    def loaded(self, context: Any) -> CompileResult:
        library = _LoadedCode(context.codegen(), self)
        known = {
            "target_context": context,
            "typing_context": context.typing_context,
            "library": library,
            "entry_point": context.get_executable(library, self.fndesc, self.environment),
            "fndesc": self.fndesc,
            "environment": self.environment,
            "signature": self.signature,
            "objectmode": False,
        }
        return CompileResult(**dict.fromkeys(CR_FIELDS) | known)


class _LoadedCode(JITCodeLibrary):
    def __init__(self, codegen: Any, stored: StoredKernel) -> None:
        super().__init__(codegen, stored.fndesc.qualname)
        self._bitcode = stored.bitcode
        self.enable_object_caching()
        self._set_compiled_object(stored.machine_code)
        self._finalize_final_module()

    def get_pointer_to_function(self, name: str) -> int:
        return int(self._codegen._engine.get_function_address(name))

    def _get_module_for_linking(self) -> Any:
        return llvm.parse_bitcode(self._bitcode)
