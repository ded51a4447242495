"""The estimator's input: an arm's joint angles at a uniform rate, and the torques that were measured."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.stiffness.arm import Arm
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion

_MIN_RATE = 14.0  # Hz
_MIN_SECONDS = 2.0
_MAX_SECONDS = 3600.0
_MAX_SAMPLES = 4_000_000
_MAX_BRIDGED_GAP = 0.011  # s: a gap no longer than this loses nothing of the band
_DIFFERENCES = np.array([[-3, 27, -135, 0, 135, -27, 3], [2, -27, 270, -490, 270, -27, 2]]) / 180
_MIN_ELBOW_SINE = 0.15  # a straighter arm defines no plane


@dataclass(frozen=True, eq=False)
class ArmRecording:
    """Angles and torques are (samples, 2), shoulder then elbow. Without `muscle` or `applied`, the arm moves freely."""

    time: Array
    angles: Array
    seen: NDArray[np.bool_]  # False where the samples are interpolated
    arm: Arm
    muscle: Array | None = None  # the muscles' torque
    applied: Array | None = None  # the torque of external forces
    weight: Array | None = None  # the torque of gravity

    @classmethod
    def from_samples(cls, time: Array, angles: Array, arm: Arm | None = None, **torques: Array) -> "ArmRecording":
        """Resample rising times in seconds to a uniform rate. NaN marks missing values. Keywords name the torques."""
        table = np.hstack([angles, *torques.values()])
        complete = np.isfinite(table).all(axis=1)
        time = time[complete]
        table = table[complete]
        if len(time) < 8 or not _MIN_SECONDS <= time[-1] - time[0] <= _MAX_SECONDS:
            duration = np.ptp(time) if len(time) else 0
            raise InputError(f"The arm is recorded for {duration:.1f} s. Give from {_MIN_SECONDS:g} s to an hour.")
        gaps = np.diff(time)
        period = gaps[gaps < 1.6 * np.median(gaps)].mean()
        count = round((time[-1] - time[0]) / period) + 1
        if period > 1 / _MIN_RATE or count > _MAX_SAMPLES:
            raise InputError(
                f"It has {1 / period:.0f} samples a second, {count:,} in all. "
                f"Record at least {_MIN_RATE + 1:g} a second, and at most {_MAX_SAMPLES:,}."
            )
        even = np.linspace(time[0], time[-1], count)
        # Times that are only rounded would add noise to the rates.
        if count != len(time) or np.abs(time - even).max() > max(0.51e-3, 0.01 * period):
            table = np.column_stack([np.interp(even, time, column) for column in table.T])
        seen = gaps[np.searchsorted(time[1:-1], even)] < max(1.6 * period, _MAX_BRIDGED_GAP)
        angles, *columns = np.hsplit(table, len(torques) + 1)
        return cls(even, angles, seen, arm or Arm(), **dict(zip(torques, columns, strict=True)))

    @property
    def rate(self) -> float:
        return (len(self.time) - 1) / float(self.time[-1] - self.time[0])

    def derivatives(self) -> tuple[Array, Array]:
        """Rates and accelerations, by seven-point differences. Three points would attenuate the top of the band."""
        padded = np.pad(self.angles.T, ((0, 0), (3, 3)), "reflect", reflect_type="odd")
        rates, accelerations = (np.array([np.correlate(each, taps) for each in padded]).T for taps in _DIFFERENCES)
        return rates * self.rate, accelerations * self.rate**2


def tracked_arm(motion: Motion, side: str, body_mass: float = 70.0) -> ArmRecording:
    """One arm of a motion, within the moving plane of its shoulder, elbow and wrist. `body_mass` is in kg."""
    shoulder, elbow, wrist = (motion.path(f"{side}_{joint}") for joint in ("shoulder", "elbow", "wrist"))
    upper = elbow - shoulder
    fore = wrist - elbow
    lengths = np.linalg.norm([upper, fore], axis=2, keepdims=True) + 1e-9
    upper, fore = np.array([upper, fore]) / lengths
    normal = np.cross(upper, fore)
    sine = np.linalg.norm(normal, axis=1)
    bent = sine > _MIN_ELBOW_SINE
    if bent.sum() < 8:
        raise InputError("It is never seen whole and bent at the elbow. Record it so.")
    across = np.cross(normal / (sine[:, None] + 1e-9), upper)
    turned = np.sum(np.diff(upper[bent], axis=0) * (across[bent][1:] + across[bent][:-1]) / 2, axis=1)
    angles = np.column_stack([np.full(len(sine), np.nan), np.arctan2(sine, np.sum(upper * fore, axis=1))])
    angles[bent, 0] = np.concatenate([[0.0], np.cumsum(turned)])
    upper_length, fore_length = np.nanmedian(lengths, axis=1).ravel().tolist()
    arm = Arm(upper_length, fore_length, body_mass)
    # Effective gravity, which includes the shoulder's acceleration.
    gravity = (0, 0, -9.81) - np.gradient(np.gradient(shoulder, motion.time, axis=0), motion.time, axis=0)
    in_plane = np.column_stack([np.sum(gravity * axis, axis=1) for axis in (upper, across)])
    return ArmRecording.from_samples(motion.time, angles, arm, weight=arm.torque_of_weight(angles * (0, 1), in_plane))
