"""Intrinsic calibration from views of a planar board, by Zhang's method as OpenCV implements it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinemime.calibration.camera.boards import Board, Corners
from kinemime.calibration.camera.coverage import coverage_hints, distinct_views, view_descriptors
from kinemime.calibration.camera.lens import Lens, Size
from kinemime.calibration.camera.rig import matrix_from_rodrigues
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

_MIN_VIEWS = 3
_MAX_VIEWS = 40
_MIN_VIEW_DISTANCE = 0.025  # see `distinct_views`
_MIN_TILT = np.sin(np.radians(10))  # between two views; boards that are all parallel fit any focal length
_MAX_FOCAL_STD = 0.03  # as a share of the focal length
MAX_REPROJECTION_ERROR = 0.003  # as a share of the image's longer side
_OUTLIER_FACTOR = 3.0  # times the median view's error
_K3_ERROR_RATIO = 0.95  # the third radial term is kept if it brings the error under this share
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-9)


@dataclass(frozen=True, eq=False)
class LensFit:
    lens: Lens
    views: list[Corners]  # those that were used
    residuals: list[Array]  # (corners, 2) reprojection errors in pixels, for each view
    focal_std: float  # pixels
    hints: tuple[str, ...] = ()

    @property
    def rms_px(self) -> float:
        return float(np.sqrt(2 * np.mean(np.concatenate(self.residuals) ** 2)))


def fit_lens(board: Board, views: Sequence[Corners], size: Size, name: object) -> LensFit:
    """Fit a lens to views of this image size. Raises InputError, naming `name`, if they cannot determine it."""
    descriptors = view_descriptors(board, views, Lens.default(size))
    advice = " ".join(coverage_hints(views, descriptors, size))
    chosen = distinct_views(descriptors, _MAX_VIEWS, _MIN_VIEW_DISTANCE)
    if len(chosen) < _MIN_VIEWS:
        raise InputError(
            f"{name}: A lens needs {_MIN_VIEWS} different views of the board, and it has {len(chosen)}. {advice}"
        )
    undetermined = InputError(
        f"{name}: These views of the board leave the focal length open. {advice or 'Tilt it more.'}"
    )
    try:
        fit = _fit(board, [views[index] for index in chosen], size, cv2.CALIB_FIX_K3)
        errors = np.array([np.sqrt(np.mean(residuals**2)) for residuals in fit.residuals])
        kept = [
            view for view, error in zip(fit.views, errors, strict=True) if error <= _OUTLIER_FACTOR * np.median(errors)
        ]
        if _MIN_VIEWS <= len(kept) < len(fit.views):
            fit = _fit(board, kept, size, cv2.CALIB_FIX_K3)
        with_k3 = _fit(board, fit.views, size, 0)
    except cv2.error:
        raise undetermined from None
    if _is_invertible(with_k3.lens) and (with_k3.rms_px < _K3_ERROR_RATIO * fit.rms_px or not _is_invertible(fit.lens)):
        fit = with_k3
    if not fit.rms_px < MAX_REPROJECTION_ERROR * max(size):
        raise InputError(
            f"{name}: No lens fits the corners: they are {fit.rms_px:.1f} px off. Keep the board flat and still, "
            "and the zoom and focus fixed."
        )
    descriptors = view_descriptors(board, fit.views, fit.lens)
    if np.ptp(descriptors[:, 3:], axis=0).max() < _MIN_TILT or not fit.focal_std < _MAX_FOCAL_STD * fit.lens.focal[0]:
        raise undetermined
    return LensFit(
        fit.lens, fit.views, fit.residuals, fit.focal_std, tuple(coverage_hints(fit.views, descriptors, size))
    )


def _fit(board: Board, views: list[Corners], size: Size, flags: int) -> LensFit:
    points = [board.points[view.ids] for view in views]
    pixels = [view.pixels.astype(np.float32) for view in views]
    _, matrix, distortions, rotations, translations, stds, *_ = cv2.calibrateCameraExtended(
        [corners.astype(np.float32) for corners in points],
        pixels,
        size,
        np.eye(3),
        np.zeros(5),
        flags=flags,
        criteria=_CRITERIA,
    )
    lens = Lens(size, np.asarray(matrix, np.float64), np.asarray(distortions, np.float64).ravel())
    residuals = [
        lens.project(corners @ matrix_from_rodrigues(rodrigues).T + translation.ravel()) - view.pixels
        for corners, view, rodrigues, translation in zip(points, views, rotations, translations, strict=True)
    ]
    return LensFit(lens, views, residuals, float(stds.ravel()[0]))


def _is_invertible(lens: Lens) -> bool:
    """Whether the radial distortion is monotonic out to the image's corners."""
    corner = np.hypot(*np.maximum(lens.centre, lens.extent - lens.centre) / lens.focal)
    radius = np.linspace(0, 3 * corner, 200)
    k1, k2, _, _, k3 = lens.distortions
    distorted = radius * np.polyval([k3, k2, k1, 1], radius**2)
    return bool(distorted[np.append(np.diff(distorted) < 0, True).argmax()] >= corner)
