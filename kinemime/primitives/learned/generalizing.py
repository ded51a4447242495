"""From a gesture's examples to its primitive: align them in time, average them, and take PCA of the residuals."""

from collections.abc import Iterator, Sequence

import numpy as np
import pywt

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS
from kinemime.motion.features import Features
from kinemime.motion.metrics import resampled
from kinemime.primitives.cubic_path import Path
from kinemime.primitives.learned.passes import (
    Pass,
    channel_weights,
    marks_for,
    part_of_curves,
    passes_along,
    retimed,
    smooth_path,
)
from kinemime.primitives.learned_primitive import LearnedPrimitive

MOST_MODES = 20

_KNOTS_A_SECOND = 15
_FEWEST_KNOTS = 25
_RETIMINGS = 4
_FEWEST_HARMONICS = 4  # of a rhythm
_HIGHEST_HERTZ = 7.0  # what is faster is jitter, and would repeat for ever
# Where the performer stands and faces is no part of a gesture, and contacts follow from the rest.
_LEFT_FREE = np.array(
    [name.startswith(("root.x", "root.y", "root.heading")) or "contacts" in name for name in CHANNELS]
)


def generalize(
    examples: Sequence[Features], phases: Sequence[tuple[Array, Array]], parts: Sequence[str], period: float | None
) -> tuple[LearnedPrimitive, Array]:
    """The primitive, and the share of variance in each mode.

    `phases` holds times and rough phases in each example. `period` is a rough one, or None if the gesture is discrete.
    """
    rhythmic = period is not None
    movements = [_denoised(example) for example in examples]
    duration = period or float(np.median([example.time[-1] for example in examples]))
    knots = max(_FEWEST_KNOTS, round(duration * _KNOTS_A_SECOND))
    passes = [
        passes_along(time, phase, rhythmic, marks_for(duration), movement.time[[0, -1]])
        for (time, phase), movement in zip(phases, movements, strict=True)
    ]
    weights = channel_weights(parts)

    # One example alone has nothing to be aligned with, and its timing is the gesture's own.
    if not rhythmic and len(examples) == 1:
        passes = [[Pass(movements[0].time[[0, -1]])]]
    else:
        for _ in range(_RETIMINGS):
            mean = _mean(_whole_passes(movements, passes, knots))
            curves = np.stack([mean, mean - mean.mean(axis=0)])
            passes = [retimed(*pair, curves, weights) for pair in zip(movements, passes, strict=True)]

    runs = _whole_passes(movements, passes, knots)
    mean = _mean(runs)
    if rhythmic:
        mean -= np.linspace(-0.5, 0.5, knots)[:, None] * (mean[-1] - mean[0])
        waves = np.fft.rfft(mean[:-1], axis=0)[: 1 + max(_FEWEST_HARMONICS, int(_HIGHEST_HERTZ * duration))]
        mean = np.fft.irfft(waves, knots - 1, axis=0)[np.arange(knots) % (knots - 1)]
    durations = [one.duration for own in passes for one in own if one.whole]
    modes, shares = _modes(np.nan_to_num([*(runs - mean), *_partial_cycle_residuals(movements, passes, mean)]), weights)
    modes = np.where(np.isnan(mean), np.nan, modes).astype(np.float16).astype(np.float64)  # as the file rounds them
    return LearnedPrimitive(rhythmic, float(np.median(durations)), mean, modes), shares


def _denoised(example: Features) -> Path:
    """Wavelet shrinkage: drops the details that are no larger than the example's own jitter."""
    time, values, _ = smooth_path(example.time, np.where(_LEFT_FREE, np.nan, example.values))
    levels = min(2, pywt.dwt_max_level(len(time), "sym4"))
    if levels:
        coarse, *details = pywt.wavedec(values, "sym4", mode="antireflect", level=levels, axis=0)
        jitter = np.median(np.abs(details[-1]), axis=0) / 0.6745
        details = [np.where(np.abs(detail) > 3 * jitter, detail, 0.0) for detail in details]
        values = pywt.waverec([coarse, *details], "sym4", mode="antireflect", axis=0)[: len(time)]
    return smooth_path(time, np.ascontiguousarray(values))


def _whole_passes(movements: Sequence[Path], passes: Sequence[Sequence[Pass]], knots: int) -> Array:
    pairs = zip(movements, passes, strict=True)
    return np.array([one.sample(movement, knots).values for movement, own in pairs for one in own if one.whole])


def _partial_cycle_residuals(
    movements: Sequence[Path], passes: Sequence[Sequence[Pass]], mean: Array
) -> Iterator[Array]:
    """How the part cycles at either end of a rhythm differ from the mean, held level over the phases that they lack."""
    phases = np.linspace(0, 1, len(mean))
    for movement, own in zip(movements, passes, strict=True):
        for one in (one for one in own if not one.whole):
            differences = one.sample(movement, len(mean)).values - part_of_curves(mean[None], one)[0]
            yield resampled(np.linspace(one.first, one.last, len(mean)), differences, phases.clip(one.first, one.last))


def _mean(runs: Array) -> Array:
    seen = np.isfinite(runs).sum(axis=0)
    return np.nansum(runs, axis=0) / np.where(seen, seen, np.nan)


def _modes(differences: Array, weights: Array) -> tuple[Array, Array]:
    flat = (differences * weights).reshape(len(differences), -1)
    variances, eigenvectors = np.linalg.eigh(flat @ flat.T / len(flat))
    # A mode counts if it moves the body by a tenth of a degree.
    chosen = np.flatnonzero(variances > differences.shape[1] * np.radians(0.1) ** 2)[::-1][:MOST_MODES]
    eigenvectors = eigenvectors[:, chosen] * np.sign(
        eigenvectors[np.abs(eigenvectors[:, chosen]).argmax(axis=0), chosen]
    )
    return np.tensordot(eigenvectors.T, differences, 1) / np.sqrt(len(flat)), variances[chosen] / max(
        variances.sum(), 1e-12
    )
