"""From where a limb is to be, back to its channels. All work along the last axis of NumPy arrays."""

import numpy as np

from kinemime.common.batch_geometry import Array, unit_rows_or_zero


def limb_channels(upper: Array, lower: Array) -> Array:
    """The (..., 4) swings of a left arm whose bones lie along these (..., 3) vectors in the torso's frame."""
    upper_swing = _swing_angles(upper)
    axis = np.stack([upper_swing[..., 1], np.zeros(upper.shape[:-1]), -upper_swing[..., 0]], axis=-1)
    return np.concatenate([upper_swing, _swing_angles(rotated(lower, -axis))], axis=-1)


def rotated(vectors: Array, rotation_vectors: Array) -> Array:
    """Rodrigues's formula."""
    angle = _length(rotation_vectors)
    axis = unit_rows_or_zero(rotation_vectors)
    along = axis * (axis * vectors).sum(axis=-1, keepdims=True)
    return along + (vectors - along) * np.cos(angle) + np.cross(axis, vectors) * np.sin(angle)


def bones_reaching(upper: Array, lower: Array, goal: Array, bend: Array) -> tuple[Array, Array]:
    """Two-bone IK: the bones, as vectors of the same lengths, whose sum is as near `goal` as it can be.

    The middle joint stays on its side of the limb's line. A straight limb bends towards the unit vector `bend`.
    """
    first, second, span = map(_length, (upper, lower, goal))
    span = np.clip(span, np.abs(first - second) + 0.05 * first, first + second)
    line = unit_rows_or_zero(goal)
    along = (span**2 + first**2 - second**2) / (2 * span)
    radius = np.sqrt(np.maximum(first**2 - along**2, 0))
    old = _across(upper, unit_rows_or_zero(upper + lower))
    side = _side(
        _length(old) * unit_rows_or_zero(_across(old, line)), radius, unit_rows_or_zero(_across(bend, line)), first
    )
    upper = line * np.copysign(np.sqrt(np.maximum(first**2 - _length(side) ** 2, 0)), along) + side
    return upper, second * unit_rows_or_zero(line * span - upper)


def _side(old: Array, radius: Array, bend: Array, bone: Array) -> Array:
    """The middle joint's offset from the limb's line. One that was bent backwards comes through straight, not round."""
    growth = np.maximum(radius - _length(old), 0)
    straightness = np.clip(2 - _length(old) / (0.2 * bone), 0, 1)
    backwards = np.maximum(-(old * bend).sum(axis=-1, keepdims=True), 0) * straightness
    forwards = radius * unit_rows_or_zero(old + bend * (2 * backwards + growth * straightness))
    kept = unit_rows_or_zero(old) * np.minimum(radius, _length(old))
    holding = np.clip(backwards / (0.01 * bone), 0, 1) * np.clip(1 - growth / (0.15 * bone), 0, 1)
    return forwards + holding * (kept - forwards)


def _length(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1, keepdims=True)


def _across(vectors: Array, line: Array) -> Array:
    return vectors - line * (vectors * line).sum(axis=-1, keepdims=True)


def _swing_angles(direction: Array) -> Array:
    sine = np.hypot(direction[..., :1], direction[..., 2:])
    return direction[..., ::2] * np.arctan2(sine, direction[..., 1:2]) / np.maximum(sine, 1e-12)
