"""Which board positions and tilts a set of views covers, and hints for those that are missing."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinemime.calibration.camera.boards import Board, Corners
from kinemime.calibration.camera.lens import Lens, Size
from kinemime.calibration.camera.rig import matrix_from_rodrigues
from kinemime.common.geometry import Array

ENOUGH_VIEWS = 10
_MIN_VIEW_DISTANCE = 0.06  # between the descriptors of two views that count as different
_MIN_TILT = np.sin(np.radians(15))
_BORDER = 0.25  # the width of the outer regions, as a share of the image
_MIN_EXTENT = 0.4  # the share of the image's shorter side that the board should fill at least once
_REGIONS = ("top left", "top", "top right", "left", "middle", "right", "bottom left", "bottom", "bottom right")


def board_pose(board: Board, corners: Corners, lens: Lens) -> tuple[Array, Array]:
    """The (3, 3) rotation and (3,) translation from the board's frame to the camera's, by PnP."""
    _, rodrigues, translation = cv2.solvePnP(
        board.points[corners.ids], lens.undistort(corners.pixels), np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP
    )
    return matrix_from_rodrigues(rodrigues), np.asarray(translation, np.float64).ravel()


def view_descriptors(board: Board, views: Sequence[Corners], lens: Lens) -> Array:
    """(views, 5): the board's centre and extent as shares of the image, and the sines of its tilt right and down."""
    rows = []
    for view in views:
        normal = board_pose(board, view, lens)[0][:, 2]
        extent = np.ptp(view.pixels, axis=0).max() / lens.extent.min()
        rows.append([*view.pixels.mean(axis=0) / lens.extent, extent, *normal[:2] * np.sign(normal[2])])
    return np.reshape(rows, (-1, 5))


def distinct_views(descriptors: Array, max_count: int, min_distance: float = _MIN_VIEW_DISTANCE) -> list[int]:
    """Indices of views, by farthest-point sampling of their descriptors. Repeats would understate the uncertainty."""
    chosen: list[int] = []
    distances = np.full(len(descriptors), np.inf)
    while len(chosen) < max_count and distances.max(initial=0) > min_distance:
        chosen.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(descriptors - descriptors[chosen[-1]], axis=1))
    return sorted(chosen)


def coverage_hints(views: Sequence[Corners], descriptors: Array, size: Size) -> list[str]:
    """What the user should do next, the most useful first. Empty once the coverage is complete."""
    if not len(views):
        return ["Hold the whole board before the camera."]
    hints = []
    columns, rows = np.digitize(np.concatenate([view.pixels for view in views]) / size, (_BORDER, 1 - _BORDER)).T
    for axis, direction in ((3, "left and right"), (4, "up and down")):
        if np.ptp(descriptors[:, axis]) < 2 * _MIN_TILT:
            hints.append(f"Tilt the board {direction}, by about 30°.")
    missed = [region for cell, region in enumerate(_REGIONS) if cell not in 3 * rows + columns]
    if missed:
        hints.append(f"Show the board at the image's {', '.join(missed)}.")
    if descriptors[:, 2].max() < _MIN_EXTENT:
        hints.append("Bring the board nearer, until it fills half the image.")
    if len(distinct_views(descriptors, ENOUGH_VIEWS)) < ENOUGH_VIEWS:
        hints.append(f"Show the board in at least {ENOUGH_VIEWS} different places.")
    return hints
