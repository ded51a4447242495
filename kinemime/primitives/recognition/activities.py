"""Cuts a recording into activities, with no library.

Within an activity, each sample of it is like other samples of it, or like their mirror images. The cuts are
those that make every sample likeliest under a kernel density of the rest of its own stretch. Unlike a change in mean
or variance, this does not cut a slow exercise into its left and right halves.
"""

import math
from itertools import pairwise

import numpy as np

from kinemime.common.jit import inlined, inner, kernel
from kinemime.motion.features import Features
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.windows import RATE, Floats
from kinemime.primitives.learned.examples import rest_cuts
from kinemime.primitives.recognition.self_similarity import CONTEXT, STRIDE, Recording
from kinemime.primitives.recognition.steps import Strokes

Span = tuple[float, float]

_CUT_EVERY = 3  # samples
_SHORTEST = 12  # samples
_LONGEST = 180  # samples
_TOO_NEAR = 6  # samples this close are alike whatever is going on
_BANDWIDTH = 0.15
_UNEXPLAINED = 0.005
_SNAP = 17  # frames by which a cut moves to fall on a speed minimum; under half the shortest activity
_CUT_COST = 14.0
LONGEST_GESTURE = 6.0  # seconds
_AROUND = 20  # samples
_CHUNK = 600  # samples that are cut at once


def pieces(features: Features) -> list[Span]:
    """Spans that follow one another through the recording.

    Someone who shows gestures rests after each, and then the rests are the cuts. Otherwise they are activities.
    """
    recording = Recording.of(features)
    strokes = Strokes(recording.postures)
    cuts = [cut for span in pairwise(gesture_cuts(recording)) for cut in activity_cuts(recording, strokes, *span)]
    return list(pairwise([float(features.time[0]), *recording.time[cuts[1:]].tolist(), float(features.time[-1])]))


def gesture_cuts(recording: Recording) -> list[int]:
    """The recording's first and last frames and, if it mostly shows gestures with rests between them, those rests."""
    cuts = rest_cuts(recording.postures[0])
    seconds = np.diff(cuts) / RATE
    return cuts if seconds[seconds < LONGEST_GESTURE].sum() >= 0.6 * seconds.sum() else [cuts[0], cuts[-1]]


def activity_cuts(recording: Recording, strokes: Strokes, first: int, last: int) -> list[int]:
    """The frames at which activities begin between two `gesture_cuts`. A gesture is not cut."""
    if last - first < min(2 * LONGEST_GESTURE * RATE, len(recording.time) - 1):
        return [first]
    cuts = [first // STRIDE]
    end = last // STRIDE + 1
    while True:
        begin = cuts[-1]
        found = [begin + cut for cut in _cuts(recording.samples[:, begin : min(begin + _CHUNK, end)])]
        if begin + _CHUNK >= end:
            return [first, *(strokes.neutral_near(STRIDE * cut, _SNAP) for cut in [*cuts[1:], *found])]
        # The last stretch may go on beyond the chunk, so the next chunk begins with it.
        cuts += found


def _cuts(samples: Floats) -> list[int]:
    if samples.shape[1] < 2 * _SHORTEST:
        return []
    padded = samples.take(np.arange(-CONTEXT, samples.shape[1] + CONTEXT), axis=1, mode="clip")
    origins = _best_origins(padded[0] @ padded.transpose(0, 2, 1))
    cuts = [int(origins[-1])]
    while cuts[-1]:
        cuts.append(int(origins[cuts[-1]]))
    return cuts[-2::-1]


@inlined
def _distance(products: Floats, image: int, one: int, other: int) -> float:
    """The squared distance between two samples, as the mean over them and their context."""
    total = 0.0
    for step in range(3):
        a = one + step * CONTEXT
        b = other + step * CONTEXT
        total += products[0, a, a] + products[0, b, b] - 2 * products[image, a, b]
    return total * (1 / 3)


@inner
def _cumulative_similarity(products: Floats) -> Floats:
    """For each sample, the running sum of its similarity to those up to `_LONGEST` either side, or to their images.

    Similarity is scaled by how much the body moves around either sample.
    """
    count = products.shape[1] - 2 * CONTEXT
    scale = np.zeros(count)
    for sample in range(count):
        for other in range(sample - _AROUND, sample + _AROUND + 1):
            scale[sample] += _distance(products, 0, sample, min(max(other, 0), count - 1)) / (2 * _AROUND + 1)
        scale[sample] = math.sqrt(scale[sample] + 0.1)
    sums = np.zeros((count, 2 * _LONGEST + 2), np.float32)
    for sample in range(count):
        for other in range(sample + _TOO_NEAR + 1, min(sample + _LONGEST + 1, count)):
            width = 3 * _BANDWIDTH * scale[sample] * scale[other]
            root = width / (width + min(_distance(products, 0, sample, other), _distance(products, 1, sample, other)))
            sums[sample, _LONGEST + 1 + other - sample] = sums[other, _LONGEST + 1 + sample - other] = root**3
        for place in range(1, 2 * _LONGEST + 2):
            sums[sample, place] += sums[sample, place - 1]
    return sums


@kernel
def _best_origins(products: Floats) -> Integers:
    """For each sample that ends a stretch, where that stretch begins in the best cutting up to there.

    `products` is (2, samples, samples), with the context at either end: the dot products with each, and with its image.
    """
    similarity = _cumulative_similarity(products)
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
