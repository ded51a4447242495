"""A camera's intrinsics in OpenCV's model, which maps between pixels and the camera's frame."""

import math
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from kinemime.common.geometry import Array

Size = tuple[int, int]  # width and height in pixels

# The focal length over the image's longer side, between a webcam's and a phone's: 67 degrees across.
DEFAULT_FOCAL_LENGTH = 0.75

_SIZE_TOLERANCE = 0.06  # codecs pad 1080 to 1088, and some converters write twice the principal point for the size
_ASPECT_TOLERANCE = 0.02
_CRITERIA = (
    cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS,
    40,
    0.01,
)  # the default's five iterations are too few for a wide lens
_undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)  # OpenCV 5 merged the two


@dataclass(frozen=True, eq=False)
class Lens:
    size: Size | None  # of the images that it was measured on; None if its file does not say
    matrix: Array  # (3, 3), the camera matrix in pixels
    distortions: Array = field(default_factory=lambda: np.zeros(5))
    fisheye: bool = False
    is_guess: bool = False  # no board has measured it

    @classmethod
    def default(cls, size: Size, focal_length: float = DEFAULT_FOCAL_LENGTH) -> "Lens":
        """A guessed pinhole lens. `focal_length` is a multiple of the image's longer side."""
        focal = focal_length * max(size)
        return cls(size, np.array([(focal, 0, size[0] / 2), (0, focal, size[1] / 2), (0, 0, 1)]), is_guess=True)

    @property
    def focal(self) -> Array:
        return self.matrix.diagonal()[:2]

    @property
    def centre(self) -> Array:
        return self.matrix[:2, 2]

    @property
    def extent(self) -> Array:
        """The image size in pixels, or twice the principal point if the size is not known."""
        return np.array(self.size, np.float64) if self.size else 2 * self.centre

    @property
    def field_of_view_degrees(self) -> float:
        """From the image's left edge to its right."""
        left, right = self.undistort(np.array([(0, self.centre[1]), (self.extent[0], self.centre[1])]))[:, 0]
        return math.degrees(math.atan(right) - math.atan(left))

    def undistort(self, pixels: Array) -> Array:
        """(..., 2) normalized image coordinates, x/z and y/z, of (..., 2) pixels.

        The distortion model holds only inside the image. Beyond its edge, the coordinates continue linearly.
        """
        inside = np.nan_to_num(pixels).clip(0, self.extent)
        points = np.ascontiguousarray(inside, np.float64).reshape(-1, 1, 2)
        if not len(points) or not (self.fisheye or self.distortions.any()):
            return (pixels - self.centre) / self.focal
        if self.fisheye:
            normalized = cv2.fisheye.undistortPoints(points, self.matrix, self.distortions)
        else:
            normalized = _undistort(points, self.matrix, self.distortions, R=None, P=None, criteria=_CRITERIA)
        return normalized.reshape(pixels.shape) + (pixels - inside) / self.focal

    def project(self, points: Array) -> Array:
        """(..., 2) pixels of (..., 3) points in the camera's frame."""
        project = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        flat = np.ascontiguousarray(points, np.float64).reshape(-1, 1, 3)
        zero = np.zeros(3)
        pixels = project(flat, zero, zero, self.matrix, self.distortions)[0]
        return np.asarray(pixels, np.float64).reshape(*points.shape[:-1], 2)

    def rotated_clockwise(self) -> "Lens":
        """The lens for the same images rotated by 90° clockwise."""
        fx, fy = self.focal
        cx, cy = self.centre
        distortions = self.distortions.copy()
        # The tangential, prism and tilt terms are vectors in the image.
        for first, second in () if self.fisheye else ((3, 2), (8, 10), (9, 11), (12, 13)):
            if max(first, second) < len(distortions):
                distortions[[first, second]] = -distortions[second], distortions[first]
        matrix = np.array([(fy, 0, self.extent[1] - 1 - cy), (0, fx, cx), (0, 0, 1)])
        return replace(self, size=self.size and self.size[::-1], matrix=matrix, distortions=distortions)

    def resized(self, size: Size) -> "Lens | None":
        """The lens at another resolution. None for another aspect ratio, which is cropped in an unknown way."""
        across, down = np.divide(size, self.extent)
        tolerance = _SIZE_TOLERANCE if self.size else 3 * _SIZE_TOLERANCE
        if max(abs(across - 1), abs(down - 1)) < tolerance:
            return replace(self, size=size)
        if abs(across / down - 1) > _ASPECT_TOLERANCE or not self.size:
            return None
        scale = across if size[0] > size[1] else down
        shift = (scale - 1) / 2  # a pixel's coordinates are those of its centre
        return replace(
            self, size=size, matrix=np.array([(scale, 0, shift), (0, scale, shift), (0, 0, 1)]) @ self.matrix
        )
