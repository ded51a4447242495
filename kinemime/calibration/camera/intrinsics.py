"""A lens, from views of a board."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinemime.calibration.camera.boards import Board, Corners
from kinemime.calibration.camera.coverage import coverage_hints, distinct, outlooks
from kinemime.calibration.camera.lens import Lens, Size
from kinemime.calibration.camera.rig import matrix_from_rodrigues
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

_FEWEST_VIEWS = 3
_MOST_VIEWS = 40
_REPEAT = 0.025  # see `distinct`
_LEAST_TILT = np.sin(np.radians(10))  # between two views; boards that are all parallel fit any focal length
_MOST_DOUBT = 0.03  # the focal length's standard deviation, as a share of it
_MOST_ERROR = 0.003  # of the picture's longer side
_OUTLIER = 3.0  # times the usual view's error
_WORTH_A_TERM = 0.95
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-9)


@dataclass(frozen=True, eq=False)
class LensFit:
    lens: Lens
    views: list[Corners]  # those that were used
    misses: list[Array]  # (corners, 2) pixels, in each
    focal_doubt: float  # its standard deviation, in pixels
    hints: tuple[str, ...] = ()

    @property
    def rms_px(self) -> float:
        return float(np.sqrt(2 * np.mean(np.concatenate(self.misses) ** 2)))


def fit_lens(board: Board, views: Sequence[Corners], size: Size, name: object) -> LensFit:
    """It refuses views that cannot determine the lens, and calls them by `name`."""
    seen = outlooks(board, views, Lens.default(size))
    advice = " ".join(coverage_hints(views, seen, size))
    chosen = distinct(seen, _MOST_VIEWS, _REPEAT)
    if len(chosen) < _FEWEST_VIEWS:
        raise InputError(
            f"{name}: A lens needs {_FEWEST_VIEWS} different views of the board, and it has {len(chosen)}. {advice}"
        )
    unsure = InputError(f"{name}: These views of the board leave the focal length open. {advice or 'Tilt it more.'}")
    try:
        fit = _fit(board, [views[index] for index in chosen], size, cv2.CALIB_FIX_K3)
        errors = np.array([np.sqrt(np.mean(misses**2)) for misses in fit.misses])
        kept = [view for view, error in zip(fit.views, errors, strict=True) if error <= _OUTLIER * np.median(errors)]
        if _FEWEST_VIEWS <= len(kept) < len(fit.views):
            fit = _fit(board, kept, size, cv2.CALIB_FIX_K3)
        richer = _fit(board, fit.views, size, 0)
    except cv2.error:
        raise unsure from None
    if _unfolds(richer.lens) and (richer.rms_px < _WORTH_A_TERM * fit.rms_px or not _unfolds(fit.lens)):
        fit = richer
    if not fit.rms_px < _MOST_ERROR * max(size):
        raise InputError(
            f"{name}: No lens fits the corners: they are {fit.rms_px:.1f} px off. Keep the board flat and still, "
            "and the zoom and focus fixed."
        )
    seen = outlooks(board, fit.views, fit.lens)
    if np.ptp(seen[:, 3:], axis=0).max() < _LEAST_TILT or not fit.focal_doubt < _MOST_DOUBT * fit.lens.focal[0]:
        raise unsure
    return LensFit(fit.lens, fit.views, fit.misses, fit.focal_doubt, tuple(coverage_hints(fit.views, seen, size)))


def _fit(board: Board, views: list[Corners], size: Size, flags: int) -> LensFit:
    points = [board.points[view.ids] for view in views]
    pixels = [view.pixels.astype(np.float32) for view in views]
    _, matrix, distortions, turns, shifts, doubts, *_ = cv2.calibrateCameraExtended(
        [own.astype(np.float32) for own in points], pixels, size, np.eye(3), np.zeros(5), flags=flags, criteria=_UNTIL
    )
    lens = Lens(size, np.asarray(matrix, np.float64), np.asarray(distortions, np.float64).ravel())
    misses = [
        lens.project(own @ matrix_from_rodrigues(turn).T + shift.ravel()) - view.pixels
        for own, view, turn, shift in zip(points, views, turns, shifts, strict=True)
    ]
    return LensFit(lens, views, misses, float(doubts.ravel()[0]))


def _unfolds(lens: Lens) -> bool:
    """Whether its distortion reaches the picture's corners before it turns back."""
    corner = np.hypot(*np.maximum(lens.centre, lens.extent - lens.centre) / lens.focal)
    radius = np.linspace(0, 3 * corner, 200)
    (k1, k2, _, _, k3) = lens.distortions
    distorted = radius * np.polyval([k3, k2, k1, 1], radius**2)
    return bool(distorted[np.append(np.diff(distorted) < 0, True).argmax()] >= corner)
