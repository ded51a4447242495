"""Vectors and coordinate frames over time. Axes are (frames, 3, 3), with the x, y and z axes in the world as rows."""

import numpy as np

from kinemime.common.batch_geometry import unit_rows
from kinemime.common.geometry import Array


def dots(a: Array, b: Array) -> Array:
    """Row-wise dot products, with a trailing axis of length 1."""
    return (a * b).sum(axis=-1, keepdims=True)


def finite_or(rows: Array, otherwise: Array) -> Array:
    """The rows, with `otherwise` wherever they are NaN."""
    return np.where(np.isfinite(rows), rows, otherwise)


def perpendicular_unit(direction: Array, to: Array) -> Array:
    """The unit vector nearest to `direction` that is perpendicular to the unit vector `to`."""
    return unit_rows(direction - to * dots(direction, to))


def axes_from(y_along: Array, z_towards: Array) -> Array:
    """The right-handed frame whose y is `y_along`, and whose z is nearest to `z_towards`. It is NaN if either is."""
    y = unit_rows(y_along)
    x = unit_rows(np.cross(y, z_towards))
    y = np.where(np.isnan(x), np.nan, y)
    return np.stack([x, y, np.cross(x, y)], axis=-2)


def in_frame(axes: Array, vectors: Array) -> Array:
    """World vectors, expressed in the frame."""
    return np.einsum("...ij,...j->...i", axes, vectors)


def in_world(axes: Array, vectors: Array) -> Array:
    """The frame's vectors, expressed in the world."""
    return np.einsum("...ij,...i->...j", axes, vectors)


def median_row(vectors: Array) -> Array:
    """The median of the finite rows, or NaN."""
    finite = vectors[np.isfinite(vectors).all(axis=1)]
    return np.median(finite, axis=0) if len(finite) else np.full(3, np.nan)


def flat_foot_up(axes: Array, guess: Array, shin: Array, height: Array, vertical: Array, body_scale: float) -> Array:
    """The world's vertical in the frame of a flat foot. A foot is taken to be flat when it is stood on at its lowest.

    `guess` is in the foot's frame, and `shin` and `vertical` in the world. `height` is the foot's, in the units of
    which `body_scale` make a metre.
    """
    standing = (shin @ vertical > 0.9) & (in_world(axes, guess) @ vertical > 0.93)
    if not standing.any():
        return guess
    flat = standing & (height < np.percentile(height[standing], 10) + 0.025 * body_scale)
    # A foot that only touches down now and then is weak evidence.
    weight = min(flat.mean() / 0.2, 1.0)
    return unit_rows(weight * median_row(in_frame(axes[flat], vertical)) + (1 - weight) * guess)
