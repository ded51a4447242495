"""Directions and frames, a row for each moment. Axes are (frames, 3, 3), with x, y and z in the world as rows."""

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array


def dots(a: Array, b: Array) -> Array:
    return (a * b).sum(axis=-1, keepdims=True)


def either(rows: Array, otherwise: Array) -> Array:
    return np.where(np.isfinite(rows), rows, otherwise)


def square(direction: Array, to: Array) -> Array:
    """The unit vector nearest to `direction` that is square to the unit vector `to`."""
    return unit_rows(direction - to * dots(direction, to))


def axes_from(y_along: Array, z_towards: Array) -> Array:
    y = unit_rows(y_along)
    x = unit_rows(np.cross(y, z_towards))
    return np.stack([x, y + 0 * x, np.cross(x, y)], axis=-2)


def in_frame(axes: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...j->...i", axes, vectors)


def in_world(axes: Array, vectors: Array) -> Array:
    return np.einsum("...ij,...i->...j", axes, vectors)


def usual_rows(vectors: Array) -> Array:
    """The median of the finite rows, or NaN."""
    finite = vectors[np.isfinite(vectors).all(axis=1)]
    return np.median(finite, axis=0) if len(finite) else np.full(3, np.nan)


def flat_foot_up(axes: Array, guess: Array, shin: Array, height: Array, vertical: Array, metre: float) -> Array:
    """The vertical in a flat foot's own frame. A foot that is stood on, at its lowest, is flat."""
    standing = (shin @ vertical > 0.9) & (in_world(axes, guess) @ vertical > 0.93)
    if not standing.any():
        return guess
    flat = standing & (height < np.percentile(height[standing], 10) + 0.025 * metre)
    # A foot that only touches down now and then is weak evidence.
    trust = min(flat.mean() / 0.2, 1.0)
    return unit_rows(trust * usual_rows(in_frame(axes[flat], vertical)) + (1 - trust) * guess)
