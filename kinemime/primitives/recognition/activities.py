"""Cuts a recording into activities, with no library.

Within an activity, each sample of it is like other samples of it, or like their mirror images. The cuts are
those that make every sample likeliest under a kernel density of the rest of its own stretch. Unlike a change in mean
or variance, this does not cut a slow exercise into its left and right halves.
"""

import math
from itertools import pairwise

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.motion.channels import mirrored
from kinemime.motion.features import Features
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.posture_features import PART_OF_COLUMN, WATCHED_PARTS
from kinemime.primitives.codebook.windows import RATE, regular_postures
from kinemime.primitives.learned.examples import between, bursts

Span = tuple[float, float]

_STRIDE = 3  # frames to a sample, so that there are ten a second
_CUT_EVERY = 3  # samples
_SHORTEST = 12  # samples
_LONGEST = 180  # samples
_TOO_NEAR = 6  # samples this close are alike whatever is going on
_BANDWIDTH = 0.15
_UNEXPLAINED = 0.005
_CUT_COST = 14.0
_LONGEST_GESTURE = 6.0  # seconds
_DIMENSIONS = 24
_CHUNK = 3000  # samples that are cut at once
_EMPHASIS = np.array([1.5 if WATCHED_PARTS[part].endswith("leg") else 1.0 for part in PART_OF_COLUMN])


def activity_samples(features: Features) -> tuple[Array, Array]:
    """Ten times a second: the smoothed posture and the direction that it is moving in."""
    time, grid = regular_postures(features)
    padded = np.pad(grid * _EMPHASIS, ((3, 3), (0, 0)), mode="edge")
    taps = [padded[tap : tap + len(grid) : _STRIDE] for tap in range(7)]
    place = (taps[1] + taps[5] + 2 * (taps[2] + taps[4]) + 3 * taps[3]) / 9
    velocity = (taps[6] - taps[0] + 2 * (taps[5] - taps[1]) + 2 * (taps[4] - taps[2])) * RATE / 18
    return time[::_STRIDE], np.hstack([place, 0.8 * velocity / np.sqrt((velocity**2).sum(axis=1, keepdims=True) + 1)])


def _with_context(rows: Array) -> Array:
    """Each sample together with those a fifth of a second before and after."""
    padded = np.pad(rows, ((2, 2), (0, 0)), mode="edge")
    return np.hstack([padded[:-4], rows, padded[4:]]) / math.sqrt(3)


def pieces(features: Features) -> list[Span]:
    """Spans that follow one another through the recording.

    Someone who shows gestures rests after each, and then the rests are the cuts. Otherwise they are activities.
    """
    between_rests = bursts(features)
    seconds = np.diff(between_rests).ravel()
    if len(seconds) < 2 or seconds[seconds < _LONGEST_GESTURE].sum() < 0.6 * seconds.sum():
        return activities(features)
    cuts = [float(features.time[0])]
    for start, end in between_rests:
        inner = activities(between(features, start, end))[1:] if end - start > 2 * _LONGEST_GESTURE else []
        cuts += [*(cut for cut, _ in inner), end]
    return list(pairwise([*cuts[:-1], float(features.time[-1])]))


def activities(features: Features) -> list[Span]:
    cuts = [float(features.time[0])]
    end = float(features.time[-1])
    while cuts[-1] < end:
        chunk = between(features, cuts[-1], cuts[-1] + _CHUNK * _STRIDE / RATE)
        found = _cuts(chunk)
        if chunk.time[-1] == end:
            cuts += [*found, end]
        else:
            # The last stretch may go on beyond the chunk, so the next chunk begins with it.
            after = features.time[np.searchsorted(features.time, chunk.time[-1], side="right")]
            cuts += found or [float(after)]
    return list(pairwise(cuts))


def _cuts(features: Features) -> list[float]:
    time, rows = activity_samples(features)
    if len(time) < 2 * _SHORTEST:
        return []
    images = activity_samples(Features(features.time, mirrored(features.values)))[1]
    both = np.vstack([rows, images])
    both -= both.mean(axis=0)
    rows, images = np.split(both @ np.linalg.eigh(both.T @ both)[1][:, -_DIMENSIONS:], 2)
    origins = _best_origins(_cumulative_similarity(_distances(_with_context(rows), _with_context(images))))
    cuts = [int(origins[-1])]
    while cuts[-1]:
        cuts.append(int(origins[cuts[-1]]))
    return time[cuts[-2::-1]].tolist()


def _distances(rows: Array, images: Array) -> Array:
    """(2, samples, band): squared distances to the samples up to `_LONGEST` either side, and to their images."""
    band = np.arange(2 * _LONGEST + 1)
    out = np.empty((2, len(rows), len(band)))
    for others, distances in zip((rows, images), out, strict=True):
        others = np.pad(others, ((_LONGEST, _LONGEST), (0, 0)), mode="edge")
        for first in range(0, len(rows), 64):
            own = rows[first : first + 64]
            near = others[first : first + 64 + 2 * _LONGEST]
            block = (own**2).sum(axis=1)[:, None] + (near**2).sum(axis=1) - 2 * own @ near.T
            distances[first : first + 64] = np.take_along_axis(block, np.arange(len(own))[:, None] + band, axis=1)
    return out


def _cumulative_similarity(distances: Array) -> Array:
    """Sums along each band. Similarity is scaled by how much the body moves within two seconds of either sample."""
    scale = np.sqrt(distances[0, :, _LONGEST - 20 : _LONGEST + 21].mean(axis=1) + 0.1)
    theirs = np.lib.stride_tricks.sliding_window_view(np.pad(scale, _LONGEST, mode="edge"), 2 * _LONGEST + 1)
    root = 1 / (1 + distances.min(axis=0).clip(0) / (3 * _BANDWIDTH * scale[:, None] * theirs))
    root[:, _LONGEST - _TOO_NEAR : _LONGEST + _TOO_NEAR + 1] = 0
    return np.cumsum(np.pad(root * root * root, ((0, 0), (1, 0))), axis=1, dtype=np.float64)


@kernel
def _best_origins(similarity: Array) -> Integers:
    """For each sample that ends a stretch, where that stretch begins in the best cutting up to there."""
    count = len(similarity)
    best = np.zeros(count + 1)
    origins = np.zeros(count + 1, np.int64)
    for end in range(1, count + 1):
        best[end] = math.inf
        if end % _CUT_EVERY and end < count:
            continue
        for start in range(max(0, -(-(end - _LONGEST) // _CUT_EVERY) * _CUT_EVERY), end - _SHORTEST + 1, _CUT_EVERY):
            cost = best[start] + _CUT_COST
            product = 1.0
            for sample in range(start, end):
                others = max(sample - _TOO_NEAR - start, 0) + max(end - 1 - sample - _TOO_NEAR, 0)
                density = similarity[sample, _LONGEST + end - sample] - similarity[sample, _LONGEST + start - sample]
                product *= _UNEXPLAINED + density / (others + 3)
                if product < 1e-250:
                    cost = cost - math.log(product)
                    product = 1.0
            cost -= math.log(product)
            if cost < best[end]:
                best[end] = cost
                origins[end] = start
    return origins
