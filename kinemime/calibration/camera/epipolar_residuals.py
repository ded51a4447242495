"""By how much two cameras' rays to the same points pass each other."""

import math

import numpy as np

from kinemime.common.geometry import Array, Vector, add, cross, dot, scaled, unit, vector_at
from kinemime.common.jit import inner, kernel

_FAR = 0.15  # metres; a greater miss says no more
_SLACK = 0.04  # metres by which a calibration may have all rays miss alike
_FORGIVEN = 0.7  # the share that is let off
_POINTS = 12
_WEIGHT = 3
_ANGLE = 4


def half_body_residuals(baseline: Array, one: Array, other: Array, places: Array | None = None) -> tuple[Array, Array]:
    """Mean metres and their weight, as (2, ..., frames, 2): as labelled or with sides exchanged; upper or lower body.

    Both are `sightlines`. `places` (..., frames) are the other's fractional frames that go with each of the first's.
    """
    places = np.arange(len(one), dtype=np.float64) if places is None else places
    out = np.zeros((2, 2, places.size, 2))
    one = np.ascontiguousarray(one)
    other = np.ascontiguousarray(other)
    _compare(np.ascontiguousarray(baseline), one, other, places.ravel(), np.empty((2, _POINTS)), out)
    totals, weights = out.reshape(2, 2, *places.shape, 2)
    return np.where(weights > 1e-6, totals / (weights + 1e-12), _FAR), weights


@inner
def _miss(baseline: Vector, ours: Vector, our_angle: float, theirs: Vector, their_angle: float) -> float:
    our_normal = cross(baseline, ours)
    their_normal = cross(baseline, theirs)
    spread = dot(our_normal, our_normal) * their_angle**2 + dot(their_normal, their_normal) * our_angle**2
    return min(max(dot(our_normal, theirs) / math.sqrt(spread + 1e-18), -_FAR), _FAR)


@kernel
def _compare(baseline: Array, one: Array, other: Array, places: Array, scratch: Array, out: Array) -> None:
    along = unit(vector_at(baseline, 0))
    for index in range(len(places)):
        ours = one[index % len(one)]
        before = int(places[index])
        share = places[index] % 1
        after = min(before + 1, len(other) - 1)
        for exchanged in range(2):
            alike = total = 0.0
            for point in range(_POINTS):
                early = other[before, point ^ exchanged]
                late = other[after, point ^ exchanged]
                ray = add(scaled(vector_at(early, 0), 1 - share), scaled(vector_at(late, 0), share))
                miss = _miss(along, vector_at(ours[point], 0), ours[point, _ANGLE], ray, early[_ANGLE])
                weight = ours[point, _WEIGHT] * (early[_WEIGHT] * (1 - share) + late[_WEIGHT] * share)
                scratch[0, point], scratch[1, point] = miss, weight
                alike = alike + miss * weight
                total = total + weight
            alike = _FORGIVEN * min(max(alike / (total + 1e-12), -_SLACK), _SLACK)
            for point in range(_POINTS):
                out[0, exchanged, index, 2 * point // _POINTS] += abs(scratch[0, point] - alike) * scratch[1, point]
                out[1, exchanged, index, 2 * point // _POINTS] += scratch[1, point]
