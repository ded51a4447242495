"""Scales an image quickly and without aliasing."""

import cv2
import numpy as np

from kinemime.pipeline.rendering.pinhole_camera import Size
from kinemime.pipeline.rendering.shading import Image


def resize_to_fit(image: Image, size: Size) -> Image:
    """The image at the largest size that fits in `size` pixels, with its aspect ratio kept."""
    scale = min(size[0] / image.shape[1], size[1] / image.shape[0])
    width = max(round(image.shape[1] * scale), 1)
    height = max(round(image.shape[0] * scale), 1)
    new_size = size if size[0] - width + size[1] - height <= 4 else (width, height)  # no hairline borders
    # Halving is quick and averages every pixel; OpenCV's area filter at other ratios is ten times slower.
    while min(image.shape[1] / new_size[0], image.shape[0] / new_size[1]) > 2:
        image = np.asarray(cv2.resize(image, None, fx=0.5, fy=0.5))
    return np.asarray(cv2.resize(image, new_size))
