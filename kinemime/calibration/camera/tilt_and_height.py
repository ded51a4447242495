"""One camera's tilt and height, from a person who stands before it."""

import numpy as np
from scipy.optimize import least_squares

from kinemime.calibration.body_model import ANKLES, SHOULDERS
from kinemime.calibration.camera.bundle_adjustment import heavy_tailed
from kinemime.calibration.camera.floor import facing_camera
from kinemime.calibration.camera.lens import Lens
from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion.mannequin import ANKLE_HEIGHT

_GUESS_SPREAD = np.radians(5)  # of the network's vertical
_PLACE_SPREAD = 0.025  # metres: of the shoulders
_PLACE_SIZE = 0.4  # and of a place, in which all frames count as one


def stand_camera(
    name: str, lens: Lens, pixels: Array, up: Array, ankle_to_shoulder: float
) -> tuple[RigCamera, float, float]:
    """The camera over a floor; the doubt of its tilt in radians; and the RMS pixels by which the shoulders are off.

    `pixels` is the (frames, 12, 2) skeleton while they stand. `up`, in the camera's axes, is as
    the network has it. Standing in more places tells more: their shoulders are always straight over their ankles,
    and those on one plane.
    """
    feet, tops = (
        np.insert(lens.undistort(pixels[:, pair].mean(axis=1)), 2, 1.0, axis=1) for pair in (ANKLES, SHOULDERS)
    )
    normals = np.cross(feet, tops)
    depths = -(normals * np.cross(ankle_to_shoulder * up, tops)).sum(axis=1) / (normals**2).sum(axis=1)
    ankles = feet * depths[:, None]
    across = np.linalg.svd(up[None])[2][1:]
    # Through a guessed lens, the way that size falls with distance would mislead.
    places = np.rint((ankles - np.median(ankles, axis=0)) @ across.T / _PLACE_SIZE) * (not lens.is_guess)
    _, place, frames = np.unique(places, axis=0, return_inverse=True, return_counts=True)
    weights = 1 / np.sqrt(np.maximum(frames[place.ravel()], 10))

    def stances(unknowns: Array) -> tuple[Array, Array, Array]:
        """The vertical, the ankles' places, and by how much the shoulders over them miss their rays."""
        vertical = unit_rows(up + unknowns[:2] @ across)
        placed = ankles * (1 + unknowns[2])
        if frames.size > 1:
            placed = feet * (np.median(placed @ up) / np.minimum(feet @ vertical, -1e-3))[:, None]
        shoulders = placed + ankle_to_shoulder * vertical
        return vertical, placed, shoulders[:, :2] / shoulders[:, 2:] - tops[:, :2]

    def misfits(unknowns: Array) -> Array:
        spreads = heavy_tailed(stances(unknowns)[2] * depths[:, None] / _PLACE_SPREAD)
        return np.append(spreads * weights.repeat(2), unknowns[:2] / _GUESS_SPREAD)

    solved = least_squares(misfits, np.zeros(3))
    vertical, placed, misses = stances(solved.x)
    rotation = facing_camera(RigCamera(name, lens), vertical).T
    camera = RigCamera(name, lens, rotation, np.median(placed, axis=0) - ANKLE_HEIGHT * vertical)
    doubt = np.sqrt(np.linalg.pinv(solved.jac.T @ solved.jac).diagonal()[:2].sum())
    return camera, float(doubt), float(np.sqrt(2 * np.mean(misses**2)) * lens.focal[0])
