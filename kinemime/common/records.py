"""Typed NumPy records: the state that kernels take, with its fields declared once for both NumPy and mypy.

    class Joint(Record):
        position: float
        axis: Annotated[Array, 3]

    class Chain(Record):
        joint_count: int
        joints: Annotated[Records[Joint], 32]

No instance of such a class is ever made. Values are NumPy's own, which a kernel receives as one pointer.
"""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Protocol, Self, TypeVar, cast, get_args, get_origin, overload

import numpy as np

Element = TypeVar("Element", covariant=True)


class Records(Protocol[Element]):
    """An array of records. A field's name gives that field of all of them."""

    @overload
    def __getitem__(self, index: int | np.integer) -> Element: ...
    @overload
    def __getitem__(self, index: str) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice | list[int] | np.ndarray) -> "Records[Element]": ...
    def __setitem__(self, index: Any, value: Any) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Element]: ...
    def copy(self) -> "Records[Element]": ...


class Record:
    """Kernels read and write a field as an attribute. Python code does so by its name, as in `joint["position"]`."""

    dtype: ClassVar[np.dtype]

    def __init_subclass__(cls) -> None:
        cls.dtype = np.dtype([(name, *_layout(kind)) for name, kind in cls.__annotations__.items()], align=True)

    @classmethod
    def zeros(cls, count: int = 1) -> Records[Self]:
        return cast(Records[Self], np.zeros(count, cls.dtype))

    def __getitem__(self, field: str) -> Any: ...

    def __setitem__(self, field: str, value: Any) -> None: ...


def _layout(kind: Any) -> tuple[np.dtype, tuple[int, ...]]:
    """The element type and the shape of a field."""
    shape: list[int] = []
    if get_origin(kind) is Annotated:
        array, *shape = get_args(kind)
        kind = get_args(array)[-1]  # a Record, or an NDArray's np.dtype[...]
        kind = get_args(kind)[0] if get_args(kind) else kind
    return kind.dtype if issubclass(kind, Record) else np.dtype(np.int64 if kind is int else kind), tuple(shape)
