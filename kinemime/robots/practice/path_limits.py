"""The controller's limits as seen from a whole path: how far it is beyond each, and what would ease that."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.geometry import Array, Indices
from kinemime.robots.control.joint_servo import BARRIER_RATE, BRAKING_SHARE, LIMIT_MARGIN, SPEED_SHARE
from kinemime.robots.dynamics.mechanism import Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, Dynamics
from kinemime.robots.dynamics.spatial import Records

NEAR = 0.25  # a limit is watched once the path has come within this of it
_TORQUE_SHARE = 0.85  # the rest is left for feedback
_GAP, _CLOSING = 0.0015, 18.0  # m and m/s²: a little more care than the repulsive field asks for
_PER_RADIAN, _PER_METRE = 10.0, 30.0  # what counts as much as the whole of a motor's strength


class Watched(NamedTuple):
    frame: Indices
    limit: Indices
    excess: Array
    slopes: Array  # (watched, 3, joints): of the excess, on the angles a frame before, at the frame, and a frame after


class PathLimits:
    """Each joint's torque, speed and stop, first one way and then the other; then the gaps between capsules."""

    def __init__(self, mechanism: Mechanism, period: float, *, gaps: bool) -> None:
        self._dynamics = Dynamics(mechanism)
        self._joints = mechanism.bodies[1:]
        self._period = period
        self._base = mechanism.robot.rest_root[1], np.zeros(3)
        self._pairs = mechanism.capsules[mechanism.pairs if gaps else mechanism.pairs[:0]]
        self.count = 6 * len(self._joints) + len(self._pairs)
        moves = np.eye(len(mechanism.bodies))
        for body, parent in enumerate(mechanism.bodies["parent"][1:], 1):
            moves[body] += moves[parent]
        self._parts = (moves[self._pairs["body"][:, 0]] - moves[self._pairs["body"][:, 1]])[:, 1:]

    def watch(self, path: Array, frames: Indices, watched: NDArray[np.bool_]) -> Watched:
        """Those that are near at these frames, or are `watched` there already."""
        joints = self._joints
        period = self._period
        count = path.shape[1]
        dynamics = self._dynamics
        before = path[frames - 1]
        angles = path[frames]
        after = path[frames + 1]
        rates = (after - before) / (2 * period)
        inertia = np.empty((len(frames), count, count))
        bias = 0 * angles
        bodies = np.empty((len(frames), dynamics.frames.nbytes), np.uint8)
        for row in range(len(frames)):
            dynamics.update(angles[row], rates[row], *self._base)
            inertia[row] = dynamics.inertia[BASE + 1 :, BASE + 1 :]
            bias[row] = dynamics.bias[BASE + 1 :]
            bodies[row] = dynamics.frames.view(np.uint8)
        torque = bias + np.einsum("fij,fj->fi", inertia, (before - 2 * angles + after) / period**2)
        braking = BRAKING_SHARE * joints["effort"] / np.einsum("fii->fi", inertia)
        placed = bodies.view(dynamics.frames.dtype)
        gaps, closing, normal = _gaps(placed, self._pairs)

        # Each has an excess, and its slopes on its own coordinate's position, rate and torque.
        kinds = []
        for sign, stop in ((1, joints["upper"]), (-1, joints["lower"])):
            kinds += [
                (sign * torque / joints["effort"] - _TORQUE_SHARE, 0, 0, sign / joints["effort"]),
                (sign * rates / joints["speed"] - SPEED_SHARE + 0.02, 0, sign / joints["speed"], 0),
                _stopping(sign * (stop - angles) - LIMIT_MARGIN, sign * rates, braking, sign, _PER_RADIAN),
            ]
        kinds.append(_stopping(gaps - _GAP, closing, _CLOSING, -1, _PER_METRE))
        table = np.concatenate([np.broadcast_arrays(*kind) for kind in kinds], axis=2)
        at, limit = np.nonzero(watched | (table[0] > -NEAR))
        excess, by_position, by_rate, by_torque = table[:, at, limit, None]

        along = np.eye(count)[limit % count]
        is_gap = limit >= 6 * count
        when = at[is_gap]
        pair = limit[is_gap] - 6 * count
        along[is_gap] = np.einsum("njs,ns->nj", placed["screw"][when, 1:], normal[when, pair]) * self._parts[pair]
        bend = by_torque * inertia[at, limit % count] / period**2
        ahead = by_rate * along / (2 * period)
        slopes = np.stack([bend - ahead, by_position * along - 2 * bend, bend + ahead], axis=1)
        return Watched(frames[at], limit, excess[:, 0], slopes)


def _stopping(room: Array, speed: Array, braking: Array | float, sign: int, weight: float) -> tuple:
    """What closes in on something must be able to stop before it."""
    speed = np.maximum(speed, 0)
    seconds = np.maximum(speed / (2 * braking), 2 / BARRIER_RATE)
    return weight * (speed * seconds - room), sign * weight, sign * weight * np.maximum(speed / braking, seconds), 0


def _gaps(frames: Records, pairs: Records) -> tuple[Array, Array, Array]:
    """For each time and pair of capsules: their gap, how fast it closes, and the unit force that would open it."""
    turns = matrix_from_wxyz(frames["wxyz"])
    bodies = pairs["body"]
    start, along = (
        np.einsum("fpsij,psj->sfpi", turns[:, bodies], ends) for ends in (pairs["start"], pairs["end"] - pairs["start"])
    )
    start += frames["position"][:, bodies].transpose(2, 0, 1, 3)
    (u, v) = along
    w = start[0] - start[1]
    uu, vv, uv, uw, vw = (np.einsum("fpi,fpi->fp", a, b) for a, b in ((u, u), (v, v), (u, v), (u, w), (v, w)))
    on_second = ((uv * ((uv * vw - vv * uw) / (uu * vv - uv**2 + 1e-15)).clip(0, 1) + vw) / vv).clip(0, 1)
    on_first = ((uv * on_second - uw) / uu).clip(0, 1)[..., None]
    apart = w + on_first * u - on_second[..., None] * v
    distance = np.linalg.norm(apart, axis=2) + 1e-9
    normal = np.concatenate([np.cross(start[0] + on_first * u, apart), apart], axis=2) / distance[..., None]
    closing = np.einsum("fps,fps->fp", normal, np.diff(frames["velocity"][:, bodies], axis=2)[:, :, 0])
    return distance - pairs["radius"].sum(axis=1), closing, normal
