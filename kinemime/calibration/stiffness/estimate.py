"""Stiffness and viscosity over a whole recording: the filter run both ways, and how far to trust it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.optimize import nnls

from kinemime.calibration.stiffness import band_pass as band
from kinemime.calibration.stiffness import noise
from kinemime.calibration.stiffness.arm import size_of, symmetric
from kinemime.calibration.stiffness.arm_recording import ArmRecording
from kinemime.calibration.stiffness.random_walk import Walk
from kinemime.calibration.stiffness.signals import Signals, knocks
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

_ROUNDS = 3
_BUILD = 0.3  # how far, as a share, a person's inertia may be from the usual
_MOST_DOUBT = 0.25  # of the stiffness
_VARIED = 0.02  # the least eigenvalue of the regressors' correlation
_PUSHED = 0.3  # of the arm's torque, which must come from outside
_SPRING_LIKE = 0.97  # the share of a free arm's torque that must be explained
_GAUSSIAN = 0.15  # a shape this near 2 leaves nothing to gain
_STILL = 2e-4  # rad
_RINGING = 2.0  # s after a knock


@dataclass(frozen=True, eq=False)
class Estimate:
    """Matrices are (samples, 2, 2), shoulder then elbow: `torque = -stiffness @ angles - viscosity @ rates`."""

    time: Array
    angles: Array
    stiffness: Array  # N·m/rad
    viscosity: Array  # N·m·s/rad
    stiffness_deviation: Array
    viscosity_deviation: Array
    determined: NDArray[np.bool_]
    pushed: bool  # whether anything that was measured moved the arm from outside
    explained: float  # the share of the torque in the band
    shapes: tuple[float, ...]  # of each joint's noise
    inertia: Array  # Z1, Z2 and Z3, where the torque was worked out from them


def estimate(recording: ArmRecording, *, robust: bool = True) -> Estimate:
    """Without `robust` it is a plain Kalman smoother."""
    signals = Signals(recording)
    usual = recording.arm.inertia
    inertia = usual * (recording.muscle is None)
    inertia_doubt = np.zeros((3, 3))
    if not (pushed := _is_pushed(recording, signals)):
        knocked = knocks(recording, inertia)
        signals = Signals(replace(recording, seen=recording.seen & ~knocked))
    if signals.valid.sum() < 12 or np.abs(signals.regressors[:, :2]).max() < _STILL:
        raise InputError("The arm is not seen moving for long enough without a gap. Record a few seconds of it.")
    for _ in range(_ROUNDS if pushed and recording.muscle is None else 0):
        inertia, inertia_doubt = _likeliest_inertia(signals, inertia, usual)
    wide = signals.wide_known + signals.wide_terms @ inertia
    each = [_follow_joint(signals, wide[:, k], signals.terms[:, k] @ inertia_doubt, robust) for k in range(2)]
    values, deviations = (np.stack([joint[part] for joint in each], axis=1) for part in range(2))

    torque = signals.known + signals.terms @ inertia
    missed = np.sum((torque - np.einsum("nij,nj->ni", values, signals.regressors)) ** 2, axis=1)
    size = np.sum(torque**2, axis=1) + 1e-18
    determined = signals.valid & _is_spring(values, deviations) & _is_varied(signals)
    if not pushed:
        # Left to itself, an arm shows its stiffness only as it rings down. All else may be what the person meant to do.
        determined &= _rings_down(signals, knocked, size, missed)
        determined &= np.linalg.eigvalsh(symmetric(values[..., 2:]))[:, 0] > 0
        deviations = np.where(determined[:, None, None], deviations, np.hypot(deviations, values))
    early = min(band.DELAY / signals.period, 1.0)
    values, deviations = (rows + early * np.diff(rows, axis=0, append=rows[-1:]) for rows in (values, deviations))
    return Estimate(
        signals.time,
        recording.angles[signals.kept],
        *(values[..., :2], values[..., 2:], deviations[..., :2], deviations[..., 2:]),
        determined=determined,
        pushed=pushed,
        explained=max(1 - float(missed.sum() / size.sum()), 0.0),
        shapes=tuple(joint[2] for joint in each),
        inertia=inertia,
    )


def _follow_joint(signals: Signals, wide: Array, doubts: Array, robust: bool) -> tuple[Array, Array, float]:
    """One joint's values, their deviations, and its noise's shape. `doubts` are torques by which `wide` may be off."""
    regressors = signals.regressors
    torque = signals.banded(wide)
    walk = Walk.fit(regressors, torque, signals.period)
    values, deviations = walk.smooth(regressors, torque)
    for _ in range(_ROUNDS):
        each = (np.interp(signals.wide_time + band.DELAY, signals.time, column) for column in values.T)
        errors = wide - sum(map(np.multiply, each, signals.wide_regressors.T))
        deviation, shape = noise.describe(errors[signals.wide_valid])
        if not robust or abs(shape - 2) < _GAUSSIAN:
            break
        torque = signals.banded(wide - errors + noise.tempered(errors, deviation, shape))
        # The plain filter's result stands unless this makes the recording likelier.
        if (other := Walk.fit(regressors, torque, signals.period, walk)).misfit > walk.misfit - 0.005:
            break
        walk = other
        (values, deviations) = other.smooth(regressors, torque)
    for doubt in doubts.T if doubts.any() else ():
        deviations = np.hypot(deviations, walk.smooth(regressors, doubt)[0])
    return values, deviations, shape


def _likeliest_inertia(signals: Signals, inertia: Array, usual: Array) -> tuple[Array, Array]:
    """With the root of its covariance. At the top of the band a tenth more inertia looks like all of the stiffness."""
    rows = [np.column_stack([np.diag(1 / usual), -np.ones(3)]) / _BUILD]
    for joint in range(2):
        columns = np.column_stack([signals.terms[:, joint], signals.known[:, joint]])
        walk = Walk.fit(signals.regressors, columns @ (*inertia, 1), signals.period)
        surprises = [walk.filter(signals.regressors, column).surprises for column in columns.T]
        rows.append(np.column_stack(surprises) / walk.noise**0.5)
    table = np.vstack(rows)
    axes, triangle = np.linalg.qr(table[:, :3])
    return -np.linalg.solve(triangle, table[:, 3] @ axes), np.linalg.inv(triangle)


def _is_pushed(recording: ArmRecording, signals: Signals) -> bool:
    if recording.muscle is not None:
        # Of the muscles' torque that goes with the movement, the part that no arm would have needed for it.
        springs = (np.column_stack([signals.terms[:, joint], signals.regressors]) for joint in range(2))
        fits = (
            each @ np.linalg.lstsq(each, own, rcond=None)[0] for each, own in zip(springs, signals.known.T, strict=True)
        )
        moving = np.column_stack(list(fits)).ravel()
        outside = nnls(signals.terms.reshape(-1, 3), moving)[1]
        whole = np.linalg.norm(moving)
        return bool(outside > _PUSHED * whole or whole < _PUSHED * np.linalg.norm(signals.known))
    whole = np.linalg.norm(signals.terms @ recording.arm.inertia)
    return recording.applied is not None and bool(np.linalg.norm(signals.known) > _PUSHED * whole)


def _is_spring(values: Array, deviations: Array) -> NDArray[np.bool_]:
    size = size_of(values[..., :2])
    doubt = np.sqrt(np.mean(deviations[..., :2] ** 2, axis=(1, 2)))
    damping = values[:, 0, 2] + values[:, 1, 3]
    damping_doubt = np.hypot(deviations[:, 0, 2], deviations[:, 1, 3])
    return (doubt < _MOST_DOUBT * size) & (damping > 2 * damping_doubt)


def _is_varied(signals: Signals) -> NDArray[np.bool_]:
    """A steady rhythm, or two joints that move as one, fits many springs equally well."""
    rows = signals.regressors
    products = uniform_filter1d(rows[:, :, None] * rows[:, None], round(4 / signals.period), 0)
    sizes = np.sqrt(np.abs(np.einsum("nii->ni", products))) + 1e-9
    return np.linalg.eigvalsh(products / sizes[:, :, None] / sizes[:, None])[:, 0] > _VARIED


def _rings_down(signals: Signals, knocked: NDArray[np.bool_], size: Array, missed: Array) -> NDArray[np.bool_]:
    """`size` and `missed` are the squares of the torque, and of what the spring leaves of it."""
    window = round(_RINGING / signals.period)
    wide_window = round(_RINGING * signals.rate)
    follows = maximum_filter1d(knocked, wide_window, origin=(wide_window - 1) // 2)[signals.kept]
    fits = uniform_filter1d(missed, window) < (1 - _SPRING_LIKE) * uniform_filter1d(size, window)
    swing = maximum_filter1d(np.where(signals.valid, size, np.inf), window // 5)
    dies = minimum_filter1d(swing, window, origin=-(window // 2)) < 0.1 * maximum_filter1d(size, 2 * window)
    return follows & fits & dies
