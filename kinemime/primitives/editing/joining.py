"""Edits that put scores, or spans of one, end to end: join, loop and arrange."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.primitives.cue import Cue
from kinemime.primitives.editing.cutting import cut
from kinemime.primitives.editing.joined_moves import with_distinct_moves
from kinemime.primitives.editing.phase_matching import bridge_span
from kinemime.primitives.editing.rejoining import rejoined
from kinemime.primitives.editing.transforms import starting_at, tidy
from kinemime.primitives.innate.posture import Posture
from kinemime.primitives.learned_primitive import LearnedPrimitive
from kinemime.primitives.playback.seams import Seam, room_in
from kinemime.primitives.playback.segments import Placement
from kinemime.primitives.player import Player
from kinemime.primitives.score.overlaps import SAME_TIME
from kinemime.primitives.score.score import Score
from kinemime.primitives.score.score_file import MAX_SECONDS
from kinemime.primitives.score.section import Section

MOST_PIECES = 1000
MOST_CUES = 500_000
REST_SECONDS = 0.3  # for which a score with a stance stands still at each end
_REST = Cue(0.0, REST_SECONDS, "root", Posture.name)
_SHORTEST_TRANSITION = 1.2  # seconds between that stance and the movement
_SHORTEST_PAUSE = 0.05  # seconds; a blend is rather made a little quicker


class _Link(NamedTuple):
    """What comes between two scores."""

    bridge: Score | None
    pause: float  # seconds


def join(scores: Sequence[Score], *, are_moves: bool = False) -> Score:
    """With `are_moves`, they are whole moves of one score, and keep their borders and names."""
    _check_size(len(scores), sum(score.duration for score in scores), sum(len(score.cues) for score in scores))
    joined = _rejoined_runs(list(with_distinct_primitives(scores)), merges_moves=not are_moves)
    joined = joined if are_moves else list(with_distinct_moves(joined))
    return _linked(joined, [_link(*pair) for pair in pairwise(joined)])


def loop(score: Score, times: int) -> Score:
    if not 1 <= times <= MOST_PIECES:
        raise InputError(f"A score loops from 1 to {MOST_PIECES:,} times, not {times}.")
    _check_size(times, times * score.duration, times * len(score.cues))
    return _linked([score] * times, [_link(score, score)] * (times - 1))


def arrange(score: Score, moves: Sequence[int]) -> Score:
    if not moves:
        raise InputError("An arrangement needs at least one move. Give the numbers of those to keep, counted from 1.")
    _check_size(len(moves), 0, 0)
    runs: list[list[int]] = []
    for number in moves:
        score.move(number)
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    player = Player(score)
    pieces = {(first, last): cut(player, *_span_of(score, first, last)) for first, last in runs}
    ordered = [pieces[first, last] for first, last in runs]
    return _placed_like(starting_at(join(ordered, are_moves=True), score.start), player)


def with_stance(score: Score) -> Score:
    """The score, between two rests. Its own cues stay on their clock, so the first rest begins before it did."""
    rest = Score(REST_SECONDS, score.fps, (_REST,))
    pauses = [_pause(*pair, least=_SHORTEST_TRANSITION) for pair in ((rest, score), (score, rest))]
    joined = _linked([rest, score, rest], [_Link(None, pause) for pause in pauses])
    joined = starting_at(joined, tidy(score.start - REST_SECONDS - pauses[0]))
    # It is the movement that keeps its place, and the stance that is put next to it.
    return _placed_like(joined, Player(score), segment=1)


def with_distinct_primitives(scores: Sequence[Score]) -> Iterator[Score]:
    """The scores, with a number after the name of any learned primitive that an earlier one has in another form."""
    known: dict[str, LearnedPrimitive] = {}
    for score in scores:
        names = {}
        for name, primitive in score.primitives.items():
            free = name
            number = 1
            while free in known and known[free] is not primitive and known[free].as_json() != primitive.as_json():
                number += 1
                free = f"{name} {number}"
            known.setdefault(free, primitive)
            names[name] = free
        cues = tuple(replace(cue, primitive=names.get(cue.primitive, cue.primitive)) for cue in score.cues)
        yield replace(score, cues=cues, primitives={name: known[name] for name in names.values()})


def _rejoined_runs(pieces: list[Score], *, merges_moves: bool) -> list[Score]:
    """Makes one score of each run of pieces that were cut apart. By halves, since each try plays both its pieces."""
    if len(pieces) == 1:
        return pieces
    half = len(pieces) // 2
    *before, one = _rejoined_runs(pieces[:half], merges_moves=merges_moves)
    other, *after = _rejoined_runs(pieces[half:], merges_moves=merges_moves)
    whole = None
    if one.duration and other.duration and any(cue.cut for cue in (*one.cues, *other.cues)):
        whole = rejoined(one, starting_at(other, one.end), merges_moves=merges_moves)
    return [*before, *([whole] if whole else [one, other]), *after]


def _check_size(pieces: int, seconds: float, cues: int) -> None:
    if pieces > MOST_PIECES or seconds > MAX_SECONDS or cues > MOST_CUES:
        raise InputError(
            f"The result would be too long. It may have {MOST_PIECES:,} pieces and {MOST_CUES:,} cues, and last a day. "
            "Make it of fewer pieces."
        )


def _span_of(score: Score, first: int, last: int) -> tuple[float, float]:
    """A move takes with it what follows it before the next, unless that is just as a join put it in."""
    start = score.move(first).start if first > 1 else score.start
    end = score.move(last + 1).start if last < len(score.moves) else score.end
    after = (section.start - section.pause for section in score.sections if section.start > score.move(last).end - 1e-3)
    put_in = min(end, max(next(after, end), score.move(last).end))
    return start, end if _was_edited(score, put_in, end) else put_in


def _was_edited(score: Score, start: float, end: float) -> bool:
    """Whether this span holds a cue that no join made. A join only repeats earlier cues, or stands at rest."""
    within = [cue for cue in score.cues if min(cue.end, end) - max(cue.start, start) > 1e-3]
    repeatable = [_REST, *(cue for cue in score.cues if cue.end < start + 1e-3)]
    return any(all((cue.part, cue.parameters) != (each.part, each.parameters) for each in repeatable) for cue in within)


def _link(earlier: Score, later: Score) -> _Link:
    player = Player(earlier)
    span = bridge_span(player.segments[-1], Player(later).segments[0])
    bridge = span and replace(cut(player, *span), moves=(), sections=())
    return _Link(bridge or None, 0.0 if bridge else _pause(earlier, later))


def _pause(earlier: Score, later: Score, least: float = 0.0) -> float:
    """Given the `least` that it may be, it holds the whole blend, so that both scores are left as they are."""
    last = Player(earlier).segments[-1]
    first = Player(later).segments[0]
    room = (0.0, 0.0) if least else (room_in(last, is_shared=True), room_in(first, is_shared=True))
    seam = Seam(last, first, Placement(), room)
    needed = max(seam.pause_needed, seam.blend_seconds, least) if least else seam.pause_needed
    # Whole frames, so that what follows is sampled as it would be alone.
    return tidy(math.ceil(needed * earlier.fps - 1e-6) / earlier.fps) if needed > _SHORTEST_PAUSE else 0.0


def _linked(pieces: Sequence[Score], links: Sequence[_Link]) -> Score:
    first = pieces[0]
    placed = [first]
    sections = list(first.sections)
    for piece, (bridge, pause) in zip(pieces[1:], links, strict=True):
        if bridge:
            placed.append(starting_at(bridge, placed[-1].end))
            sections.append(Section(placed[-1].start, bridge=True))
        placed.append(starting_at(piece, tidy(placed[-1].end + pause)))
        start = placed[-1].start
        sections += [Section(start, pause), *(section for section in placed[-1].sections if section.start > start)]
    return replace(
        first,
        duration=tidy(placed[-1].end - first.start),
        cues=tuple(cue for piece in placed for cue in _within(piece, is_alone=len(placed) == 1)),
        primitives={name: primitive for piece in placed for name, primitive in piece.primitives.items()},
        moves=tuple(move for piece in placed for move in piece.moves),
        sections=tuple(sections),
    )


def _within(piece: Score, *, is_alone: bool) -> tuple[Cue, ...]:
    """Its cues, with none that reaches into another section."""
    fits = all(
        piece.start <= cue.start < piece.end - SAME_TIME and cue.end < piece.end + SAME_TIME for cue in piece.cues
    )
    if fits or is_alone:
        return piece.cues
    if not piece.duration:
        raise InputError("A score of a single frame has no movement to join. Give it a duration first.")
    early = min(piece.start, *(cue.start for cue in piece.cues))
    return cut(Player(piece if early == piece.start else _opened_earlier(piece, early)), piece.start, piece.end).cues


def _opened_earlier(score: Score, start: float) -> Score:
    return replace(score, start=start, duration=score.end - start)


def _placed_like(score: Score, original: Player, segment: int = 0) -> Score:
    """The score, turned and shifted so that this segment of it begins where the original does."""
    own = Player(score)
    change = Placement.taking(_first_frame(own, segment), _first_frame(original, 0))
    x, y, heading = (round(number, 5) + 0.0 for number in own.placements[0].then(change).place)
    opening = [Section(score.start, place=(x, y, heading))] if max(abs(x), abs(y), abs(heading)) > 5e-5 else []
    return replace(score, sections=(*opening, *(section for section in score.sections if section.start > score.start)))


def _first_frame(player: Player, segment: int) -> Array:
    """Before any blend."""
    own = player.segments[segment]
    return player.placements[segment].applied(own.sample(np.array([own.start]))).values[0]
