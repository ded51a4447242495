"""Kernels that colour the tiled floor, the sky, and a body's shadow on the floor."""

import math

import numpy as np

from kinemime.common.geometry import Array, add, scaled, subtract
from kinemime.common.jit import inlined, kernel
from kinemime.pipeline.rendering.raster import Floats, row_at
from kinemime.pipeline.rendering.shading import Image
from kinemime.pipeline.rendering.view import ShadowMap, View, clipped, lerp, place_in, ray_through

_TILE = 0.5  # metres


@kernel
def draw_floor(view: View, colours: Array, fade_distance: float, image: Image) -> None:
    """Tiles that fade into the sky at `fade_distance` metres. `colours` has floor, lines, horizon and zenith."""
    height, width, _ = image.shape
    floor, line_colour, horizon, zenith = row_at(colours, 0), row_at(colours, 1), row_at(colours, 2), row_at(colours, 3)
    columns = np.arange(width).astype(np.float32)
    lines = np.zeros(width, np.float32)
    for row in range(height):
        # The horizon is level, so a row of pixels is a line on the floor at one depth.
        ray = ray_through(view, 0.5, row + 0.5)
        next_ray = ray_through(view, 0.5, row + 1.5)
        depth = -view.eye[2] / ray[2] if ray[2] < 0 < view.eye[2] else 1e6
        start = scaled(add(view.eye, scaled(ray, depth)), 1 / _TILE)
        step = scaled(view.across, depth / _TILE)
        down = scaled(subtract(scaled(next_ray, -view.eye[2] / next_ray[2]), scaled(ray, depth)), 1 / _TILE)
        clear = math.exp(-((depth / fade_distance) ** 4))
        sky = add(horizon, scaled(subtract(zenith, horizon), clipped(4 * ray[2] + 0.4)))
        plain = add(sky, scaled(subtract(floor, sky), clear))
        lined = scaled(subtract(line_colour, floor), clear)
        for column in range(width if clear > 0.01 else 0):
            along_x = _grid_line(start[0], step[0], down[0], columns[column])
            along_y = _grid_line(start[1], step[1], down[1], columns[column])
            line = along_x if along_x > along_y else along_y
            lines[column] = line if line > 0 else np.float32(0)
        pixels = image[row].reshape(-1)
        for column in range(width):
            line = lines[column]
            pixels[np.uint64(3 * column)] = np.int32(np.float32(plain[0]) + np.float32(lined[0]) * line)
            pixels[np.uint64(3 * column + 1)] = np.int32(np.float32(plain[1]) + np.float32(lined[1]) * line)
            pixels[np.uint64(3 * column + 2)] = np.int32(np.float32(plain[2]) + np.float32(lined[2]) * line)


@inlined
def _grid_line(start: float, step: float, down: float, column: np.float32) -> np.float32:
    """How much of a pixel a tile's edge covers, if that is positive. The rest are in tiles, along one axis."""
    width = 0.008 + abs(step) + abs(down)
    sharpness = min(0.016 / width, 1.0) / width
    place = np.float32(start - np.rint(start)) + np.float32(step) * column
    return (np.float32(width) - abs(place - np.rint(place))) * np.float32(sharpness)


@kernel
def shade_floor(view: View, shadows: ShadowMap, darkness: Floats, image: Image) -> None:
    """`darkness` has the shadow map's cells."""
    height, width, _ = image.shape
    last_row = darkness.shape[0] - 1
    last_column = darkness.shape[1] - 1
    for row in range(height):
        ray = ray_through(view, 0.5, row + 0.5)
        if not ray[2] < 0 < view.eye[2]:
            continue
        depth = -view.eye[2] / ray[2]
        start = add(view.eye, scaled(ray, depth))
        x0, y0 = place_in(shadows, start)
        x1, y1 = place_in(shadows, add(start, scaled(view.across, depth)))
        by_column = _within(x0, x1 - x0, last_column, width)
        by_row = _within(y0, y1 - y0, last_row, width)
        for column in range(max(by_column[0], by_row[0]), min(by_column[1], by_row[1])):
            x = x0 + (x1 - x0) * column
            y = y0 + (y1 - y0) * column
            if 0 <= x < last_column and 0 <= y < last_row:
                i = np.uint32(y)
                j = np.uint32(x)
                above = lerp(darkness[i, j], darkness[i, j + 1], x - j)
                dark = lerp(above, lerp(darkness[i + 1, j], darkness[i + 1, j + 1], x - j), y - i)
                if dark > 0.002:
                    for channel in range(3):
                        at = row, np.uint32(column), channel
                        image[at] = np.int32(image[at] * (1 - dark * (1 - 0.08 * channel)))


@inlined
def _within(start: float, step: float, limit: int, width: int) -> tuple[int, int]:
    """The range of an image's columns in which `start + step * column` lies between 0 and the limit."""
    step = step if step else 1e-30
    one = width * clipped(-start / step / width)
    other = width * clipped((limit - start) / step / width)
    return int(min(one, other)), math.ceil(max(one, other))
