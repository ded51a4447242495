"""One camera's tilt and height above the floor, from a person who stands in front of it."""

import numpy as np
from scipy.optimize import least_squares

from kinemime.calibration.body_model import ANKLES, SHOULDERS
from kinemime.calibration.camera.bundle_adjustment import cauchy_residuals
from kinemime.calibration.camera.floor import facing_camera
from kinemime.calibration.camera.lens import Lens
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.mannequin import ANKLE_HEIGHT

_VERTICAL_STD = np.radians(5)  # of the network's estimate
_SHOULDER_STD = 0.025  # m
_SPOT_SIZE = 0.4  # m; all frames within one spot of the floor count as one measurement


def fit_tilt_and_height(
    name: str, lens: Lens, pixels: Array, up: Array, ankle_to_shoulder: float
) -> tuple[RigCamera, float, float]:
    """The camera over a floor, its tilt's standard deviation in radians, and the RMS reprojection error in pixels.

    `pixels` is the (frames, 12, 2) skeleton while the person stands, and `ankle_to_shoulder` is in metres. `up` is the
    network's estimate of the vertical in the camera's frame. The fit assumes that the shoulders are straight above the
    ankles and the ankles on one plane, so standing at several spots improves it.
    """
    ankle_rays, shoulder_rays = (
        np.insert(lens.undistort(pixels[:, pair].mean(axis=1)), 2, 1.0, axis=1) for pair in (ANKLES, SHOULDERS)
    )
    normals = np.cross(ankle_rays, shoulder_rays)
    depths = -(normals * np.cross(ankle_to_shoulder * up, shoulder_rays)).sum(axis=1) / (normals**2).sum(axis=1)
    ankles = ankle_rays * depths[:, None]
    horizontal_axes = np.linalg.svd(up[None])[2][1:]
    # Perspective would mislead with a guessed focal length, so then all frames are one spot.
    spots = np.rint((ankles - np.median(ankles, axis=0)) @ horizontal_axes.T / _SPOT_SIZE) * (not lens.is_guess)
    _, spot_of_frame, frames_at_spot = np.unique(spots, axis=0, return_inverse=True, return_counts=True)
    weights = 1 / np.sqrt(np.maximum(frames_at_spot[spot_of_frame.ravel()], 10))

    def stances(unknowns: Array) -> tuple[Array, Array, Array]:
        """The vertical, the ankles' positions, and the shoulders' errors in normalized image coordinates."""
        vertical = unit_rows(up + unknowns[:2] @ horizontal_axes)
        positions = ankles * (1 + unknowns[2])
        if frames_at_spot.size > 1:
            positions = ankle_rays * (np.median(positions @ up) / np.minimum(ankle_rays @ vertical, -1e-3))[:, None]
        shoulders = positions + ankle_to_shoulder * vertical
        return vertical, positions, shoulders[:, :2] / shoulders[:, 2:] - shoulder_rays[:, :2]

    def residuals(unknowns: Array) -> Array:
        robust = cauchy_residuals(stances(unknowns)[2] * depths[:, None] / _SHOULDER_STD)
        return np.append(robust * weights.repeat(2), unknowns[:2] / _VERTICAL_STD)

    solution = least_squares(residuals, np.zeros(3))
    vertical, positions, errors = stances(solution.x)
    rotation = facing_camera(RigCamera(name, lens), vertical).T
    camera = RigCamera(name, lens, rotation, np.median(positions, axis=0) - ANKLE_HEIGHT * vertical)
    tilt_std = np.sqrt(np.linalg.pinv(solution.jac.T @ solution.jac).diagonal()[:2].sum())
    return camera, float(tilt_std), float(np.sqrt(2 * np.mean(errors**2)) * lens.focal[0])
