"""Makes one score again of two pieces that were cut apart."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.primitives.cue import Cue
from kinemime.primitives.editing.cutting import BLEND_PINS, ENTRY_PINS, window, without_pins
from kinemime.primitives.playback.segments import Layout, Track
from kinemime.primitives.score.overlaps import SAME_TIME
from kinemime.primitives.score.score import Score

_SAME_POSE = 2e-4  # in any channel
_SAME_SPAN = 1e-4  # seconds
_CHECKED_SECONDS = 1.0  # on each side


def rejoined(first: Score, second: Score, *, merges_moves: bool) -> Score | None:
    """The two as one with no seam, if that plays as each does alone. `second` starts where `first` ends."""
    border = first.end
    earlier = Layout.of(first).segments()[-1]
    later = Layout.of(second).segments()[0]
    if not _same(earlier.sample(np.array([border])).values, later.sample(np.array([border])).values):
        return None
    # The cut pinned what cues took from their neighbours across it. An earlier edit may have needed those pins too.
    for freed in (("to_rate", *ENTRY_PINS), BLEND_PINS):
        whole = _spliced(first, second, freed, merges_moves=merges_moves)
        track = next(track for track in Layout.of(whole).sections if track.start < border < track.end)
        before = max(border - _CHECKED_SECONDS, track.start), border
        after = border, min(border + _CHECKED_SECONDS, track.end)
        if _plays_as(track, earlier.section, *before) and _plays_as(track, later.section, *after):
            return whole
    return None


def _spliced(first: Score, second: Score, freed: tuple[str, ...], *, merges_moves: bool) -> Score:
    """The cues of both, without the `freed` pins where they meet. The pieces of a cue that was cut become one."""
    border = first.end
    at_exit = [name for name in freed if name not in ENTRY_PINS]
    at_entry = [name for name in freed if name in ENTRY_PINS]
    cues = [without_pins(cue, *at_exit) if _ends_whole(cue, border) else cue for cue in first.cues]
    places = defaultdict(list)
    for number, cue in enumerate(cues):
        places[cue.part, cue.primitive, cue.add, cue.layer].append(number)
    split = 0
    for cue in second.cues:
        alike = reversed(places[cue.part, cue.primitive, cue.add, cue.layer])
        if (index := next((index for index in alike if _are_one_cue(first.cues[index], cue)), None)) is not None:
            split += not cue.add and not _is_stub(cue) and not _is_stub(cues[index])
            cues[index] = _merged(cues[index], cue)
        elif cue.start < border + SAME_TIME and "head" not in cue.cut:
            cues.append(without_pins(cue, *at_entry))
        else:
            cues.append(cue)
    moves = [*first.moves, *second.moves]
    if merges_moves and split and first.moves and second.moves:
        one, other = first.moves[-1], second.moves[0]
        if (one.name, one.mirrored, one.end) == (other.name, other.mirrored, other.start):
            moves[len(first.moves) - 1 : len(first.moves) + 1] = [replace(one, end=other.end)]
    sections = (*first.sections, *(section for section in second.sections if section.start > border))
    return replace(
        first,
        duration=round(first.duration + second.duration, 9),
        cues=tuple(cues),
        primitives={**first.primitives, **second.primitives},
        moves=tuple(moves),
        sections=sections,
    )


def _are_one_cue(one: Cue, other: Cue) -> bool:
    """Whether both are pieces of the same whole."""
    starts = one.start - one.cut.get("head", 0), other.start - other.cut.get("head", 0)
    ends = one.end + one.cut.get("tail", 0), other.end + other.cut.get("tail", 0)
    return all(abs(own - its) < _SAME_SPAN for own, its in (starts, ends)) and one.parameters == other.parameters


def _ends_whole(cue: Cue, border: float) -> bool:
    return cue.end > border - SAME_TIME and "tail" not in cue.cut


def _is_stub(cue: Cue) -> bool:
    """Whether it stands for a cue that is over or yet to come. A cue that lies over others may be held for longer."""
    whole = cue.whole
    is_outside = cue.start > whole.end - SAME_TIME or cue.end < whole.start + 2 * SAME_TIME
    return "release" in cue.cut or (is_outside and (cue.add or not cue.layer))


def _merged(first: Cue, second: Cue) -> Cue:
    if _is_stub(second):
        return first
    if _is_stub(first) and first.start < first.whole.start:
        return second
    merged = window(without_pins(first, "to_rate"), first.start, second.end)
    return window(
        merged, merged.start, merged.end, {name: second.cut[name] for name in second.cut.keys() & {"to_rate"}}
    )


def _plays_as(track: Track, piece: Track, start: float, end: float) -> bool:
    time = np.linspace(start, end, 30)
    own = track.sample(time)
    other = piece.sample(time)
    return _same(own.values, other.values) and _same(own.presence, other.presence)


def _same(one: Array, other: Array) -> bool:
    return bool(np.abs(one - other).max() < _SAME_POSE)
