"""Where a board has been shown, and where it still needs to be."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinemime.calibration.camera.boards import Board, Corners
from kinemime.calibration.camera.lens import Lens, Size
from kinemime.calibration.camera.rig import matrix_from_rodrigues
from kinemime.common.geometry import Array

ENOUGH_VIEWS = 10
_NEW = 0.06  # how far a view must be from every other: in picture sides, and in sines of its tilt
_TILTED = np.sin(np.radians(15))
_BORDER = 0.25  # of the picture, on each side of its middle
_NEAR = 0.4  # of the picture's shorter side, that the board should fill at least once
_PLACES = ("top left", "top", "top right", "left", "middle", "right", "bottom left", "bottom", "bottom right")


def board_pose(board: Board, corners: Corners, lens: Lens) -> tuple[Array, Array]:
    """The rotation and translation from the board's axes to the camera's."""
    _, turn, shift = cv2.solvePnP(
        board.points[corners.ids], lens.undistort(corners.pixels), np.eye(3), None, flags=cv2.SOLVEPNP_SQPNP
    )
    return matrix_from_rodrigues(turn), np.asarray(shift, np.float64).ravel()


def outlooks(board: Board, views: Sequence[Corners], lens: Lens) -> Array:
    """(views, 5): the board's middle and extent in the picture's sides, and the sines of its tilt right and down."""
    rows = []
    for view in views:
        normal = board_pose(board, view, lens)[0][:, 2]
        extent = np.ptp(view.pixels, axis=0).max() / lens.extent.min()
        rows.append([*view.pixels.mean(axis=0) / lens.extent, extent, *normal[:2] * np.sign(normal[2])])
    return np.reshape(rows, (-1, 5))


def distinct(seen: Array, most: int, least_apart: float = _NEW) -> list[int]:
    """Rows of `outlooks`, each the most unlike those before it. Repeats would only feign certainty."""
    chosen: list[int] = []
    apart = np.full(len(seen), np.inf)
    while len(chosen) < most and apart.max(initial=0) > least_apart:
        chosen.append(int(apart.argmax()))
        apart = np.minimum(apart, np.linalg.norm(seen - seen[chosen[-1]], axis=1))
    return sorted(chosen)


def coverage_hints(views: Sequence[Corners], seen: Array, size: Size) -> list[str]:
    """What to do next, the most useful first; nothing once the board has been everywhere."""
    if not len(views):
        return ["Hold the whole board before the camera."]
    hints = []
    columns, rows = np.digitize(np.concatenate([view.pixels for view in views]) / size, (_BORDER, 1 - _BORDER)).T
    for axis, way in ((3, "left and right"), (4, "up and down")):
        if np.ptp(seen[:, axis]) < 2 * _TILTED:
            hints.append(f"Tilt the board {way}, by about 30°.")
    if missed := [place for cell, place in enumerate(_PLACES) if cell not in 3 * rows + columns]:
        hints.append(f"Show the board at the picture's {', '.join(missed)}.")
    if seen[:, 2].max() < _NEAR:
        hints.append("Bring the board nearer, until it fills half the picture.")
    if len(distinct(seen, ENOUGH_VIEWS)) < ENOUGH_VIEWS:
        hints.append(f"Show the board in at least {ENOUGH_VIEWS} different places.")
    return hints
