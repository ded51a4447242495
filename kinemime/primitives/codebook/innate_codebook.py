"""The innate codebook, and vector quantization of windows of movement against it.

A window is a path's frame-to-frame displacements. A wavelet transform compresses it in time and PCA lays it in its
own plane, as complex numbers; it is then normalized. So a match does not depend on where the movement is, how large
it is or which way it points.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.jit import inlined, kernel

SHAPES = ("hold", "line", "arc", "circle", "oscillation")
HOLD, LINE, ARC, CIRCLE, OSCILLATION = range(len(SHAPES))

STILLNESS = 0.3  # a hold's spread, as a share of the tolerance
PERIODIC_WINDOWS = (0.8, 1.6, 3.2, 6.4, 12.8)  # seconds, the lengths in which periodic movement is looked for

_STEPS = 32  # displacements in a window
_CODE = _STEPS // 2


class Matches(NamedTuple):
    """Each window's nearest codeword."""

    shape: NDArray[np.int64]
    similarity: Array  # from 0 to 1
    frequency: Array  # hertz, for circles and oscillations
    spread: Array  # the root-mean-square distance from its own mean


class Encoding(NamedTuple):
    """One window at each stage of its quantization."""

    points: Array  # (33, dimensions), the path at even times
    wavelet: Array  # (16, dimensions), the wavelet approximation of its 32 displacements
    plane: Array  # (16, 2), those on their two principal axes
    codeword: Array  # (16, 2), the nearest, turned and scaled to fit them
    shape: str  # one of `SHAPES`
    similarity: float  # from 0 to 1


class _Codebook(NamedTuple):
    wavelet: Array  # (code, steps): the approximation at half the rate
    words: NDArray[np.float32]  # (2, code, words): real and imaginary parts
    shape: NDArray[np.int64]
    cycles: Array


def classify(time: Array, path: Array, starts: Array, lengths: Array, stillness: float) -> Matches:
    """Match windows, in seconds, of a (frames, dimensions) path. One that spreads less than `stillness` is a hold."""
    book = _codebook()
    word, similarity, spread = _quantize(
        time, np.ascontiguousarray(path), starts, lengths, stillness, book.wavelet, book.words
    )
    still = spread <= stillness
    similarity[still] = hold_similarity(spread[still], stillness)
    return Matches(np.where(still, HOLD, book.shape[word]), similarity, book.cycles[word] / lengths, spread)


def encode(time: Array, path: Array, start: float, length: float, stillness: float) -> Encoding:
    """What `classify` does with one window, step by step. It runs the same code uncompiled, and so slowly."""
    book = _codebook()
    width = path.shape[1]
    points = np.empty((_STEPS + 1, width))
    code = np.empty((_CODE, width))
    plane = np.empty((2, _CODE))
    _resample(time, path, start, length, points)
    _compress(points, book.wavelet, code)
    left = code.copy()
    for component in plane:
        _take_principal_component(left, np.empty((width, width)), np.empty((2, width)), component)
    bounds = np.array([start], np.float64), np.array([length], np.float64)
    matches = classify(time, path, *bounds, stillness)
    word = book.words[
        :, :, _quantize(time, np.ascontiguousarray(path), *bounds, stillness, book.wavelet, book.words)[0][0]
    ]
    before, sizes, after = np.linalg.svd(word @ plane.T)
    codeword = word.T @ before @ after * sizes.sum() * (matches.shape[0] != HOLD)
    return Encoding(points, code, plane.T, codeword, SHAPES[matches.shape[0]], float(matches.similarity[0]))


def spreads(time: Array, path: Array, starts: Array, lengths: Array) -> Array:
    """Only the `spread` of each window, which is enough to tell a hold and takes a third of the time."""
    book = _codebook()
    return _quantize(time, np.ascontiguousarray(path), starts, lengths, math.inf, book.wavelet, book.words)[2]


def hold_similarity(spread: Array, stillness: float) -> Array:
    return 1 - 0.3 * spread / stillness


def confidence(similarity: float, consecutive: int) -> float:
    """Each further window in a row that matches the same shape raises the confidence, from 0 to 1."""
    return round(float(1 - (1 - similarity**4) / math.sqrt(max(consecutive, 1))), 2)


def is_periodic(matches: Matches, lengths: Array, tolerance: float) -> NDArray[np.bool_]:
    """For each window, whether it matches about one and a half cycles or more, of a size above the tolerance."""
    return (
        (matches.shape >= CIRCLE)
        & (matches.frequency * lengths > 1.4)
        & (matches.similarity > 0.72)
        & (matches.spread > tolerance)
    )


def sliding_windows(time: Array, length: float, overlap: int) -> tuple[Array, Array]:
    """Starts and lengths, in seconds, of windows that cover the time `overlap` deep from end to end."""
    spare = time[-1] - time[0] - length
    if spare < -length / 2:
        return np.empty(0), np.empty(0)
    steps = math.ceil(max(spare, 0) * overlap / length)
    starts = time[0] + np.arange(steps + 1) * (spare / steps if steps else 0.0)
    return starts, np.full(len(starts), length + min(spare, 0))


@cache
def _codebook() -> _Codebook:
    s = np.linspace(0, 1, _STEPS + 1)
    paces = (s, s * s * (3 - 2 * s), s**3 * (10 - 15 * s + 6 * s * s), s * s, s * (2 - s))
    entries = [(LINE, 0.0, pace.astype(complex)) for pace in paces]
    entries += [(ARC, 0.0, np.exp(1j * turn * pace)) for turn in (1.2, 2.2, 3.2, 4.4) for pace in paces]
    entries += [(CIRCLE, cycles, np.exp(1j * math.tau * cycles * s)) for cycles in np.arange(1, 4.3, 0.25)]
    entries += [
        (OSCILLATION, cycles, np.sin(math.tau * cycles * s + phase).astype(complex))
        for cycles in np.arange(1, 4.3, 0.25)
        for phase in np.arange(5) * math.pi / 5
    ]
    wavelet = np.eye(_CODE).repeat(2, axis=1) / math.sqrt(2)  # Haar's
    words = np.array([wavelet @ np.diff(path) for _, _, path in entries]).T
    words /= np.linalg.norm(words, axis=0)
    shapes, cycles, _ = zip(*entries, strict=True)
    parts = np.array([words.real, words.imag], np.float32, order="C")
    return _Codebook(np.ascontiguousarray(wavelet), parts, np.array(shapes, np.int64), np.array(cycles))


@kernel
def _quantize(
    time: Array,
    path: Array,
    starts: Array,
    lengths: Array,
    stillness: float,
    wavelet: Array,
    words: NDArray[np.float32],
) -> tuple[NDArray[np.int64], Array, Array]:
    """Each window's nearest codeword, its similarity to it, and its spread. A still one is not matched."""
    word = np.zeros(len(starts), np.int64)
    similarity = np.zeros(len(starts))
    spread = np.empty(len(starts))
    width = path.shape[1]
    points = np.empty((_STEPS + 1, width))
    code = np.empty((_CODE, width))
    plane = np.empty((2, _CODE))
    scatter = np.empty((width, width))
    axis = np.empty((2, width))
    products = np.empty((4, words.shape[2]), np.float32)
    for window in range(len(starts)):
        spread[window] = _resample(time, path, starts[window], lengths[window], points)
        if spread[window] <= stillness:
            continue
        energy = _compress(points, wavelet, code)
        for component in range(2):
            _take_principal_component(code, scatter, axis, plane[component])
        word[window], best = _nearest_word(plane, words, products)
        similarity[window] = min(math.sqrt(best / max(energy, 1e-30)), 1.0)
    return word, similarity, spread


@inlined
def _resample(time: Array, path: Array, start: float, length: float, points: Array) -> float:
    """Fill evenly timed points of the window, and return their spread."""
    frame = 0
    after = len(time) - 1
    while after - frame > 1:
        middle = (frame + after) // 2
        if time[middle] <= start:
            frame = middle
        else:
            after = middle
    spacing = length / _STEPS
    for step in range(_STEPS + 1):
        now = start + spacing * step
        while frame < len(time) - 2 and time[frame + 1] < now:
            frame += 1
        rate = 1 / (time[frame + 1] - time[frame])
        share = max(0.0, min((now - time[frame]) * rate, 1.0))
        # A long window averages the frames around each point, or a fast rhythm would alias to a slow one.
        wide = max(0, min(int(spacing * rate) - 1, frame, len(time) - 2 - frame))
        weight = 1 / (1 + 2 * wide)
        for column in range(path.shape[1]):
            total = (1 - share) * path[frame - wide, column] + share * path[frame + 1 + wide, column]
            for inside in range(frame + 1 - wide, frame + 1 + wide):
                total += path[inside, column]
            points[step, column] = total * weight
    # Neighbouring points share their movement but not their jitter.
    variance = 0.0
    for column in range(path.shape[1]):
        mean = 0.0
        for step in range(_STEPS + 1):
            mean += points[step, column]
        mean /= _STEPS + 1
        for step in range(_STEPS):
            variance += (points[step, column] - mean) * (points[step + 1, column] - mean)
    return math.sqrt(max(variance / _STEPS, 0.0))


@inlined
def _compress(points: Array, wavelet: Array, code: Array) -> float:
    """Fill the wavelet approximation of the displacements, and return its energy."""
    energy = 0.0
    for row in range(_CODE):
        for column in range(code.shape[1]):
            code[row, column] = 0.0
        for step in range(_STEPS):
            if wavelet[row, step]:
                for column in range(code.shape[1]):
                    code[row, column] += wavelet[row, step] * (points[step + 1, column] - points[step, column])
        for column in range(code.shape[1]):
            energy += code[row, column] ** 2
    return energy


@inlined
def _take_principal_component(code: Array, scatter: Array, axis: Array, component: Array) -> None:
    """Move the code's strongest direction into `component`, by power iteration from its strongest coordinate."""
    width = code.shape[1]
    strongest = 0
    for i in range(width):
        for j in range(i + 1):
            total = 0.0
            for row in range(_CODE):
                total += code[row, i] * code[row, j]
            scatter[i, j] = scatter[j, i] = total
        strongest = i if scatter[i, i] > scatter[strongest, strongest] else strongest
    for i in range(width):
        axis[0, i] = i == strongest
    for _ in range(4):
        size = 1e-150
        for i in range(width):
            axis[1, i] = 0.0
            for j in range(width):
                axis[1, i] += scatter[i, j] * axis[0, j]
            size += axis[1, i] ** 2
        scale = 1 / math.sqrt(size)
        for i in range(width):
            axis[0, i] = axis[1, i] * scale
    for row in range(_CODE):
        component[row] = 0.0
        for i in range(width):
            component[row] += code[row, i] * axis[0, i]
        for i in range(width):
            code[row, i] -= component[row] * axis[0, i]


@inlined
def _nearest_word(plane: Array, words: NDArray[np.float32], products: NDArray[np.float32]) -> tuple[int, float]:
    """The word with the largest squared correlation, at its best rotation and reflection, and that square."""
    count = words.shape[2]
    for pairing in range(4):
        for word in range(count):
            products[pairing, word] = 0.0
        for row in range(_CODE):
            value = np.float32(plane[pairing // 2, row])
            for word in range(count):
                products[pairing, word] += value * words[pairing % 2, row, word]
    nearest = 0
    best = 0.0
    for word in range(count):
        xr = products[0, word]
        xi = products[1, word]
        yr = products[2, word]
        yi = products[3, word]
        square = xr * xr + xi * xi + yr * yr + yi * yi + 2 * abs(xr * yi - xi * yr)
        if square > best:
            nearest = word
            best = square
    return nearest, best
