"""Edits of single cues. A cue is named by its index in `Score.cues`, which only adding and deleting change."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from kinemime.common.errors import InputError
from kinemime.primitives.cue import SHIFTED_LAYER, Cue
from kinemime.primitives.editing.cutting import (
    BLEND_PINS,
    ENTRY_PINS,
    SHORTEST_SECONDS,
    cut,
    exit_pins,
    origin_pins,
    window,
    without_pins,
)
from kinemime.primitives.editing.joining import with_distinct_primitives
from kinemime.primitives.editing.transforms import moved, starting_at, tidy
from kinemime.primitives.innate import reach
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.playback.segments import Layout
from kinemime.primitives.playback.sequence import CueSequence, chains_of, in_order
from kinemime.primitives.player import Player
from kinemime.primitives.score.overlaps import SAME_TIME, collide, crosses, free_layer
from kinemime.primitives.score.score import Score

_SAME_STATE = 1e-4


def add_cue(score: Score, cue: Cue) -> Score:
    score.check_time(min(cue.start, score.end))
    replace(score, cues=(cue,), duration=max(score.duration, cue.end - score.start)).checked("The cue")
    # A part stays where a cue of the lowest layer leaves it. So only one that carries the score on may go there.
    before = (other for other in score.cues if not other.add and set(other.parts) & set(cue.parts))
    is_last = cue.end > score.end - SAME_TIME and not any(
        other.layer or other.end >= cue.end or other.start >= cue.start or collide(cue, other) for other in before
    )
    if not cue.add and (crosses(cue, _borders(score)) or not is_last):
        cue = replace(cue, layer=max(cue.layer, free_layer(score.cues)))
    elif not (cue.add or cue.layer):
        return _without_needless_pins(_with_cues(_with_neighbours_pinned(score, [cue]), [cue], cue.end), [cue])
    return _with_cues(score, [cue], cue.end)


def place(score: Score, other: Score, at: float) -> Score:
    score.check_time(at)
    score, other = with_distinct_primitives([score, other])
    other = starting_at(cut(Player(other), other.start, other.end) if other.duration else other, tidy(at))
    score = replace(score, primitives={**score.primitives, **other.primitives})
    lowest = free_layer(score.cues)
    return _with_cues(score, [replace(cue, layer=lowest + cue.layer) for cue in _as_overlays(other)], other.end)


def delete_cue(score: Score, index: int) -> Score:
    score = _with_neighbours_pinned(score, [score.cue(index)])
    return replace(score, cues=score.cues[:index] + score.cues[index + 1 :]).without_unused_primitives()


def move_cue(score: Score, index: int, start: float) -> Score:
    cue = score.cue(index)
    return _revised(score, index, moved(cue, start - cue.start))


def trim_cue(score: Score, index: int, start: float | None, end: float | None) -> Score:
    cue = score.cue(index)
    start, end = _span(cue, start, end)
    cue = cue if start == cue.start else without_pins(cue, *BLEND_PINS)
    if cue.primitive in INNATE:
        is_steady = INNATE[cue.primitive].is_steady(cue)
    else:
        is_steady = score.primitives[cue.primitive].rhythmic and not cue.parameters.keys() & {"phase", "timing"}
    if is_steady and "stiffness_profile" not in cue.parameters:
        cue = replace(cue, end=end, cut=without_pins(cue, "tail").cut)
        # A rhythm's phase counts from its start.
        if cue.primitive in INNATE and not INNATE[cue.primitive].is_periodic:
            cue = replace(cue, start=start, cut=without_pins(cue, "head").cut)
    return _revised(score, index, window(cue, start, end))


def stretch_cue(score: Score, index: int, start: float | None, end: float | None) -> Score:
    cue = score.cue(index)
    start, end = _span(cue, start, end)
    ends = {name: tidy(cue.cut[name] * (end - start) / cue.duration) for name in cue.cut.keys() & {"head", "tail"}}
    return _revised(score, index, replace(cue, start=start, end=end, cut=cue.cut | ends))


def set_parameters(score: Score, index: int, parameters: dict[str, Any]) -> Score:
    return _revised(score, index, replace(score.cue(index), parameters=parameters))


def _span(cue: Cue, start: float | None, end: float | None) -> tuple[float, float]:
    start = cue.start if start is None else tidy(start)
    end = cue.end if end is None else tidy(end)
    if not end - start >= SHORTEST_SECONDS:
        raise InputError(f"A cue cannot run from {start:g} to {end:g} s. Put its end after its start, or delete it.")
    return start, end


def _borders(score: Score) -> list[float]:
    """The times at which a section ends or starts."""
    return [time for section in score.sections for time in (section.start - section.pause, section.start)]


def _with_cues(score: Score, added: Sequence[Cue], end: float) -> Score:
    cues = list(score.cues)
    for cue in added:
        cues.insert(bisect_right(cues, cue.start, key=lambda each: each.start), cue)
    score = replace(score, cues=tuple(cues))
    if end <= score.end:
        return score
    # What lies in no move would be in no clip.
    moves = (*score.moves[:-1], *(replace(move, end=tidy(end)) for move in score.moves[-1:]))
    return replace(score, duration=tidy(end - score.start), moves=moves)


def _as_overlays(score: Score) -> Iterator[Cue]:
    """Each section in a layer of its own. A cue is held until the next on its parts, as it would be alone."""
    layout = Layout.of(score)
    resumes = [*(track.start for track in layout.sections[1:]), None]
    for layer, (track, until) in enumerate(zip(layout.sections, resumes, strict=True)):
        next_starts: dict[str, float] = {}
        held = []
        for cue in reversed(in_order(track.cues)):
            later = [next_starts[part] for part in cue.parts if part in next_starts]
            end = cue.end if cue.add else max(cue.end, min(later, default=until or cue.end))
            held.append(replace(window(cue, cue.start, end), layer=layer))
            next_starts |= {} if cue.add else dict.fromkeys(cue.parts, cue.start)
        yield from reversed(held)
    own = {id(cue) for track in layout.sections for cue in track.cues}
    yield from (replace(cue, layer=cue.layer + len(resumes)) for cue in score.cues if id(cue) not in own)


def _revised(score: Score, index: int, new: Cue) -> Score:
    """Puts `new` in the place of a cue, and keeps its neighbours' motion as it was."""
    old = score.cues[index]
    if new.start < score.start - SAME_TIME or new.start > score.end - SAME_TIME:
        raise InputError(
            f"A cue starts within the score, from {score.start:g} to {score.end:g} s, not at {new.start:g} s."
        )
    replace(score, cues=(new,)).checked("The cue")
    score = _with_neighbours_pinned(score, [old, new], itself=old)
    pins = {name: value for name, value in score.cues[index].cut.items() if name not in old.cut}
    if any(old.parameters.get(name) != new.parameters.get(name) for name in ("to_rate", "ending")):
        new = without_pins(new, "to_rate")
        pins.pop("to_rate", None)
    new = replace(new, cut=new.cut | pins)
    if old.layer <= SHIFTED_LAYER and not old.add:
        others = [cue for number, cue in enumerate(score.cues) if number != index and not cue.layer]
        # Cues that were written to replace one another go on doing so.
        is_in_the_way = any(collide(new, cue) and (old.layer or not collide(old, cue)) for cue in others)
        new = replace(new, layer=SHIFTED_LAYER if is_in_the_way or crosses(new, _borders(score)) else 0)
    score = replace(score, cues=(*score.cues[:index], new, *score.cues[index + 1 :]))
    return _without_needless_pins(score, [old, new])


def _sequences(score: Score, cue: Cue) -> list[list[int]]:
    """For each section, the indices of the cues that this one plays in turn with: those in its layer, on its parts."""
    layer = cue.layer if cue.layer > SHIFTED_LAYER else 0
    own = {index: each for index, each in enumerate(score.cues) if each.layer == layer and not each.add}
    groups = {each.parts for each in own.values()}
    parts = set(cue.parts)
    while linked := {part for group in groups if parts & set(group) for part in group} - parts:
        parts |= linked
    starts = [section.start for section in score.sections if not layer]
    sequences: dict[int, list[int]] = {}
    for index in sorted(own, key=lambda index: own[index].start):
        if parts & set(own[index].parts):
            sequences.setdefault(bisect_right(starts, own[index].start + SAME_TIME / 4), []).append(index)
    return [] if cue.add else list(sequences.values())


def _played(score: Score, indices: list[int]) -> CueSequence:
    cues = [score.cues[index] for index in indices]
    openings = [score.start, *(section.start for section in score.sections if section.start <= cues[0].start)]
    return CueSequence(score, list(chains_of(cues)), openings[-1])


def _neighbours(score: Score, indices: list[int], cue: Cue) -> tuple[set[int], set[int]]:
    """The cue that comes before this one on each of its parts, and the one that comes after."""
    before = set()
    after = set()
    for part in cue.parts:
        own = [index for index in indices if part in score.cues[index].parts and score.cues[index] is not cue]
        before |= set([index for index in own if score.cues[index].start < cue.start][-1:])
        after |= set([index for index in own if score.cues[index].start >= cue.start][:1])
    return before, after


def _with_neighbours_pinned(score: Score, edited: Sequence[Cue], itself: Cue | None = None) -> Score:
    """Reaches that flow into one another shape each other. Those round these cues are made to stand alone."""
    cues = list(score.cues)
    for cue in edited:
        for indices in _sequences(score, cue):
            before, after = _neighbours(score, indices, cue)
            own = {index for index in indices if score.cues[index] is itself}
            sequence = _played(score, indices)
            for index in before | after | own:
                each = score.cues[index]
                context = sequence.context(each)
                pins = exit_pins(context) if index in before | own else {}
                flows = context.is_linked or reach.flows_on(each) or "via" in each.parameters
                if flows and index in after | own and reach.extends_chain(each):
                    pins |= origin_pins(score, each, context)
                cues[index] = replace(cues[index], cut=pins | cues[index].cut)
    return replace(score, cues=tuple(cues))


def _without_needless_pins(score: Score, edited: Sequence[Cue]) -> Score:
    """Lets cues round these take from their neighbours again, wherever that changes nothing."""
    for cue in edited:
        for indices in _sequences(score, cue):
            before, after = _neighbours(score, indices, replace(cue))
            near = [score.cues[index] for index in before | after]
            for time in sorted({cue.end, *(each.start for each in near), *(each.end for each in near)}):
                score = _unpinned_at(score, indices, time)
            following = [score.cues[index].start for index in indices if score.cues[index].start > cue.start]
            score = _unpinned_at(score, indices, min(following, default=cue.end))
    return score


def _unpinned_at(score: Score, indices: list[int], time: float) -> Score:
    cues = list(score.cues)
    for index in indices:
        cue = cues[index]
        if abs(cue.start - time) < SAME_TIME and not cue.cut.keys() & {"head", "ease"}:
            cues[index] = without_pins(cues[index], *ENTRY_PINS)
        if abs(cue.end - time) < SAME_TIME and "tail" not in cue.cut:
            cues[index] = without_pins(cues[index], "to_rate")
    changed = [index for index in indices if cues[index].cut != score.cues[index].cut]
    if not changed:
        return score
    freed = replace(score, cues=tuple(cues))
    times = np.concatenate([np.linspace(cues[index].start, cues[index].end + 0.2, 12) for index in changed])
    old, new = (_played(each, indices).sample(np.sort(times)).values for each in (score, freed))
    return freed if np.abs(old - new).max() < _SAME_STATE else score
