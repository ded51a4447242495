"""Finds the steps of a sequence in a performance of it, by forced alignment with their codewords."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kinemime.primitives.codebook.learned_codebook import BODY, Codebook, Codeword
from kinemime.primitives.codebook.lvq import STATES_A_SAMPLE
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library

_SHORTEST_SHARE = 0.35  # of a step's own duration; one that takes less was left out


def steps_of(library: Library, gesture: Gesture) -> list[Gesture]:
    """There are none unless the library holds them all."""
    return [library[name] for name in gesture.sequence] if set(gesture.sequence) <= set(library.names) else []


def align_steps(library: Library, steps: Sequence[Gesture], window: Window) -> list[tuple[float, float, str]]:
    """The start, end and label of each step that was made."""
    seconds = np.array([np.median([example.time[-1] for example in step.examples]) for step in steps])
    counts = np.ceil(STATES_A_SAMPLE * len(window.time) * seconds / seconds.sum()).astype(int)
    states = [
        step.codeword.states[np.linspace(0, len(step.codeword.states) - 1, count).round().astype(int)]
        for step, count in zip(steps, counts, strict=True)
    ]
    attends = np.logical_or.reduce([step.codeword.attends for step in steps])
    chain = Codeword(np.concatenate(states), (0, 0), attends, knows=attends)
    path = Codebook((chain,), library.metric, BODY).match(window, unfinished=True).paths[0]
    times = window.time[path.searchsorted(np.cumsum([0, *counts])).clip(max=len(path) - 1)].tolist()
    return [
        (start, end, step.label)
        for (start, end), step, own in zip(pairwise(times), steps, seconds, strict=True)
        if end - start >= _SHORTEST_SHARE * own
    ]
