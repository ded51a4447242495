"""Agglomerative clustering of pieces of recordings by the movement that they show. It chooses the cluster count."""

from collections.abc import Sequence

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.features import Features
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.windows import regular_postures
from kinemime.primitives.recognition.self_similarity import activity_samples

# Mean differences between two groups. Short gestures differ less from one another than activities do.
_ALWAYS_MERGED = 0.4
_NEVER_MERGED = 0.7
_GESTURE_SCALE = 0.66
_GESTURE_SECONDS = 3.2
_MOST_COMPARED = 300  # pieces that are compared with one another; the rest join the nearest of them
_SKETCH = 32
_DIMENSIONS = 16
_OFFSET_SHARE = 0.5  # of a piece's mean posture, which is discounted as the performer's own habit


def cluster(examples: Sequence[Features], count: int | None = None, seed: int = 0) -> Integers:
    """A group for each example, numbered by first appearance. Time grows in step with the number of examples."""
    if not examples:
        return np.zeros(0, np.int64)
    sketches = _sketches(examples)
    are_gestures = np.median([example.time[-1] - example.time[0] for example in examples]) < _GESTURE_SECONDS
    scale = _GESTURE_SCALE if are_gestures else 1.0
    labels = np.full(len(examples), -1)
    waiting = np.random.default_rng(seed).permutation(len(examples))
    # What is like none of the first sample, such as a rare gesture, makes up the second.
    for is_last in (count is not None, True):
        chosen = np.sort(waiting[:_MOST_COMPARED])
        waiting = waiting[_MOST_COMPARED:]
        table = np.array([chamfer_distances(sketches[index], sketches[chosen]) for index in chosen]) / scale
        groups = _agglomerated(table, count)
        labels[chosen] = groups + labels.max() + 1
        few = np.concatenate([chosen[groups == group][:3] for group in np.unique(groups)])[:_MOST_COMPARED]
        known = sketches[few]
        for index in waiting:
            differences = chamfer_distances(sketches[index], known) / scale
            if differences.min() < (_ALWAYS_MERGED + _NEVER_MERGED) / 2 or count is not None:
                labels[index] = labels[few[differences.argmin()]]
        waiting = waiting[labels[waiting] < 0]
        if is_last or not len(waiting):
            break
    labels[waiting] = labels.max() + 1 + np.arange(len(waiting))
    _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]


def _sketches(examples: Sequence[Features]) -> Array:
    """(examples, samples, dimensions), on the principal axes of them all."""
    sketches = []
    for example in examples:
        rows = activity_samples(regular_postures(example)[1])
        padded = np.pad(rows - _OFFSET_SHARE * rows.mean(axis=0), ((2, 2), (0, 0)), mode="edge")
        # Steps of the golden ratio cannot alias with a rhythm.
        picks = (
            (np.arange(_SKETCH) * 0.618034 % 1 * len(rows)).astype(int)
            if len(rows) > _SKETCH
            else np.arange(_SKETCH) % len(rows)
        )
        sketches.append(padded[picks[:, None] + (0, 2, 4)].astype(np.float32))
    flat = np.array(sketches)
    middles = flat[:, :, 1].reshape(-1, flat.shape[-1])
    axes = np.linalg.eigh(np.cov(middles[:: len(middles) // 20_000 + 1].T))[1][:, -_DIMENSIONS:].astype(np.float32)
    return (flat @ axes).reshape(len(examples), _SKETCH, -1) / np.float32(np.sqrt(3))


def chamfer_distances(one: Array, others: Array) -> Array:
    """How far the samples of each lie from the nearest samples of the other, as a share of how far they range."""
    flat = others.reshape(-1, others.shape[-1])
    lengths = np.einsum("md,md->m", flat, flat)
    squares = (-2 * one @ flat.T + lengths + (one**2).sum(axis=1)[:, None]).reshape(len(one), len(others), -1)
    apart = (squares.min(axis=0).mean(axis=1) + squares.min(axis=2).mean(axis=0)) / 2
    spreads = lengths.reshape(len(others), -1).mean(axis=1) - (others.mean(axis=1) ** 2).sum(axis=1)
    return apart / (np.sqrt(spreads.clip(0) * one.var(axis=0).sum()) + 0.1)


def _agglomerated(differences: Array, count: int | None) -> Integers:
    """Average linkage, stopped at `count` groups, or else where the groups stand apart best."""
    table = differences.astype(np.float64)
    groups = np.arange(len(differences))
    sizes = np.ones(len(differences))
    np.fill_diagonal(table, np.inf)
    candidates = []
    for _ in range(len(table) - (count or 1)):
        a, b = np.unravel_index(table.argmin(), table.shape)
        if count is None and table[a, b] > _ALWAYS_MERGED:
            candidates.append(groups.copy())
            if table[a, b] > _NEVER_MERGED:
                break
        table[a] = table[:, a] = (sizes[a] * table[a] + sizes[b] * table[b]) / (sizes[a] + sizes[b])
        table[b] = table[:, b] = np.inf
        sizes[a] += sizes[b]
        groups[groups == b] = a
    return groups if count else max([groups, *candidates], key=lambda each: _silhouette(differences, each))


def _silhouette(differences: Array, groups: Integers) -> float:
    members = (groups[:, None] == np.unique(groups)).astype(np.float64)
    sums = differences @ members
    sizes = members.sum(axis=0)
    own_size = members @ sizes
    within = (sums * members).sum(axis=1) / np.maximum(own_size - 1, 1)
    beyond = np.where(members > 0, 2 * _NEVER_MERGED, sums / sizes).min(axis=1)
    return float(np.mean((own_size > 1) * (beyond - within) / (np.maximum(within, beyond) + 1e-9)))
