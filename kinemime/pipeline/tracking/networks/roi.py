"""A region of interest: the rotated square of an image that a network takes as its input."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array


@dataclass(frozen=True)
class Region:
    """In pixels, with x to the right, y down, and the image's corner at (0, 0)."""

    x: float
    y: float
    size: float
    angle: float  # radians, clockwise from upright

    @classmethod
    def around(cls, centre: Array, top: Array, margin: float) -> "Region":
        """The square around a circle, given by its centre and its top, and enlarged by the factor `margin`."""
        right = top[0] - centre[0]
        down = top[1] - centre[1]
        return cls(centre[0], centre[1], 2 * margin * math.hypot(right, down), math.atan2(right, -down))

    def towards(self, other: "Region", fraction: float) -> "Region":
        """Linear interpolation: this region at `fraction` 0, and the other at 1."""
        x, y, size = (
            a + fraction * (b - a) for a, b in ((self.x, other.x), (self.y, other.y), (self.size, other.size))
        )
        return Region(x, y, size, self.angle + fraction * math.remainder(other.angle - self.angle, math.tau))

    def distance(self, other: "Region") -> float:
        """Between their centres, in sides of the larger."""
        return math.hypot(self.x - other.x, self.y - other.y) / max(self.size, other.size)

    @property
    def axes(self) -> Array:
        """The square's right and down as rows of unit length."""
        cos = math.cos(self.angle)
        sin = math.sin(self.angle)
        return np.array([(cos, sin), (-sin, cos)])

    def to_image(self, fractions: Array) -> Array:
        """(..., 2) pixels of the image, from fractions of the square."""
        return (fractions - 0.5) @ (self.axes * self.size) + (self.x, self.y)

    def crop(self, image: NDArray[np.uint8], pixels: int, border: int = cv2.BORDER_REPLICATE) -> NDArray:
        """The region's content, resampled to a square of `pixels` a side."""
        steps = self.axes * (self.size / pixels)
        corner = (self.x, self.y) - steps.sum(axis=0) * (pixels / 2)
        matrix = np.column_stack([steps.T, corner])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, (pixels, pixels), flags=flags, borderMode=border)
