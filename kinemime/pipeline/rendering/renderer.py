"""Renders one mesh on a tiled floor, with a shadow map."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.pipeline.rendering.mesh import Colour, Mesh
from kinemime.pipeline.rendering.pinhole_camera import Camera, Size
from kinemime.pipeline.rendering.raster import (
    KEY_UNIT,
    SAMPLES,
    STAGGER,
    VECTOR_WIDTH,
    Floats,
    pose_vertices,
    project,
    rasterize,
)
from kinemime.pipeline.rendering.shading import Image, Surface, draw_floor, shade_floor, shade_triangles

_SHADOW_CELLS = 224  # across a body
_SHADOW_BORDER = 12  # cells, for the blur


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
        self._keys = np.zeros((SAMPLES * size[1], size[0] + VECTOR_WIDTH), np.int64)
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
        view, heights = self._cast_shadows()
        shade_floor(view, self._darkness(heights), image)

        bounds = self._project(self._to_samples).reshape(2, 2) / (1, SAMPLES) + [[-1], [3]]
        box = np.clip(bounds, 0, self._size).astype(np.int32).ravel() // 2 * 2
        rasterize(self._points, mesh.triangles, np.array(STAGGER), self._keys)
        surface = Surface(self._points, self._normals, mesh.paint, mesh.triangles)
        shade_triangles(view, heights, surface, self._keys, box, image)
        return image

    def _set_camera(self, camera: Camera) -> None:
        self._camera = camera
        width, height = self._size
        focal = camera.focal_pixels(self._size)
        right, down, forward = camera.axes
        back = np.cross(right, (0, 0, 1))
        up = np.array([0, 0, 1])
        self._sun = (0.62 * back - 0.45 * right + up) / np.linalg.norm([0.62, 0.45, 1])
        fill = (back + 0.6 * right + 0.1 * up) / np.linalg.norm([1, 0.6, 0.1])
        corner = forward - (width * right + height * down) / (2 * focal)
        self._view = np.array([camera.position, corner, right / focal, down / focal, self._sun, fill])

        column = focal * right + width / 2 * forward
        row = SAMPLES * (focal * down + height / 2 * forward)
        projection = np.array([column, row, (0, 0, 0), forward])
        self._to_samples = np.column_stack([projection, (0, 0, 1, 0) - projection @ camera.position])

        fade_distance = float(np.linalg.norm(np.subtract(camera.look_at, camera.position))) + 2.5 * self._stature
        draw_floor(self._view, np.array(list(vars(self._backdrop).values()), np.float64), fade_distance, self._floor)

    def _project(self, matrix: Array) -> Array:
        bounds = np.empty(4)
        project(self._vertices, matrix, self._points, bounds)
        return bounds

    def _cast_shadows(self) -> tuple[Array, Floats]:
        """The view with the shadow map's place added, and the map."""
        cell = self._stature / _SHADOW_CELLS
        x, y, z = self._sun
        matrix = np.array(
            [[1 / cell, 0, -x / z / cell, 0], [0, -1 / cell, y / z / cell, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
        )
        bounds = np.nan_to_num(self._project(matrix), posinf=0, neginf=0)
        # Whole cells, so that a still body's shadow does not shimmer.
        shift = _SHADOW_BORDER - np.floor(bounds[:2])
        self._points += np.array([*shift, 0], np.float32)
        columns, rows = np.clip(bounds[2:] + shift + _SHADOW_BORDER, 1, 4 * _SHADOW_CELLS).astype(int)
        keys = np.zeros((rows, columns + VECTOR_WIDTH), np.int64)
        rasterize(self._points, self._mesh.triangles, np.full(SAMPLES, 0.5), keys)
        return np.vstack([self._view, matrix[:2, :3], [*shift, cell]]), keys.astype(np.float32) * np.float32(KEY_UNIT)

    def _darkness(self, heights: Floats) -> Floats:
        """A shadow is dark and sharp under the feet, and pale and soft where it falls from high up."""
        low = np.where(heights > 0, np.exp(heights * np.float32(-3 / self._stature)), np.float32(0))
        high = (heights > 0).astype(np.float32) - low
        return np.asarray(
            0.42 * cv2.GaussianBlur(low, (7, 7), 0) + 0.2 * cv2.GaussianBlur(high, (19, 19), 0), np.float32
        )
