"""Unsupervised learning from unlabelled recordings: new primitives, examples of known ones, and sequences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count as counting

import numpy as np

from kinemime.common.progress import Progress, no_progress
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import Window, regular_postures
from kinemime.primitives.learned.examples import LONGEST, as_example, speeds, thinned_to_rate
from kinemime.primitives.learned.library import LONGEST_NAME, Library
from kinemime.primitives.learning.composition import Token, layers_of, recurring_sequences
from kinemime.primitives.learning.repetition_finder import repetitions
from kinemime.primitives.recognition.activities import pieces
from kinemime.primitives.recognition.clustering import cluster
from kinemime.primitives.recognition.offline_recognizer import Segment, find_gestures
from kinemime.primitives.recognition.open_set_classifier import classify_window

MOST_DISCOVERED = 60  # unless a count is given

_MIN_CONFIDENCE = 0.8  # the confidence from which an unlabelled piece is an example of a known gesture
_RAREST = 0.01  # of the time; what is seen only once and for less than this is left out
_SHORTEST_ALONE = 1.5  # seconds
_MOST_PIECES = 24  # of one group, to learn it from
_MOST_SEARCHED = 1200.0  # seconds of unknown pieces that are searched for known gestures


def discover(
    library: Library,
    recordings: Iterable[Features],
    *,
    count: int | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Library:
    """`count` is how many new primitives to make, apart from sequences and superpositions."""
    takes = [thinned_to_rate(recording) for recording in recordings]
    tokens: list[Token] = []
    for index, take in enumerate(takes):
        progress("Finding activities", index, len(takes))
        tokens += [Token(index, *span) for span in pieces(take)]
    tokens = [token for token in tokens if as_example(token.of(takes))]
    if library.gestures:
        tokens = list(_with_known_names(tokens, takes, library, progress))

    layers = {token.name: token.layers for token in tokens if token.layers}
    seen_once = {name for name in layers if sum(token.name == name for token in tokens) < 2 and name not in library}
    tokens = [replace(token, name="", layers=()) if token.name in seen_once else token for token in tokens]
    progress("Clustering", 0, None)
    tokens = _with_new_names(tokens, takes, library, count, seed)

    examples: dict[str, list[Features]] = {}
    for name in dict.fromkeys(token.name for token in tokens if token.name):
        own = [token for token in tokens if token.name == name and token.is_example]
        shown = [example for token in own[:: len(own) // _MOST_PIECES + 1] for example in repetitions(token.of(takes))]
        if shown:
            examples[name] = shown

    sequences = {}
    for moves, spans in recurring_sequences([token for token in tokens if token.name]).items():
        name = next((g.name for g in library.gestures if g.sequence == moves), "")
        name = name or _sequence_name(moves, {*library.names, *examples})
        shown = [
            example for span in spans if span.end - span.start < LONGEST and (example := as_example(span.of(takes)))
        ]
        if shown:
            examples[name] = shown
            sequences[name] = moves

    if not examples:
        return library
    learned = library.with_examples(examples, progress=progress)
    gestures = (
        replace(each, sequence=sequences.get(each.name, each.sequence), layers=layers.get(each.name, each.layers))
        for each in learned.gestures
    )
    return replace(learned, gestures=tuple(gestures))


def _with_known_names(
    tokens: Sequence[Token], takes: Sequence[Features], library: Library, progress: Progress
) -> Iterator[Token]:
    """Each piece as two gestures at once, as one, as several in a row, or else still without a name."""
    searched = 0.0
    for done, token in enumerate(tokens):
        progress("Looking for known gestures", done, len(tokens))
        piece = token.of(takes)
        if layers := layers_of(piece, library):
            known = (gesture.name for gesture in library.gestures if gesture.layers == layers)
            yield replace(token, name=next(known, "_while_".join(layers)[:LONGEST_NAME]), layers=layers)
            continue
        result = classify_window(library, Window.of(piece))
        if result.confidence >= _MIN_CONFIDENCE and result.in_tempo:
            yield replace(token, name=result.gesture.name)
            continue
        searched += token.end - token.start
        found = find_gestures(piece, library) if searched < _MOST_SEARCHED else []
        if found and _share_of_movement(found, piece) > 0.6:
            # One gesture with some idling beside it is as good an example as any.
            is_example = len(found) == 1 and (found[0].confidence or 0.0) >= _MIN_CONFIDENCE
            yield from (Token(token.take, each.start, each.end, each.label or "", (), is_example) for each in found)
        else:
            yield token


def _share_of_movement(segments: Sequence[Segment], piece: Features) -> float:
    time, grid = regular_postures(piece)
    speed = speeds(grid)
    inside = np.any([(each.start <= time) & (time <= each.end) for each in segments], axis=0)
    return float(speed[inside].sum() / speed.sum())


def _with_new_names(
    tokens: list[Token], takes: Sequence[Features], library: Library, count: int | None, seed: int
) -> list[Token]:
    unnamed = [index for index, token in enumerate(tokens) if not token.name]
    if not unnamed:
        return tokens
    groups = cluster([tokens[index].of(takes) for index in unnamed], count, seed)
    seconds = np.bincount(groups, [tokens[index].end - tokens[index].start for index in unnamed])
    worthwhile = (np.bincount(groups) > 1) | (
        seconds >= min(max(_RAREST * seconds.sum(), _SHORTEST_ALONE), seconds.max())
    )
    ranked = [group for group in np.argsort(-seconds, kind="stable").tolist() if count or worthwhile[group]]
    free_names = (name for number in counting(1) if (name := f"movement_{number:02}") not in library)
    names = dict(zip(sorted(ranked[: count or MOST_DISCOVERED]), free_names, strict=False))
    named = list(tokens)
    for index, group in zip(unnamed, groups.tolist(), strict=True):
        named[index] = replace(tokens[index], name=names.get(group, ""))
    return named


def _sequence_name(moves: tuple[str, ...], taken: set[str]) -> str:
    spelt = "_then_".join(moves)
    numbered = (f"sequence_{number}" for number in counting(1))
    return spelt if len(spelt) <= 48 and spelt not in taken else next(name for name in numbered if name not in taken)
