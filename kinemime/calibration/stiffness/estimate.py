"""Stiffness and viscosity over a whole recording, by a robust Kalman smoother, and where they can be trusted."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.optimize import nnls

from kinemime.calibration.stiffness import band_pass as band
from kinemime.calibration.stiffness import noise
from kinemime.calibration.stiffness.arm import stiffness_magnitude, symmetric
from kinemime.calibration.stiffness.arm_recording import ArmRecording
from kinemime.calibration.stiffness.random_walk import RandomWalk
from kinemime.calibration.stiffness.signals import Signals, detect_taps
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

_ITERATIONS = 3
_INERTIA_STD = 0.3  # of a person's inertia, as a share of the nominal one
_MAX_STIFFNESS_STD = 0.25  # as a share of the stiffness
_MIN_EXCITATION = 0.02  # the smallest eigenvalue of the regressors' correlation
_MIN_EXTERNAL_SHARE = 0.3  # of the arm's torque
_MIN_EXPLAINED = 0.97  # the share of a free arm's torque that must be explained
_GAUSSIAN_TOLERANCE = 0.15  # a shape this near 2 leaves nothing to gain
_MIN_AMPLITUDE = 2e-4  # rad
_RING_DOWN_SECONDS = 2.0  # after a tap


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
    perturbed: bool  # whether a measured external torque moved the arm
    explained: float  # the share of the band-passed torque's power that the model accounts for
    shapes: tuple[float, ...]  # of each joint's generalized Gaussian noise
    inertia: Array  # Z1, Z2 and Z3, where the torque was worked out from them


def estimate(recording: ArmRecording, *, robust: bool = True) -> Estimate:
    """Estimate both joints. Without `robust`, it is a plain Kalman smoother."""
    signals = Signals(recording)
    nominal = recording.arm.inertia
    inertia = nominal if recording.muscle is None else np.zeros(3)
    inertia_root_covariance = np.zeros((3, 3))
    perturbed = _is_perturbed(recording, signals)
    if not perturbed:
        tapped = detect_taps(recording, inertia)
        signals = Signals(replace(recording, seen=recording.seen & ~tapped))
    if signals.valid.sum() < 12 or np.abs(signals.regressors[:, :2]).max() < _MIN_AMPLITUDE:
        raise InputError("The arm is not seen moving for long enough without a gap. Record a few seconds of it.")
    for _ in range(_ITERATIONS if perturbed and recording.muscle is None else 0):
        inertia, inertia_root_covariance = _estimate_inertia(signals, inertia, nominal)
    wide = signals.wide_measured + signals.wide_terms @ inertia
    joints = [
        _estimate_joint(signals, wide[:, k], signals.terms[:, k] @ inertia_root_covariance, robust) for k in range(2)
    ]
    values, deviations = (np.stack([joint[part] for joint in joints], axis=1) for part in range(2))

    torque = signals.measured + signals.terms @ inertia
    squared_error = np.sum((torque - np.einsum("nij,nj->ni", values, signals.regressors)) ** 2, axis=1)
    size = np.sum(torque**2, axis=1) + 1e-18
    determined = signals.valid & _is_spring(values, deviations) & _is_excited(signals)
    if not perturbed:
        # A free arm shows its stiffness only as it rings down. Any other torque may be voluntary.
        determined &= _rings_down(signals, tapped, size, squared_error)
        determined &= np.linalg.eigvalsh(symmetric(values[..., 2:]))[:, 0] > 0
        deviations = np.where(determined[:, None, None], deviations, np.hypot(deviations, values))
    # Undo the low-pass's delay.
    early = min(band.DELAY / signals.period, 1.0)
    values, deviations = (rows + early * np.diff(rows, axis=0, append=rows[-1:]) for rows in (values, deviations))
    return Estimate(
        signals.time,
        recording.angles[signals.kept],
        stiffness=values[..., :2],
        viscosity=values[..., 2:],
        stiffness_deviation=deviations[..., :2],
        viscosity_deviation=deviations[..., 2:],
        determined=determined,
        perturbed=perturbed,
        explained=max(1 - float(squared_error.sum() / size.sum()), 0.0),
        shapes=tuple(joint[2] for joint in joints),
        inertia=inertia,
    )


def _estimate_joint(signals: Signals, wide: Array, torque_errors: Array, robust: bool) -> tuple[Array, Array, float]:
    """One joint's values, their standard deviations and its noise's shape. `torque_errors` come from the inertia's."""
    regressors = signals.regressors
    torque = signals.low_passed(wide)
    walk = RandomWalk.fit(regressors, torque, signals.period)
    values, deviations = walk.smooth(regressors, torque)
    for _ in range(_ITERATIONS):
        each = (np.interp(signals.wide_time + band.DELAY, signals.time, column) for column in values.T)
        errors = wide - sum(map(np.multiply, each, signals.wide_regressors.T))
        deviation, shape = noise.fit_distribution(errors[signals.wide_valid])
        if not robust or abs(shape - 2) < _GAUSSIAN_TOLERANCE:
            break
        torque = signals.low_passed(wide - errors + noise.robust_errors(errors, deviation, shape))
        # The plain filter's result stands unless this makes the recording likelier.
        other = RandomWalk.fit(regressors, torque, signals.period, walk)
        if other.cost > walk.cost - 0.005:
            break
        walk = other
        values, deviations = other.smooth(regressors, torque)
    if torque_errors.any():
        for error in torque_errors.T:
            deviations = np.hypot(deviations, walk.smooth(regressors, error)[0])
    return values, deviations, shape


def _estimate_inertia(signals: Signals, inertia: Array, nominal: Array) -> tuple[Array, Array]:
    """The most likely inertia, and the square root of its covariance.

    It must be estimated: at the top of the band, a 10% error in it looks like all of the stiffness.
    """
    rows = [np.column_stack([np.diag(1 / nominal), -np.ones(3)]) / _INERTIA_STD]
    for joint in range(2):
        columns = np.column_stack([signals.terms[:, joint], signals.measured[:, joint]])
        walk = RandomWalk.fit(signals.regressors, columns @ (*inertia, 1), signals.period)
        innovations = [walk.filter(signals.regressors, column).innovations for column in columns.T]
        rows.append(np.column_stack(innovations) / walk.noise**0.5)
    table = np.vstack(rows)
    axes, triangle = np.linalg.qr(table[:, :3])
    return -np.linalg.solve(triangle, table[:, 3] @ axes), np.linalg.inv(triangle)


def _is_perturbed(recording: ArmRecording, signals: Signals) -> bool:
    if recording.muscle is not None:
        # Of the torque that correlates with the movement, find the part that no positive inertia explains.
        springs = (np.column_stack([signals.terms[:, joint], signals.regressors]) for joint in range(2))
        fits = (
            each @ np.linalg.lstsq(each, torque, rcond=None)[0]
            for each, torque in zip(springs, signals.measured.T, strict=True)
        )
        moving = np.column_stack(list(fits)).ravel()
        external = nnls(signals.terms.reshape(-1, 3), moving)[1]
        total = np.linalg.norm(moving)
        return bool(
            external > _MIN_EXTERNAL_SHARE * total or total < _MIN_EXTERNAL_SHARE * np.linalg.norm(signals.measured)
        )
    total = np.linalg.norm(signals.terms @ recording.arm.inertia)
    return recording.applied is not None and bool(np.linalg.norm(signals.measured) > _MIN_EXTERNAL_SHARE * total)


def _is_spring(values: Array, deviations: Array) -> NDArray[np.bool_]:
    """Where the stiffness is known well enough, and the damping is clearly positive."""
    size = stiffness_magnitude(values[..., :2])
    size_std = np.sqrt(np.mean(deviations[..., :2] ** 2, axis=(1, 2)))
    damping = values[:, 0, 2] + values[:, 1, 3]
    damping_std = np.hypot(deviations[:, 0, 2], deviations[:, 1, 3])
    return (size_std < _MAX_STIFFNESS_STD * size) & (damping > 2 * damping_std)


def _is_excited(signals: Signals) -> NDArray[np.bool_]:
    """Persistent excitation. One steady rhythm, or two joints that move as one, fits many springs equally well."""
    rows = signals.regressors
    products = uniform_filter1d(rows[:, :, None] * rows[:, None], round(4 / signals.period), 0)
    sizes = np.sqrt(np.abs(np.einsum("nii->ni", products))) + 1e-9
    return np.linalg.eigvalsh(products / sizes[:, :, None] / sizes[:, None])[:, 0] > _MIN_EXCITATION


def _rings_down(signals: Signals, tapped: NDArray[np.bool_], size: Array, squared_error: Array) -> NDArray[np.bool_]:
    """Where a tap is followed by a decaying, spring-like oscillation. `size` is the squared torque."""
    window = round(_RING_DOWN_SECONDS / signals.period)
    wide_window = round(_RING_DOWN_SECONDS * signals.rate)
    follows = maximum_filter1d(tapped, wide_window, origin=(wide_window - 1) // 2)[signals.kept]
    fits = uniform_filter1d(squared_error, window) < (1 - _MIN_EXPLAINED) * uniform_filter1d(size, window)
    swing = maximum_filter1d(np.where(signals.valid, size, np.inf), window // 5)
    dies = minimum_filter1d(swing, window, origin=-(window // 2)) < 0.1 * maximum_filter1d(size, 2 * window)
    return follows & fits & dies
