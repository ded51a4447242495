"""Identifies markers by the distances between them, when their labels do not say what they are."""

from itertools import permutations

import numpy as np

from kinemime.common.geometry import Array


def find_arm(points: Array) -> tuple[int, ...]:
    """The columns of shoulder, elbow, wrist and finger in (frames, 4, 3) points, or () if they make no arm.

    An arm is a chain of three constant lengths, of which the last is short.
    """
    seen = points[np.isfinite(points).all(axis=(1, 2)) & (np.abs(points).max(axis=2) > 0).all(axis=1)]
    if not len(seen):
        return ()
    distances = np.linalg.norm(seen[:, :, None] - seen[:, None], axis=3)
    length = np.median(distances, axis=0)
    deviation = distances.std(axis=0)

    def length_variation(chain: tuple[int, ...]) -> float:
        upper, fore, hand = length[chain[:-1], chain[1:]]
        is_arm = 0.6 * upper < fore < 1.3 * upper and 0 < hand < 0.85 * fore and fore < length[chain[1], chain[3]]
        return float(deviation[chain[:-1], chain[1:]].sum() / upper) if is_arm else np.inf

    best = min(permutations(range(4)), key=length_variation)
    return best if length_variation(best) < 0.2 else ()
