"""Steps through a pickle's opcodes, and makes only plain containers and recipes for arrays."""

import codecs
import io
import pickletools
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.readers.pickles.limits import Budget, check_depth
from kinemime.pipeline.formats.readers.pickles.recipes import (
    STORAGE_TYPES,
    Dtype,
    NumpyArray,
    Storage,
    Tensor,
    element_count,
)

_OPCODES = {opcode.code.encode("latin-1"): opcode for opcode in pickletools.opcodes}
_LITERALS = {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT"}
_LITERALS |= {"BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES", "BINBYTES8"}
_LITERALS |= {"STRING", "UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TORCH_MAGIC = 0x1950A86A20F9469CFC6C  # the first pickle in a file of PyTorch before 1.6
_MAX_INTEGER_BITS = 128
_MAX_NAME = 200  # characters
_KNOWN_NAMES = {
    *("numpy.ndarray", "numpy.dtype", "numpy.core.multiarray._reconstruct", "numpy.core.multiarray.scalar"),
    *("numpy.core.numeric._frombuffer", "joblib.numpy_pickle.NumpyArrayWrapper"),
    *("_codecs.encode", "copyreg._reconstructor"),
    *("collections.OrderedDict", "collections.defaultdict", "torch.Size", "torch.storage._load_from_bytes"),
    *("torch._utils._rebuild_tensor_v2", "torch._utils._rebuild_parameter"),
    *(f"builtins.{name}" for name in ("dict", "list", "set", "frozenset", "bytes", "bytearray", "object")),
    *(f"torch.{kind}Storage" for kind in STORAGE_TYPES),
}
# Settings and body models are often saved beside the poses. They are left out, and the rest is read.
_LEFT_OUT = (
    *("argparse.Namespace", "pathlib.PosixPath", "pathlib.WindowsPath", "datetime.", "torch.device"),
    *("scipy.sparse.", "chumpy.", "omegaconf."),
)
_SPELLINGS = {"numpy._core.": "numpy.core.", "__builtin__.": "builtins.", "copy_reg.": "copyreg."}


@dataclass(frozen=True)
class _Name:
    """Stands for a class or function, which is never imported."""

    text: str


class _LeftOut:
    """Stands for an object that is not built."""


@dataclass(eq=False)
class _JoblibArray(NumpyArray):
    """An array whose bytes follow its description, outside the pickle's opcodes."""


class Interpreter:
    def __init__(self, data: bytes, budget: Budget, depth: int = 0) -> None:
        self.storages: dict[str, Storage] = {}  # PyTorch saves their bytes apart from the pickle
        self._stream = io.BytesIO(data)
        self._budget = budget
        self._depth = depth

    def load(self) -> Any:
        """The value of the pickle, or of the series of pickles that PyTorch wrote before 1.6."""
        value = self._next_pickle()
        if not (type(value) is int and value == _TORCH_MAGIC):
            return value
        _version, _system, value, keys = (self._next_pickle() for _ in range(4))
        for key in keys:
            storage = self.storages[_key(key)]
            storage.data = self._read(int.from_bytes(self._read(8), "little") * storage.dtype.itemsize)
        return value

    def _read(self, size: int) -> bytes:
        self._budget.spend(size)
        if len(data := self._stream.read(size)) < size:
            raise EOFError
        return data

    def _next_opcode(self) -> tuple[str, Any]:
        opcode = _OPCODES[self._read(1)]
        if opcode.name == "STRING":  # Python 2's arrays are in these, and pickletools takes only ASCII
            return opcode.name, codecs.escape_decode(self._stream.readline()[1:-2])[0].decode("latin-1")
        argument = opcode.arg.reader(self._stream) if opcode.arg else None
        if isinstance(argument, int) and argument.bit_length() > _MAX_INTEGER_BITS:
            raise ValueError("an integer is too long")
        return opcode.name, argument

    def _next_pickle(self) -> Any:
        self._depth += 1
        check_depth(self._depth)
        stack: list[Any] = []
        marks: list[int] = []
        memo: dict[str, Any] = {}  # by text, since a file could choose integers whose hashes collide

        def popped(start: int) -> list[Any]:
            items = stack[start:]
            del stack[start:]
            return items

        while True:
            opcode, argument = self._next_opcode()
            match opcode:
                case _ if opcode in _LITERALS:
                    stack.append(argument)
                case _ if opcode in _CONSTANTS:
                    stack.append(_CONSTANTS[opcode])
                case "BYTEARRAY8":
                    stack.append(bytes(argument))
                case "MEMOIZE":
                    memo[str(len(memo))] = stack[-1]
                case "PUT" | "BINPUT" | "LONG_BINPUT":
                    memo[str(argument)] = stack[-1]
                case "GET" | "BINGET" | "LONG_BINGET":
                    stack.append(memo[str(argument)])
                case "MARK":
                    marks.append(len(stack))
                case "EMPTY_LIST" | "EMPTY_SET":
                    stack.append([])
                case "EMPTY_DICT":
                    stack.append({})
                case "TUPLE1" | "TUPLE2" | "TUPLE3":
                    stack.append(popped(-int(opcode[-1])))
                case "TUPLE" | "LIST" | "FROZENSET":
                    stack.append(popped(marks.pop()))
                case "DICT":
                    stack.append(_dict(popped(marks.pop())))
                case "APPEND" | "APPENDS" | "ADDITEMS":
                    items = popped(-1 if opcode == "APPEND" else marks.pop())
                    if not isinstance(stack[-1], _LeftOut):
                        stack[-1].extend(items)
                case "SETITEM" | "SETITEMS":
                    items = popped(-2 if opcode == "SETITEM" else marks.pop())
                    if not isinstance(stack[-1], _LeftOut):
                        stack[-1].update(_dict(items))
                case "GLOBAL":
                    stack.append(_name(*argument.split(" ", 1)))
                case "STACK_GLOBAL":
                    stack.append(_name(*popped(-2)))
                case "REDUCE" | "NEWOBJ":
                    name, arguments = popped(-2)
                    stack.append(self._made(name.text, arguments))
                case "BUILD":
                    self._fill(stack[-2], stack.pop())
                case "BINPERSID":
                    name, key = stack.pop()[1:3]
                    kind = name.text.removeprefix("torch.").removesuffix("Storage")
                    stack.append(self.storages.setdefault(_key(key), Storage(kind)))
                case "POP" | "POP_MARK":
                    popped(-1 if opcode == "POP" else marks.pop())
                case "PROTO" | "FRAME" | "READONLY_BUFFER":
                    pass
                case "STOP":
                    self._depth -= 1
                    return stack.pop()
                case _:
                    raise ValueError(f"it has the opcode {opcode}")

    def _made(self, name: str, arguments: Any) -> Any:
        """What calling the name would give, as a container or a recipe."""
        match name, arguments:
            case "numpy.dtype", [str(code), *_]:
                return Dtype(code[:_MAX_NAME])
            case "numpy.core.multiarray._reconstruct", _:
                return NumpyArray()
            case "numpy.core.multiarray.scalar", [dtype, data]:
                return NumpyArray((), dtype, data)
            case "numpy.core.numeric._frombuffer", [data, dtype, shape, "C" | "F" as order]:
                return NumpyArray(shape, dtype, data, order == "F")
            case "numpy.ndarray", [shape, str(code), data]:
                return NumpyArray(shape, Dtype(code[:_MAX_NAME]), data)
            case "joblib.numpy_pickle.NumpyArrayWrapper", _:
                return _JoblibArray()
            case "torch._utils._rebuild_tensor_v2", [storage, offset, shape, strides, *_]:
                return Tensor(storage, offset, shape, strides)
            case "torch._utils._rebuild_parameter", [tensor, *_]:
                return tensor
            case "torch.storage._load_from_bytes", [bytes(data)]:
                self._budget.spend(len(data))
                return Interpreter(data, self._budget, self._depth).load()
            case "_codecs.encode" | "builtins.bytearray", [str(text), "latin1" | "latin-1"]:
                self._budget.spend(len(text))
                return text.encode("latin-1")
            case "builtins.bytes" | "builtins.bytearray", [] | [bytes()]:
                return b"".join(arguments)
            case "builtins.set" | "builtins.frozenset" | "torch.Size", [items]:
                return items
            case ("collections.OrderedDict", []) | ("collections.defaultdict", _):
                return {}
            case "collections.OrderedDict", [list(pairs)]:
                self._budget.spend(steps=len(pairs))
                return {_key(key): value for key, value in pairs}
            case _ if name == "copyreg._reconstructor" or name.startswith(_LEFT_OUT):
                return _LeftOut()
        raise ValueError(f"it calls {name} as no array does")

    def _fill(self, target: Any, state: Any) -> None:
        """Gives a recipe its state. That of anything else, such as a model's dict of weights, is dropped."""
        match target:
            case Dtype():
                target.byte_order = {"<": "<", ">": ">"}.get(_key(state[1]), "")
            case _JoblibArray():
                target.shape = state["shape"]
                target.dtype = state["dtype"]
                target.fortran_order = state["order"] == "F"
                if target.dtype.build().hasobject:
                    target.data = self._next_pickle().data
                    return
                if state.get("numpy_array_alignment_bytes") is not None:
                    self._read(self._read(1)[0])
                target.data = self._read(element_count(target.shape) * target.dtype.build().itemsize)
            case NumpyArray():
                target.shape, target.dtype, target.fortran_order, target.data = state[-4:]


def _name(module: Any, attribute: Any) -> _Name:
    text = f"{_key(module)}.{_key(attribute)}"
    for old, new in _SPELLINGS.items():
        text = text.replace(old, new)
    if text not in _KNOWN_NAMES and not text.startswith(_LEFT_OUT):
        raise BadFileError(
            f"It asks for {text[:80]!a}, and a file may not run code. Nothing was run. "
            "If you trust it, load it in Python and save only its arrays."
        )
    return _Name(text)


def _dict(items: list[Any]) -> dict[str, Any]:
    return {_key(key): value for key, value in zip(items[::2], items[1::2], strict=True)}


def _key(key: Any) -> str:
    """Every key becomes short text, whose hash is cheap and cannot be chosen."""
    match key:
        case str():
            return key[:_MAX_NAME]
        case bytes():
            return key[:_MAX_NAME].decode("latin-1")
        case int() | float() | None:
            return str(key)
        case NumpyArray(shape=(), data=bytes(data)) if len(data) <= _MAX_NAME:  # trackers number people with these
            return str(np.frombuffer(data, key.dtype.build())[0])
    return f"key {id(key)}"
