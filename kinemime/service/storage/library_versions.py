"""The service's libraries. Each edit makes a new version; undo and redo move between them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from kinemime.common.worker_pool import WorkerPool
from kinemime.primitives.learned.library import STARTER, Library
from kinemime.primitives.learned.primitive_summary import describe
from kinemime.service.client_errors import ConflictError, NotFoundError
from kinemime.service.limits import LIMITS
from kinemime.service.request_models import DEFAULT_LIBRARY
from kinemime.service.storage.store import Store, StoredRecord

Edit = Callable[..., Library]  # takes the library first, and runs in a worker


class Version(NamedTuple):
    path: Path
    gestures: list[dict[str, Any]]
    counter_examples: int


class History(NamedTuple):
    """A library's versions. Its record's files go by age: "0" is the current one, and "-1" the last that was undone."""

    kept: list[Version]  # the current one first
    undone: list[Version]  # the next to redo first

    @classmethod
    def of(cls, library: StoredRecord) -> "History":
        counts = library.metadata.get("counter_examples", {})

        def versions(key: str, ages: Iterator[int]) -> list[Version]:
            aged = zip(map(str, ages), library.metadata.get(key, ()), strict=False)
            return [Version(library.files[age], gestures, counts.get(age, 0)) for age, gestures in aged]

        return cls(versions("versions", count()), versions("undone", count(-1, -1)))

    def stored_in(self, library: StoredRecord) -> StoredRecord:
        by_age = dict(enumerate([*reversed(self.undone), *self.kept], -len(self.undone)))
        metadata = {
            "versions": [version.gestures for version in self.kept],
            "undone": [version.gestures for version in self.undone],
            "counter_examples": {str(age): version.counter_examples for age, version in by_age.items()},
        }
        return replace(library, files={str(age): version.path for age, version in by_age.items()}, metadata=metadata)

    @property
    def to_undo(self) -> str | None:
        """The edit that undo would take back, in words."""
        return _edit_between(self.kept[1], self.kept[0]) if self.kept[1:] else None

    @property
    def to_redo(self) -> str | None:
        return _edit_between(self.kept[0], self.undone[0]) if self.undone else None


class Libraries:
    def __init__(self, store: Store, workers: WorkerPool) -> None:
        self._store = store
        self._workers = workers
        self._editing = threading.Lock()
        self.on_change: Callable[[str, Path], None] = lambda id, path: None
        with suppress(NotFoundError):
            self.get(DEFAULT_LIBRARY)
            return
        with store.draft() as folder:
            path = folder / "library.kmlib"
            Library().save(path)
            store.put(StoredRecord("library", "My gestures", {"versions": [[]]}, {"0": path}, DEFAULT_LIBRARY))

    @cached_property
    def _starter(self) -> StoredRecord:
        history = History([_version(Library.load(STARTER), STARTER)], [])
        return history.stored_in(StoredRecord("library", "Starter", {}, {}, "starter"))

    def get(self, id: str) -> StoredRecord:
        return self._starter if id == "starter" else self._store.get("library", id)

    def all(self) -> list[StoredRecord]:
        return [*self._store.all("library"), self._starter]

    def path(self, id: str) -> Path:
        return STARTER if id == "starter" else self.get(id).files["0"]

    def editable(self, id: str) -> StoredRecord:
        if id == "starter":
            raise ConflictError(
                f"The starter library is built in. Use the library {DEFAULT_LIBRARY!r}, or make a copy of it."
            )
        return self.get(id)

    def create(self, name: str, source: Path | None) -> StoredRecord:
        with self._store.draft() as folder:
            first = self._workers.call(_edited, source, folder / "library.kmlib", None)
            library = History([first], []).stored_in(StoredRecord("library", name, {}, {}))
            self._store.put(library)
        return library

    def rename(self, id: str, name: str) -> StoredRecord:
        with self._editing:
            library = replace(self.editable(id), name=name)
            self._store.put(library)
        return library

    def delete(self, id: str, undoable: bool = False) -> None:
        if id == DEFAULT_LIBRARY:
            raise ConflictError("This library is where gestures are taught by default. Remove its gestures instead.")
        with self._editing:
            self._store.delete("library", self.editable(id).id, undoable)

    def edit(self, id: str, edit: Edit, *arguments: object) -> StoredRecord:
        with self.editing(id, edit, *arguments) as library:
            self._store.put(library)
        return library

    @contextmanager
    def editing(self, id: str, edit: Edit, *arguments: object) -> Iterator[StoredRecord]:
        """The edited library, for the caller to put in the store together with something else."""
        with self._editing, self._store.draft() as folder:
            old = self.editable(id)
            new = self._workers.call(_edited, old.files["0"], folder / "library.kmlib", edit, *arguments)
            yield History([new, *History.of(old).kept[: LIMITS.undo_steps]], []).stored_in(old)
            self.on_change(id, self.path(id))

    def undo(self, id: str, expected: str | None = None) -> StoredRecord:
        """With `expected`, it is refused unless that is the `History.to_undo`."""
        with self._editing:
            library = self.editable(id)
            kept, undone = history = History.of(library)
            _check_step("undo", history.to_undo, expected)
            return self._put(History(kept[1:], [kept[0], *undone]).stored_in(library))

    def redo(self, id: str, expected: str | None = None) -> StoredRecord:
        with self._editing:
            library = self.editable(id)
            kept, undone = history = History.of(library)
            _check_step("redo", history.to_redo, expected)
            return self._put(History([undone[0], *kept], undone[1:]).stored_in(library))

    def _put(self, library: StoredRecord) -> StoredRecord:
        self._store.put(library)
        self.on_change(library.id, library.files["0"])
        return library


def merged_with(library: Library, other: Path) -> Library:
    return library.merged(Library.load(other))


def _check_step(verb: str, edit: str | None, expected: str | None) -> None:
    if edit is None:
        raise ConflictError(f"There is nothing to {verb}.")
    if expected not in (None, edit):
        raise ConflictError(f"The library was changed elsewhere, so nothing was done. The next to {verb} is {edit}.")


def _edit_between(before: Version, after: Version) -> str:
    old, new = ({gesture["name"]: gesture["examples"] for gesture in each.gestures} for each in (before, after))
    removed = [name for name in old if name not in new]
    taught = [name for name in new if new[name] != old.get(name)]
    if removed and taught:
        return f"renaming {_listed(removed)} to {_listed(taught)}"
    if removed:
        return f"removing {_listed(removed)}"
    if taught:
        return f"{'refining' if old.keys() == new.keys() else 'teaching'} {_listed(taught)}"
    return "a counter-example" if after.counter_examples > before.counter_examples else "an edit"


def _listed(names: list[str]) -> str:
    return f"“{names[0]}”" + (f" and {len(names) - 1} more" if names[1:] else "")


def _edited(source: Path | None, path: Path, edit: Edit | None, *arguments: object) -> Version:
    library = Library.load(source) if source else Library()
    library = edit(library, *arguments) if edit else library
    library.save(path)
    return _version(library, path)


def _version(library: Library, path: Path) -> Version:
    return Version(path, [describe(gesture) for gesture in library.gestures], len(library.counter_examples))
