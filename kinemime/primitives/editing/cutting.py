"""Cuts a span out of a score, so that it plays exactly as it did there."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.primitives.cubic_path import State
from kinemime.primitives.cue import Cue, rounded_list
from kinemime.primitives.editing.transforms import moved, starting_at, tidy
from kinemime.primitives.innate import reach
from kinemime.primitives.innate.protocol import WholeBodyPrimitive
from kinemime.primitives.playback.overlays import offset_path
from kinemime.primitives.playback.segments import PLACE, Track, carried
from kinemime.primitives.playback.sequence import Context, in_order
from kinemime.primitives.player import Player
from kinemime.primitives.score.overlaps import SAME_TIME
from kinemime.primitives.score.score import Score
from kinemime.primitives.score.section import ORIGIN, Section

SHORTEST_SECONDS = 0.01
BLEND_PINS = ("ease", "ease_from", "ease_rate", "presence")
ENTRY_PINS = ("from", "from_rate", *BLEND_PINS)
PIN_DECIMALS = 6
_SHORTEST_MOVE = 1e-3  # seconds

# Cues that are kept, by the `id` of the cue that each was cut from.
Kept = Iterator[tuple[int, Cue]]


def trim(score: Score, start: float | None, end: float | None) -> Score:
    start = score.start if start is None else start
    end = score.end if end is None else end
    # Durations are shown rounded, so an end may be up to a frame late.
    slack = max(1 / score.fps, 0.05)
    if not (score.start - slack <= start and end <= score.end + slack):
        raise InputError(
            f"The span from {start:g} to {end:g} s is not within the score, which runs from {score.start:g} to "
            f"{score.end:g} s. Choose times between those."
        )
    if not min(end, score.end) - max(start, score.start) >= SHORTEST_SECONDS:
        raise InputError(f"The span from {start:g} to {end:g} s is empty. Put its end after its start.")
    return starting_at(cut(Player(score), max(start, score.start), min(end, score.end)), 0.0)


def cut(player: Player, start: float, end: float) -> Score:
    """The span of the player's score, on the same clock and in the same place."""
    score = player.score
    start = tidy(start)
    end = tidy(end)
    layout = player.layout
    kept: dict[int, Cue] = {}
    resumes = [*(track.start for track in layout.sections[1:]), np.inf]
    for track, until in [*zip(layout.sections, resumes, strict=True), *((t, t.end) for t in layout.lower_bodies)]:
        if max(track.end - SAME_TIME, track.start) <= start < until - SAME_TIME < np.inf:
            # A span that begins in a pause keeps a moment of the pose before it, for the seam to start from.
            moment = min(SHORTEST_SECONDS, until - start)
            pose = _cut_track(track, tidy(track.end - moment), track.end, track.end)
            kept |= {key: moved(cue, start + moment - track.end) for key, cue in pose}
        elif track.start < end - SAME_TIME and start + SAME_TIME < until:
            kept |= _cut_track(track, start, end, until)
    # A cue's fade across a join is that join's blend. A span that begins there is as it was before it was joined.
    is_at_join = any(abs(track.start - start) < SAME_TIME for track in layout.sections[1:])
    kept |= _cut_overlays(player, start, end, is_at_join=is_at_join)
    for cue in layout.offsets:
        is_running = start + SAME_TIME < cue.end
        is_seen = is_running or (not is_at_join and start < cue.end + offset_path(cue, score)[1])
        if cue.start < end - SAME_TIME and is_seen:
            kept[id(cue)] = window(cue, *_visible(cue, start, end))

    moves = (replace(move, start=max(move.start, start), end=min(move.end, end)) for move in score.moves)
    return replace(
        score,
        start=start,
        duration=tidy(end - start),
        cues=tuple(kept[id(cue)] for cue in score.cues if id(cue) in kept),
        moves=tuple(move for move in moves if move.duration > _SHORTEST_MOVE),
        sections=tuple(_cut_sections(player, start, end)),
    ).without_unused_primitives()


def window(cue: Cue, start: float, end: float, pins: dict[str, Any] | None = None) -> Cue:
    """The cue, seen only between these times. Its movement is neither moved nor squeezed."""
    whole = cue.whole
    ends = {"head": tidy(start - whole.start), "tail": tidy(whole.end - end)}
    others = {name: value for name, value in (cue.cut | (pins or {})).items() if name not in ends}
    return replace(cue, start=start, end=end, cut={name: n for name, n in ends.items() if abs(n) > SAME_TIME} | others)


def without_pins(cue: Cue, *names: str) -> Cue:
    return replace(cue, cut={name: value for name, value in cue.cut.items() if name not in names})


def origin_pins(score: Score, cue: Cue, context: Context) -> dict[str, Any]:
    """What the cue needs in its `cut` to take the same path with no cue before it."""
    return (
        _state_pins("from", "from_rate", context.origin) if _depends_on_entry(score, cue.whole, context.origin) else {}
    )


def _opening(score: Score, cue: Cue, context: Context, time: float) -> Cue:
    """The cue, pinned to open a score at this time. It finishes the blend that it was in the middle of."""
    pins = origin_pins(score, cue, context)
    path, start, end, (before, after) = context.blend
    if time < end - 1e-3:
        pins |= {"ease": tidy(end - time), **_state_pins("ease_from", "ease_rate", path.state(max(time, start)))}
        if (before != after).any():
            pins["presence"] = _numbers(after + (before - after) * min((end - time) / (end - start), 1.0))
    return replace(cue, cut=without_pins(cue, *BLEND_PINS).cut | pins)


def _state_pins(value_name: str, rate_name: str, state: State) -> dict[str, Any]:
    rate = _numbers(state.rate)
    return {value_name: _numbers(state.value), **({rate_name: rate} if any(rate) else {})}


def exit_pins(context: Context) -> dict[str, Any]:
    """What a reach needs in its `cut` to play the same with no cue after it."""
    return {} if context.exit_rate is None else {"to_rate": _numbers(context.exit_rate)}


def _numbers(row: Array) -> list[float]:
    return rounded_list(row, PIN_DECIMALS)


def _depends_on_entry(score: Score, cue: Cue, entry: State) -> bool:
    if cue.primitive == reach.Reach.name:
        return reach.extends_chain(cue) or None in cue.parameters["to"]
    own, other = (
        score.primitive_of(cue).play(cue, state).values for state in (entry, State(entry.value + 1, -entry.rate))
    )
    is_free_running = cue.primitive in score.primitives and not cue.parameters.keys() & {"phase", "timing"}
    return is_free_running or not np.array_equal(own, other)


def _visible(cue: Cue, start: float, end: float, until: float = -np.inf) -> tuple[float, float]:
    """What the span shows of a cue. One that is over, but still has an effect, stays as a stub until `until`."""
    first = start if cue.start < start + SAME_TIME else min(cue.start, end - SAME_TIME)
    last = cue.end if cue.end > start + SAME_TIME else max(until, start + SHORTEST_SECONDS)
    return first, tidy(min(last, end))


def _cut_track(track: Track, start: float, end: float, until: float) -> Kept:
    cues = in_order([cue for cue in track.cues if not cue.add])
    opening = {part: cue for cue in cues if cue.start < start + SAME_TIME for part in cue.parts}
    later = [cue for cue in cues if start + SAME_TIME <= cue.start < end - SAME_TIME]
    for cue in [*opening.values(), *later]:
        context = track.sequence.context(cue)
        opens = track.start < start and cue.start < start + SAME_TIME
        pinned = _opening(track.score, cue, context, start) if opens else cue
        pins = exit_pins(context) if cue.end > end - SAME_TIME else {}
        is_over = cue.end <= start + SAME_TIME
        replaced = (other.start for other in later if set(other.parts) & set(cue.parts))
        yield id(cue), window(pinned, *_visible(cue, start, end, next(replaced, until) if is_over else end), pins)
    yield from _cut_travel(track, start, end)


def _cut_travel(track: Track, start: float, end: float) -> Kept:
    """The added cues that carry the body along. The last that is over keeps the travel of all those before it."""

    def margin(cue: Cue) -> float:
        primitive = track.score.primitive_of(cue)
        return primitive.margin(cue) if isinstance(primitive, WholeBodyPrimitive) else 0.0

    added = in_order([cue for cue in track.cues if cue.add])
    over = [cue for cue in added if cue.whole.end + margin(cue) <= start]
    is_over = set(map(id, over))
    for cue in added:
        if cue.whole.start - margin(cue) < end and id(cue) not in is_over:
            yield id(cue), window(cue, *_visible(cue, start, end))
    if over:
        others = [cue for cue in track.cues if id(cue) not in is_over]
        last = without_pins(over[-1], "travel")
        time = np.array([*(cue.whole.start - margin(cue) for cue in over), start])
        bare = carried(track.sequence.sample(time), [*others, last])
        travel = _numbers((track.sample(time).values - bare.values)[-1, PLACE])
        yield id(over[-1]), window(last, *_visible(last, start, end), {"travel": travel} if any(travel) else {})


def _cut_overlays(player: Player, start: float, end: float, *, is_at_join: bool) -> Kept:
    for cue in player.layout.overlays:
        context, until = player.overlay_contexts[id(cue)]
        if cue.start >= end - SAME_TIME or (cue.end if is_at_join else until) <= start + SAME_TIME:
            continue
        pins = exit_pins(context) if cue.end > end - SAME_TIME else {}
        opens = cue.start < start + (-SAME_TIME if is_at_join else SAME_TIME) and player.score.start < start
        pinned = _opening(player.score, cue, context, start) if opens else cue
        if cue.end <= start + SAME_TIME:
            pins["release"] = tidy(until - cue.end)
        yield id(cue), window(pinned, *_visible(cue, start, end, until), pins)


def _cut_sections(player: Player, start: float, end: float) -> Iterator[Section]:
    sections = player.score.sections
    segment = max(bisect_right([segment.start for segment in player.segments], start + SAME_TIME) - 1, 0)
    x, y, heading = map(tidy, player.placements[segment].place)
    if (x, y, heading) != ORIGIN:
        yield Section(start, place=(x, y, heading))
    for section in sections:
        if start + SAME_TIME < section.start < end - SAME_TIME:
            yield replace(section, pause=min(section.pause, max(tidy(section.start - start - SHORTEST_SECONDS), 0.0)))
