"""Tells from their movement which markers are which, when their labels do not."""

from itertools import permutations

import numpy as np

from kinemime.common.geometry import Array


def find_arm(points: Array) -> tuple[int, ...]:
    """Shoulder, elbow, wrist and finger among four markers: a chain of three steady lengths, the last one short."""
    seen = points[np.isfinite(points).all(axis=(1, 2)) & (np.abs(points).max(axis=2) > 0).all(axis=1)]
    if not len(seen):
        return ()
    gaps = np.linalg.norm(seen[:, :, None] - seen[:, None], axis=3)
    length = np.median(gaps, axis=0)
    change = gaps.std(axis=0)

    def unsteadiness(chain: tuple[int, ...]) -> float:
        upper, fore, hand = length[chain[:-1], chain[1:]]
        is_arm = 0.6 * upper < fore < 1.3 * upper and 0 < hand < 0.85 * fore and fore < length[chain[1], chain[3]]
        return float(change[chain[:-1], chain[1:]].sum() / upper) if is_arm else np.inf

    best = min(permutations(range(4)), key=unsteadiness)
    return best if unsteadiness(best) < 0.2 else ()
