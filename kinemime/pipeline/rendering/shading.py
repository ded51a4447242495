"""The kernel that colours the rasterized triangles.

The samples of one surface in a pixel are a fragment, which is lit once. Fragments are lit in batches, a step at a
time, so that the arithmetic compiles to vector instructions.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Vector, add, dot, scaled, subtract
from kinemime.common.jit import inlined, kernel
from kinemime.common.records import Record, Records
from kinemime.pipeline.rendering.raster import (
    SAMPLES,
    TILE_COLUMNS,
    TILE_ROWS,
    TILE_SAMPLES,
    Box,
    Floats,
    Integers,
    Keys,
    corner_at,
    gather_corners,
    keys_per_unit,
    triangle_bits,
)
from kinemime.pipeline.rendering.view import ShadowMap, View, clipped, lerp, place_in, ray_through

Image = NDArray[np.uint8]  # (height, width, 3), RGB

_TILE_HEIGHT = TILE_ROWS // SAMPLES  # pixels
_ONE_SURFACE = 0.004  # samples that differ in depth by a larger share are on two surfaces
_TILE_PIXELS = _TILE_HEIGHT * TILE_COLUMNS
_PIXELS = 72  # in a batch
_BATCH = 2 * _PIXELS + 8


class Surface(NamedTuple):
    """A posed mesh, as the camera sees it."""

    points: Floats  # (vertices, 3): column, sample row and inverse depth
    box: Box
    normals: Floats  # (vertices, 3) in the world frame
    triangles: Integers
    paint: Integers  # (triangles,): red, green, blue and gloss, from the lowest byte up
    patches: Integers  # (triangles,): a number that differs across a crease and between paints


class Pixels(Record):
    count: int
    column: Annotated[Integers, _PIXELS]
    keys: Annotated[Keys, SAMPLES, _PIXELS]
    patches: Annotated[Integers, SAMPLES, _PIXELS]
    # For what lies behind, and for the nearest surface:
    triangle: Annotated[Integers, 2, _PIXELS]
    opacity: Annotated[Floats, 2, _PIXELS]


class Fragments(Record):
    """Every element has four bytes, or the compiler cannot tell that the fields do not overlap."""

    pixels: Pixels
    count: int
    column: Annotated[Integers, _BATCH]
    row: Annotated[Integers, _BATCH]
    triangle: Annotated[Integers, _BATCH]
    opacity: Annotated[Floats, _BATCH]
    points: Annotated[Floats, 3, 3, _BATCH]  # of the triangle's corners
    normals: Annotated[Floats, 3, 3, _BATCH]
    colour: Annotated[Integers, _BATCH]  # the paint; once lit, its share of the pixel, and the 128ths that are left
    normal: Annotated[Floats, 3, _BATCH]
    cell: Annotated[Integers, 2, _BATCH]  # column and row in the shadow map
    within_cell: Annotated[Floats, 2, _BATCH]
    level: Annotated[Floats, _BATCH]  # what is higher than this shades it
    sunlit: Annotated[Floats, _BATCH]


@kernel
def shade_triangles(
    view: View, shadows: ShadowMap, peaks: Floats, surface: Surface, keys: Keys, room: Records[Fragments], image: Image
) -> None:
    """Colours the pixels, and clears `keys` for the next image. `peaks` has the highest of the cells around each."""
    fragments = room[0]
    pixels = fragments.pixels
    tile_rows, tile_columns, _ = keys.shape
    low, high = surface.box
    first = int(tile_columns * clipped(low[0] / TILE_COLUMNS / tile_columns - 1e-3))
    after = math.ceil(tile_columns * clipped(high[0] / TILE_COLUMNS / tile_columns + 1e-3))
    bits = triangle_bits(len(surface.triangles))
    gap = int(min(_ONE_SURFACE * low[2] * keys_per_unit(surface.box), 2.0**30)) + bits
    flat = keys.reshape(-1)
    points = surface.points.reshape(-1)
    normals = surface.normals.reshape(-1)
    triangles = surface.triangles.reshape(-1)
    channels = image.reshape(-1)
    for tile_row in range(tile_rows):
        tile_column = first
        while tile_column < after:
            pixels.count = 0
            while tile_column < after and pixels.count < _PIXELS:
                start = np.uint64((tile_row * tile_columns + tile_column) * TILE_SAMPLES)
                _take_tile(flat, start, tile_column * TILE_COLUMNS, surface.patches, bits, pixels)
                tile_column += 1
            _divide_samples(pixels, bits, gap)
            _list_fragments(pixels, tile_row * _TILE_HEIGHT, image.shape[1], fragments)
            gather_corners(points, triangles, fragments.triangle, fragments.count, fragments.points)
            gather_corners(normals, triangles, fragments.triangle, fragments.count, fragments.normals)
            for at in range(fragments.count):
                fragments.colour[at] = surface.paint[np.uint32(fragments.triangle[at])]
            _interpolate(view, shadows, fragments)
            _filter_shadows(shadows.heights, peaks, fragments)
            _light(view, fragments)
            _blend(fragments, image.shape[1], channels)


@inlined
def _take_tile(keys: Keys, start: np.uint64, left: int, patches: Integers, bits: int, pixels: Pixels) -> None:
    found = np.int32(0)
    for sample in range(TILE_SAMPLES):
        found = max(found, keys[start + np.uint64(sample)])
    if not found:
        return
    first = np.uint32(pixels.count)
    for pixel in range(_TILE_PIXELS):
        at = np.uint64(first + pixel)
        pixels.column[at] = left + pixel % TILE_COLUMNS
        for sample in range(SAMPLES):
            row = pixel // TILE_COLUMNS * SAMPLES + sample
            index = start + np.uint64(row * TILE_COLUMNS + pixel % TILE_COLUMNS)
            key = keys[index]
            keys[index] = 0
            pixels.keys[sample, at] = key
            pixels.patches[sample, at] = patches[np.uint32(key & bits)]
    pixels.count += _TILE_PIXELS


@inlined
def _divide_samples(pixels: Pixels, bits: int, gap: int) -> None:
    """Between each pixel's nearest surface, and one more fragment that stands for all others."""
    for at in range(pixels.count):
        nearest = np.int32(0)
        patch = np.int32(0)
        for sample in range(SAMPLES):
            its_patch = pixels.patches[sample, at]
            patch = its_patch if pixels.keys[sample, at] > nearest else patch
            nearest = max(nearest, pixels.keys[sample, at])
        least = max(np.int32(nearest - gap), np.int32(0))
        behind = np.int32(0)
        covered = np.float32(0)
        own = np.float32(0)
        for sample in range(SAMPLES):
            key = pixels.keys[sample, at]
            is_own = (key > least) & (pixels.patches[sample, at] == patch)
            behind = behind if is_own else max(behind, key)
            covered += np.float32(key > 0)
            own += np.float32(is_own)
        pixels.triangle[0, at] = behind & bits
        pixels.triangle[1, at] = nearest & bits
        pixels.opacity[0, at] = (covered - own) / (np.float32(SAMPLES) - own)  # NaN if there is no room
        pixels.opacity[1, at] = own / np.float32(SAMPLES)


@inlined
def _list_fragments(pixels: Pixels, top: int, width: int, fragments: Fragments) -> None:
    count = 0
    for pixel in range(pixels.count):
        column = pixels.column[pixel]
        for layer in range(2):
            at = np.uint32(count)
            opacity = pixels.opacity[layer, pixel]
            fragments.column[at] = column
            fragments.row[at] = top + pixel // TILE_COLUMNS % _TILE_HEIGHT
            fragments.triangle[at] = pixels.triangle[layer, pixel]
            fragments.opacity[at] = opacity
            count += (opacity > 0) & (column < width)
    fragments.count = count


@inlined
def _interpolate(view: View, shadows: ShadowMap, fragments: Fragments) -> None:
    """At the pixel's centre, or at the triangle's edge where the centre is beyond it."""
    points = fragments.points
    normals = fragments.normals
    rows, columns = shadows.heights.shape
    for at in range(_padded(fragments.count)):
        x = fragments.column[at] + 0.5
        y = fragments.row[at] + 0.5
        centre = x, SAMPLES * y, 0.0
        a = subtract(corner_at(points, 0, at), centre)
        b = subtract(corner_at(points, 1, at), centre)
        c = subtract(corner_at(points, 2, at), centre)
        areas = _area_towards(b, c), _area_towards(c, a), _area_towards(a, b)
        of_a, of_b, of_c = areas[0] * a[2], areas[1] * b[2], areas[2] * c[2]
        mix = add(scaled(corner_at(normals, 0, at), of_a), scaled(corner_at(normals, 1, at), of_b))
        normal = _unit(add(mix, scaled(corner_at(normals, 2, at), of_c)))
        depth = (areas[0] + areas[1] + areas[2]) / (of_a + of_b + of_c)
        lifted = add(add(view.eye, scaled(ray_through(view, x, y), depth)), scaled(normal, 2.5 * shadows.cell))
        column, row = place_in(shadows, lifted)
        _put(fragments.normal, at, normal)
        faces_sun = dot(normal, view.sun) > 0
        is_mapped = (column >= 1) & (column < columns - 2) & (row >= 1) & (row < rows - 2)
        fragments.cell[0, at] = np.int32(column if is_mapped else 0.0)
        fragments.cell[1, at] = np.int32(row if is_mapped else 0.0)
        fragments.within_cell[0, at] = column - np.floor(column)
        fragments.within_cell[1, at] = row - np.floor(row)
        fragments.level[at] = lifted[2] + 2 * shadows.cell if is_mapped & faces_sun else math.inf
        fragments.sunlit[at] = 1.0 if faces_sun else 0.0


@inlined
def _padded(count: int) -> int:
    """To whole vectors, which is quicker than taking the last few one by one."""
    return (count + 7) // 8 * 8


@inlined
def _area_towards(start: Vector, end: Vector) -> float:
    area = end[0] * start[1] - start[0] * end[1]
    return area if area > 1e-12 else 1e-12


@inlined
def _filter_shadows(heights: Floats, peaks: Floats, fragments: Fragments) -> None:
    """Percentage-closer filtering: the fraction of the 3x3 cells around a point in which nothing is above it."""
    for at in range(fragments.count):
        i = np.uint32(fragments.cell[1, at])
        j = np.uint32(fragments.cell[0, at])
        level = fragments.level[at]
        if peaks[i, j] > level:
            across = fragments.within_cell[0, at]
            down = fragments.within_cell[1, at]
            hidden = 0.0
            for step in range(4):
                row = np.uint32(i + step - 1)
                left = np.float64(heights[row, np.uint32(j - 1)] > level)
                count = lerp(left, heights[row, j + 2] > level, across)
                count += (heights[row, j] > level) + (heights[row, j + 1] > level)
                hidden += count * (1.0 - down if step == 0 else down if step == 3 else 1.0)
            fragments.sunlit[at] = 1 - hidden / 9


@inlined
def _light(view: View, fragments: Fragments) -> None:
    for at in range(_padded(fragments.count)):
        normal = _taken(fragments.normal, at)
        paint = fragments.colour[at]
        sunlit = fragments.sunlit[at]
        to_eye = scaled(_unit(ray_through(view, fragments.column[at] + 0.5, fragments.row[at] + 0.5)), -1.0)
        facing = dot(normal, view.sun)
        warm = 0.56 * facing * sunlit + 0.26 * clipped(dot(normal, view.fill))
        edge = 1 - clipped(dot(normal, to_eye))
        cool = 0.30 + 0.13 * normal[2] + 0.10 * (1 - edge)
        glint = clipped(2 * facing * (1 - edge) - dot(view.sun, to_eye)) ** 16
        white = _byte(paint, 3) * (0.45 * glint * sunlit + 0.2 * edge**3) * 255
        opacity = fragments.opacity[at]
        red = _encoded(_byte(paint, 0) ** 2 * (warm * 1.04 + cool * 0.96) + white, opacity)
        green = _encoded(_byte(paint, 1) ** 2 * (warm + cool) + white, opacity)
        blue = _encoded(_byte(paint, 2) ** 2 * (warm * 0.94 + cool * 1.08) + white, opacity)
        clear = np.int32(np.float32(128) * (np.float32(1) - opacity))
        fragments.colour[at] = red | green << 8 | blue << 16 | clear << 24


@inlined
def _byte(word: int, index: int) -> float:
    return np.float64(np.int32(word >> 8 * index & 255))


@inlined
def _encoded(light: float, opacity: np.float32) -> np.int32:
    """Squares and roots stand in for the sRGB curve."""
    return np.int32(np.sqrt(np.float32(light if light < 255**2 else 255.0**2)) * opacity)


@inlined
def _blend(fragments: Fragments, width: int, channels: NDArray[np.uint8]) -> None:
    for at in range(fragments.count):
        first = 3 * (fragments.row[at] * width + fragments.column[at])
        colour = fragments.colour[at]
        for channel in range(3):
            index = np.uint64(first + channel)
            channels[index] = (colour >> 8 * channel & 255) + (channels[index] * (colour >> 24 & 255) >> 7)


@inlined
def _unit(vector: Vector) -> Vector:
    return scaled(vector, 1 / math.sqrt(dot(vector, vector) + 1e-60))


@inlined
def _taken(vectors: Floats, at: int) -> Vector:
    return np.float64(vectors[0, at]), np.float64(vectors[1, at]), np.float64(vectors[2, at])


@inlined
def _put(vectors: Floats, at: int, vector: Vector) -> None:
    vectors[0, at], vectors[1, at], vectors[2, at] = vector
