"""The initial codeword for training: the examples' average, or for a rhythm a lead-in, a loop and a lead-out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinemime.motion.features import Features
from kinemime.motion.metrics import resampled
from kinemime.primitives.codebook.learned_codebook import Codeword
from kinemime.primitives.codebook.lvq import STATES_A_SAMPLE, averaged_seed
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.periodicity import Rhythm, find_rhythm

_RHYTHMIC_SHARE = 0.5  # of an example's time
_SHORTEST_LEAD = 0.3  # of a cycle
_FEWEST_LOOP_STATES = 8


def seed_codeword(examples: Sequence[Features], windows: Sequence[Window]) -> Codeword:
    """A gesture is rhythmic if about half of what was shown of it mostly repeats itself."""
    seed = averaged_seed(windows)
    repeating = [
        (rhythm, window)
        for rhythm, window in zip(map(find_rhythm, examples), windows, strict=True)
        if rhythm and _is_mostly(rhythm, window)
    ]
    if sum(window.duration for _, window in repeating) < 0.45 * sum(window.duration for window in windows):
        return seed
    by_period = sorted(repeating, key=lambda pair: pair[0].period)
    return _looped(seed, *by_period[len(by_period) // 2])


def _is_mostly(rhythm: Rhythm, window: Window) -> bool:
    """Many a discrete gesture has two strokes alike, so under two cycles count only if there is nothing else."""
    seconds = rhythm.end - rhythm.start
    return seconds >= (_RHYTHMIC_SHARE if seconds >= 1.9 * rhythm.period else 0.8) * window.duration


def _looped(seed: Codeword, rhythm: Rhythm, window: Window) -> Codeword:
    start = rhythm.cycle_start
    period = rhythm.period
    samples = np.sum((window.time >= start) & (window.time < start + period))
    count = max(_FEWEST_LOOP_STATES, round(STATES_A_SAMPLE * samples))
    times = (start + period * np.arange(count) / count).clip(window.time[0], window.time[-1])
    loop = resampled(window.time, window.descriptors.astype(np.float64), times)
    first_cycle = start - period * np.floor((start - rhythm.start) / period + 0.3)
    last_cycle = start + period * np.floor((rhythm.end - start) / period + 0.3)
    # A recording that starts or stops in mid-rhythm has no lead-in or lead-out.
    first_cycle = first_cycle if rhythm.start - window.time[0] > _SHORTEST_LEAD * period else -np.inf
    last_cycle = last_cycle if window.time[-1] - rhythm.end > _SHORTEST_LEAD * period else np.inf
    thinned = np.diff(np.floor(np.arange(len(window.time) + 1) * STATES_A_SAMPLE)) > 0
    lead_in, lead_out = (
        window.descriptors[thinned & part] for part in (window.time < first_cycle, window.time > last_cycle)
    )
    states = np.concatenate([lead_in, loop, lead_out]).astype(np.float32)
    return replace(seed, states=states, loop=(len(lead_in), len(lead_in) + count))
