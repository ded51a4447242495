"""Names moves by vector quantization. The codewords are the recording's earlier moves, and their mirror images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kinemime.primitives.codebook.windows import RATE, Floats
from kinemime.primitives.recognition.clustering import chamfer_distances
from kinemime.primitives.recognition.self_similarity import Recording
from kinemime.primitives.recognition.steps import Strokes

STILL = "still"

_SHARES = (np.arange(24) * 0.618034 + 0.3) % 1  # of a move's path; steps of the golden ratio cannot alias with a rhythm
_OFFSET_SHARE = 0.7  # of a move's mean posture, which is discounted
_DIRECTION_WEIGHT = 2.0
# How far a move may be from a codeword. Gestures share the rest that they start from, which makes them look alike. A
# short step hardly ranges, so that the posture in which it is made counts for much.
_GESTURE_RADIUS = 0.55
_ACTIVITY_RADIUS = 0.9
_STEP_RADIUS = 1.2
_LONGEST_STEP = 2.0  # seconds
_LONGEST_GESTURE = 4.5  # seconds
# A short step is known by where it goes, more than by where it comes from. Its distance is times a factor, which grows
# with the squared gap between the two goals, as a share of how far the shorter step goes.
_SAME_GOAL = 0.5
_GOAL_WEIGHT = 1.2
_OTHER_GOAL = 1.8
_LEAST_WAY = 2.0  # added to the square of that way, since a performer never meets a posture exactly
_FAR_GOAL = 4.0  # a squared gap that makes another goal, however far the steps go
_CLEARLY_MIRRORED = 0.7  # the distance from the image, as a share of that from the codeword itself
_WORDS_A_NAME = 3
_MOST_COMPARED = 12  # codewords, which are those of the nearest mean and spread
_MOST_WORDS = 2000


class Label(NamedTuple):
    name: str | int  # a number stands for a made-up name
    mirrored: bool = False  # against the first move of this name


class _Codeword(NamedTuple):
    sketch: Floats  # (2, samples, columns): as performed, and in a mirror
    goal: Floats  # (2, columns): its last posture
    way: float  # the squared distance from its first posture to its last
    radius: float
    label: Label


class MoveCodebook:
    def __init__(self, recording: Recording, strokes: Strokes) -> None:
        self._recording = recording
        self._strokes = strokes
        self._words: list[_Codeword] = []
        self._outlines = np.empty((_MOST_WORDS, recording.postures.shape[2]), np.float32)
        self._uses: dict[str | int, int] = {}

    def labels(self, spans: Sequence[tuple[int, int, str | None]]) -> list[Label]:
        """For spans from a first to a last frame. Those that have a name keep it, and are the first codewords."""
        given = {index: self._label(*span) for index, span in enumerate(spans) if span[2]}
        return [given.get(index) or self._label(*span) for index, span in enumerate(spans)]

    def _label(self, first: int, last: int, name: str | None) -> Label:
        if name is None and self._strokes.is_still(first, last):
            return Label(STILL)
        sketch = self._sketch(first, last)
        outline = sketch[:, :, : self._outlines.shape[1]].std(axis=(0, 1))
        goal = self._recording.postures[:, last]
        way = float(np.square(goal[0] - self._recording.postures[0, first]).sum())
        word = _Codeword(sketch, goal, way, self._radius(first, last), Label(name or ""))
        label = word.label if name else self._nearest(word, outline) or Label(len(self._uses))
        self._uses[label.name] = self._uses.get(label.name, 0) + 1
        if self._uses[label.name] <= _WORDS_A_NAME and len(self._words) < _MOST_WORDS:
            self._outlines[len(self._words)] = outline
            self._words.append(word._replace(label=label))
        return label

    def _nearest(self, move: _Codeword, outline: Floats) -> Label | None:
        if not self._words:
            return None
        likeliest = np.square(self._outlines[: len(self._words)] - outline).sum(axis=1).argsort()[:_MOST_COMPARED]
        sketches, goals, ways, radii, labels = zip(*(self._words[index] for index in likeliest), strict=True)
        distances = chamfer_distances(move.sketch[0], np.concatenate(sketches)).reshape(-1, 2)
        both = np.add(radii, move.radius) / 2
        if move.radius == _STEP_RADIUS:
            gaps = np.square(np.array(goals) - move.goal[0]).sum(axis=2)
            factors = _SAME_GOAL + _GOAL_WEIGHT * gaps / (np.minimum(ways, move.way)[:, None] + _LEAST_WAY)
            factors = np.maximum(factors, _OTHER_GOAL * np.square(gaps / _FAR_GOAL))
            distances *= np.where(both[:, None] == _STEP_RADIUS, factors.clip(max=_OTHER_GOAL), 1)
        shares = distances.min(axis=1) / both
        if shares.min() > 1:
            return None
        name, mirrored = labels[shares.argmin()]
        plain, image = distances[shares.argmin()].tolist()
        return Label(name, mirrored != (image < _CLEARLY_MIRRORED * plain))

    def _sketch(self, first: int, last: int) -> Floats:
        rows = self._recording.samples_in_context(self._strokes.spread_along(first, last, _SHARES))
        places, directions = np.moveaxis(rows.reshape(2, -1, 2, self._outlines.shape[1]), 2, 0)
        places -= _OFFSET_SHARE * places.mean(axis=1, keepdims=True)
        directions *= _DIRECTION_WEIGHT
        return rows

    def _radius(self, first: int, last: int) -> float:
        seconds = (last - first) / RATE
        if seconds < _LONGEST_GESTURE and self._strokes.is_excursion(first, last):
            return _GESTURE_RADIUS
        return _STEP_RADIUS if seconds < _LONGEST_STEP else _ACTIVITY_RADIUS
