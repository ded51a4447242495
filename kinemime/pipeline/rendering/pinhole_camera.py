"""A pinhole camera with a level horizon, and how to place one so that it frames a body."""

import math
from dataclasses import dataclass

import numpy as np

from kinemime.common.geometry import Array, Vector

Size = tuple[int, int]  # width and height in pixels


@dataclass(frozen=True)
class Camera:
    """`position` and `look_at` are points in the world frame, in metres."""

    position: Vector
    look_at: Vector
    fov_degrees: float = 35.0  # from the image's top to its bottom

    @property
    def axes(self) -> Array:
        """The image's right, down and forward in the world, as rows."""
        forward = np.subtract(self.look_at, self.position)
        return _axes(math.atan2(-forward[1], -forward[0]), math.atan2(-forward[2], math.hypot(*forward[:2])))

    def focal_pixels(self, size: Size) -> float:
        return size[1] / 2 / math.tan(math.radians(self.fov_degrees) / 2)

    def project(self, points: Array, size: Size) -> Array:
        """(..., 2) pixels from the image's top left corner, for (..., 3) points in the world."""
        in_camera = (points - self.position) @ self.axes.T
        return in_camera[..., :2] / in_camera[..., 2:] * self.focal_pixels(size) + np.divide(size, 2)

    @classmethod
    def framing(
        cls, points: Array, size: Size, *, azimuth: float, elevation: float, fov_degrees: float, margin: float
    ) -> "Camera":
        """The nearest camera that sees (n, 3) points with `margin` metres around them, from a direction in radians."""
        axes = _axes(azimuth, elevation)
        in_camera = points @ axes.T
        slopes = math.tan(math.radians(fov_degrees) / 2) * np.array([size[0] / size[1], 1.0])
        # Each edge of the image is a plane, pushed in until it touches a point.
        high = (in_camera[:, :2] + margin - slopes * in_camera[:, 2:]).max(axis=0)
        low = (in_camera[:, :2] - margin + slopes * in_camera[:, 2:]).min(axis=0)
        across = (high + low) / 2
        back = ((low - high) / 2 / slopes).min()
        position, look_at = np.array([[*across, back], [*across, in_camera[:, 2].mean()]]) @ axes
        return cls(tuple(position), tuple(look_at), fov_degrees)


def _axes(azimuth: float, elevation: float) -> Array:
    level = math.cos(elevation)
    forward = -np.array([math.cos(azimuth) * level, math.sin(azimuth) * level, math.sin(elevation)])
    right = np.array([-math.sin(azimuth), math.cos(azimuth), 0.0])
    down = (math.cos(azimuth) * math.sin(elevation), math.sin(azimuth) * math.sin(elevation), -level)
    return np.array([right, down, forward])
