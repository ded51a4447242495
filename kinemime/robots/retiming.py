"""Slowing the passages of a movement that are too fast for a robot."""

import numpy as np

from kinemime.motion.body import frame_rate
from kinemime.motion.geometry import Array
from kinemime.motion.likeness import resampled
from kinemime.motion.robot_motion import RobotMotion
from kinemime.motion.target import Target, sample_features
from kinemime.robots.smoothing import smoothed, widened
from kinemime.robots.tree import Tree

_HEADROOM = 1.1
_SLOWEST = 12.0


def excess_speed(robot: Tree, motion: RobotMotion) -> Array:
    """For each frame, the largest of its joints' speeds since the frame before, as a share of their limits."""
    speeds = np.abs(np.diff(motion.joint_pos, axis=0)) / np.diff(motion.time)[:, None]
    return np.concatenate([[0.0], (speeds / robot.velocity).max(axis=1)])


def slowed(target: Target, excess: Array) -> tuple[Target, Array]:
    """The Target at the same frame rate with `excess` smoothly brought under 1, and each frame's original time."""
    time = target.time
    if excess.max() <= 0.98:
        return target, time
    stretch = smoothed(time, widened(time, np.clip(excess * _HEADROOM, 1.0, _SLOWEST), 0.12), 0.12)
    later = time[0] + np.concatenate([[0.0], np.cumsum(np.diff(time) * stretch[1:])])
    rate = frame_rate(time)
    frames = time[0] + np.arange(int(np.ceil((later[-1] - time[0]) * rate)) + 1) / rate
    # Straight lines between the frames would leave a kink in the clock at each.
    knots = np.ascontiguousarray(time[:, None]), np.ascontiguousarray(np.gradient(time, later)[:, None])
    original, pace = np.empty((2, len(frames), 1))
    values, rates = np.empty((2, len(frames), target.values.shape[1]))
    for frame, now in enumerate(frames):
        sample_features(later, *knots, now, original[frame], pace[frame])
        sample_features(time, target.values, target.rates, original[frame, 0], values[frame], rates[frame])
    source = np.clip(original[:, 0], time[0], time[-1])
    presence, impedance, stiffness = (
        resampled(time, rows, source) for rows in (target.presence, target.impedance, target.stiffness)
    )
    return Target(frames, values, rates * pace, presence, impedance, stiffness), source
