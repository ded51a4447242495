"""Saves arrays in PyTorch's layout, without PyTorch. `benchmarks/readers.py` checks files that PyTorch itself saves."""

import io
import pickle
import sys
import zipfile
from types import ModuleType
from unittest.mock import patch

import numpy as np

_TORCH = ModuleType("torch")
_TORCH.DoubleStorage = type("DoubleStorage", (), {"__module__": "torch"})
_UTILS = ModuleType("torch._utils")
_UTILS._rebuild_tensor_v2 = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})


class Numbers(bytes):
    pass


class Tensor:
    def __init__(self, numbers, offset, shape, strides):
        self.arguments = Numbers(np.asarray(numbers, "<f8").tobytes()), offset, shape, strides

    def __reduce__(self):
        return _UTILS._rebuild_tensor_v2, (*self.arguments, False, {})


def save_as_torch(value, path):
    storages = []

    class Pickler(pickle.Pickler):
        def reducer_override(self, value):
            if not isinstance(value, np.ndarray):
                return NotImplemented
            strides = tuple(step // 8 for step in np.empty(value.shape).strides)
            return Tensor(np.append(9.0, value), 1, value.shape, strides).__reduce__()

        def persistent_id(self, value):
            if not isinstance(value, Numbers):
                return None
            storages.append(value)
            return "storage", _TORCH.DoubleStorage, str(len(storages) - 1), "cuda:0", len(value) // 8

    with patch.dict(sys.modules, {"torch": _TORCH, "torch._utils": _UTILS}):
        Pickler(pickled := io.BytesIO(), 2).dump(value)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("take/data.pkl", pickled.getvalue())
        for key, numbers in enumerate(storages):
            archive.writestr(f"take/data/{key}", numbers)
