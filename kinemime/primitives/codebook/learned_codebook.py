"""The learned codebook: one codeword for each gesture, and the metric under which a window is matched to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import inner, kernel
from kinemime.motion.body import SIDES
from kinemime.primitives.codebook.dtw import Integers, backtrack, centre, cosine_distances, fill_residuals, fill_table
from kinemime.primitives.codebook.posture_features import WATCHED_PARTS
from kinemime.primitives.codebook.windows import COLUMNS, PART_OF_DESCRIPTOR, Flags, Floats, Window

LEAST_DISTANCE = 0.02  # tracking is no better than this
LEAST_IN_VIEW = 0.3  # of a codeword's spread, for a window to be compared with it

_SHORTLIST = 5
# What a misfit, an offset and the parts that a gesture does not use count, beside a disagreement in direction.
_MISFIT_SHARE = 0.15
_OFFSET_SHARE = 0.15
_UNUSED_SHARE = 0.5
_OUT_OF_VIEW_DISTANCE = 1.0
# What is expected of a gesture that has been shown once. The misfit is a share of the gesture's own spread.
_PRIOR_ERROR = 0.04
_PRIOR_MISFIT = 0.1
_ANY = np.zeros(0, np.int64)
# A limb that a gesture leaves free counts by this share, and by this many times the misfit of the gesture's own limbs.
_FREE_SHARE = 0.1
_FREE_RESIDUAL_GAIN = 3.0
_IDLE_SHARE = 0.05  # of a window's movement; a codeword whose own parts have less is shortlisted last
_IDLE_COST = 1e3
# A hand's shape is no habit, so it counts in full, beyond the squared difference that tracking makes of one shape.
_SHAPE_SHARE = 0.3
_SHAPE_NOISE = 0.08


@dataclass(frozen=True, eq=False)
class Layout:
    """What the columns of a descriptor are."""

    part_of: Integers  # (columns,)
    free: Flags  # (parts,) that may do anything during a gesture that does not use them
    centring: float  # the share of a constant offset that is discounted as the performer's own habit
    carriers: Mapping[int, int] = field(default_factory=dict)  # for a hand or its fingers, their arm
    shapes: tuple[int, ...] = ()  # the parts that hold a shape

    @cached_property
    def membership(self) -> Floats:
        """(columns, parts) of 1 and 0."""
        return np.eye(len(self.free), dtype=np.float32)[self.part_of]


_PART = WATCHED_PARTS.index
BODY = Layout(
    PART_OF_DESCRIPTOR,
    free=np.array([part.endswith(("arm", "hand", "fingers")) for part in WATCHED_PARTS]),
    centring=0.7,
    carriers={_PART(f"{side}_{end}"): _PART(f"{side}_arm") for side in SIDES for end in ("hand", "fingers")},
    shapes=tuple(_PART(f"{side}_fingers") for side in SIDES),
)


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
    unused: Array  # the cost of the other parts, in which a free limb counts only as far as the attended ones misfit
    offsets: Array  # the squared mean difference over the attended parts, most of which `misfits` leaves out
    shapes: Array  # the cost of the shapes of the hands that each uses, which `costs` includes


@dataclass(frozen=True, eq=False)
class _Centred:
    """The codewords with a share of their means taken off, laid out for one matrix product."""

    share: float
    columns: Integers  # that any codeword attends to
    doubled: Floats  # (columns, states): -2 times the states, 0 in parts not attended to
    squares: Floats  # (states, parts)


class _Tables(NamedTuple):
    """A codebook, as the kernel takes it."""

    states: Floats  # (states, columns)
    starts: Integers  # (words + 1,) each codeword's first state
    loops: Integers  # (words, 2)
    attends: Flags  # (words, parts)
    knows: Flags  # (words, parts)
    ignores: Flags  # (words, parts): the hand of an arm that it uses, if its examples did not show that hand
    part_of: Integers  # (columns,)
    free: Flags  # (parts,)
    centring: float


class _Query(NamedTuple):
    """A window, as the kernel takes it."""

    samples: Floats  # (samples, columns), under the metric
    squares: Array  # (parts,) mean squares, after centring
    movement: Array  # (parts,) variances
    seen: Flags  # (parts,)
    gram: Floats  # (samples, states): the cross term of each squared distance
    bias: Floats  # (states,): the state's own term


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
        query = _Query(samples, squares, movement, seen, gram, bias)
        if self._has_shapes and self._shaped[:, seen].any():
            return self._match_with_shapes(query, unfinished, among)
        words, paths, totals = _nearest(query, self._tables, unfinished, _ANY if among is None else among)
        return Match(samples, words, paths, *totals)

    def _match_with_shapes(self, query: _Query, unfinished: bool, among: Integers | None) -> Match:
        """Many codewords may differ in nothing but a hand's shape, so all are compared before any is dropped."""
        compared = np.arange(len(self.words)) if among is None else among
        words, paths, totals = _nearest(query, self._tables, unfinished, compared)
        for part in self.layout.shapes:
            columns = np.flatnonzero(self.layout.part_of[:COLUMNS] == part)
            squares = ((query.samples[:, columns] - self.states[:, columns][paths]) ** 2).sum(axis=2)
            # The median passes over the way up and down, and over frames in which the hand was lost.
            excess = (np.median(squares, axis=1) - _SHAPE_NOISE).clip(0)
            totals[-1] += _SHAPE_SHARE * excess * (self._shaped[words, part] & query.seen[part])
        totals[0] += totals[-1]
        order = totals[0].argsort()[: _SHORTLIST if among is None else None]
        return Match(query.samples, words[order], paths[order], *totals[:, order])

    def distances(self, match: Match, seen: Flags) -> Array:
        """How far the window is from each codeword of its match, as the open-set decision measures it.

        The codewords were ranked by positions. Directions of movement vary less between people, so they weigh most.
        """
        counted = (self._tables.attends[match.words] & seen).take(self.layout.part_of, axis=1)
        counted[:, :COLUMNS] = False
        directions = cosine_distances(match.samples, self.states, match.paths, counted)
        directions[match.in_view < LEAST_IN_VIEW] = _OUT_OF_VIEW_DISTANCE
        positions = _MISFIT_SHARE * match.misfits.clip(0) + _OFFSET_SHARE * match.offsets
        return directions + positions + _UNUSED_SHARE * match.unused + match.shapes + LEAST_DISTANCE

    def least_distance(self, window: Window, *, unfinished: bool = False) -> float:
        return float(self.distances(self.match(window, unfinished=unfinished), window.seen).min())

    def expected_distance(self, word: int, examples: Sequence[Window]) -> float:
        """The distance from a codeword that is expected of one more example like those that it was averaged from."""
        alone = replace(self, words=(self.words[word],))
        matches = [alone.match(window) for window in examples]
        own = np.mean([alone.distances(match, window.seen)[0] for match, window in zip(matches, examples, strict=True)])
        prior = _PRIOR_ERROR + _MISFIT_SHARE * _PRIOR_MISFIT * float(matches[0].spreads[0])
        # A new example is further from a mean of n than they are, by (n + 1) / (n - 1). The prior is one example more.
        count = len(examples)
        return float(((count + 1) * (own - LEAST_DISTANCE) + prior) / count + LEAST_DISTANCE)

    @cached_property
    def states(self) -> Floats:
        """Every codeword's states, one after another, under the metric."""
        return np.concatenate([word.states for word in self.words]) @ self.metric

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum([0, *(len(word.states) for word in self.words)], dtype=np.int64)

    @cached_property
    def _tables(self) -> _Tables:
        loops = np.array([word.loop for word in self.words], np.int64)
        attends = np.array([word.attends for word in self.words])
        knows = np.array([word.knows for word in self.words])
        ignores = self._in_use & ~knows
        layout = self.layout
        return _Tables(
            self.states, self.starts, loops, attends, knows, ignores, layout.part_of, layout.free, layout.centring
        )

    @cached_property
    def _in_use(self) -> Flags:
        """(words, parts) that are attended to, or carried by an arm that is."""
        attends = np.array([word.attends for word in self.words])
        return attends | attends[:, [self.layout.carriers.get(part, part) for part in range(attends.shape[1])]]

    @cached_property
    def _shaped(self) -> Flags:
        """(words, parts) whose shape counts."""
        return self._in_use & self._tables.knows & [part in self.layout.shapes for part in range(len(self.layout.free))]

    @cached_property
    def _has_shapes(self) -> bool:
        return any(word.knows[part] for word in self.words for part in self.layout.shapes)

    @cached_property
    def _uncentred(self) -> _Centred:
        return self._with_means_off(0.0)

    @cached_property
    def _centred(self) -> _Centred:
        return self._with_means_off(self.layout.centring)

    def _with_means_off(self, share: float) -> _Centred:
        sizes = np.diff(self.starts)
        means = np.repeat(np.add.reduceat(self.states, self.starts[:-1]) / sizes[:, None], sizes, axis=0)
        attended = np.repeat(self._tables.attends[:, self.layout.part_of], sizes, axis=0)
        states = ((self.states - share * means) * attended).astype(np.float32)
        columns = np.flatnonzero(attended.any(axis=0))
        return _Centred(
            share, columns, np.ascontiguousarray(-2 * states.T[columns]), states**2 @ self.layout.membership
        )


@inner
def _unused_cost(misfit: float, residuals: Array, movement: Array, attends: Flags, free: Flags, least: float) -> float:
    """The cost of the parts that a gesture does not use. The better its own parts fit, the less a free limb counts."""
    attended = 1e-6
    for part in range(len(residuals)):
        attended += movement[part] * attends[part]
    cost = 0.0
    share = min(least + _FREE_RESIDUAL_GAIN * max(misfit, 1e-6) / attended, 1.0)
    for part in range(len(residuals)):
        if not attends[part]:
            cost += residuals[part] * (share if free[part] else 1.0)
    return cost


@kernel
def _nearest(query: _Query, book: _Tables, unfinished: bool, among: Integers) -> tuple[Integers, Integers, Array]:
    """Words, paths and `_totals`, best first."""
    samples = query.samples
    aligned = fill_table(query.gram, query.bias, book.starts, book.loops, unfinished)
    words = among if len(among) else _shortlist(aligned.costs, query, book)
    paths = np.empty((len(words), len(samples)), np.int64)
    warps = np.empty(len(words))
    for rank, word in enumerate(words):
        head = book.starts[word] + book.loops[word, 0]
        tail = book.starts[word] + book.loops[word, 1]
        warps[rank] = backtrack(aligned, query.gram, query.bias, word, head, tail, paths[rank])
    parts = np.zeros((len(words), 3, len(query.seen)))
    fill_residuals(samples, book.states, paths, book.part_of, 1 - (1 - book.centring) ** 2, parts)
    totals = _totals(parts, warps, words, query, book)
    order = _argsort_first(totals[0], len(words))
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
def _shortlist(costs: Array, query: _Query, book: _Tables) -> Integers:
    rough = costs.copy()
    for word in range(len(rough)):
        movement = query.movement
        surplus = 0.0
        for part in range(len(movement)):
            rough[word] += query.squares[part] * book.attends[word, part]
            surplus += movement[part] * (book.attends[word, part] - _IDLE_SHARE)
        rough[word] += _unused_cost(rough[word], movement, movement, book.attends[word], book.free, _FREE_SHARE)
        # A limb that hangs still is just like the start of each gesture that it might make.
        rough[word] += _IDLE_COST * (surplus < 0)
    return _argsort_first(rough, min(_SHORTLIST, len(rough)))


@inner
def _argsort_first(values: Array, count: int) -> Integers:
    """Where the smallest values are, in order. NumPy's sort takes seconds to compile."""
    residuals = values.copy()
    chosen = np.zeros(count, np.int64)
    for rank in range(count):
        for index in range(len(residuals)):
            if residuals[index] < residuals[chosen[rank]]:
                chosen[rank] = index
        residuals[chosen[rank]] = np.inf
    return chosen


@inner
def _totals(parts: Array, warps: Array, words: Integers, query: _Query, book: _Tables) -> Array:
    """Rows of costs, misfits, spreads, movements, shares in view, unused costs, offsets and zeros, as in `Match`."""
    seen = query.seen
    movement = query.movement
    totals = np.zeros((8, len(words)))
    for rank in range(len(words)):
        word = words[rank]
        residuals = parts[rank, 0]
        whole = 1e-9
        totals[1, rank] = warps[rank]
        for part in range(len(seen)):
            counts = seen[part] and not book.ignores[word, part]
            residuals[part] = (residuals[part] if book.knows[word, part] else movement[part]) * counts
            if book.attends[word, part]:
                whole += parts[rank, 1, part]
                totals[1, rank] += residuals[part]
                totals[2, rank] += parts[rank, 1, part] * seen[part]
                totals[3, rank] += movement[part]
                totals[6, rank] += parts[rank, 2, part] * seen[part]
        misfit = totals[1, rank]
        totals[0, rank] = misfit + _unused_cost(misfit, residuals, movement, book.attends[word], book.free, _FREE_SHARE)
        totals[4, rank] = totals[2, rank] / whole
        totals[5, rank] = _unused_cost(misfit, residuals, movement, book.attends[word], book.free, 0.0)
    return totals
