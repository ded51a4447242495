"""Puts a library's primitives into a score wherever they fit and make it shorter."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.progress import Progress
from kinemime.motion.channels import PARTS, SLICES
from kinemime.motion.features import Features
from kinemime.primitives.cue import PAIRS, Cue, parts_of
from kinemime.primitives.innate.reach import without_origin
from kinemime.primitives.innate.registry import cue_name
from kinemime.primitives.learned.examples import between
from kinemime.primitives.learned.library import Library
from kinemime.primitives.player import play
from kinemime.primitives.score.score import Score
from kinemime.primitives.transcription.learned_fit import Fitter, on_parts
from kinemime.primitives.transcription.library_moves import performances

# Transcribes one part from its times and values.
InnateTranscriber = Callable[[str, Array, Array], list[Cue]]

_QUICK_EASE = 0.08  # seconds
_SHORTEST_GAP = 0.07  # seconds; the cue before coasts through a shorter one


def with_learned_cues(
    score: Score,
    features: Features,
    library: Library,
    tolerances: Mapping[str, float],
    innate: InnateTranscriber,
    progress: Progress,
) -> Score:
    """`score` is the innate one. A pair's sides are tried apart, and share their cues again if neither is taken."""
    pairs = [pair for pair in PAIRS if any(cue.part == pair for cue in score.cues)]
    sides = [side for pair in pairs for side in PAIRS[pair]]
    apart = [cue for side in sides for cue in innate(side, features.time, features.values[:, SLICES[side]])]
    others = [cue for cue in score.cues if cue.part not in pairs]
    mixed = _mixed(replace(score, cues=(*others, *apart)), features, library, tolerances, innate, progress)
    taken = {part for cue in mixed.cues if cue.primitive in mixed.primitives for part in cue.parts}
    shared = [cue for cue in score.cues if cue.part in pairs and taken.isdisjoint(cue.parts)]
    paired = {part for cue in shared for part in cue.parts}
    cues = [*(cue for cue in mixed.cues if cue.part not in paired), *shared]
    mixed = replace(mixed, cues=tuple(sorted(cues, key=lambda cue: cue.start)))
    return mixed if mixed.count_numbers() < score.count_numbers() and taken else score


def _mixed(
    score: Score,
    features: Features,
    library: Library,
    tolerances: Mapping[str, float],
    innate: InnateTranscriber,
    progress: Progress,
) -> Score:
    """Each of the score's cues is on one part."""
    before = {part: [cue for cue in score.cues if cue.part == part] for part in PARTS}
    running = {part: _running_count(score, cues) for part, cues in before.items() if cues}
    fitter = Fitter(
        features,
        {part: tolerances[part] for part in running if part != "root" and not part.endswith("contacts")},
        lambda part, start, end: float(np.diff(np.interp([start, end], *running[part]))[0]),
    )
    segments = performances(features, library, score.moves, progress)
    learned: list[Cue] = []
    for done, (move, segment) in enumerate(segments):
        progress("Fitting learned primitives", done, len(segments))
        learned += fitter.cues(library, segment, move)

    borders = [move.start for move in score.moves[1:]]
    after = dict(before)
    joining: list[Cue] = []
    kept_innate: set[str] = set()
    for part in fitter.tolerances:
        own = sorted((cue for cue in learned if part in parts_of(cue.part)), key=lambda cue: cue.start)
        gaps = (between(features, *span) for span in _gaps(own, features.time, borders)) if own else ()
        runs = [run for gap in gaps if (run := innate(part, gap.time, gap.values[:, SLICES[part]]))]
        around = tuple(cue for run in runs for cue in run)
        # Cutting a long innate cue into pieces can take more numbers than it saves.
        if own and replace(score, cues=tuple(map(without_origin, around))).count_numbers() < running[part][1][-1]:
            after[part] = list(around)
            joining += [run[0] for run in runs if run[0].start > own[0].start]
        else:
            kept_innate.add(part)
    learned = [
        on_parts(cue, kept) for cue in learned if (kept := [p for p in parts_of(cue.part) if p not in kept_innate])
    ]
    joining += learned
    cues = sorted([*(cue for own in after.values() for cue in own), *learned], key=lambda cue: cue.start)

    primitives = {}
    for gesture in library.gestures:
        if own := [cue for cue in learned if cue.primitive == cue_name(gesture.name)]:
            parts = tuple(part for part in PARTS if any(part in parts_of(cue.part) for cue in own))
            modes = max(len(cue.parameters.get("weights", ())) for cue in own)
            primitives[cue_name(gesture.name)] = gesture.primitive.only(parts, modes)
    return _joined(replace(score, cues=tuple(cues), primitives=primitives), joining, features, fitter.tolerances)


def _joined(score: Score, joining: Sequence[Cue], features: Features, tolerances: Mapping[str, float]) -> Score:
    """Each joining cue simply carries on from the last. Where that would stray, it takes over quickly instead."""
    joins = set(map(id, joining))
    cues = [without_origin(cue) if id(cue) in joins else cue for cue in score.cues]
    squares = np.nan_to_num(play(replace(score, cues=tuple(cues)), features.time).values - features.values) ** 2
    errors = {part: np.sqrt(squares[:, SLICES[part]].sum(axis=1)) / most for part, most in tolerances.items()}
    for index, cue in enumerate(score.cues):
        if id(cue) in joins:
            first, last = features.time.searchsorted([cue.start, cue.end])
            own = np.array([errors[part][first : last + 1] for part in parts_of(cue.part)])
            if own.size and (own.max() > 3 or own.mean(axis=1).max() > 1):
                cues[index] = replace(cue, parameters={**cue.parameters, "ease": _QUICK_EASE})
    return replace(score, cues=tuple(cues))


def _running_count(score: Score, cues: Sequence[Cue]) -> tuple[Array, Array]:
    """Times, and how many numbers the cues have taken by then."""
    counts = [replace(score, cues=(cue,)).count_numbers() for cue in cues]
    return np.array([cues[0].start, *(cue.end for cue in cues)]), np.cumsum([0.0, *counts])


def _gaps(cues: Sequence[Cue], time: Array, borders: Sequence[float]) -> Iterator[tuple[float, float]]:
    """The spans that the cues leave, out to the frames just inside them, so that the joins are followed too."""
    since = float(time[0])
    for cue in [*cues, None]:
        until = cue.start if cue else float(time[-1])
        # Where moves meet just inside a gap, the cue before coasts through the sliver too.
        for border in borders[bisect_left(borders, since) : bisect_right(borders, until)]:
            since = border if border - since < _SHORTEST_GAP and since > time[0] else since
            until = border if until - border < _SHORTEST_GAP and cue else until
        if until - since > (_SHORTEST_GAP if since > time[0] else 1e-4):
            first = max(int(np.searchsorted(time, since + 1e-4)) - 1, 0)
            yield float(time[first]), float(time[min(int(np.searchsorted(time, until - 1e-4)), len(time) - 1)])
        since = max(since, cue.end) if cue else since
