"""The rasterizer's kernels: they pose and project a mesh, and fill a depth buffer with the nearest triangle."""

import math

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Vector
from kinemime.common.jit import inlined, kernel

Floats = NDArray[np.float32]
Integers = NDArray[np.int32]
# A key of the depth buffer has the inverse depth in its high bits, and the triangle's number in the rest. 0 is empty.
Keys = NDArray[np.int64]
TRIANGLES = 1 << 24
KEY_UNIT = 2.0**-54
VECTOR_WIDTH = 4

# Multisampling: a pixel is four rows of one sample, staggered so that vertical and horizontal edges get four shades.
SAMPLES = 4
STAGGER = (0.375, 0.875, 0.125, 0.625)
_NEAR_PLANE = 0.05  # metres from the camera


@inlined
def row_at(values: NDArray, row: int) -> Vector:
    at = np.uint32(row)  # an unsigned index spares the check for counting from the end
    return np.float64(values[at, 0]), np.float64(values[at, 1]), np.float64(values[at, 2])


@kernel
def pose_vertices(
    vertices: Floats, normals: Floats, bones: Integers, poses: Array, out_vertices: Floats, out_normals: Floats
) -> None:
    for vertex in range(len(vertices)):
        bone = bones[vertex]
        x, y, z = row_at(vertices, vertex)
        a, b, c = row_at(normals, vertex)
        for axis in range(3):
            p, q, r = poses[bone, axis, 0], poses[bone, axis, 1], poses[bone, axis, 2]
            out_vertices[vertex, axis] = p * x + q * y + r * z + poses[bone, axis, 3]
            out_normals[vertex, axis] = p * a + q * b + r * c


@kernel
def project(vertices: Floats, matrix: Array, out: Floats, bounds: Array) -> None:
    """Each vertex's column, row and inverse depth, or NaN behind the camera. `bounds` gets their bounding box."""
    left = math.inf
    top = math.inf
    right = -math.inf
    bottom = -math.inf
    for vertex in range(len(vertices)):
        x, y, z = row_at(vertices, vertex)
        depth = matrix[3, 0] * x + matrix[3, 1] * y + matrix[3, 2] * z + matrix[3, 3]
        inverse_depth = 1 / depth if depth > _NEAR_PLANE else math.nan
        for axis in range(3):
            out[vertex, axis] = (
                matrix[axis, 0] * x + matrix[axis, 1] * y + matrix[axis, 2] * z + matrix[axis, 3]
            ) * inverse_depth
        column, row, _ = row_at(out, vertex)
        if math.isfinite(column + row):
            left = min(left, column)
            top = min(top, row)
            right = max(right, column)
            bottom = max(bottom, row)
    bounds[0], bounds[1], bounds[2], bounds[3] = left, top, right, bottom


@kernel
def rasterize(points: Floats, triangles: Integers, stagger: Array, keys: Keys) -> None:
    """Keeps each sample's greatest key, of the front-facing triangles. `keys` has `VECTOR_WIDTH` spare columns."""
    rows = keys.shape[0]
    columns = keys.shape[1] - VECTOR_WIDTH
    flat = keys.reshape(-1)
    for triangle in range(len(triangles)):
        a = row_at(points, triangles[triangle, 0])
        b = row_at(points, triangles[triangle, 1])
        c = row_at(points, triangles[triangle, 2])
        area = (b[0] - a[0]) * (c[1] - a[1]) - (c[0] - a[0]) * (b[1] - a[1])
        if not area < 0:
            continue
        per_column = ((b[2] - a[2]) * (c[1] - a[1]) - (c[2] - a[2]) * (b[1] - a[1])) / area
        per_row = ((c[2] - a[2]) * (b[0] - a[0]) - (b[2] - a[2]) * (c[0] - a[0])) / area
        step = _key(per_column)
        if b[1] < a[1]:
            a, b = b, a
        if c[1] < b[1]:
            b, c = c, b
        if b[1] < a[1]:
            a, b = b, a
        long = (c[0] - a[0]) / (c[1] - a[1])
        upper = (b[0] - a[0]) / (b[1] - a[1])
        lower = (c[0] - b[0]) / (c[1] - b[1])
        for row in range(_first_from(a[1] - 0.5, rows), _first_from(c[1] - 0.5, rows)):
            y = row + 0.5
            shift = stagger[row & (SAMPLES - 1)]
            one = a[0] + long * (y - a[1])
            other = a[0] + upper * (y - a[1]) if y < b[1] else b[0] + lower * (y - b[1])
            column = _first_from(min(one, other) - shift, columns)
            end = _first_from(max(one, other) - shift, columns)
            key = _key(a[2] + per_row * (y - a[1]) + per_column * (column + shift - a[0])) + triangle
            # Most spans are short. Taking samples four at a time spares a mispredicted branch for each.
            while True:
                for lane in range(VECTOR_WIDTH):
                    at = np.uint64(row * keys.shape[1] + column + lane)
                    flat[at] = max(flat[at], key + lane * step if column + lane < end else 0)
                column = column + VECTOR_WIDTH
                key = key + VECTOR_WIDTH * step
                if column >= end:
                    break


@inlined
def _key(inverse_depth: float) -> int:
    return int(inverse_depth / KEY_UNIT / TRIANGLES) * TRIANGLES


@inlined
def _first_from(position: float, count: int) -> int:
    return math.ceil(min(position, np.float64(count))) if position > 0 else 0  # 0 for NaN too
