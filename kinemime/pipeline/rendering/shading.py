"""Kernels that colour the floor, its shadow and the rasterized triangles.

The shadow map lies on the floor: a point's place in it is where the sun's ray through it lands, and each cell holds
the height of the highest thing on that ray.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array, Vector, add, dot, scaled, subtract, unit
from kinemime.common.jit import inlined, kernel
from kinemime.pipeline.rendering.raster import KEY_UNIT, SAMPLES, STAGGER, TRIANGLES, Floats, Integers, Keys, row_at

Image = NDArray[np.uint8]  # (height, width, 3), RGB

# The rows of `view`. The ray through a pixel is CORNER + column * ACROSS + row * DOWN, and one metre deep.
# A point's column in the shadow map is its dot product with SHADOW_COLUMN plus SHADOW_SHIFT[0], and so for its row.
EYE, CORNER, ACROSS, DOWN, SUN, FILL, SHADOW_COLUMN, SHADOW_ROW, SHADOW_SHIFT = range(9)
TILE = 0.5  # metres


class Surface(NamedTuple):
    """A posed mesh, as the camera sees it."""

    points: Floats  # (vertices, 3): column, sample row and inverse depth
    normals: Floats  # (vertices, 3) in the world frame
    paint: NDArray[np.uint8]  # as in `Mesh`
    triangles: Integers


@inlined
def _ray(view: Array, column: float, row: float) -> Vector:
    return add(row_at(view, CORNER), add(scaled(row_at(view, ACROSS), column), scaled(row_at(view, DOWN), row)))


@inlined
def _in_shadow_map(view: Array, point: Vector) -> tuple[float, float]:
    column = dot(point, row_at(view, SHADOW_COLUMN)) + view[SHADOW_SHIFT, 0]
    return column - 0.5, dot(point, row_at(view, SHADOW_ROW)) + view[SHADOW_SHIFT, 1] - 0.5


@inlined
def _lerp(a: float, b: float, fraction: float) -> float:
    return a + (b - a) * fraction


@inlined
def _clipped(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@inlined
def _grid_line(place: float, width: float, sharpness: float) -> float:
    """How much of a pixel a tile's edge covers."""
    return _clipped((width - abs(place - np.rint(place))) * sharpness)


@kernel
def draw_floor(view: Array, colours: Array, fade_distance: float, image: Image) -> None:
    """Tiles that fade into the sky at `fade_distance` metres. `colours` has floor, lines, horizon and zenith."""
    height, width, _ = image.shape
    lines = np.zeros(width)
    for row in range(height):
        # The horizon is level, so a row of pixels is a line on the floor at one depth.
        ray = _ray(view, 0.5, row + 0.5)
        next_ray = _ray(view, 0.5, row + 1.5)
        depth = -view[EYE, 2] / ray[2] if ray[2] < 0 < view[EYE, 2] else 1e6
        start = scaled(add(row_at(view, EYE), scaled(ray, depth)), 1 / TILE)
        step = scaled(row_at(view, ACROSS), depth / TILE)
        down = scaled(subtract(scaled(next_ray, -view[EYE, 2] / next_ray[2]), scaled(ray, depth)), 1 / TILE)
        x_width = 0.008 + abs(step[0]) + abs(down[0])
        y_width = 0.008 + abs(step[1]) + abs(down[1])
        clear = math.exp(-((depth / fade_distance) ** 4))
        x_sharp = min(0.016 / x_width, 1.0) / x_width
        y_sharp = min(0.016 / y_width, 1.0) / y_width
        sky = add(
            row_at(colours, 2), scaled(subtract(row_at(colours, 3), row_at(colours, 2)), _clipped(4 * ray[2] + 0.4))
        )
        plain = add(sky, scaled(subtract(row_at(colours, 0), sky), clear))
        lined = scaled(subtract(row_at(colours, 1), row_at(colours, 0)), clear)
        for column in range(width if clear > 0.01 else 0):
            along_x = _grid_line(start[0] + step[0] * column, x_width, x_sharp)
            lines[column] = max(along_x, _grid_line(start[1] + step[1] * column, y_width, y_sharp))
        for column in range(width):
            line = lines[column]
            image[row, column, 0] = np.int32(plain[0] + lined[0] * line)
            image[row, column, 1] = np.int32(plain[1] + lined[1] * line)
            image[row, column, 2] = np.int32(plain[2] + lined[2] * line)


@kernel
def shade_floor(view: Array, darkness: Floats, image: Image) -> None:
    height, width, _ = image.shape
    last_row = darkness.shape[0] - 1
    last_column = darkness.shape[1] - 1
    for row in range(height):
        ray = _ray(view, 0.5, row + 0.5)
        if not ray[2] < 0 < view[EYE, 2]:
            continue
        depth = -view[EYE, 2] / ray[2]
        start = add(row_at(view, EYE), scaled(ray, depth))
        x0, y0 = _in_shadow_map(view, start)
        x1, y1 = _in_shadow_map(view, add(start, scaled(row_at(view, ACROSS), depth)))
        for column in range(width):
            x, y = x0 + (x1 - x0) * column, y0 + (y1 - y0) * column
            if 0 <= x < last_column and 0 <= y < last_row:
                i, j = int(y), int(x)
                above = _lerp(darkness[i, j], darkness[i, j + 1], x - j)
                dark = _lerp(above, _lerp(darkness[i + 1, j], darkness[i + 1, j + 1], x - j), y - i)
                if dark > 0.002:
                    for channel in range(3):
                        image[row, column, channel] *= 1 - dark * (1 - 0.08 * channel)


@inlined
def _sunlit(view: Array, heights: Floats, point: Vector, normal: Vector) -> float:
    """Percentage-closer filtering: the fraction of the 3x3 cells around a point in which nothing is above it."""
    cell = view[SHADOW_SHIFT, 2]
    lifted = add(point, scaled(normal, 2.5 * cell))
    x, y = _in_shadow_map(view, lifted)
    if not (1 <= x < heights.shape[1] - 2 and 1 <= y < heights.shape[0] - 2):
        return 1.0
    i = int(y)
    j = int(x)
    level = lifted[2] + 2 * cell
    hidden = 0.0
    for row in range(4):
        count = (1 - x + j) * (heights[i + row - 1, j - 1] > level) + (x - j) * (heights[i + row - 1, j + 2] > level)
        count += np.float64(heights[i + row - 1, j] > level) + np.float64(heights[i + row - 1, j + 1] > level)
        hidden += count * (1 - y + i if row == 0 else y - i if row == 3 else 1.0)
    return 1 - hidden / 9


@inlined
def _lit(view: Array, heights: Floats, point: Vector, normal: Vector, paint: Vector, gloss: float) -> Vector:
    to_eye = unit(subtract(row_at(view, EYE), point))
    sun = row_at(view, SUN)
    facing = dot(normal, sun)
    sunlit = _sunlit(view, heights, point, normal) if facing > 0 else 0.0
    warm = 0.56 * facing * sunlit + 0.26 * max(dot(normal, row_at(view, FILL)), 0.0)
    edge = 1 - _clipped(dot(normal, to_eye))
    cool = 0.30 + 0.13 * normal[2] + 0.10 * (1 - edge)
    glint = max(2 * facing * (1 - edge) - dot(sun, to_eye), 0.0) ** 16
    white = gloss * (0.45 * glint * sunlit + 0.2 * edge**3) * 255**2
    # Squares and roots stand in for the sRGB curve.
    return (
        math.sqrt(paint[0] ** 2 * (warm * 1.04 + cool * 0.96) + white),
        math.sqrt(paint[1] ** 2 * (warm + cool) + white),
        math.sqrt(paint[2] ** 2 * (warm * 0.94 + cool * 1.08) + white),
    )


@inlined
def _normal_at(points: Floats, normals: Floats, corners: tuple[int, int, int], x: float, y: float) -> Vector:
    i, j, k = corners
    a, b, c = row_at(points, i), row_at(points, j), row_at(points, k)
    of_a = ((c[0] - x) * (b[1] - y) - (b[0] - x) * (c[1] - y)) * a[2]
    of_b = ((a[0] - x) * (c[1] - y) - (c[0] - x) * (a[1] - y)) * b[2]
    of_c = ((b[0] - x) * (a[1] - y) - (a[0] - x) * (b[1] - y)) * c[2]
    mix = add(add(scaled(row_at(normals, i), of_a), scaled(row_at(normals, j), of_b)), scaled(row_at(normals, k), of_c))
    return scaled(mix, 1 / math.sqrt(dot(mix, mix) + 1e-60))


@kernel
def shade_triangles(view: Array, heights: Floats, surface: Surface, keys: Keys, box: Integers, image: Image) -> None:
    """Colour the pixels in `box` (left, top, right, bottom; all even), and clear `keys` for the next image."""
    points, normals, paint, triangles = surface
    for top in range(box[1], box[3], 2):
        for left in range(box[0], box[2], 2):
            if _is_empty(keys, top, left):
                continue
            # Lighting is the costly part, so the samples of one smooth surface in a 2x2 block share a colour.
            colour = (0.0, 0.0, 0.0)
            lit_paint = (0.0, 0.0, 0.0)
            lit_normal = (0.0, 0.0, 0.0)
            last = np.int64(-1)
            lit_near = 0.0
            for pixel in range(4):
                row = np.uint32(top + (pixel >> 1))
                column = np.uint32(left + (pixel & 1))
                total = (0.0, 0.0, 0.0)
                covered = 0
                for sample in range(SAMPLES):
                    at = np.uint32(SAMPLES * row + sample), column
                    key = keys[at]
                    keys[at] = 0
                    if key == 0:
                        continue
                    triangle = key & (TRIANGLES - 1)
                    if triangle != last:
                        last = triangle
                        corners = _corners(triangles, triangle)
                        near = key * KEY_UNIT
                        own_paint = row_at(paint, corners[0])
                        own_normal = row_at(normals, corners[0])
                        bend = subtract(own_normal, lit_normal)
                        if abs(near - lit_near) > 0.004 * near or own_paint != lit_paint or dot(bend, bend) > 0.08:
                            x, y = column + STAGGER[sample], at[0] + 0.5
                            point = add(row_at(view, EYE), scaled(_ray(view, x, y / SAMPLES), 1 / near))
                            normal = _normal_at(points, normals, corners, x, y)
                            colour = _lit(view, heights, point, normal, own_paint, paint[corners[0], 3] / 255)
                            lit_paint = own_paint
                            lit_normal = own_normal
                            lit_near = near
                    total = add(total, colour)
                    covered += 1
                if covered:
                    image[row, column, 0] = _mixed(total[0], covered, image[row, column, 0])
                    image[row, column, 1] = _mixed(total[1], covered, image[row, column, 1])
                    image[row, column, 2] = _mixed(total[2], covered, image[row, column, 2])


@inlined
def _is_empty(keys: Keys, top: int, left: int) -> bool:
    found = 0
    for sample in range(2 * SAMPLES):
        row = np.uint32(SAMPLES * top + sample)
        found |= keys[row, np.uint32(left)] | keys[row, np.uint32(left + 1)]
    return found == 0


@inlined
def _corners(triangles: Integers, triangle: int) -> tuple[int, int, int]:
    return triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2]


@inlined
def _mixed(total: float, covered: int, behind: int) -> int:
    return int(min((total + (SAMPLES - covered) * behind) / SAMPLES, 255.0))
