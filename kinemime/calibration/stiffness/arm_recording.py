"""What the estimator takes: an arm's angles at an even rate, and what is known of the torques."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.stiffness.arm import Arm
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion

_LEAST_RATE = 14.0
_LEAST_SECONDS = 2.0
_MOST_SECONDS = 3600.0
_MOST_SAMPLES = 4_000_000
_BRIDGED = 0.011  # s: a gap no longer than this loses nothing of the band
_DIFFERENCES = np.array([[-3, 27, -135, 0, 135, -27, 3], [2, -27, 270, -490, 270, -27, 2]]) / 180
_STRAIGHT = 0.15  # the sine of an elbow's angle, below which the arm has no plane


@dataclass(frozen=True, eq=False)
class ArmRecording:
    """Torques are (samples, 2), at the shoulder and the elbow. With neither kind, the arm moves freely."""

    time: Array
    angles: Array
    seen: NDArray[np.bool_]  # elsewhere the rest is filled in
    arm: Arm
    muscle: Array | None = None  # what the muscles give
    applied: Array | None = None  # what pushes the arm from outside
    weight: Array | None = None

    @classmethod
    def from_samples(cls, time: Array, angles: Array, arm: Arm | None = None, **torques: Array) -> "ArmRecording":
        """From rising times, even or not, with NaN for what is missing. The keywords are the kinds of torque."""
        table = np.hstack([angles, *torques.values()])
        whole = np.isfinite(table).all(axis=1)
        time = time[whole]
        table = table[whole]
        if len(time) < 8 or not _LEAST_SECONDS <= time[-1] - time[0] <= _MOST_SECONDS:
            lasting = np.ptp(time) if len(time) else 0
            raise InputError(f"The arm is recorded for {lasting:.1f} s. Give from {_LEAST_SECONDS:g} s to an hour.")
        gaps = np.diff(time)
        period = gaps[gaps < 1.6 * np.median(gaps)].mean()
        count = round((time[-1] - time[0]) / period) + 1
        if period > 1 / _LEAST_RATE or count > _MOST_SAMPLES:
            raise InputError(
                f"It has {1 / period:.0f} samples a second, {count:,} in all. "
                f"Record at least {_LEAST_RATE + 1:g} a second, and at most {_MOST_SAMPLES:,}."
            )
        even = np.linspace(time[0], time[-1], count)
        # Times that are only rounded would add noise to the rates.
        if count != len(time) or np.abs(time - even).max() > max(0.51e-3, 0.01 * period):
            table = np.column_stack([np.interp(even, time, column) for column in table.T])
        seen = gaps[np.searchsorted(time[1:-1], even)] < max(1.6 * period, _BRIDGED)
        angles, *columns = np.hsplit(table, len(torques) + 1)
        return cls(even, angles, seen, arm or Arm(), **dict(zip(torques, columns, strict=True)))

    @property
    def rate(self) -> float:
        return (len(self.time) - 1) / float(self.time[-1] - self.time[0])

    def derivatives(self) -> tuple[Array, Array]:
        """Rates and accelerations. Three-point differences would lose a share of them at the top of the band."""
        padded = np.pad(self.angles.T, ((0, 0), (3, 3)), "reflect", reflect_type="odd")
        rates, accelerations = (np.array([np.correlate(each, taps) for each in padded]).T for taps in _DIFFERENCES)
        return rates * self.rate, accelerations * self.rate**2


def tracked_arm(motion: Motion, side: str, body_mass: float = 70.0) -> ArmRecording:
    """The arm's movement within the plane of its shoulder, elbow and wrist, wherever that plane turns."""
    shoulder, elbow, wrist = (motion.path(f"{side}_{joint}") for joint in ("shoulder", "elbow", "wrist"))
    upper = elbow - shoulder
    fore = wrist - elbow
    lengths = np.linalg.norm([upper, fore], axis=2, keepdims=True) + 1e-9
    upper, fore = np.array([upper, fore]) / lengths
    normal = np.cross(upper, fore)
    sine = np.linalg.norm(normal, axis=1)
    if (bent := sine > _STRAIGHT).sum() < 8:
        raise InputError("It is never seen whole and bent at the elbow. Record it so.")
    across = np.cross(normal / (sine[:, None] + 1e-9), upper)
    turned = np.sum(np.diff(upper[bent], axis=0) * (across[bent][1:] + across[bent][:-1]) / 2, axis=1)
    angles = np.column_stack([np.full(len(sine), np.nan), np.arctan2(sine, np.sum(upper * fore, axis=1))])
    angles[bent, 0] = np.concatenate([[0.0], np.cumsum(turned)])
    upper_length, fore_length = np.nanmedian(lengths, axis=1).ravel().tolist()
    arm = Arm(upper_length, fore_length, body_mass)
    # As the arm feels it, with the shoulder's own acceleration.
    gravity = (0, 0, -9.81) - np.gradient(np.gradient(shoulder, motion.time, axis=0), motion.time, axis=0)
    in_plane = np.column_stack([np.sum(gravity * axis, axis=1) for axis in (upper, across)])
    return ArmRecording.from_samples(motion.time, angles, arm, weight=arm.torque_of_weight(angles * (0, 1), in_plane))
