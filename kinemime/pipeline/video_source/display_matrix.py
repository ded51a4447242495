"""Turns and flips a decoded image as its file says that it is to be shown."""

import struct

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array

_MAX_IGNORED_TILT = 0.02  # rad


def display_matrix(frame: av.VideoFrame) -> Array:
    """The (2, 2) matrix that takes a stored pixel's (x, y) to where it is shown.

    It has no scale, since FFmpeg reports that as the pixels' aspect. Call it sparingly: a frame whose side data
    has been read is only freed by the garbage collector.
    """
    try:
        data = frame.side_data.get("DISPLAYMATRIX")
    except ValueError:  # older PyAV gives no side data if one kind is new to it, as in an iPhone's spatial video
        return cv2.getRotationMatrix2D((0, 0), frame.rotation, 1)[:, :2].astype(np.float64)
    if data is None:
        return np.eye(2)
    a, b, _, c, d = struct.unpack_from("=5i", bytes(data))
    if a * d == b * c:
        return np.eye(2)
    matrix = np.array([[a, c], [b, d]], np.float64)
    return matrix / np.linalg.norm(matrix, axis=0)


def as_displayed(image: NDArray, matrix: Array) -> NDArray:
    """Quarter turns and flips move whole pixels. Any tilt that is left turns the image within its frame."""
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        image = cv2.transpose(image)
        matrix = matrix[:, ::-1]
    signs = np.copysign(1, matrix.diagonal())
    if (signs < 0).any():
        image = cv2.flip(image, -1 if (signs < 0).all() else int(signs[0] < 0))
    tilt = matrix * signs
    if abs(tilt[0, 1]) <= _MAX_IGNORED_TILT:
        return image
    height, width = image.shape[:2]
    centre = np.array([width - 1, height - 1]) / 2
    return cv2.warpAffine(image, np.column_stack([tilt, centre - tilt @ centre]), (width, height))
