"""The controller's limits as inequality constraints on a whole path: each one's violation and its gradient."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.batch_geometry import matrix_from_wxyz
from kinemime.common.geometry import Array, Indices
from kinemime.common.records import Records
from kinemime.robots.dynamics.actuators import BARRIER_RATE, BRAKING_SHARE, LIMIT_MARGIN, SPEED_SHARE
from kinemime.robots.dynamics.mechanism import CollisionCapsule, Mechanism
from kinemime.robots.dynamics.rigid_body import BASE, BodyState, Dynamics

ACTIVATION_MARGIN = 0.25  # a constraint is active once the path has come within this of it
_TORQUE_SHARE = 0.85  # the rest is left for feedback
# A little more careful than the repulsive field:
_CLEARANCE = 0.0015  # m
_CLOSING_DECELERATION = 18.0  # m/s²
# Weights, against 1 for a motor's whole torque:
_PER_RADIAN = 10.0
_PER_METRE = 30.0


class ActiveConstraints(NamedTuple):
    frame: Indices
    limit: Indices
    violation: Array
    gradient: Array  # (constraints, 3, joints): on the angles a frame before, at the frame, and a frame after


class PathLimits:
    """Each joint's torque, speed and stop, first one way and then the other; then the gaps between capsules."""

    def __init__(self, mechanism: Mechanism, period: float, *, avoids_collisions: bool) -> None:
        self._dynamics = Dynamics(mechanism)
        self._joints = mechanism.bodies[1:]
        self._period = period
        self._base = mechanism.robot.rest_root[1], np.zeros(3)
        self._pairs = mechanism.capsules[mechanism.pairs if avoids_collisions else mechanism.pairs[:0]]
        self.count = 6 * len(self._joints) + len(self._pairs)
        moves = np.eye(len(mechanism.bodies))
        for body, parent in enumerate(mechanism.bodies["parent"][1:], 1):
            moves[body] += moves[parent]
        self._pair_signs = (moves[self._pairs["body"][:, 0]] - moves[self._pairs["body"][:, 1]])[:, 1:]

    def linearize(self, path: Array, frames: Indices, is_active: NDArray[np.bool_]) -> ActiveConstraints:
        """The constraints that are near at these frames of a (frames, joints) path, or were active there before."""
        joints = self._joints
        period = self._period
        count = path.shape[1]
        dynamics = self._dynamics
        before = path[frames - 1]
        angles = path[frames]
        after = path[frames + 1]
        rates = (after - before) / (2 * period)
        inertia = np.empty((len(frames), count, count))
        bias = np.empty_like(angles)
        state_bytes = np.asarray(dynamics.frames).view(np.uint8)  # which copy much faster than records do
        bodies = np.empty((len(frames), len(state_bytes)), np.uint8)
        for row in range(len(frames)):
            dynamics.update(angles[row], rates[row], *self._base)
            inertia[row] = dynamics.inertia[BASE + 1 :, BASE + 1 :]
            bias[row] = dynamics.bias[BASE + 1 :]
            bodies[row] = state_bytes
        torque = bias + np.einsum("fij,fj->fi", inertia, (before - 2 * angles + after) / period**2)
        braking = BRAKING_SHARE * joints["effort"] / np.einsum("fii->fi", inertia)
        placed = bodies.view(BodyState.dtype)
        gaps, closing, normal = _capsule_distances(placed, self._pairs)

        # Each has a violation, and its derivatives on its own coordinate's position, rate and torque.
        kinds = []
        for sign, stop in ((1, joints["upper"]), (-1, joints["lower"])):
            kinds += [
                (sign * torque / joints["effort"] - _TORQUE_SHARE, 0, 0, sign / joints["effort"]),
                (sign * rates / joints["speed"] - SPEED_SHARE + 0.02, 0, sign / joints["speed"], 0),
                _braking_constraint(sign * (stop - angles) - LIMIT_MARGIN, sign * rates, braking, sign, _PER_RADIAN),
            ]
        kinds.append(_braking_constraint(gaps - _CLEARANCE, closing, _CLOSING_DECELERATION, -1, _PER_METRE))
        table = np.concatenate([np.broadcast_arrays(*kind) for kind in kinds], axis=2)
        at, limit = np.nonzero(is_active | (table[0] > -ACTIVATION_MARGIN))
        violation, by_position, by_rate, by_torque = table[:, at, limit, None]

        along = np.eye(count)[limit % count]
        is_gap = limit >= 6 * count
        when = at[is_gap]
        pair = limit[is_gap] - 6 * count
        along[is_gap] = np.einsum("njs,ns->nj", placed["screw"][when, 1:], normal[when, pair]) * self._pair_signs[pair]
        second_difference = by_torque * inertia[at, limit % count] / period**2
        first_difference = by_rate * along / (2 * period)
        gradient = np.stack(
            [
                second_difference - first_difference,
                by_position * along - 2 * second_difference,
                second_difference + first_difference,
            ],
            axis=1,
        )
        return ActiveConstraints(frames[at], limit, violation[:, 0], gradient)


def _braking_constraint(room: Array, speed: Array, braking: Array | float, sign: int, weight: float) -> tuple:
    """What closes in on something must be able to stop before it."""
    speed = np.maximum(speed, 0)
    seconds = np.maximum(speed / (2 * braking), 2 / BARRIER_RATE)
    return weight * (speed * seconds - room), sign * weight, sign * weight * np.maximum(speed / braking, seconds), 0


def _capsule_distances(frames: np.ndarray, pairs: Records[CollisionCapsule]) -> tuple[Array, Array, Array]:
    """For each time and pair of capsules: their gap, how fast it closes, and the unit force that would open it."""
    rotations = matrix_from_wxyz(frames["wxyz"])
    bodies = pairs["body"]
    start, along = (
        np.einsum("fpsij,psj->sfpi", rotations[:, bodies], ends)
        for ends in (pairs["start"], pairs["end"] - pairs["start"])
    )
    start += frames["position"][:, bodies].transpose(2, 0, 1, 3)
    u, v = along
    w = start[0] - start[1]
    uu, vv, uv, uw, vw = (np.einsum("fpi,fpi->fp", a, b) for a, b in ((u, u), (v, v), (u, v), (u, w), (v, w)))
    on_second = ((uv * ((uv * vw - vv * uw) / (uu * vv - uv**2 + 1e-15)).clip(0, 1) + vw) / vv).clip(0, 1)
    on_first = ((uv * on_second - uw) / uu).clip(0, 1)[..., None]
    apart = w + on_first * u - on_second[..., None] * v
    distance = np.linalg.norm(apart, axis=2) + 1e-9
    normal = np.concatenate([np.cross(start[0] + on_first * u, apart), apart], axis=2) / distance[..., None]
    closing = np.einsum("fps,fps->fp", normal, np.diff(frames["velocity"][:, bodies], axis=2)[:, :, 0])
    return distance - pairs["radius"].sum(axis=1), closing, normal
