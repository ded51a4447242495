"""The service's libraries. Each edit makes a new version, and undo goes back to the one before."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kinemime.common.worker_pool import WorkerPool
from kinemime.primitives.learned.library import STARTER, Library
from kinemime.primitives.learned.primitive_summary import describe
from kinemime.service.client_errors import ConflictError, NotFoundError
from kinemime.service.limits import LIMITS
from kinemime.service.request_models import DEFAULT_LIBRARY
from kinemime.service.storage.store import Store, StoredRecord

Edit = Callable[..., Library]  # takes the library first, and runs in a worker


class Libraries:
    """A library's files are its versions, from "0", the newest. Its metadata lists each version's gestures."""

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
        return StoredRecord(
            "library", "Starter", {"versions": [_gestures(Library.load(STARTER))]}, {"0": STARTER}, "starter"
        )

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
            path = folder / "library.kmlib"
            gestures = self._workers.call(_edited, source, path, None)
            library = StoredRecord("library", name, {"versions": [gestures]}, {"0": path})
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
            path = folder / "library.kmlib"
            gestures = self._workers.call(_edited, old.files["0"], path, edit, *arguments)
            yield _with_versions(old, [(path, gestures), *_versions(old)[: LIMITS.undo_steps]])
            self.on_change(id, self.path(id))

    def undo(self, id: str) -> StoredRecord:
        with self._editing:
            old = self.editable(id)
            if len(old.files) < 2:
                raise ConflictError("There is nothing to undo.")
            library = _with_versions(old, _versions(old)[1:])
            self._store.put(library)
            self.on_change(id, library.files["0"])
        return library


def merged_with(library: Library, other: Path) -> Library:
    return library.merged(Library.load(other))


def _versions(library: StoredRecord) -> list[tuple[Path, Any]]:
    return list(zip(library.files.values(), library.metadata["versions"], strict=True))


def _with_versions(library: StoredRecord, versions: list[tuple[Path, Any]]) -> StoredRecord:
    files = {str(age): path for age, (path, _) in enumerate(versions)}
    return replace(library, files=files, metadata={"versions": [gestures for _, gestures in versions]})


def _edited(source: Path | None, path: Path, edit: Edit | None, *arguments: object) -> list[dict[str, Any]]:
    library = Library.load(source) if source else Library()
    library = edit(library, *arguments) if edit else library
    library.save(path)
    return _gestures(library)


def _gestures(library: Library) -> list[dict[str, Any]]:
    return [describe(gesture) for gesture in library.gestures]
