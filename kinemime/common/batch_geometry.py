"""Vectors and rotations along the last axis of NumPy arrays. `geometry` has the same for one value in a kernel."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]  # importing it from `geometry` would load numba


def unit_rows(vectors: Array) -> Array:
    """Each vector divided by its length. A zero vector gives NaN, which marks the direction as unknown."""
    with np.errstate(invalid="ignore"):
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def unit_rows_or_zero(vectors: Array, min_length: float = 1e-12) -> Array:
    """Each vector divided by its length, or by `min_length` if that is greater. A zero vector stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), min_length)


def degrees_between(a: Array, b: Array) -> Array:
    """The (...) angles between two sets of (..., 3) vectors of any length."""
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), (a * b).sum(axis=-1)))


def matrix_from_wxyz(wxyz: ArrayLike) -> Array:
    """(..., 3, 3) rotation matrices from (..., 4) quaternions, which are normalized first."""
    w, x, y, z = np.moveaxis(unit_rows(np.asarray(wxyz, np.float64)), -1, 0)
    half = [
        [0.5 - (y * y + z * z), x * y - w * z, x * z + w * y],
        [x * y + w * z, 0.5 - (x * x + z * z), y * z - w * x],
        [x * z - w * y, y * z + w * x, 0.5 - (x * x + y * y)],
    ]
    return np.multiply(2, np.moveaxis(np.array(half), (0, 1), (-2, -1)), order="C")


def wxyz_from_matrix(matrix: Array) -> Array:
    """(..., 4) unit quaternions with w >= 0 from (..., 3, 3) rotation matrices, by Shepperd's method."""
    trace = np.trace(matrix, axis1=-2, axis2=-1)
    outer = np.empty((*trace.shape, 4, 4))  # four times the quaternion's outer product with itself
    outer[..., 0, 0] = 1 + trace
    outer[..., 0, 1:] = matrix[..., (2, 0, 1), (1, 2, 0)] - matrix[..., (1, 2, 0), (2, 0, 1)]
    outer[..., 1:, 0] = outer[..., 0, 1:]
    outer[..., 1:, 1:] = matrix + np.swapaxes(matrix, -1, -2) + (1 - trace)[..., None, None] * np.eye(3)
    largest = np.diagonal(outer, axis1=-2, axis2=-1).argmax(axis=-1)
    wxyz = np.take_along_axis(outer, largest[..., None, None], axis=-2)[..., 0, :]
    return wxyz / np.copysign(np.linalg.norm(wxyz, axis=-1, keepdims=True), wxyz[..., :1])
