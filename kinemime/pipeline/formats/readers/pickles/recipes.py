"""What a pickle says of each array. Pickles refer to an array before they fill it, so arrays are built at the end."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinemime.pipeline.formats.file_errors import BadFileError
from kinemime.pipeline.formats.readers.pickles.limits import Budget, check_depth

_PLAIN_DTYPE = re.compile(r"[<>|=]?([biuf][1248]|[SU]\d{1,6}|O[48]?)")
_MAX_DIMENSIONS = 16
# PyTorch's storage classes. NumPy has no bfloat16, which is the upper half of a float32.
STORAGE_TYPES = {"Double": "f8", "Float": "f4", "Half": "f2", "BFloat16": "u2", "Bool": "b1", "Byte": "u1"}
STORAGE_TYPES |= {"Char": "i1", "Short": "i2", "Int": "i4", "Long": "i8"}


@dataclass(eq=False)
class Dtype:
    code: str
    byte_order: str = ""

    def build(self) -> np.dtype:
        if not _PLAIN_DTYPE.fullmatch(code := self.byte_order + self.code):
            raise BadFileError("It holds an array of records or dates. Save plain arrays of numbers.")
        return np.dtype(object if "O" in code else code)


@dataclass(eq=False)
class NumpyArray:
    shape: Any = None
    dtype: Any = None
    data: Any = None  # bytes, or the list of its objects
    fortran_order: bool = False


@dataclass(eq=False)
class Storage:
    """The numbers that PyTorch's tensors are views of."""

    kind: str
    data: bytes = b""
    byte_order: str = "<"

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(self.byte_order + STORAGE_TYPES[self.kind])


@dataclass(eq=False)
class Tensor:
    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in numbers, as the offset is


def element_count(shape: Any) -> int:
    """Of an array with this shape, which is checked."""
    if len(shape) > _MAX_DIMENSIONS or not all(type(size) is int and size >= 0 for size in shape):
        raise ValueError("an array has an impossible shape")
    return math.prod(shape)


def built(value: Any, budget: Budget, depth: int = 0) -> Any:
    """A tree of dicts, lists, arrays and scalars. A value that is referred to twice is charged twice."""
    check_depth(depth)
    budget.spend()
    match value:
        case dict():
            return {key: built(item, budget, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [built(item, budget, depth + 1) for item in value]
        case NumpyArray() if value.dtype.build().hasobject:
            items = built(value.data, budget, depth + 1)
            return items if value.shape else items[0]
        case NumpyArray():
            return _array(value, budget)
        case Tensor():
            return _tensor(value, budget)
        case str() | bytes():
            budget.spend(len(value))
            return value
        case int() | float():
            return value
    return None


def _array(recipe: NumpyArray, budget: Budget) -> np.ndarray:
    dtype = recipe.dtype.build()
    budget.spend(element_count(recipe.shape) * max(dtype.itemsize, 1))
    data = recipe.data.encode("latin-1") if isinstance(recipe.data, str) else recipe.data  # Python 2's bytes
    if len(data) != element_count(recipe.shape) * dtype.itemsize:
        raise ValueError("an array's bytes do not fit its shape")
    return np.ndarray(recipe.shape, dtype, memoryview(data), order="F" if recipe.fortran_order else "C")


def _tensor(recipe: Tensor, budget: Budget) -> np.ndarray:
    dtype = recipe.storage.dtype
    budget.spend(element_count(recipe.shape) * dtype.itemsize)
    element_count((recipe.offset, *recipe.strides))
    if 0 in recipe.shape:
        return np.empty(recipe.shape, dtype)
    # NumPy's own check of the bounds can overflow.
    last = recipe.offset + sum((size - 1) * step for size, step in zip(recipe.shape, recipe.strides, strict=True))
    if (last + 1) * dtype.itemsize > len(recipe.storage.data):
        raise ValueError("a tensor reaches past its storage")
    strides = [step * dtype.itemsize for step in recipe.strides]
    array = np.ndarray(recipe.shape, dtype, recipe.storage.data, recipe.offset * dtype.itemsize, strides)
    return (array.astype(np.uint32) << 16).view(np.float32) if recipe.storage.kind == "BFloat16" else array
