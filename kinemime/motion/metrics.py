"""Angular error and lag between two motions' arms. They use joint positions alone, so they check the features too."""

import numpy as np

from kinemime.common.batch_geometry import Array, degrees_between, unit_rows
from kinemime.motion.body import SIDES, Motion

ARM_SEGMENTS = tuple(f"{side}_{segment}" for side in SIDES for segment in ("upper_arm", "forearm"))


def torso_axes(motion: Motion) -> Array:
    """(frames, 3, 3), with the torso's x, y and z as rows. With the hips unseen, z is the vertical."""
    left = motion.path("left_shoulder")
    right = motion.path("right_shoulder")
    up = (left + right - motion.path("left_hip") - motion.path("right_hip")) / 2
    y = unit_rows(left - right)
    x = unit_rows(np.cross(y, np.where(np.isfinite(up), up, (0.0, 0.0, 1.0))))
    return np.stack([x, y, np.cross(x, y)], axis=1)


def arm_directions_in_torso(motion: Motion) -> Array:
    """(frames, 4, 3) unit vectors along `ARM_SEGMENTS`, NaN where unseen."""
    bones = [
        motion.path(f"{side}_{end}") - motion.path(f"{side}_{start}")
        for side in SIDES
        for start, end in (("shoulder", "elbow"), ("elbow", "wrist"))
    ]
    return np.einsum("fij,fsj->fsi", torso_axes(motion), unit_rows(np.stack(bones, axis=1)))


def resampled(time: Array, values: Array, at: Array) -> Array:
    """(frames, ...) values, linearly interpolated to the times `at`. NaN outside the times given."""
    columns = [np.interp(at, time, column, np.nan, np.nan) for column in values.reshape(len(time), -1).T]
    return np.stack(columns, axis=1).reshape(len(at), *values.shape[1:])


def arm_error_degrees(reference: Motion, follower: Motion, lag: float = 0.0) -> Array:
    """(reference's frames, 4) angles between the two bodies' arms, with the follower taken `lag` seconds later."""
    followed = resampled(follower.time, arm_directions_in_torso(follower), reference.time + lag)
    return degrees_between(arm_directions_in_torso(reference), followed)


def arm_lag(reference: Motion, follower: Motion, max_lag: float = 0.5) -> float:
    """The time shift, in seconds and to 5 ms, that makes arm error least; NaN if no arm is seen in both."""
    wanted = arm_directions_in_torso(reference)
    followed = arm_directions_in_torso(follower)
    best = np.nan
    least_error = np.inf
    for lag in sorted(np.arange(-max_lag, max_lag + 1e-9, 0.005), key=abs):
        errors = degrees_between(wanted, resampled(follower.time, followed, reference.time + lag))
        error = np.nanmean(errors) if np.isfinite(errors).any() else np.inf
        if error < least_error - 1e-9:
            best = round(lag, 3)
            least_error = float(error)
    return float(best)
