"""Finds a recording's moves: the spans of whole-body movement that a person would name.

A gesture between two rests is one move. So is an activity that repeats one movement throughout, such as a run of
squats. Anything else is cut into steps.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby, pairwise
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.features import Features
from kinemime.primitives.codebook.windows import RATE, Floats
from kinemime.primitives.recognition.activities import LONGEST_GESTURE, activity_cuts, gesture_cuts
from kinemime.primitives.recognition.move_names import STILL, Label, MoveCodebook
from kinemime.primitives.recognition.self_similarity import STRIDE, Recording
from kinemime.primitives.recognition.steps import SHORTEST_STEP, Strokes
from kinemime.primitives.score.move import Move

_SNAP = 5  # frames by which the edge of a recognized span moves to fall on a speed minimum,
_FURTHEST_SNAP = 40  # and to fall on a cut between moves
_MOST_STEPS_OF_A_GESTURE = 3
_RETURNS_WITHIN = (1.5, 4.0)  # seconds; every period up to the second has a multiple between the two
_RETURNED = 0.4  # the squared distance of a sample from its return, as a share of that between any two
_LEAST_RETURNING = 0.55  # of an activity's movement
_LONGER = 2.0  # a move is this many times as long as a fragment of it
_LONGEST_TRANSITION = 35  # frames
_CONTAINED = 0.08  # as `_RETURNED`, for a fragment's samples
_LITTLE = 0.3  # of a recognized span's movement
_LONGEST_LEAD = 4.0  # in postures' units; raising an arm is about this
_PROBES = (np.arange(16) + 0.5) / 16  # the shares of its movement at which returns are looked for


class _Found(NamedTuple):
    first: int  # frames of the `Recording`
    last: int
    label: Label


def find_moves(features: Features, known: Sequence[Move] = ()) -> tuple[Move, ...]:
    """Moves that follow one another from the first frame to the last, and meet on frames.

    `known` are spans, in order, that already have names. They are kept, and lend those to others that are like them.
    """
    if features.time[-1] - features.time[0] < 1e-3:
        return ()
    recording = Recording.of(features)
    strokes = Strokes(recording.postures)
    rests = gesture_cuts(recording)
    spans = _with_known(list(_cuts(recording, strokes, rests)), recording.time, strokes, known)
    labels = MoveCodebook(recording, strokes).labels(spans)
    found = _alike_joined(_Found(first, last, label) for (first, last, _), label in zip(spans, labels, strict=True))
    while len(fewer := _alike_joined(_without_fragments(recording, strokes, rests, found))) < len(found):
        found = fewer
    cuts = strokes.exact_frames([move.first for move in found[1:]])
    borders = _nearest_times(features.time, np.interp(cuts, np.arange(len(recording.time)), recording.time))
    times = [round(float(time), 4) for time in (features.time[0], *borders, features.time[-1])]
    kept = [(start, end, move.label) for (start, end), move in zip(pairwise(times), found, strict=True) if end > start]
    taken = {move.name for move in known}
    unused = (name for number in count(1) if (name := f"move_{number}") not in taken)
    names = dict.fromkeys(label.name for _, _, label in kept)
    spelt = {name: name if isinstance(name, str) else next(unused) for name in names}
    return tuple(Move(start, end, spelt[label.name], label.mirrored) for start, end, label in kept)


def _cuts(recording: Recording, strokes: Strokes, rests: list[int]) -> Iterator[int]:
    """The frames at which moves begin."""
    if len(recording.time) < 2 * SHORTEST_STEP:
        yield 0
        return
    for first, last in pairwise(rests):
        cuts = list(_cuts_between_rests(recording, strokes, first, last))
        begin, end = strokes.without_still_ends(first, last)
        is_gesture = (
            end - begin < LONGEST_GESTURE * RATE
            and sum(begin < cut < end for cut in cuts) < _MOST_STEPS_OF_A_GESTURE
            and strokes.is_excursion(begin, end)
        )
        yield from sorted({first, begin, end} - {last}) if is_gesture else cuts


def _cuts_between_rests(recording: Recording, strokes: Strokes, first: int, last: int) -> Iterator[int]:
    since = first
    for activity in pairwise([*activity_cuts(recording, strokes, first, last), last]):
        begin, end = strokes.without_still_ends(*activity)
        if _repeats_throughout(recording, strokes, begin, end):
            yield from strokes.step_cuts(since, begin)
            yield begin
            since = end
    yield from strokes.step_cuts(since, last)


def _repeats_throughout(recording: Recording, strokes: Strokes, first: int, last: int) -> bool:
    """Whether most of the movement comes again a few seconds before or after, on either side of the body."""
    frames = np.arange(first, last + 1, STRIDE)
    rows = recording.samples_in_context(frames)
    probes = (strokes.spread_along(first, last, _PROBES) - first) // STRIDE
    apart = _squared_distances(rows[0, probes], rows)
    lags = np.abs(frames[probes, None] - frames) / RATE
    soonest = min(_RETURNS_WITHIN[0], 0.3 * (last - first) / RATE)
    nearest = np.where((lags >= soonest) & (lags <= _RETURNS_WITHIN[1]), np.minimum(*apart), np.inf).min(axis=1)
    return bool((nearest < _RETURNED * (apart[0].mean() + 0.05)).mean() > _LEAST_RETURNING)


def _alike_joined(moves: Iterable[_Found]) -> list[_Found]:
    runs = (list(run) for _, run in groupby(moves, key=lambda move: move.label.name))
    return [run[0]._replace(last=run[-1].last) for run in runs]


def _without_fragments(recording: Recording, strokes: Strokes, rests: list[int], moves: list[_Found]) -> list[_Found]:
    """A short move takes the name of a long one beside it that it belongs to.

    It does if that one holds all of its movement, as with half a last cycle, or if it is just the way in or out.
    """
    uses = Counter(move.label.name for move in moves)
    moves = moves.copy()
    for pair in pairwise(range(len(moves))):
        index, other = sorted(pair, key=lambda index: moves[index].last - moves[index].first)
        short = moves[index]
        long = moves[other]
        if long.last - long.first < _LONGER * (short.last - short.first) or isinstance(short.label.name, str):
            continue
        is_transition = (
            short.last - short.first < _LONGEST_TRANSITION <= (long.last - long.first) / _LONGER
            and moves[pair[1]].first not in rests
            and uses[short.label.name] == 1
            and long.label.name != STILL
            and not strokes.is_excursion(short.first, short.last)
        )
        frames = np.arange(long.first, long.last, STRIDE)
        nearby = recording.samples_in_context(frames[np.abs(frames - moves[pair[1]].first) < LONGEST_GESTURE * RATE])
        probes = recording.samples_in_context(strokes.spread_along(short.first, short.last, _PROBES))[0]
        apart = _squared_distances(probes, nearby)
        if is_transition or np.sort(apart.min(axis=(0, 2)))[len(_PROBES) // 2] < _CONTAINED * apart[0].mean():
            moves[index] = short._replace(label=long.label)
    return moves


def _squared_distances(rows: Floats, others: Floats) -> Floats:
    """(2, rows, others), to `others` as performed and in a mirror."""
    squares = np.einsum("sc,sc->s", rows, rows)[:, None] + np.einsum("sc,sc->s", others[0], others[0])
    return squares - 2 * rows @ others.transpose(0, 2, 1)


def _with_known(
    cuts: list[int], time: Array, strokes: Strokes, known: Sequence[Move]
) -> list[tuple[int, int, str | None]]:
    """Each move's first and last frame, and its name if it has one.

    A recognized span leaves out its slow start and finish, so it grows to the cuts beside it where little lies between.
    """
    last = len(time) - 1
    own = [*cuts, last]
    ends = time.searchsorted([(move.start - 1e-6, move.end - 1e-6) for move in known]).clip(max=last).tolist()

    def border(edge: int, outward: int, inward: int, first: int, end: int) -> int:
        nearest = min(outward, inward, key=lambda cut: abs(cut - edge))
        if abs(nearest - edge) < min((end - first) / 3, _FURTHEST_SNAP):
            return nearest
        between = strokes.travel(*sorted((edge, outward)))
        most = min(_LITTLE * strokes.travel(first, end), _LONGEST_LEAD)
        return outward if abs(edge - outward) < SHORTEST_STEP or between < most else strokes.slowest_near(edge, _SNAP)

    named: list[tuple[int, int, str | None]] = []
    for (first, end), move in zip(ends, known, strict=True):
        before = min(bisect_right(own, first), len(own) - 1)
        after = max(bisect_left(own, end), 1)
        start = border(first, own[before - 1], own[before], first, end)
        stop = border(end, own[after], own[after - 1], first, end)
        if named and start - named[-1][1] < SHORTEST_STEP:
            earlier, until, name = named.pop()
            middle = (ends[len(named)][1] + first) // 2
            cut = min((start, until), key=lambda cut: (cut not in own, abs(cut - middle)))
            start = cut if cut in own and earlier < cut < stop else strokes.slowest_near(middle, _SNAP)
            named.append((earlier, max(start, earlier), name))
            start = named[-1][1]
        named.append((start, max(stop, start), move.name))

    spans: list[tuple[int, int, str | None]] = []
    since = 0
    for start, stop, name in [*named, (last, last, None)]:
        free = [cut for cut in cuts if since + SHORTEST_STEP <= cut <= start - SHORTEST_STEP] if named else cuts[1:]
        spans += [*((*span, None) for span in pairwise([since, *free, start])), (start, stop, name)]
        since = stop
    return [span for span in spans if span[0] < span[1]] or [(0, last, None)]


def _nearest_times(frames: Array, times: Array) -> Array:
    return frames[((frames[:-1] + frames[1:]) / 2).searchsorted(times)]
