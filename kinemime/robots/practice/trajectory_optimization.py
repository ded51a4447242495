"""Trajectory optimization: the path nearest to a plan that the motors can follow, by the model with its payload.

A controller that sees nothing ahead must slow down once a motor is at its limit. One that knows the movement and its
load can instead start a little early and round off a corner.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from kinemime.common.geometry import Array
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.practice.path_limits import ACTIVATION_MARGIN, PathLimits

_BARRIERS = np.geomspace(3e-4, 1e-6, 22)  # the barrier parameter of each iteration
_REGULARIZATION = 0.1
_STEP_SIZE = 0.5
_CHUNK_FRAMES = 250


def optimize_trajectory(mechanism: Mechanism, plan: Array, period: float, *, avoids_collisions: bool = True) -> Array:
    """`plan` is (frames, joints) in rad on a fixed base, `period` seconds apart. The result starts from rest.

    With `avoids_collisions` it keeps clear of the repulsive field, which sometimes costs more than being repelled.
    It is a primal-dual interior-point method. Each step is solved for the multipliers of the few active constraints.
    """
    plan = np.concatenate([plan[:1], plan, plan[-1:]])
    limits = PathLimits(mechanism, period, avoids_collisions=avoids_collisions)
    path = plan.copy()
    frames = np.arange(1, len(plan) - 1)
    joints = plan.shape[1]
    multipliers, slacks = np.zeros((2, len(plan), limits.count), np.float32)
    for barrier in _BARRIERS:
        chunks = np.array_split(frames, len(frames) // _CHUNK_FRAMES + 1)
        active = zip(*(limits.linearize(path, chunk, multipliers[chunk] > 0) for chunk in chunks), strict=True)
        frame, limit, violation, gradient = map(np.concatenate, active)
        if not len(frame):
            break
        columns = (frame[:, None] - 1) * joints + np.arange(3 * joints)
        gradient = gradient.reshape(columns.shape) * (columns >= 2 * joints)
        starts = 3 * joints * np.arange(len(frame) + 1)
        jacobian = sparse.csr_array((gradient.ravel(), columns.ravel(), starts), (len(frame), plan.size))
        jacobian.eliminate_zeros()
        is_new = multipliers[frame, limit] == 0
        multiplier = np.where(is_new, barrier / ACTIVATION_MARGIN, multipliers[frame, limit])
        slack = np.where(is_new, ACTIVATION_MARGIN, slacks[frame, limit])
        normal = jacobian @ jacobian.T + sparse.diags_array(slack / multiplier + _REGULARIZATION)
        next_multiplier = spsolve(
            normal.tocsc(), violation + jacobian @ (plan - path).ravel() + barrier / multiplier + slack, "NATURAL"
        )
        path += _STEP_SIZE * (plan - (jacobian.T @ next_multiplier).reshape(plan.shape) - path)
        multipliers[frame, limit] = np.maximum(multiplier + _STEP_SIZE * (next_multiplier - multiplier), multiplier / 5)
        slacks[frame, limit] = np.maximum(
            slack + _STEP_SIZE * (barrier - slack * next_multiplier) / multiplier, slack / 5
        )
        frames = np.unique((np.unique(frame)[:, None] + np.arange(-2, 3)).clip(1, len(plan) - 2))
    return path[1:-1]
