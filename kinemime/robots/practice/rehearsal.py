"""Rehearsal: the movement nearest to a plan that the motors can make, by the model as practice has mended it.

A controller that sees nothing ahead must slow down once a motor is at its limit. One that knows the movement and its
load can instead start a little early and round off a corner.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import spsolve

from kinemime.motion.geometry import Array
from kinemime.robots.control.dynamics import BASE, Dynamics
from kinemime.robots.control.mechanism import Mechanism
from kinemime.robots.control.servo import BARRIER_RATE, BRAKING_SHARE, LIMIT_MARGIN, SPEED_SHARE

Frames = NDArray[np.int64]

_TORQUE_SHARE = 0.85  # the rest is left for feedback
_BARRIERS = np.geomspace(3e-4, 1e-6, 16)  # one for each round
_NEAR = 0.25  # a limit is watched once the path has come within this share of it
_GIVE, _STRIDE = 0.1, 0.7
_KINDS = 6  # of limit on a joint: torque, speed and stopping distance, each both ways
_CHUNK = 500  # frames


def rehearse(mechanism: Mechanism, plan: Array, period: float) -> Array:
    """`plan` is (frames, joints) on a fixed base, a `period` apart. The result starts from rest at its first frame.

    An interior-point method, whose steps are solved for the pulls of the watched limits: those are few.
    """
    plan = np.concatenate([plan[:1], plan, plan[-1:]])
    path, frames, joints = plan.copy(), np.arange(1, len(plan) - 1), plan.shape[1]
    pulls, slacks = np.zeros((2, len(plan), _KINDS, joints), np.float32)
    limits = _Limits(mechanism, period)
    for barrier in _BARRIERS:
        chunks = [
            limits.watch(path, some, pulls[some] > 0) for some in np.array_split(frames, len(frames) // _CHUNK + 1)
        ]
        at, kind, joint, excess, slopes = map(np.concatenate, zip(*chunks, strict=True))
        if not len(at):
            break
        columns = (at[:, None] - 1) * joints + np.arange(3 * joints)
        slopes *= columns >= 2 * joints
        rows = sparse.csr_array(
            (slopes.ravel(), columns.ravel(), 3 * joints * np.arange(len(at) + 1)), (len(at), plan.size)
        )
        rows.eliminate_zeros()
        pull, slack = pulls[at, kind, joint], slacks[at, kind, joint]
        slack = np.where(pull > 0, slack, _NEAR)
        pull = np.where(pull > 0, pull, barrier / _NEAR)
        normal = rows @ rows.T + sparse.diags_array(slack / pull + _GIVE)
        wanted = spsolve(normal.tocsc(), excess + rows @ (plan - path).ravel() + barrier / pull + slack, "NATURAL")
        path += _STRIDE * (plan - (rows.T @ wanted).reshape(plan.shape) - path)
        pulls[at, kind, joint] = np.maximum(pull + _STRIDE * (wanted - pull), pull / 5)
        slacks[at, kind, joint] = np.maximum(slack + _STRIDE * (barrier - slack * wanted) / pull, slack / 5)
        frames = np.unique((np.unique(at)[:, None] + np.arange(-2, 3)).clip(1, len(plan) - 2))
    return path[1:-1]


class _Limits:
    def __init__(self, mechanism: Mechanism, period: float) -> None:
        self._dynamics, self._joints, self._period = Dynamics(mechanism), mechanism.bodies[1:], period
        self._base = mechanism.robot.rest_root[1], np.zeros(3)

    def watch(self, path: Array, frames: Frames, watched: NDArray[np.bool_]) -> tuple[np.ndarray, ...]:
        """For each limit that is near or was watched: its frame, kind and joint; how far the path is beyond it; and
        the slope of that on the angles of the frame before, the frame itself and the one after."""
        joints, period, count = self._joints, self._period, path.shape[1]
        before, angles, after = path[frames - 1], path[frames], path[frames + 1]
        rates, inertia, bias = (after - before) / (2 * period), np.empty((len(frames), count, count)), 0 * angles
        for row in range(len(frames)):
            self._dynamics.update(angles[row], rates[row], *self._base)
            inertia[row], bias[row] = self._dynamics.inertia[BASE + 1 :, BASE + 1 :], self._dynamics.bias[BASE + 1 :]
        torque = bias + np.einsum("fij,fj->fi", inertia, (before - 2 * angles + after) / period**2)
        braking = BRAKING_SHARE * joints["effort"] / np.einsum("fii->fi", inertia)

        excess, by_rate = np.zeros((2, len(frames), _KINDS, count))
        for way, (sign, limit) in enumerate(((1, joints["upper"]), (-1, joints["lower"]))):
            speed = np.maximum(sign * rates, 0)
            stopping = np.maximum(speed / (2 * braking), 2 / BARRIER_RATE)  # as seconds at this speed
            excess[:, way] = sign * torque / joints["effort"] - _TORQUE_SHARE
            excess[:, 2 + way], by_rate[:, 2 + way] = (
                sign * rates / joints["speed"] - SPEED_SHARE + 0.02,
                1 / joints["speed"],
            )
            excess[:, 4 + way] = 10 * (speed * stopping - sign * (limit - angles) + LIMIT_MARGIN)
            by_rate[:, 4 + way] = 10 * np.maximum(speed / braking, stopping)
        at, kind, joint = np.nonzero(watched | (excess > -_NEAR))
        by_torque = inertia[at, joint] * ((kind < 2) / (joints["effort"][joint] * period**2))[:, None]
        slopes, ahead = by_torque[:, None] * np.array([[1], [-2], [1]]), by_rate[at, kind, joint] / (2 * period)
        slopes[np.arange(len(at)), :, joint] += np.column_stack([-ahead, 10 * (kind >= 4), ahead])
        slopes *= (1 - 2 * (kind % 2))[:, None, None]
        return frames[at], kind, joint, excess[at, kind, joint], slopes.reshape(len(at), 3 * count)
