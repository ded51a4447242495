"""A body's path over the floor, from a rough estimate of it and from the feet that stand still."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from kinemime.common.batch_geometry import Array

_STANCE_HOLD = 20.0  # seconds over which standing feet overrule the rough path


def stance_path(time: Array, rough: Array, held: Array, foot_moves: Array, smoothing: tuple[float, float]) -> Array:
    """The least-squares smooth (frames, 2) path nearest the `rough` one that does not drag a standing foot.

    For each step between frames, `held` counts the feet that stand, and `foot_moves` sums the (2,) metres that they
    move against the body. `smoothing` is in seconds, along x and y.
    """
    speed = _speed_operator(time)
    stance = (sparse.identity(len(time)) + _STANCE_HOLD**2 * speed.T @ sparse.diags(held) @ speed).tocsc()
    path = spsolve(stance, rough[:, :2] - _STANCE_HOLD**2 * speed.T @ (foot_moves / np.diff(time)[:, None]))
    # The stiffness of a stance would undo the smoothing, so the two are done in turn.
    return np.column_stack([smoothed(time, path[:, axis], seconds) for axis, seconds in enumerate(smoothing)])


def smoothed(time: Array, values: Array, seconds: float) -> Array:
    """The (frames,) values with their acceleration penalized, which removes what is quicker than `seconds`."""
    steps = np.diff(time)
    acceleration = sparse.diags(2 / (steps[1:] + steps[:-1])) @ _differences(len(steps)) @ _speed_operator(time)
    return spsolve((sparse.identity(len(time)) + seconds**4 * acceleration.T @ acceleration).tocsc(), values)


def _speed_operator(time: Array) -> sparse.spmatrix:
    return sparse.diags(1 / np.diff(time)) @ _differences(len(time))


def _differences(count: int) -> sparse.spmatrix:
    return sparse.eye(count - 1, count, 1) - sparse.eye(count - 1, count)
