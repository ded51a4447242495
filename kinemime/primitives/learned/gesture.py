"""One entry of a library. The same entry names a movement, predicts it and plays it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import PARTS
from kinemime.motion.features import Features
from kinemime.primitives.codebook.learned_codebook import Codebook, Codeword
from kinemime.primitives.codebook.posture_features import WATCHED_PARTS
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.learned.passes import WHOLE_CYCLE_MARGIN, phase_along
from kinemime.primitives.learned_primitive import LearnedPrimitive

_LINKED_PARTS = (
    ("left_arm", "left_hand"),
    ("right_arm", "right_hand"),
    ("root", "trunk", "left_leg", "right_leg", "left_foot", "right_foot"),
)


@dataclass(frozen=True, eq=False)
class Gesture:
    name: str
    primitive: LearnedPrimitive
    parts: tuple[str, ...]  # that it is played with
    mode_shares: Array  # of the variance among its examples, for each of the primitive's modes
    codeword: Codeword
    phases: Array  # the primitive's phase at each state of the codeword; NaN on the way into and out of a rhythm
    examples: tuple[Features, ...]  # the newest, kept so that it can be refined without the recordings
    shown: int  # how many examples it has ever been shown
    sequence: tuple[str, ...] = ()  # the gestures that it runs through, if it is a sequence of others
    layers: tuple[str, ...] = ()  # the gestures that it does at once, if it is a superposition of others
    variant_of: str = ""  # the gesture that it is another way of making, if any

    @property
    def label(self) -> str:
        """What recognition calls it."""
        return self.variant_of or self.name


def generalized(name: str, examples: Sequence[Features], windows: Sequence[Window], codebook: Codebook) -> Gesture:
    """The gesture for a codebook of its one codeword."""
    from kinemime.primitives.learned.generalizing import generalize

    word = codebook.words[0]
    paths, phases = align_examples(examples, windows, codebook)
    along = [(window.time, phase_along(word, phases, path)) for window, path in zip(windows, paths, strict=True)]
    period = None
    if word.loop[1]:
        spans = [(time[np.isfinite(phase)], phase[np.isfinite(phase)]) for time, phase in along]
        cycles = [
            np.floor(phase[-1] + 0.99 * WHOLE_CYCLE_MARGIN) - np.ceil(phase[0] - 0.99 * WHOLE_CYCLE_MARGIN)
            for _, phase in spans
            if len(phase)
        ]
        if max(cycles, default=0) < 1:
            # No example goes all the way round, so it is a movement like any other.
            return generalized(name, examples, windows, replace(codebook, words=(replace(word, loop=(0, 0)),)))
        period = sum(np.ptp(time) for time, _ in spans if len(time)) / sum(np.ptp(p) for _, p in spans if len(p))
    parts = _played_parts(word)
    primitive, shares = generalize(examples, along, parts, period)
    return Gesture(name, primitive, parts, shares, word, phases, tuple(examples), len(examples))


def align_examples(
    examples: Sequence[Features], windows: Sequence[Window], codebook: Codebook
) -> tuple[list[np.ndarray], Array]:
    """Against a codebook of one codeword: each window's states, and each state's phase."""
    word = codebook.words[0]
    paths = [codebook.match(window).paths[0] for window in windows]
    states = np.arange(len(word.states))
    if word.loop[1]:
        phases = (states - word.loop[0]) / (word.loop[1] - word.loop[0])
        phases[(phases < 0) | (phases >= 1)] = np.nan
    else:
        taken = np.concatenate(paths)
        progress = np.concatenate(
            [window.time / example.time[-1] for example, window in zip(examples, windows, strict=True)]
        )
        visited = np.unique(taken)
        means = np.bincount(taken, progress)[visited] / np.bincount(taken)[visited]
        phases = np.maximum.accumulate(np.interp(states, visited, means))
    return paths, phases


def _played_parts(word: Codeword) -> tuple[str, ...]:
    parts = {part for part, attended in zip(WATCHED_PARTS, word.attends, strict=True) if attended}
    for group in _LINKED_PARTS:
        if parts & set(group) - {"trunk"}:
            parts |= set(group)
    parts |= {part.replace("fingers", end) for part in parts for end in ("hand", "arm")}
    return tuple(part for part in PARTS if part in parts)
