"""Learned primitives, with the codebook that tells them apart."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from kinemime.common.digests import file_digest
from kinemime.common.errors import InputError, UnknownNameError
from kinemime.common.geometry import Array
from kinemime.common.locks import locked
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.channels import CHANNELS
from kinemime.motion.features import Features
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.learned_codebook import BODY, Codebook
from kinemime.primitives.codebook.lvq import Stages, active_parts, train
from kinemime.primitives.codebook.ordinary_movement import ordinary_codewords
from kinemime.primitives.codebook.windows import Floats, Window
from kinemime.primitives.learned.gesture import Gesture, align_examples, generalized
from kinemime.primitives.learned.performing import performed
from kinemime.primitives.learned.seeds import seed_codeword

MOST_EXAMPLES = 64  # kept for each gesture
MOST_GESTURES = 1000
MOST_COUNTER_EXAMPLES = 200
LONGEST_NAME = 200
STARTER = Path(__file__).with_name("starter.kmlib")
_MOST_TRAININGS = 3
_SUPERSEDED_WITHIN = 3.0  # times a new gesture's expected distance
_SPREAD_EXAMPLES = 12  # are enough to measure a gesture's spread

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class Library:
    """A library never changes: each method that would change it returns a new one."""

    gestures: tuple[Gesture, ...] = ()  # in the order of their names
    metric: Floats = field(default_factory=lambda: np.eye(len(BODY.part_of), dtype=np.float32))
    counter_examples: tuple[Features, ...] = ()  # movements that are none of its gestures

    @classmethod
    def load(cls, path: "str | Path | Library") -> "Library":
        """A `.kmlib` file, or "starter" for the built-in library. A `Library` is returned as it is."""
        if isinstance(path, Library):
            return path
        from kinemime.primitives.learned.library_file import read_library

        return cls(*read_library(STARTER if str(path) == "starter" else Path(path)))

    def save(self, path: str | Path) -> None:
        """A library that is there is kept as NAME.kmlib.old, unless this one holds all its gestures and examples."""
        self._write(Path(path), lambda earlier: not self._holds_all_of(earlier))

    @classmethod
    def update(cls, path: str | Path, change: Callable[["Library"], "Library"]) -> "Library":
        """Loads, changes and saves a file, which may be new. Updates take turns, so that none undoes another."""
        from kinemime.primitives.learned.library_file import check_ending

        path = Path(path)
        check_ending(path)
        with library_lock(path):
            loaded = file_digest(path) if path.exists() else None
            before = cls.load(path) if loaded else cls()
            after = change(before)
            has_lost = len(after) < len(before) or len(after.counter_examples) < len(before.counter_examples)
            # A plain `save` does not wait for its turn.
            after._write(path, lambda earlier: has_lost or file_digest(earlier) != loaded)
        return after

    def _write(self, path: Path, keeps_earlier: Callable[[Path], bool]) -> None:
        from kinemime.primitives.learned.library_file import write_library

        file = path.resolve() if path.is_symlink() else path
        try:
            write_library(file, self.gestures, self.metric, self.counter_examples, keeps_earlier)
        except OSError as error:  # that of a full disk names no file
            raise OSError(error.errno, error.strerror, str(path)) from None

    def _holds_all_of(self, path: Path) -> bool:
        try:
            return Library.load(path)._stored_examples() <= self._stored_examples()
        except InputError:  # it may be from a newer kinemime
            return False

    def _stored_examples(self) -> set[tuple[str, bytes]]:
        named = [(gesture.name, example) for gesture in self.gestures for example in gesture.examples]
        named += [("", example) for example in self.counter_examples]
        return {(name, _stored_bytes(example)) for name, example in named}

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(gesture.name for gesture in self.gestures)

    def __repr__(self) -> str:
        return f"<Library of {', '.join(self.names) or 'nothing'}>"

    def __len__(self) -> int:
        return len(self.gestures)

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Gesture:
        if name not in self.names:
            raise UnknownNameError("primitive", name, self.names)
        return self.gestures[self.names.index(name)]

    @cached_property
    def codebook(self) -> Codebook:
        if not self.gestures:
            raise InputError("The library has no primitives. Learn some into it first.")
        return Codebook(tuple(gesture.codeword for gesture in self.gestures), self.metric, BODY)

    @cached_property
    def ordinary_movement(self) -> Codebook:
        return Codebook(ordinary_codewords(), self.metric, BODY)

    @cached_property
    def counter_codebook(self) -> Codebook:
        """A codeword for each counter-example."""
        words = tuple(seed_codeword([example], [Window.of(example)]) for example in self.counter_examples)
        return Codebook(tuple(replace(w, attends=active_parts(w.states, w, BODY)) for w in words), self.metric, BODY)

    def gesture_like(self, example: Features, within: float = 1.0) -> str | None:
        """The nearest gesture's name, if the example is within so many times the distance expected of its showings."""
        window = Window.of(example)
        match = self.codebook.match(window)
        index = int(match.words[0])
        is_near = self.codebook.distances(match, window.seen)[0] <= within * self.expected_distance(index)
        return self.names[index] if is_near else None

    def expected_distance(self, index: int) -> float:
        """How far from the gesture at this index another showing of it is expected to be."""
        if index not in self._expected_distances:
            examples = thinned(list(self.gestures[index].examples), _SPREAD_EXAMPLES)
            self._expected_distances[index] = self.codebook.expected_distance(index, list(map(Window.of, examples)))
        return self._expected_distances[index]

    @cached_property
    def _expected_distances(self) -> dict[int, float]:
        return {}

    def with_examples(
        self,
        examples: Mapping[str, Sequence[Features]],
        progress: Progress = no_progress,
        *,
        variant_of: Mapping[str, str] | None = None,
    ) -> "Library":
        """Refines the named gestures, or adds them. The others play as before. Examples come from `as_example`.

        A key of `variant_of` is another way of making its value, and is recognized under that name.
        """
        gestures = {gesture.name: gesture for gesture in self.gestures}
        for done, (name, new) in enumerate(examples.items()):
            progress("Generalizing", done, len(examples))
            gestures[check_name(name)] = _refined(name, gestures.get(name), new)
        for name, label in (variant_of or {}).items():
            gestures[name] = replace(gestures[name], variant_of=label)
        library = _retrained(list(gestures.values()), progress)
        return library._with_counter_examples_of(self)

    def with_counter_examples(self, examples: Sequence[Features]) -> "Library":
        """Movement that is more like one of these than like a gesture gets no name. They come from `as_example`."""
        distinct = {_stored_bytes(example): example for example in (*self.counter_examples, *examples)}
        return replace(self, counter_examples=tuple(thinned(list(distinct.values()), MOST_COUNTER_EXAMPLES)))

    def without_counter_examples(self) -> "Library":
        return replace(self, counter_examples=())

    def renamed(self, old: str, new: str) -> "Library":
        gesture = self[old]
        if check_name(new) in self and new != old:
            raise InputError(f"There is already a primitive {new!r}. Choose another name, or remove that one first.")

        def swap(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(new if name == old else name for name in names)

        gestures = [replace(each, name=new) if each is gesture else each for each in self.gestures]
        gestures = [replace(each, sequence=swap(each.sequence), layers=swap(each.layers)) for each in gestures]
        gestures = [replace(each, variant_of=new) if each.variant_of == old else each for each in gestures]
        return replace(self, gestures=tuple(sorted(gestures, key=lambda each: each.name)))

    def without(self, *names: str) -> "Library":
        """A gesture's variants go with it."""
        gone = [self[name] for name in names]
        library = _retrained([each for each in self.gestures if each not in gone and each.variant_of not in names])
        return library.with_counter_examples(self.counter_examples)

    def merged(self, *others: "Library") -> "Library":
        """All the libraries' gestures. Those of one name become one, learned from the examples of all."""
        gestures = {gesture.name: gesture for gesture in self.gestures}
        for gesture in (gesture for other in others for gesture in other.gestures):
            own = gestures.get(gesture.name)
            gestures[gesture.name] = _refined(own.name, own, gesture.examples) if own else gesture
        return _retrained(list(gestures.values()))._with_counter_examples_of(self, *others)

    def _with_counter_examples_of(self, *sources: "Library") -> "Library":
        """A counter-example is dropped if it shows a gesture that its own library did not have."""
        kept = [
            example
            for source in sources
            for example in source.counter_examples
            if not self.gestures or self.gesture_like(example, _SUPERSEDED_WITHIN) in (None, *source.names)
        ]
        return self.with_counter_examples(kept)

    @property
    def basis(self) -> Array:
        """(components, channels): the principal axes of the examples' feature channels, the largest first."""
        return self._principal_axes[0]

    @property
    def explained_variance(self) -> Array:
        """(components,): each axis's share of the variance."""
        return self._principal_axes[1]

    @property
    def means(self) -> Array:
        """(gestures, 50, channels): each mean movement over its phase; NaN in channels that it leaves free."""
        return np.array([_over_phase(gesture.primitive.mean) for gesture in self.gestures])

    @property
    def variances(self) -> Array:
        """(gestures, 50, channels): the variance of the examples about those means."""
        variances = np.array([_over_phase((each.primitive.modes**2).sum(axis=0)) for each in self.gestures])
        return np.where(np.isnan(self.means), np.nan, variances)

    @property
    def assignments(self) -> Integers:
        """(examples,): the gesture that each kept example is now matched to, in the order of the gestures."""
        examples = [example for gesture in self.gestures for example in gesture.examples]
        return np.array([self.codebook.match(Window.of(example)).words[0] for example in examples], np.int64)

    @cached_property
    def _principal_axes(self) -> tuple[Array, Array]:
        frames = np.concatenate([example.values for gesture in self.gestures for example in gesture.examples])
        seen = np.isfinite(frames)
        moves = np.where(seen, frames - np.nansum(frames, axis=0) / np.maximum(seen.sum(axis=0), 1), 0.0)
        moves[:, ["contacts" in channel for channel in CHANNELS]] = 0.0
        variances, axes = np.linalg.eigh(moves.T @ moves)
        order = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1]
        return axes.T[order], variances[order] / variances.sum()


def library_lock(path: Path) -> AbstractContextManager[None]:
    file = path.resolve()
    return locked(file.with_name(f".{file.name}.lock"), path)


def check_name(name: str) -> str:
    if not name.strip() or len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(f"{name[:40]!r} cannot name a primitive. Use 1 to {LONGEST_NAME} printable characters.")
    return name


def _stored_bytes(example: Features) -> bytes:
    return np.nan_to_num(example.values.astype(np.float16)).tobytes()


def _over_phase(rows: Array) -> Array:
    return np.column_stack([np.interp(np.linspace(0, 1, 50), np.linspace(0, 1, len(rows)), row) for row in rows.T])


def _refined(name: str, old: Gesture | None, new: Sequence[Features]) -> Gesture:
    examples = list(old.examples) if old else []
    known = {example.values.tobytes() for example in examples}
    fresh = [example for example in new if example.values.tobytes() not in known]
    if old and not fresh:
        return old
    # Past the limit, old and new are thinned evenly, and the new keep at least half the places if they can fill them.
    fresh_kept = thinned(fresh, max(MOST_EXAMPLES // 2, MOST_EXAMPLES - len(examples)))
    examples = thinned(examples, MOST_EXAMPLES - len(fresh_kept)) + fresh_kept
    windows = [Window.of(example) for example in examples]
    alone = train([seed_codeword(examples, windows)], [windows], BODY, Stages(metric=False))
    gesture = replace(generalized(name, examples, windows, alone), shown=len(fresh) + (old.shown if old else 0))
    return replace(gesture, sequence=old.sequence, layers=old.layers, variant_of=old.variant_of) if old else gesture


def thinned(examples: list[Item], most: int) -> list[Item]:
    """At most so many of them, evenly spread."""
    return [
        examples[index] for index in np.linspace(0, len(examples) - 1, min(most, len(examples))).round().astype(int)
    ]


def _retrained(gestures: list[Gesture], progress: Progress = no_progress) -> Library:
    if not gestures:
        return Library()
    if len(gestures) > MOST_GESTURES:
        raise InputError(f"A library holds up to {MOST_GESTURES} primitives. Learn them into several.")
    progress("Training the codebook", 0, None)
    gestures = sorted(gestures, key=lambda gesture: gesture.name)
    windows = [[Window.of(example) for example in gesture.examples] for gesture in gestures]
    codebook = _self_consistent_codebook(gestures, windows)
    for index, word in enumerate(codebook.words):
        _, phases = align_examples(gestures[index].examples, windows[index], replace(codebook, words=(word,)))
        gestures[index] = replace(gestures[index], codeword=word, phases=phases)
    progress("Training the codebook", 1, 1)
    return Library(tuple(gestures), codebook.metric)


def _self_consistent_codebook(gestures: Sequence[Gesture], windows: Sequence[list[Window]]) -> Codebook:
    """A codebook that recognizes each gesture as it is played.

    The mean of very unlike examples may match another gesture. It is then added to its own examples, with more weight
    on each training.
    """
    played = [Window.of(performed(gesture)) for gesture in gestures]
    labels = [gesture.label for gesture in gestures]
    examples = list(windows)
    for _ in range(_MOST_TRAININGS):
        codebook = train([gesture.codeword for gesture in gestures], examples, BODY, labels=labels)
        found = [labels[codebook.match(window).words[0]] for window in played]
        mistaken = [index for index, label in enumerate(labels) if found[index] != label]
        if not mistaken:
            break
        for index in mistaken:
            examples[index] = examples[index] + [played[index]] * (1 + len(examples[index]) // 4)
    return codebook
