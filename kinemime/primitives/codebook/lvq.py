"""Trains a codebook: DTW barycentre averaging, metric learning, and then learning vector quantization (LVQ)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.learned_codebook import Codebook, Codeword, Layout
from kinemime.primitives.codebook.windows import Flags, Floats, Window

STATES_A_SAMPLE = 0.75

_AVERAGING_ROUNDS = 3
# A gesture is made with the parts that move this share of its busiest one. Arms swing along with anything.
_ARM_ATTENTION = 0.15
_ATTENTION = 0.05
_SHRINKAGE = 0.4  # of the metric, towards the Euclidean one
_PRIOR_EXAMPLES = 8  # the Euclidean metric weighs as much as this many examples
_SHARPNESS = 8.0  # the odds between two codewords are the ratio of their costs to this power
_LEARNING_RATE = 0.9
_DECAY = 0.15


@dataclass(frozen=True)
class Stages:
    """What training does. Each can be left out, to see what it adds."""

    attention: bool = True
    metric: bool = True
    lvq_rounds: int = 6


ALL_STAGES = Stages()


def averaged_seed(windows: Sequence[Window]) -> Codeword:
    """A discrete codeword to begin with: the windows stretched to one length and averaged."""
    count = max(1, round(STATES_A_SAMPLE * float(np.median([len(window.time) for window in windows]))))
    picks = [np.linspace(0, len(window.time) - 1, count).round().astype(int) for window in windows]
    states = np.mean([window.descriptors[pick] for window, pick in zip(windows, picks, strict=True)], axis=0)
    seen = np.any([window.seen for window in windows], axis=0)
    return Codeword(states, (0, 0), attends=seen, knows=seen)


def train(
    seeds: Sequence[Codeword],
    examples: Sequence[Sequence[Window]],
    layout: Layout,
    stages: Stages = ALL_STAGES,
    labels: Sequence[str] = (),
) -> Codebook:
    """`examples` holds the windows of each seed. Seeds that are given the same label are not moved apart."""
    codebook = Codebook(tuple(seeds), np.eye(len(layout.part_of), dtype=np.float32), layout)
    for _ in range(_AVERAGING_ROUNDS):
        codebook = _averaged(codebook, examples, stages)
    means = [word.states for word in codebook.words]
    if len(seeds) > 1:
        for _ in range(stages.lvq_rounds):
            codebook = _lvq_round(codebook, means, examples, np.array(labels or range(len(seeds))))
    return codebook


def _averaged(codebook: Codebook, examples: Sequence[Sequence[Window]], stages: Stages) -> Codebook:
    part_of = codebook.layout.part_of
    words = []
    scatter = np.zeros(codebook.metric.shape)
    for word, windows in zip(codebook.words, examples, strict=True):
        alone = replace(codebook, words=(word,))
        paths = [alone.match(window).paths[0] for window in windows]
        # States that no sample took keep their value.
        sums = 1e-3 * word.states
        counts = np.full(word.states.shape, 1e-3)
        for window, path in zip(windows, paths, strict=True):
            taken = _one_hot(path, len(sums))
            visits = taken.sum(axis=1, keepdims=True)
            sums = sums + taken @ window.descriptors / np.maximum(visits, 1)
            counts += (visits > 0) * window.seen[part_of]
        states = (sums / counts).astype(np.float32)
        attends = active_parts(states, word, codebook.layout) if stages.attention else word.knows
        words.append(replace(word, states=states, attends=attends))
        for window, path in zip(windows, paths, strict=True):
            residuals = _residuals(window, states[path], codebook)
            if len(windows) > 1:
                scatter += residuals.T @ residuals / len(path)
    degrees_of_freedom = sum(len(windows) - 1 for windows in examples)
    metric = _whitening(scatter, part_of, degrees_of_freedom) if stages.metric else codebook.metric
    return replace(codebook, words=tuple(words), metric=metric)


def _one_hot(path: Integers, states: int) -> Floats:
    return (path == np.arange(states)[:, None]).astype(np.float32)


def _residuals(window: Window, states: Floats, codebook: Codebook) -> Floats:
    residuals = (window.descriptors - states) * window.seen[codebook.layout.part_of]
    return residuals - codebook.layout.centring * residuals.mean(axis=0)


def active_parts(states: Floats, word: Codeword, layout: Layout) -> Flags:
    half = states.shape[1] // 2
    movement = states[:, :half].var(axis=0) @ layout.membership[:half]
    return word.knows & (movement >= np.where(layout.free, _ARM_ATTENTION, _ATTENTION) * movement.max())


def _whitening(scatter: Array, part_of: Integers, degrees_of_freedom: int) -> Floats:
    """The shrunk whitening transform of the within-gesture scatter, for each part by itself."""
    share = (1 - _SHRINKAGE) * degrees_of_freedom / (degrees_of_freedom + _PRIOR_EXAMPLES)
    metric = np.eye(len(part_of), dtype=np.float32)
    for part in np.unique(part_of):
        block = np.ix_(part_of == part, part_of == part)
        variances, axes = np.linalg.eigh(scatter[block])
        if variances.mean() > 1e-9:
            metric[block] = axes / np.sqrt(share * variances / variances.mean() + 1 - share) @ axes.T
    return metric


def _lvq_round(
    codebook: Codebook, means: Sequence[Floats], examples: Sequence[Sequence[Window]], labels: np.ndarray
) -> Codebook:
    """One round of soft LVQ: an ambiguous example attracts its own codeword and repels the others."""
    states = np.concatenate([word.states for word in codebook.words])
    updates = np.zeros_like(states)
    for own, windows in enumerate(examples):
        for window in windows:
            match = codebook.match(window)
            if own not in match.words:
                continue
            odds = ((match.costs[0] + 1e-6) / (match.costs + 1e-6)) ** _SHARPNESS
            odds *= (match.words == own) | (labels[match.words] != labels[own])
            weights = ((match.words == own) - odds / odds.sum()) / len(windows)
            for word, path, weight in zip(match.words, match.paths, weights, strict=True):
                if abs(weight) * len(windows) > 0.005:
                    first, last = codebook.starts[word : word + 2]
                    residuals = (
                        _residuals(window, states[path], codebook) * codebook.words[word].knows[codebook.layout.part_of]
                    )
                    updates[first:last] += (
                        weight * (last - first) / len(path) * (_one_hot(path - first, last - first) @ residuals)
                    )
    states += _LEARNING_RATE * updates + _DECAY * (np.concatenate(means) - states)
    moved = np.split(states, codebook.starts[1:-1])
    return replace(codebook, words=tuple(replace(w, states=s) for w, s in zip(codebook.words, moved, strict=True)))
