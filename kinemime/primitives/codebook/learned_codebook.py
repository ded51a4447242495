"""The codebook: one codeword for each primitive, and the metric under which a window is compared with them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.primitives.codebook.dtw import Integers, centre, disagreements, fill_table, leftovers, trace
from kinemime.primitives.codebook.posture_features import WATCHED_PARTS
from kinemime.primitives.codebook.windows import COLUMNS, PART_OF_DESCRIPTOR, Flags, Floats, Window

_SHORTLIST = 5
_ANY = np.zeros(0, np.int64)
# A limb that a gesture leaves free counts by this share, and by this many times the misfit of the gesture's own limbs.
_FREE_SHARE = 0.1
_FREE_DOUBT = 3.0


@dataclass(frozen=True, eq=False)
class Layout:
    """What the columns of a descriptor are."""

    part_of: Integers  # (columns,)
    free: Flags  # (parts,) that may do anything during a gesture that does not use them
    centring: float  # the share of a constant offset that is put down to the performer

    @cached_property
    def membership(self) -> Floats:
        """(columns, parts) of 1 and 0."""
        return np.eye(len(self.free), dtype=np.float32)[self.part_of]


BODY = Layout(PART_OF_DESCRIPTOR, np.array([part.endswith(("arm", "hand", "fingers")) for part in WATCHED_PARTS]), 0.7)


@dataclass(frozen=True, eq=False)
class Codeword:
    states: Floats  # (states, columns) descriptors
    loop: tuple[int, int]  # the states that repeat, as a range; (0, 0) for a discrete movement
    attends: Flags  # (parts,) that the gesture is made with
    knows: Flags  # (parts,) that its examples showed


@dataclass(frozen=True, eq=False)
class Match:
    """The few codewords nearest to a window, best first."""

    samples: Floats  # the window's descriptors, under the metric
    words: Integers
    paths: Integers  # (words, samples) states, counted through the whole codebook
    costs: Array  # what ranks them: mean squared differences over all parts
    misfits: Array  # the same over the parts that each attends to
    spreads: Array  # how much each codeword itself moves those parts
    movements: Array  # how much the window moves them
    in_view: Array  # the share of each codeword's spread that lies in parts that were seen


@dataclass(frozen=True, eq=False)
class _Centred:
    """The codewords with a share of their means taken off, laid out for one matrix product."""

    share: float
    columns: Integers  # that any codeword attends to
    doubled: Floats  # (columns, states): -2 times the states, 0 in parts not attended to
    squares: Floats  # (states, parts)


@dataclass(frozen=True, eq=False)
class Codebook:
    words: tuple[Codeword, ...]
    metric: Floats  # (columns, columns), with no terms between parts, so that an unseen part simply drops out
    layout: Layout

    def match(self, window: Window, *, unfinished: bool = False, among: Integers | None = None) -> Match:
        """An `unfinished` window may end anywhere in a codeword. `among` chooses the codewords to compare."""
        samples = window.descriptors @ self.metric
        seen = window.seen
        centred = self._uncentred if unfinished else self._centred
        shifted, squares, movement = centre(samples, centred.share, self.layout.part_of, len(seen))
        gram = shifted.take(centred.columns, axis=1) @ centred.doubled
        bias = centred.squares @ seen.astype(np.float32)
        words, paths, totals = _nearest(
            *(samples, squares, movement, seen, gram, bias, unfinished, _ANY if among is None else among),
            *(self.states, self.starts, self.loops, self._attends, self._knows),
            *(self.layout.part_of, self.layout.free, self.layout.centring),
        )
        return Match(samples, words, paths, *totals)

    def disagreements(self, match: Match, seen: Flags) -> Array:
        """For each codeword of a match, how much the directions of movement differ in the parts that it attends to."""
        counted = (self._attends[match.words] & seen).take(self.layout.part_of, axis=1)
        counted[:, :COLUMNS] = False
        return disagreements(match.samples, self.states, match.paths, counted)

    @cached_property
    def states(self) -> Floats:
        """Every codeword's states, one after another, under the metric."""
        return np.concatenate([word.states for word in self.words]) @ self.metric

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum([0, *(len(word.states) for word in self.words)], dtype=np.int64)

    @cached_property
    def loops(self) -> Integers:
        return np.array([word.loop for word in self.words], np.int64)

    @cached_property
    def _attends(self) -> Flags:
        return np.array([word.attends for word in self.words])

    @cached_property
    def _knows(self) -> Flags:
        return np.array([word.knows for word in self.words])

    @cached_property
    def _uncentred(self) -> _Centred:
        return self._with_means_off(0.0)

    @cached_property
    def _centred(self) -> _Centred:
        return self._with_means_off(self.layout.centring)

    def _with_means_off(self, share: float) -> _Centred:
        sizes = np.diff(self.starts)
        means = np.repeat(np.add.reduceat(self.states, self.starts[:-1]) / sizes[:, None], sizes, axis=0)
        attended = np.repeat(self._attends[:, self.layout.part_of], sizes, axis=0)
        states = ((self.states - share * means) * attended).astype(np.float32)
        columns = np.flatnonzero(attended.any(axis=0))
        return _Centred(
            share, columns, np.ascontiguousarray(-2 * states.T[columns]), states**2 @ self.layout.membership
        )


@inner
def _with_ignored(misfit: float, left: Array, movement: Array, attends: Flags, free: Flags) -> float:
    """Adds the parts that a gesture does not use. The better its own parts fit, the less a free limb counts."""
    attended = 1e-6
    for part in range(len(left)):
        attended += movement[part] * attends[part]
    cost = misfit
    share = min(_FREE_SHARE + _FREE_DOUBT * misfit / attended, 1.0)
    for part in range(len(left)):
        if not attends[part]:
            cost += left[part] * (share if free[part] else 1.0)
    return cost


@kernel
def _nearest(
    samples: Floats,
    squares: Array,
    movement: Array,
    seen: Flags,
    gram: Floats,
    bias: Floats,
    unfinished: bool,
    among: Integers,
    states: Floats,
    starts: Integers,
    loops: Integers,
    attends: Flags,
    knows: Flags,
    part_of: Integers,
    free: Flags,
    centring: float,
) -> tuple[Integers, Integers, Array]:
    """Words, paths and `_totals`, best first."""
    aligned = fill_table(gram, bias, starts, loops, unfinished)
    words = among if len(among) else _shortlist(aligned.costs, squares, movement, attends, free)
    paths = np.empty((len(words), len(samples)), np.int64)
    warps = np.empty(len(words))
    for rank, word in enumerate(words):
        head = starts[word] + loops[word, 0]
        tail = starts[word] + loops[word, 1]
        warps[rank] = trace(aligned, gram, bias, word, head, tail, paths[rank])
    parts = np.zeros((len(words), 2, len(seen)))
    leftovers(samples, states, paths, part_of, 1 - (1 - centring) ** 2, parts)
    totals = _totals(parts, warps, movement, words, attends, knows, seen, free)
    order = _least(totals[0], len(words))
    ranked_paths = np.empty_like(paths)
    ranked_totals = np.empty_like(totals)
    for place, rank in enumerate(order):
        order[place] = words[rank]
        for sample in range(len(samples)):
            ranked_paths[place, sample] = paths[rank, sample]
        for row in range(len(totals)):
            ranked_totals[row, place] = totals[row, rank]
    return order, ranked_paths, ranked_totals


@inner
def _shortlist(costs: Array, squares: Array, movement: Array, attends: Flags, free: Flags) -> Integers:
    rough = costs.copy()
    for word in range(len(rough)):
        for part in range(len(squares)):
            rough[word] += squares[part] * attends[word, part]
        rough[word] = _with_ignored(rough[word], movement, movement, attends[word], free)
    return _least(rough, min(_SHORTLIST, len(rough)))


@inner
def _least(values: Array, count: int) -> Integers:
    """Where the smallest values are, in order. NumPy's sort takes seconds to compile."""
    left = values.copy()
    chosen = np.zeros(count, np.int64)
    for rank in range(count):
        for index in range(len(left)):
            if left[index] < left[chosen[rank]]:
                chosen[rank] = index
        left[chosen[rank]] = np.inf
    return chosen


@inner
def _totals(
    parts: Array, warps: Array, movement: Array, words: Integers, attends: Flags, knows: Flags, seen: Flags, free: Flags
) -> Array:
    """Rows of costs, misfits, spreads, movements and shares in view, as `Match` holds them."""
    totals = np.zeros((5, len(words)))
    for rank in range(len(words)):
        word = words[rank]
        left = parts[rank, 0]
        whole = 1e-9
        totals[1, rank] = warps[rank]
        for part in range(len(seen)):
            left[part] = (left[part] if knows[word, part] else movement[part]) * seen[part]
            if attends[word, part]:
                whole += parts[rank, 1, part]
                totals[1, rank] += left[part]
                totals[2, rank] += parts[rank, 1, part] * seen[part]
                totals[3, rank] += movement[part]
        totals[0, rank] = _with_ignored(totals[1, rank], left, movement, attends[word], free)
        totals[4, rank] = totals[2, rank] / whole
    return totals
