"""Rehearsal: the movement nearest to a plan that the motors can make, by the model as practice has mended it.

A controller that sees nothing ahead must slow down once a motor is at its limit. One that knows the movement and its
load can instead start a little early and round off a corner.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from kinemime.common.geometry import Array
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.practice.path_limits import NEAR, PathLimits

_BARRIERS = np.geomspace(3e-4, 1e-6, 22)  # one for each round
_GIVE = 0.1
_STRIDE = 0.5
_CHUNK = 250  # frames


def optimize_trajectory(mechanism: Mechanism, plan: Array, period: float, *, gaps: bool = True) -> Array:
    """`plan` is (frames, joints) on a fixed base, a `period` apart. The result starts from rest at its first frame.

    With `gaps` it keeps clear of the repulsive field too, at a cost that is sometimes more than being repelled.
    An interior-point method, whose steps are solved for the pulls of the watched limits: those are few.
    """
    plan = np.concatenate([plan[:1], plan, plan[-1:]])
    limits = PathLimits(mechanism, period, gaps=gaps)
    path = plan.copy()
    frames = np.arange(1, len(plan) - 1)
    joints = plan.shape[1]
    pulls, slacks = np.zeros((2, len(plan), limits.count), np.float32)
    for barrier in _BARRIERS:
        chunks = np.array_split(frames, len(frames) // _CHUNK + 1)
        watched = zip(*(limits.watch(path, some, pulls[some] > 0) for some in chunks), strict=True)
        at, limit, excess, slopes = map(np.concatenate, watched)
        if not len(at):
            break
        columns = (at[:, None] - 1) * joints + np.arange(3 * joints)
        slopes = slopes.reshape(columns.shape) * (columns >= 2 * joints)
        starts = 3 * joints * np.arange(len(at) + 1)
        rows = sparse.csr_array((slopes.ravel(), columns.ravel(), starts), (len(at), plan.size))
        rows.eliminate_zeros()
        is_new = pulls[at, limit] == 0
        pull = np.where(is_new, barrier / NEAR, pulls[at, limit])
        slack = np.where(is_new, NEAR, slacks[at, limit])
        normal = rows @ rows.T + sparse.diags_array(slack / pull + _GIVE)
        wanted = spsolve(normal.tocsc(), excess + rows @ (plan - path).ravel() + barrier / pull + slack, "NATURAL")
        path += _STRIDE * (plan - (rows.T @ wanted).reshape(plan.shape) - path)
        pulls[at, limit] = np.maximum(pull + _STRIDE * (wanted - pull), pull / 5)
        slacks[at, limit] = np.maximum(slack + _STRIDE * (barrier - slack * wanted) / pull, slack / 5)
        frames = np.unique((np.unique(at)[:, None] + np.arange(-2, 3)).clip(1, len(plan) - 2))
    return path[1:-1]
