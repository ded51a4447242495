"""The rasterizer's kernels: they pose and project a mesh, and fill a depth buffer with the nearest triangle."""

import math
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Vector, dot, subtract
from kinemime.common.jit import inlined, kernel
from kinemime.common.records import Record, Records

Floats = NDArray[np.float32]
Integers = NDArray[np.int32]
Real = TypeVar("Real", float, np.float32)
Plane = tuple[np.float32, np.float32, np.float32]  # the factors of column, row and 1
Place = tuple[np.float32, np.float32]

# The depth buffer is (rows, columns, TILE_SAMPLES) tiles, each of which fills a few vector registers.
# A key has the nearness in its high bits, and the triangle's number in the rest. 0 is empty.
Keys = NDArray[np.int32]
TILE_COLUMNS = 4
TILE_ROWS = 8
TILE_SAMPLES = TILE_ROWS * TILE_COLUMNS
_FARTHEST_KEY = 2.0**28  # the room on either side is for rounding
_KEY_RANGE = 6 * 2.0**28
_OVERLAP = 1e-3  # of a sample's width, by which triangles grow, so that rounding leaves no cracks

# Multisampling: a pixel is four rows of one sample, staggered so that vertical and horizontal edges get four shades.
SAMPLES = 4
_STAGGER = np.repeat(np.resize(np.array([-0.125, 0.375, -0.375, 0.125], np.float32), TILE_ROWS), TILE_COLUMNS)
_ROW = np.repeat(np.arange(TILE_ROWS, dtype=np.float32) + 0.5, TILE_COLUMNS)
_COLUMN = np.tile(np.arange(TILE_COLUMNS, dtype=np.float32) + 0.5, TILE_ROWS)

_BATCH = 72
_NEAR_PLANE = 0.05  # metres from the camera


class Box(NamedTuple):
    """What holds a mesh's projected points."""

    low: Vector
    high: Vector


class Batch(Record):
    """Triangles that are set up together, so that the arithmetic compiles to vector instructions."""

    count: int
    triangle: Annotated[Integers, _BATCH]
    corners: Annotated[Floats, 3, 3, _BATCH]
    planes: Annotated[Floats, 4, 3, _BATCH]  # three edges and the key, from the corner of the first tile
    nearest: Annotated[Floats, _BATCH]  # the greatest key
    first_tile: Annotated[Integers, _BATCH]
    across: Annotated[Integers, _BATCH]  # how many tiles
    tiles: Annotated[Integers, _BATCH]


def empty_keys(columns: float, rows: float) -> Keys:
    shape = math.ceil(rows / TILE_ROWS), math.ceil(columns / TILE_COLUMNS), TILE_SAMPLES
    keys = np.zeros(math.prod(shape) + TILE_SAMPLES, np.int32)
    aligned = -keys.ctypes.data // keys.itemsize % TILE_SAMPLES  # to the processor's cache lines
    return keys[aligned : aligned + math.prod(shape)].reshape(shape)


def nearness_of(keys: Keys, box: Box) -> Floats:
    """(rows, columns) of the points' third coordinate, or minus infinity where there is no triangle."""
    rows = keys.reshape(len(keys), -1, TILE_ROWS, TILE_COLUMNS).swapaxes(1, 2).reshape(len(keys) * TILE_ROWS, -1)
    step = 1 / keys_per_unit(box)
    nearness = rows.astype(np.float32) * step + (box.low[2] - _FARTHEST_KEY * step)
    nearness[rows == 0] = -np.inf
    return nearness


@inlined
def keys_per_unit(box: Box) -> float:
    return _KEY_RANGE / max(box.high[2] - box.low[2], 1e-3)


@inlined
def triangle_bits(triangles: int) -> int:
    """The mask of the bits of a key that number the triangle."""
    return (1 << int(math.log2(triangles + 1) + 1)) - 1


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
def project(vertices: Floats, matrix: Array, out: Floats) -> Box:
    """Each vertex's column, row and nearness, which are NaN behind the camera."""
    rows = row_at(matrix, 0), row_at(matrix, 1), row_at(matrix, 2), row_at(matrix, 3)
    shift = matrix[0, 3], matrix[1, 3], matrix[2, 3], matrix[3, 3]
    low = (math.inf, math.inf, math.inf)
    high = (-math.inf, -math.inf, -math.inf)
    for vertex in range(len(vertices)):
        point = row_at(vertices, vertex)
        depth = dot(rows[3], point) + shift[3]
        inverse_depth = 1 / depth if depth > _NEAR_PLANE else math.nan
        x = (dot(rows[0], point) + shift[0]) * inverse_depth
        y = (dot(rows[1], point) + shift[1]) * inverse_depth
        z = (dot(rows[2], point) + shift[2]) * inverse_depth
        out[vertex, 0] = x
        out[vertex, 1] = y
        out[vertex, 2] = z
        if math.isfinite(x + y + z):
            low = _least(low[0], x), _least(low[1], y), _least(low[2], z)
            high = _most(high[0], x), _most(high[1], y), _most(high[2], z)
    return Box(low, high)


@kernel
def rasterize(points: Floats, box: Box, triangles: Integers, stagger: float, room: Records[Batch], keys: Keys) -> None:
    """Keeps each sample's greatest key, of the front-facing triangles. `stagger` is 1, or 0 for a square grid."""
    batch = room[0]
    flat = keys.reshape(-1)
    nearness_bits = ~triangle_bits(len(triangles))
    coordinates = points.reshape(-1)
    corners = triangles.reshape(-1)
    count = 0
    for triangle in range(len(triangles)):
        i, j, k = _three(corners, triangle)
        batch.triangle[np.uint32(count)] = triangle
        count += _area(_three(coordinates, i), _three(coordinates, j), _three(coordinates, k)) > 0
        if count == _BATCH or triangle == len(triangles) - 1:
            batch.count = count
            gather_corners(coordinates, corners, batch.triangle, count, batch.corners)
            _set_up(batch, box, keys.shape[1], keys.shape[0])
            _fill(batch, np.float32(stagger), nearness_bits, keys.shape[1], flat)
            count = 0


@inlined
def gather_corners(values: Floats, triangles: Integers, chosen: Integers, count: int, out: Floats) -> None:
    """Fills (corners, axes, triangles) with the vertices' values. `values` and `triangles` are flattened."""
    for at in range(count):
        corners = _three(triangles, chosen[at])
        for corner in range(3):
            out[corner, 0, at], out[corner, 1, at], out[corner, 2, at] = _three(values, corners[corner])


@inlined
def _three(flat: NDArray, row: int) -> tuple:
    first = np.uint64(3) * np.uint32(row)
    return flat[first], flat[first + np.uint64(1)], flat[first + np.uint64(2)]


@inlined
def corner_at(corners: Floats, corner: int, at: int) -> Vector:
    return np.float64(corners[corner, 0, at]), np.float64(corners[corner, 1, at]), np.float64(corners[corner, 2, at])


@inlined
def _set_up(batch: Batch, box: Box, tile_columns: int, tile_rows: int) -> None:
    scale = keys_per_unit(box)
    for at in range(batch.count):
        a, b, c = corner_at(batch.corners, 0, at), corner_at(batch.corners, 1, at), corner_at(batch.corners, 2, at)
        left = _tile_at((_least(a[0], _least(b[0], c[0])) + 0.12) / TILE_COLUMNS, tile_columns)
        right = _tile_at((_most(a[0], _most(b[0], c[0])) - 0.12) / TILE_COLUMNS + 1, tile_columns)
        top = _tile_at((_least(a[1], _least(b[1], c[1])) + 0.49) / TILE_ROWS, tile_rows)
        bottom = _tile_at((_most(a[1], _most(b[1], c[1])) - 0.49) / TILE_ROWS + 1, tile_rows)
        batch.first_tile[at] = np.int32(top * tile_columns + left)
        batch.across[at] = np.int32(right - left)
        batch.tiles[at] = np.int32((right - left) * (bottom - top))

        origin = left * TILE_COLUMNS, top * TILE_ROWS, box.low[2]
        a, b, c = subtract(a, origin), subtract(b, origin), subtract(c, origin)
        edges = _edge(b, c), _edge(c, a), _edge(a, b)
        slope = scale / _area(a, b, c)
        per_column = (edges[1][0] * (b[2] - a[2]) + edges[2][0] * (c[2] - a[2])) * slope
        per_row = (edges[1][1] * (b[2] - a[2]) + edges[2][1] * (c[2] - a[2])) * slope
        key = per_column, per_row, _FARTHEST_KEY + a[2] * scale - per_column * a[0] - per_row * a[1]
        _put_plane(batch, 0, at, edges[0])
        _put_plane(batch, 1, at, edges[1])
        _put_plane(batch, 2, at, edges[2])
        _put_plane(batch, 3, at, key)
        # On a sliver, the overlap would reach far beyond the corners' nearness.
        batch.nearest[at] = _FARTHEST_KEY + _most(a[2], _most(b[2], c[2])) * scale


@inlined
def _put_plane(batch: Batch, index: int, at: int, plane: Vector) -> None:
    batch.planes[index, 0, at], batch.planes[index, 1, at], batch.planes[index, 2, at] = plane


@inlined
def _fill(batch: Batch, stagger: np.float32, nearness_bits: int, tile_columns: int, keys: Keys) -> None:
    for at in range(batch.count):
        planes = _plane(batch, 0, at), _plane(batch, 1, at), _plane(batch, 2, at), _plane(batch, 3, at)
        triangle = batch.triangle[at]
        nearest = batch.nearest[at]
        first_tile = batch.first_tile[at]
        across = batch.across[at]
        row = 0
        column = 0
        # One loop over the tiles, since the end of each loop is a mispredicted branch.
        for _ in range(batch.tiles[at]):
            corner = np.float32(column * TILE_COLUMNS), np.float32(row * TILE_ROWS)
            start = np.uint64((first_tile + row * tile_columns + column) * TILE_SAMPLES)
            for sample in range(TILE_SAMPLES):
                place = _COLUMN[sample] + stagger * _STAGGER[sample], _ROW[sample]
                inside = _least(_plane_at(planes[0], corner, place), _plane_at(planes[1], corner, place))
                inside = _least(inside, _plane_at(planes[2], corner, place))
                key = np.int32(_least(nearest, _plane_at(planes[3], corner, place))) & nearness_bits | triangle
                index = start + np.uint64(sample)
                keys[index] = max(keys[index], np.int32(key if inside >= 0 else 0))
            wraps = column + 1 == across
            row += wraps
            column = (column + 1) * (not wraps)


@inlined
def _plane(batch: Batch, index: int, at: int) -> Plane:
    return batch.planes[index, 0, at], batch.planes[index, 1, at], batch.planes[index, 2, at]


@inlined
def _area(a: Vector, b: Vector, c: Vector) -> float:
    """Twice a triangle's, and positive from its front."""
    return (c[0] - a[0]) * (b[1] - a[1]) - (b[0] - a[0]) * (c[1] - a[1])


@inlined
def _edge(start: Vector, end: Vector) -> Vector:
    """The plane that is positive on the inner side of an edge."""
    per_column = end[1] - start[1]
    per_row = start[0] - end[0]
    overlap = _OVERLAP * (abs(per_column) + abs(per_row))
    return per_column, per_row, overlap - per_column * start[0] - per_row * start[1]


@inlined
def _plane_at(plane: Plane, corner: Place, place: Place) -> np.float32:
    """At a place within the tile at `corner`. The second sum is the same for every tile."""
    return (plane[0] * corner[0] + plane[1] * corner[1] + plane[2]) + (plane[0] * place[0] + plane[1] * place[1])


@inlined
def _tile_at(position: float, count: int) -> float:
    return np.floor(_least(np.float64(count), _most(0.0, position)))


@inlined
def _least(bound: Real, value: Real) -> Real:
    """One instruction, which `min` is not."""
    return value if value < bound else bound


@inlined
def _most(bound: Real, value: Real) -> Real:
    return value if value > bound else bound
