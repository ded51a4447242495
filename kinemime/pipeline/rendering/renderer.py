"""Renders one mesh on a tiled floor, with a shadow map."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.pipeline.rendering.floor import draw_floor, shade_floor
from kinemime.pipeline.rendering.mesh import Colour, Mesh
from kinemime.pipeline.rendering.pinhole_camera import Camera, Size
from kinemime.pipeline.rendering.raster import (
    SAMPLES,
    Batch,
    Floats,
    Integers,
    empty_keys,
    nearness_of,
    pose_vertices,
    project,
    rasterize,
)
from kinemime.pipeline.rendering.shading import Fragments, Image, Surface, shade_triangles
from kinemime.pipeline.rendering.view import ShadowMap, View

_SHADOW_CELLS = 224  # across a body
_SHADOW_BORDER = 12  # cells, for the blur
_FILTERED_CELLS = np.ones((4, 4), np.uint8)


@dataclass(frozen=True)
class Backdrop:
    floor: Colour = (186, 199, 219)
    lines: Colour = (146, 162, 190)
    horizon: Colour = (203, 216, 234)
    zenith: Colour = (150, 175, 212)


class Renderer:
    """Draws `mesh`, which is about `stature` metres across, in images of `size` pixels."""

    def __init__(self, mesh: Mesh, size: Size, stature: float, backdrop: Backdrop | None = None) -> None:
        if size[0] % 2 or size[1] % 2 or min(size) < 2:
            raise InputError(f"A picture's width and height must be even, not {size[0]}x{size[1]}.")
        self._mesh = mesh
        self._size = size
        self._stature = stature
        self._backdrop = backdrop or Backdrop()
        self._vertices, self._normals, self._points = (np.empty_like(mesh.vertices) for _ in range(3))
        self._paint = mesh.paint[mesh.triangles[:, 0]].view("<i4").ravel()
        self._patches = _patches(self._paint, mesh.normals[mesh.triangles[:, 0]])
        self._keys = empty_keys(size[0], SAMPLES * size[1])
        self._batch = Batch.zeros()
        self._fragments = Fragments.zeros()
        self._floor = np.empty((size[1], size[0], 3), np.uint8)
        self._camera: Camera | None = None

    def draw(self, poses: Array | None, camera: Camera) -> Image:
        """An RGB image with the mesh's bones at (bones, 4, 4) poses; the empty floor for None."""
        if camera != self._camera:
            self._set_camera(camera)
        image = self._floor.copy()
        mesh = self._mesh
        if poses is None:
            return image
        poses = np.require(poses, np.float64, ["C", "W"])
        pose_vertices(mesh.vertices, mesh.normals, mesh.bones, poses, self._vertices, self._normals)
        shadows = self._cast_shadows()
        shade_floor(self._view, shadows, self._darkness(shadows.heights), image)

        box = project(self._vertices, self._to_samples, self._points)
        rasterize(self._points, box, mesh.triangles, 1.0, self._batch, self._keys)
        surface = Surface(self._points, box, self._normals, mesh.triangles, self._paint, self._patches)
        peaks = np.asarray(cv2.dilate(shadows.heights, _FILTERED_CELLS, anchor=(1, 1)), np.float32)
        shade_triangles(self._view, shadows, peaks, surface, self._keys, self._fragments, image)
        return image

    def _set_camera(self, camera: Camera) -> None:
        self._camera = camera
        width, height = self._size
        focal = camera.focal_pixels(self._size)
        right, down, forward = camera.axes
        back = np.array([right[1], -right[0], 0])
        up = np.array([0, 0, 1])
        sun = (0.62 * back - 0.45 * right + up) / math.hypot(0.62, 0.45, 1)
        fill = (back + 0.6 * right + 0.1 * up) / math.hypot(1, 0.6, 0.1)
        corner = forward - (width * right + height * down) / (2 * focal)
        vectors = np.array([camera.position, corner, right / focal, down / focal, sun, fill])
        self._view = View(*map(tuple, vectors.tolist()))

        column = focal * right + width / 2 * forward
        row = SAMPLES * (focal * down + height / 2 * forward)
        projection = np.array([column, row, (0, 0, 0), forward])
        self._to_samples = np.column_stack([projection, (0, 0, 1, 0) - projection @ camera.position])

        fade_distance = math.dist(camera.look_at, camera.position) + 2.5 * self._stature
        draw_floor(self._view, np.array(list(vars(self._backdrop).values()), np.float64), fade_distance, self._floor)

    def _cast_shadows(self) -> ShadowMap:
        cell = float(self._stature / _SHADOW_CELLS)
        x, y, z = self._view.sun
        column = (1 / cell, 0.0, -x / z / cell)
        row = (0.0, -1 / cell, y / z / cell)
        matrix = np.array([[*column, 0], [*row, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
        box = project(self._vertices, matrix, self._points)
        low, high = np.array(box)[:, :2] if box.low <= box.high else np.zeros((2, 2))
        # Whole cells, so that a still body's shadow does not shimmer.
        shift = _SHADOW_BORDER - np.floor(low)
        for axis in range(2):
            self._points[:, axis] += np.float32(shift[axis])
        keys = empty_keys(*np.clip(high + shift + _SHADOW_BORDER, 1, 4 * _SHADOW_CELLS))
        rasterize(self._points, box, self._mesh.triangles, 0.0, self._batch, keys)
        return ShadowMap(nearness_of(keys, box), column, row, tuple(shift.tolist()), cell)

    def _darkness(self, heights: Floats) -> Floats:
        """A shadow is dark and sharp under the feet, and pale and soft where it falls from high up."""
        shaded = (heights > 0).astype(np.float32)
        low = shaded * np.exp(np.maximum(heights, 0) * np.float32(-3 / self._stature))
        high = shaded - low
        return np.asarray(
            0.42 * cv2.GaussianBlur(low, (7, 7), 0) + 0.2 * cv2.GaussianBlur(high, (19, 19), 0), np.float32
        )


def _patches(paint: Integers, normals: Floats) -> Integers:
    """A number for each triangle, from its paint and roughly the way that it faces."""
    facing = np.rint(np.nan_to_num(normals)) @ (1, 3, 9)
    return (27 * np.unique(paint, return_inverse=True)[1] + facing).astype(np.int32)
