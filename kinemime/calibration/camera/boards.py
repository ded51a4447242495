"""Chessboards and ChArUco boards, and the detection of their corners in an image."""

import itertools
import re
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

Grey = NDArray[np.uint8]

# The smaller dictionaries of a kind are the start of its largest.
_DICTIONARIES = ("4X4_1000", "5X5_1000", "6X6_1000", "7X7_1000", "ARUCO_ORIGINAL", "APRILTAG_36h11")
_SEARCH_SIDE = 1280  # pixels; a larger image is searched at about this size, and measured at its own
_MIN_CORNERS = 6
_MIN_MARKERS = 4
_SUBPIXEL_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.005)
_CHESSBOARD_FLAGS = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK


@dataclass(frozen=True)
class Board:
    columns: int  # of inner corners
    rows: int
    square: float | None = None  # metres
    is_charuco: bool = False
    # A ChArUco board's variant, which `identify_charuco` finds out.
    dictionary: str = _DICTIONARIES[0]
    marker: float = 0.75  # a marker's side over a square's
    is_inverted: bool = False
    is_legacy: bool = False  # as OpenCV drew them before 4.6

    @classmethod
    def parse(cls, text: str, square_mm: float | None = None) -> "Board":
        """`9x6` counts a chessboard's inner corners, and `charuco:7x5` a ChArUco board's squares, as OpenCV does."""
        found = re.fullmatch(r"(?:(charuco)|chess(?:board)?)?[:= ]*(\d{1,2}) *[x×*,] *(\d{1,2})", text.strip().lower())
        if not found or not all(3 <= int(count) <= 40 for count in found.groups()[1:]):
            raise InputError(
                f"`board=\"{text}\"`: Give a chessboard's inner corners, as 9x6, or a ChArUco board's squares, as "
                "charuco:7x5. Each count is from 3 to 40."
            )
        if square_mm is not None and not 1 <= square_mm <= 1000:
            raise InputError(f"`square_mm={square_mm:g}`: Give a square's side in millimetres, from 1 to 1000.")
        is_charuco = bool(found[1])
        columns, rows = (int(count) - is_charuco for count in found.groups()[1:])
        return cls(columns, rows, None if square_mm is None else square_mm / 1000, is_charuco)

    @property
    def spec(self) -> str:
        """The text that `parse` reads."""
        return f"charuco:{self.columns + 1}x{self.rows + 1}" if self.is_charuco else f"{self.columns}x{self.rows}"

    def __str__(self) -> str:
        if self.is_charuco:
            return f"ChArUco board of {self.columns + 1}x{self.rows + 1} squares"
        return f"chessboard of {self.columns}x{self.rows} inner corners"

    @property
    def points(self) -> Array:
        """(corners, 3), in metres, or in squares if their size is not known."""
        down, across = np.divmod(np.arange(self.columns * self.rows), self.columns)
        return np.column_stack([across, down, np.zeros_like(down)]) * (self.square or 1.0)

    @property
    def is_symmetric(self) -> bool:
        """Whether it looks the same upside down."""
        return not self.is_charuco and (self.columns + self.rows) % 2 == 0

    def charuco(self) -> cv2.aruco.CharucoBoard:
        board = cv2.aruco.CharucoBoard(
            (self.columns + 1, self.rows + 1), 1.0, self.marker, _marker_dictionary(self.dictionary)
        )
        board.setLegacyPattern(self.is_legacy)
        return board


@dataclass(frozen=True, eq=False)
class Corners:
    ids: NDArray[np.intp]  # rows of the board's points
    pixels: Array  # (corners, 2)


def find_corners(board: Board, grey: Grey) -> Corners | None:
    """The board's corners in a greyscale image, refined to subpixel accuracy. None if the board is not found."""
    small, scale = _downscaled(255 - grey if board.is_inverted else grey)
    if board.is_charuco:
        pixels, ids, _, _ = cv2.aruco.CharucoDetector(board.charuco()).detectBoard(small)
        if ids is None or len(ids) < _MIN_CORNERS or _are_collinear(board.points[np.asarray(ids, np.intp).ravel()]):
            return None
    else:
        is_found, pixels = cv2.findChessboardCorners(small, (board.columns, board.rows), flags=_CHESSBOARD_FLAGS)
        if not is_found:
            return None
        ids = _oriented_ids(board, small, pixels.reshape(board.rows, board.columns, 2))
    coarse = (pixels.reshape(-1, 2) + 0.5) * scale - 0.5
    spacing = np.sort(np.linalg.norm(coarse[:, None] - coarse, axis=2), axis=1)[:, 1].min()
    # The window must hold no other corner, nor the edge of a marker.
    half_window = max(round(spacing * (0.6 * (1 - board.marker) if board.is_charuco else 0.3)), 2)
    refined = cv2.cornerSubPix(
        grey, np.array(coarse, np.float32).reshape(-1, 1, 2), (half_window, half_window), (-1, -1), _SUBPIXEL_CRITERIA
    )
    return Corners(np.asarray(ids, np.intp).ravel(), np.asarray(refined, np.float64).reshape(-1, 2))


def identify_charuco(board: Board, grey: Grey) -> Board | None:
    """The ChArUco variant in the image: its dictionary, marker size, inversion and counts. None if there is none."""
    small = _downscaled(grey)[0]
    most_corners = 0
    best = None
    for is_inverted, name in itertools.product((False, True), _DICTIONARIES):
        outlines, ids, _ = cv2.aruco.ArucoDetector(_marker_dictionary(name)).detectMarkers(
            255 - small if is_inverted else small
        )
        if ids is None or len(ids) < _MIN_MARKERS:
            continue
        corners = np.reshape(outlines, (-1, 4, 2))
        spacings = np.sort(np.linalg.norm(corners.mean(axis=1)[:, None] - corners.mean(axis=1), axis=2), axis=1)[:, 1]
        diagonals = np.linalg.norm(corners[:, :2] - corners[:, 2:], axis=2).min(axis=1)
        variant = replace(board, is_charuco=True, dictionary=name, is_inverted=is_inverted)
        variant = replace(variant, marker=float(np.clip(np.median(diagonals / spacings), 0.4, 0.9)))
        # Users often count squares instead of corners, or swap rows and columns.
        for excess, order, is_legacy in itertools.product((0, 1, -1), (1, -1), (False, True)):
            columns, rows = (board.columns - excess, board.rows - excess)[::order]
            candidate = replace(variant, columns=max(columns, 2), rows=max(rows, 2), is_legacy=is_legacy)
            found = find_corners(candidate, small)
            if found and len(found.ids) > most_corners and _fits_homography(candidate, found):
                most_corners = len(found.ids)
                best = candidate
        if best:
            break
    return best


def _are_collinear(points: Array) -> bool:
    return bool(np.linalg.matrix_rank(np.cov(points.T), 1e-9) < 2)


@cache
def _marker_dictionary(name: str) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))


def _downscaled(grey: Grey) -> tuple[NDArray, int]:
    scale = max(round(max(grey.shape) / _SEARCH_SIDE), 1)
    if scale == 1:
        return grey, scale
    return cv2.resize(grey, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA), scale


def _oriented_ids(board: Board, grey: NDArray, grid: NDArray) -> NDArray[np.intp]:
    """Corner ids that are the same from every viewpoint: rows run clockwise from columns, from a dark square."""
    ids = np.arange(board.rows * board.columns).reshape(board.rows, board.columns)
    x, y = grid[0, -1] - grid[0, 0]
    u, v = grid[-1, 0] - grid[0, 0]
    if x * v < y * u:
        ids = ids[::-1]
        grid = grid[::-1]
    centres = np.rint((grid[:-1, :-1] + grid[1:, 1:]) / 2).astype(int)
    shades = grey[centres[..., 1], centres[..., 0]]
    is_odd = np.indices(centres.shape[:2]).sum(axis=0) % 2 == 1
    return ids if shades[~is_odd].mean() < shades[is_odd].mean() else ids.max() - ids


def _fits_homography(board: Board, corners: Corners) -> bool:
    """Whether the corners lie on a plane. They do not if they were numbered for another board."""
    planar = board.points[corners.ids, None, :2]
    homography = cv2.findHomography(planar, corners.pixels)[0]
    if homography is None:
        return False
    residuals = cv2.perspectiveTransform(planar, homography)[:, 0] - corners.pixels
    return bool(np.abs(residuals).max() < 0.05 * np.ptp(corners.pixels, axis=0).max())
