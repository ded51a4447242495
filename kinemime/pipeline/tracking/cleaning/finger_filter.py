"""Smooths the fingers in each hand's own frame, and attaches them to the cleaned body."""

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array
from kinemime.motion import mannequin
from kinemime.motion.body import FINGER_POINTS, JOINTS, SIDES
from kinemime.motion.channels import SIDE_SIGNS
from kinemime.motion.mannequin import MANNEQUIN_JOINTS
from kinemime.pipeline.tracking.cleaning.exponential_smoothing import Smoother

# Metres, from thumb to little finger. A hand's axes run to the knuckles, to the thumb's side and out of the palm.
_KNUCKLES = np.array(
    [(0.025, 0.025, 0.01), *((mannequin.PALM, across, 0.0) for across in (0.035, 0.012, -0.012, -0.035))]
)
_LENGTHS = np.array([(42, 32, 27), (42, 25, 21), (46, 28, 22), (43, 27, 22), (34, 20, 19)]) / 1000
_TIME_CONSTANTS = np.full(2, 0.06)  # seconds
_MIN_DETECTION_RATE = 0.15  # over recent frames, so that a missed frame or two does not show

_FINGERS = [JOINTS.index(joint) for joint in FINGER_POINTS]
_WRIST, _INDEX, _PINKY = (
    [MANNEQUIN_JOINTS.index(f"{side}_{name}") for side in SIDES] for name in ("wrist", "index", "pinky")
)


def finger_shapes(time: Array, hands: Array, smoother: Smoother) -> Array:
    """(frames, 2, 20, 3) finger points in each hand's own axes, from (frames, 2, 21, 3) pixels. NaN where unseen."""
    bones = unit_rows(np.diff(hands[:, :, 1:].reshape(len(time), 2, 5, 4, 3), axis=3)).reshape(len(time), 2, 15, 3)
    bones = bones @ _hand_axes(hands[:, :, 0], hands[:, :, 5], hands[:, :, 17]).swapaxes(2, 3)
    found = np.isfinite(bones.sum(axis=(2, 3)))
    values = np.concatenate([np.nan_to_num(bones).reshape(len(time), 2, 45), found[..., None]], axis=2)
    means = smoother.mean("fingers", time, values, np.ones(found.shape), _TIME_CONSTANTS)
    bones = unit_rows(means[..., :45].reshape(len(time), 2, 5, 3, 3)) * _LENGTHS[..., None]
    points = _KNUCKLES[:, None] + np.concatenate([np.zeros_like(bones[..., :1, :]), bones.cumsum(axis=3)], axis=3)
    return np.where(means[..., 45:, None] > _MIN_DETECTION_RATE, points.reshape(len(time), 2, 20, 3), np.nan)


def with_fingers(positions: Array, confidence: Array, shapes: Array) -> tuple[Array, Array]:
    """Positions and confidence for all `JOINTS`, from those for `MANNEQUIN_JOINTS`."""
    wrists = positions[:, _WRIST]
    points = wrists[:, :, None] + shapes @ _hand_axes(wrists, positions[:, _INDEX], positions[:, _PINKY])
    all_positions = np.empty((len(positions), len(JOINTS), 3))
    all_confidence = np.empty((len(positions), len(JOINTS)))
    all_positions[:, _FINGERS] = points.reshape(len(positions), -1, 3)
    all_confidence[:, _FINGERS] = (np.isfinite(points[..., 0]) * confidence[:, _WRIST, None]).reshape(
        len(positions), -1
    )
    all_positions[:, : len(MANNEQUIN_JOINTS)] = positions
    all_confidence[:, : len(MANNEQUIN_JOINTS)] = confidence
    return all_positions, all_confidence


def _hand_axes(wrist: Array, index: Array, pinky: Array) -> Array:
    """(frames, 2, 3, 3), as rows; left-handed for the right hand."""
    along = unit_rows((index + pinky) / 2 - wrist)
    normal = unit_rows(np.cross(along, index - pinky))
    return np.stack([along, np.cross(normal, along), normal * np.array(SIDE_SIGNS)[:, None]], axis=2)
