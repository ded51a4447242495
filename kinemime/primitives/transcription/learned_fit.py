"""Writes a recognized stretch of a recording as cues of the learned primitive, on the parts that it fits."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, REST, SLICES
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import Window
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of, rounded_list
from kinemime.primitives.innate.registry import cue_name
from kinemime.primitives.learned.examples import between
from kinemime.primitives.learned.gesture import Gesture
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.passes import (
    Pass,
    channel_weights,
    marks_for,
    part_of_curves,
    passes_along,
    phase_along,
    retimed,
    smooth_path,
)
from kinemime.primitives.recognition.offline_recognizer import Segment
from kinemime.primitives.score.move import Move

_RETIMINGS = 4
_MODE_COUNTS = (0, 2, 4, 8, 13)
_MARGIN = 0.95  # of the tolerance; the rest is for easing in from the cue before
_RIDGE = 1e-2


@dataclass(frozen=True, eq=False)
class Fitter:
    features: Features
    tolerances: Mapping[str, float]  # for each part that a learned cue may take
    innate_numbers: Callable[[str, float, float], float]  # what innate cues take for a part between two times

    def cues(self, library: Library, segment: Segment, move: Move) -> Iterator[Cue]:
        """Only those that are within the tolerances and shorter than the innate cues that they replace.

        They stay within the move that the segment lies in.
        """
        gesture = library[segment.label or ""]
        around = between(self.features, max(segment.start - 1, move.start), min(segment.end + 1, move.end))
        movement = smooth_path(around.time, _unwound(around.values, gesture))
        for one in _passes(library, gesture, between(self.features, segment.start, segment.end), movement):
            blank = _timed_cue(one, cue_name(gesture.name), round(segment.confidence or 1.0, 2))
            frames = between(around, blank.start, blank.end)
            if len(frames.time) < 4 or blank.end > move.end + 1e-3:
                continue
            sampled = one.sample(movement, len(gesture.primitive.mean)).values
            curves = _curves(gesture)
            fit = _Fit(self, gesture, blank, frames, sampled, part_of_curves(curves, one))
            parts = [part for part in self.tolerances if fit.sees(part)]
            together = fit.best(parts)
            taken = together.part.split("+") if together else []
            yield from filter(None, [together, *(fit.best([part]) for part in parts if part not in taken)])


def _curves(gesture: Gesture) -> Array:
    return np.concatenate([gesture.primitive.mean[None], gesture.primitive.modes])


def _unwound(values: Array, gesture: Gesture) -> Array:
    """A hand's twist counts whole turns; alignment must not."""
    twists = [index for index, name in enumerate(CHANNELS) if name.endswith("twist")]
    values = values.copy()
    learned = np.nan_to_num(gesture.primitive.mean[:, twists].mean(axis=0))
    values[:, twists] -= 2 * np.pi * np.round((values[:, twists] - learned) / (2 * np.pi))
    return values


def _passes(library: Library, gesture: Gesture, stretch: Features, movement: Path) -> list[Pass]:
    window = Window.of(stretch)
    word = library.names.index(gesture.name)
    primitive = gesture.primitive
    states = library.codebook.match(window, among=np.array([word])).paths[0] - library.codebook.starts[word]
    phase = phase_along(gesture.codeword, gesture.phases, states)
    passes = passes_along(window.time, phase, primitive.rhythmic, marks_for(primitive.duration), stretch.time[[0, -1]])
    # First as it was learned, against the mean alone, and then with all the ways in which it varies.
    plain_curves = np.stack([primitive.mean, primitive.mean - primitive.mean.mean(axis=0)])
    for curves in [plain_curves] * _RETIMINGS + [_curves(gesture)] * 2 * _RETIMINGS:
        passes = retimed(movement, passes, curves, channel_weights(gesture.parts))
    return passes


def _timed_cue(one: Pass, name: str, confidence: float) -> Cue:
    parameters: dict[str, Any] = {"phase": [one.first, one.last]} if not one.whole else {}
    parameters["timing"] = rounded_list((one.times[1:-1] - one.times[0]) / one.duration, 3)
    return Cue(round(float(one.times[0]), 4), round(float(one.times[-1]), 4), "", name, parameters, confidence)


@dataclass(frozen=True, eq=False)
class _Fit:
    """One pass, with the recording and the primitive's curves at the same phases."""

    fitter: Fitter
    gesture: Gesture
    blank: Cue
    frames: Features
    sampled: Array
    curves: Array

    def sees(self, part: str) -> bool:
        """Whether the recording and the primitive have the same channels of the part, throughout."""
        known = np.isfinite(self.curves[0, 0, SLICES[part]])
        return bool(known.any() and (np.isfinite(self.frames.values[:, SLICES[part]]) == known).all())

    def best(self, parts: list[str]) -> Cue | None:
        """The cue, on any of these parts, that saves the most numbers."""
        if not parts:
            return None
        worth = {part: self.fitter.innate_numbers(part, self.blank.start, self.blank.end) for part in parts}
        best = None
        most = 0.0
        for modes in sorted({min(count, len(self.curves) - 1) for count in (*_MODE_COUNTS, len(self.curves))}):
            for shifted in (False, True):
                cue = self._solved(parts, modes, shifted)
                fitting = [
                    part
                    for part in self._within_tolerance(cue)
                    if worth[part] > (1 + shifted) * len(REST[SLICES[part]])
                ]
                cue = on_parts(cue, fitting) if fitting else cue
                saved = sum(worth[part] for part in fitting) - 3 - sum(map(len, cue.parameters.values()))
                if fitting and saved > most:
                    best = cue
                    most = saved
        return best

    def _solved(self, parts: list[str], modes: int, shifted: bool) -> Cue:
        group = "+".join(parts)
        channels = channels_of(group)
        scale = np.concatenate([np.full(len(channels_of(part)), 1 / self.fitter.tolerances[part]) for part in parts])
        residual = (self.sampled - self.curves[0])[:, channels]
        basis = self.curves[1 : 1 + modes, :, channels]
        rows = np.concatenate([residual[None], basis])
        rows = np.nan_to_num((rows - shifted * rows.mean(axis=1, keepdims=True)) * scale).reshape(len(rows), -1)
        weights = np.linalg.solve(rows[1:] @ rows[1:].T + _RIDGE * np.eye(modes), rows[1:] @ rows[0]).round(2)
        parameters = self.blank.parameters | ({"weights": rounded_list(weights, 2)} if modes else {})
        if shifted:
            parameters["offset"] = rounded_list(
                np.nan_to_num((residual - np.tensordot(weights, basis, 1)).mean(axis=0)), 3
            )
        return replace(self.blank, part=group, parameters=parameters)

    def _within_tolerance(self, cue: Cue) -> Iterator[str]:
        played = np.zeros_like(self.frames.values)
        played[:, channels_of(cue.part)] = (
            self.gesture.primitive.play(cue, State(REST, REST)).at(self.frames.time).values
        )
        squares = np.nan_to_num(played - self.frames.values) ** 2
        for part in cue.part.split("+"):
            errors = np.sqrt(squares[:, SLICES[part]].sum(axis=1))
            tolerance = _MARGIN * self.fitter.tolerances[part]
            if errors.mean() <= tolerance and errors.max() <= 3 * tolerance:
                yield part


def on_parts(cue: Cue, parts: list[str]) -> Cue:
    group = "+".join(parts)
    parameters = dict(cue.parameters)
    if "offset" in parameters:
        parameters["offset"] = np.compress(
            np.isin(channels_of(cue.part), channels_of(group)), parameters["offset"]
        ).tolist()
    return replace(cue, part=group, parameters=parameters)
