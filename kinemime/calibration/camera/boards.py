"""Chessboards and ChArUco boards, and finding their corners in a picture."""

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
_SEARCH_SIDE = 1280  # pixels; a larger picture is searched at about this size, and measured at its own
_FEWEST_CORNERS = 6
_FEWEST_MARKERS = 4
_SUBPIXEL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 0.005)
_QUICKLY = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK


@dataclass(frozen=True)
class Board:
    columns: int  # of inner corners
    rows: int
    square: float | None = None  # metres
    is_charuco: bool = False
    # A ChArUco board's kind, which `identified` finds out.
    dictionary: str = _DICTIONARIES[0]
    marker: float = 0.75  # of a square's side
    is_inverted: bool = False
    is_legacy: bool = False  # as OpenCV drew them before 4.6

    @classmethod
    def parse(cls, text: str, square_mm: float | None = None) -> "Board":
        """`9x6` counts a chessboard's inner corners, and `charuco:7x5` a ChArUco board's squares, as OpenCV does."""
        found = re.fullmatch(r"(?:(charuco)|chess(?:board)?)?[:= ]*(\d{1,2}) *[x×*,] *(\d{1,2})", text.strip().lower())
        if not found or not all(3 <= int(count) <= 40 for count in found.groups()[1:]):
            raise InputError(
                f"--board {text}: Give a chessboard's inner corners, as 9x6, or a ChArUco board's squares, as "
                "charuco:7x5. Each count is from 3 to 40."
            )
        if square_mm is not None and not 1 <= square_mm <= 1000:
            raise InputError(f"--square {square_mm:g}: Give a square's side in millimetres, from 1 to 1000.")
        is_charuco = bool(found[1])
        return cls(int(found[2]) - is_charuco, int(found[3]) - is_charuco, square_mm and square_mm / 1000, is_charuco)

    def __str__(self) -> str:
        if self.is_charuco:
            return f"ChArUco board of {self.columns + 1}x{self.rows + 1} squares"
        return f"chessboard of {self.columns}x{self.rows} inner corners"

    @property
    def points(self) -> Array:
        """(corners, 3), in metres, or in squares if their size is not known."""
        down, across = np.divmod(np.arange(self.columns * self.rows), self.columns)
        return np.column_stack([across, down, 0 * down]) * (self.square or 1.0)

    @property
    def is_symmetric(self) -> bool:
        """Whether it looks the same upside down."""
        return not self.is_charuco and (self.columns + self.rows) % 2 == 0

    def charuco(self) -> cv2.aruco.CharucoBoard:
        board = cv2.aruco.CharucoBoard((self.columns + 1, self.rows + 1), 1.0, self.marker, _markers(self.dictionary))
        board.setLegacyPattern(self.is_legacy)
        return board


@dataclass(frozen=True, eq=False)
class Corners:
    ids: NDArray[np.intp]  # rows of the board's points
    pixels: Array


def find_corners(board: Board, grey: Grey) -> Corners | None:
    small, scale = _reduced(255 - grey if board.is_inverted else grey)
    if board.is_charuco:
        pixels, ids, _, _ = cv2.aruco.CharucoDetector(board.charuco()).detectBoard(small)
        if (
            ids is None
            or len(ids) < _FEWEST_CORNERS
            or np.linalg.matrix_rank(np.cov(board.points[np.asarray(ids, np.intp).ravel()].T), 1e-9) < 2
        ):
            return None
    else:
        is_found, pixels = cv2.findChessboardCorners(small, (board.columns, board.rows), flags=_QUICKLY)
        if not is_found:
            return None
        ids = _by_colour(board, small, pixels.reshape(board.rows, board.columns, 2))
    places = (pixels.reshape(-1, 2) + 0.5) * scale - 0.5
    spacing = np.sort(np.linalg.norm(places[:, None] - places, axis=2), axis=1)[:, 1].min()
    # The window must hold no other corner, nor the edge of a marker.
    reach = max(round(spacing * (0.6 * (1 - board.marker) if board.is_charuco else 0.3)), 2)
    exact = cv2.cornerSubPix(grey, np.array(places, np.float32).reshape(-1, 1, 2), (reach, reach), (-1, -1), _SUBPIXEL)
    return Corners(np.asarray(ids, np.intp).ravel(), np.asarray(exact, np.float64).reshape(-1, 2))


def identified(board: Board, grey: Grey) -> Board | None:
    """The ChArUco board of about these counts whose markers the picture shows, if it shows any."""
    small = _reduced(grey)[0]
    most = 0
    best = None
    for is_inverted, name in itertools.product((False, True), _DICTIONARIES):
        outlines, ids, _ = cv2.aruco.ArucoDetector(_markers(name)).detectMarkers(255 - small if is_inverted else small)
        if ids is None or len(ids) < _FEWEST_MARKERS:
            continue
        corners = np.reshape(outlines, (-1, 4, 2))
        apart = np.sort(np.linalg.norm(corners.mean(axis=1)[:, None] - corners.mean(axis=1), axis=2), axis=1)[:, 1]
        diagonals = np.linalg.norm(corners[:, :2] - corners[:, 2:], axis=2).min(axis=1)
        kind = replace(board, is_charuco=True, dictionary=name, is_inverted=is_inverted)
        kind = replace(kind, marker=float(np.clip(np.median(diagonals / apart), 0.4, 0.9)))
        # People count squares for corners, and rows for columns.
        for fewer, way, is_legacy in itertools.product((0, 1, -1), (1, -1), (False, True)):
            columns, rows = (board.columns - fewer, board.rows - fewer)[::way]
            tried = replace(kind, columns=max(columns, 2), rows=max(rows, 2), is_legacy=is_legacy)
            if (found := find_corners(tried, small)) and len(found.ids) > most and _is_flat(tried, found):
                most = len(found.ids)
                best = tried
        if best:
            break
    return best


@cache
def _markers(name: str) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))


def _reduced(grey: Grey) -> tuple[NDArray, int]:
    scale = max(round(max(grey.shape) / _SEARCH_SIDE), 1)
    return cv2.resize(
        grey, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA
    ) if scale > 1 else grey, scale


def _by_colour(board: Board, grey: NDArray, grid: NDArray) -> NDArray[np.intp]:
    """The corners' numbers, the same from every side: rows run clockwise from columns, from a dark square."""
    ids = np.arange(board.rows * board.columns).reshape(board.rows, board.columns)
    (x, y) = grid[0, -1] - grid[0, 0]
    (u, v) = grid[-1, 0] - grid[0, 0]
    if x * v < y * u:
        ids = ids[::-1]
        grid = grid[::-1]
    middles = np.rint((grid[:-1, :-1] + grid[1:, 1:]) / 2).astype(int)
    shades = grey[middles[..., 1], middles[..., 0]]
    is_odd = np.indices(middles.shape[:2]).sum(axis=0) % 2 == 1
    return ids if shades[~is_odd].mean() < shades[is_odd].mean() else ids.max() - ids


def _is_flat(board: Board, corners: Corners) -> bool:
    """Corners that are numbered for another board fit no plane."""
    flat = board.points[corners.ids, None, :2]
    homography = cv2.findHomography(flat, corners.pixels)[0]
    if homography is None:
        return False
    misses = cv2.perspectiveTransform(flat, homography)[:, 0] - corners.pixels
    return bool(np.abs(misses).max() < 0.05 * np.ptp(corners.pixels, axis=0).max())
