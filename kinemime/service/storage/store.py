"""The embedded store: a SQLite row for each record, and folders of files that never change.

A change writes a new folder, flushes it, and only then commits the row that holds it. So a crash at any moment leaves
the old record or the new, and at worst a folder that nothing holds, which the next start removes. A folder that is
marked as pending is spared: it is a take that is still being recorded.

An undoable deletion moves a record to the trash, where it keeps its files for a short time.
"""

import json
import os
import re
import secrets
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from kinemime.common.errors import InputError
from kinemime.service.client_errors import NotFoundError
from kinemime.service.limits import LIMITS
from kinemime.service.storage.disk_reserve import RESERVE_BYTES, DiskReserve

VERSION = 1
TRASH = "deleted item"  # the kind of a record in the trash
PENDING = "pending.order"  # the mark; no upload keeps a file with this ending
# `things` has the records, and `holds` the folders that each one refers to.
_SCHEMA = f"""
BEGIN;
CREATE TABLE things (kind TEXT, id TEXT PRIMARY KEY, name TEXT, facts TEXT, files TEXT, created TEXT);
CREATE INDEX things_by_kind ON things (kind, created);
CREATE TABLE holds (thing TEXT, folder TEXT, PRIMARY KEY (thing, folder));
CREATE INDEX holds_by_folder ON holds (folder);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_FOLDER_NAME = re.compile("[0-9a-f]{32}")
_LOG_PAGES = 100  # then the log is moved into the database, which the reserve has ample room for


@dataclass(frozen=True)
class StoredRecord:
    kind: str
    name: str
    metadata: dict[str, Any]
    files: dict[str, Path]  # by role; the folder of each lasts as long as any record names it
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="microseconds"))

    @property
    def summary(self) -> dict[str, Any]:
        return {**self.metadata, "id": self.id, "name": self.name, "created": self.created}


class Store:
    """Any thread may use it. Hold `lock` to read a record and put it back with nobody in between."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder = folder.resolve()
        self.lock = threading.RLock()
        self._files_folder = self.folder / "things"
        self._open(self.folder / "store.sqlite")
        self._files_folder.mkdir(0o700, exist_ok=True)
        self._release(filter(_FOLDER_NAME.fullmatch, (path.name for path in self._files_folder.iterdir())))
        self._reserve = DiskReserve(self.folder / "reserve")
        self._reserve.fill()
        self.versions = dict[str, str]()  # by kind; each is new whenever a record of its kind has changed
        self._expiries = dict[str, threading.Timer]()
        self.delete_all(TRASH)

    def _open(self, path: Path) -> None:
        try:
            self._database = sqlite3.connect(path, timeout=2, check_same_thread=False)
            self._database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                f"PRAGMA wal_autocheckpoint = {_LOG_PAGES}; BEGIN EXCLUSIVE; COMMIT;"
            )
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(
                    f"{path.parent}: Another service uses it. Stop that, or give another `data=`."
                ) from None
            raise InputError(f"{path}: It cannot be opened ({error}). Restore it, or give another `data=`.") from None
        if version > VERSION:
            raise InputError(f"{path}: It has version {version}, and this kinemime reads up to {VERSION}. Upgrade.")
        if not version:
            if any(self._files_folder.glob("*")):
                raise InputError(f"{path}: It is lost, but its files are there. Restore it, or give another `data=`.")
            self._database.executescript(_SCHEMA)

    def close(self) -> None:
        with self.lock:
            while self._expiries:
                self._expiries.popitem()[1].cancel()
            self._database.close()

    def get(self, kind: str, id: str) -> StoredRecord:
        if not (found := self._select("kind = ? AND id = ?", kind, id) if id.isprintable() else None):
            raise NotFoundError(f"There is no {kind} {id[:40]!r}. It may have been deleted.")
        return found[0]

    def all(self, kind: str, limit: int = -1, offset: int = 0) -> list[StoredRecord]:
        """The newest first."""
        return self._select("kind = ? ORDER BY created DESC LIMIT ? OFFSET ?", kind, limit, offset)

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A new folder, which outlasts the block only if a record with a file in it has been put."""
        folder = new_folder(self.folder)
        try:
            yield folder
        finally:
            self._release([folder.name])

    def pending_folders(self) -> list[Path]:
        return [mark.parent for mark in self._files_folder.glob(f"*/{PENDING}")]

    def put(self, *records: StoredRecord) -> None:
        """Adds or replaces them, all or none."""
        folders = {
            path.relative_to(self._files_folder).parts[0] for record in records for path in record.files.values()
        }
        for folder in filter(self._is_unreferenced, folders):
            _flush(self._files_folder / folder)
        with self.lock:
            before = [folder for record in records for folder in self._folders_of(record.id)]
            self._commit(lambda: self._write(records), frees_room=False)
            self._release(before)
            self.versions |= {record.kind: secrets.token_hex(4) for record in records}

    def delete(self, kind: str, id: str, undoable: bool = False) -> None:
        """This works on a full disk too."""
        with self.lock:
            record = self.get(kind, id)
            if undoable:
                trashed = replace(record, kind=TRASH, metadata={"kind": kind, "metadata": record.metadata})
                self._commit(lambda: self._write([trashed]), frees_room=True)
                self._schedule_expiry(id)
            else:
                before = self._folders_of(id)
                self._commit(lambda: self._erase(id), frees_room=True)
                self._release(before)
                self._reserve.fill()
            self.versions[kind] = secrets.token_hex(4)

    def delete_all(self, kind: str) -> None:
        for record in self.all(kind):
            self.delete(kind, record.id)

    def restore(self, id: str) -> None:
        """Takes a record back out of the trash."""
        with self.lock:
            trashed = self.get(TRASH, id)
            self.put(replace(trashed, **trashed.metadata))
            self._expiries.pop(id).cancel()

    def _schedule_expiry(self, id: str) -> None:
        def expire() -> None:
            with self.lock, suppress(NotFoundError):
                if self._expiries.get(id) is timer:
                    del self._expiries[id]
                    self.delete(TRASH, id)

        timer = self._expiries[id] = threading.Timer(LIMITS.undo_seconds, expire)
        timer.daemon = True
        timer.start()

    def _commit(self, change: Callable[[], None], *, frees_room: bool) -> None:
        """On a full disk it draws on the reserve, of which the last half is only for deleting."""
        try:
            with self._database:
                change()
            return
        except sqlite3.OperationalError:  # SQLite reports a full quota as any other failure to write
            if not frees_room and self._reserve.size < RESERVE_BYTES / 2:
                raise
        self._reserve.free()
        try:
            with suppress(sqlite3.OperationalError):
                self._database.execute("PRAGMA wal_checkpoint")  # after which the log reuses its own room
            with self._database:
                change()
        finally:
            self._reserve.fill()

    def _erase(self, id: str) -> None:
        self._database.execute("DELETE FROM things WHERE id = ?", (id,))
        self._database.execute("DELETE FROM holds WHERE thing = ?", (id,))

    def _write(self, records: Iterable[StoredRecord]) -> None:
        for record in records:
            files = {role: path.relative_to(self._files_folder) for role, path in record.files.items()}
            folders = {path.parts[0] for path in files.values()}
            names = json.dumps({role: path.as_posix() for role, path in files.items()})
            row = record.kind, record.id, record.name, json.dumps(record.metadata), names, record.created
            self._database.execute("REPLACE INTO things VALUES (?, ?, ?, ?, ?, ?)", row)
            self._database.execute("DELETE FROM holds WHERE thing = ?", (record.id,))
            self._database.executemany("INSERT INTO holds VALUES (?, ?)", [(record.id, folder) for folder in folders])

    def _select(self, condition: str, *values: object) -> list[StoredRecord]:
        with self.lock:
            rows = self._database.execute(f"SELECT * FROM things WHERE {condition}", values).fetchall()
        return [
            StoredRecord(
                kind,
                name,
                json.loads(metadata),
                {k: self._files_folder / v for k, v in json.loads(files).items()},
                id,
                created,
            )
            for kind, id, name, metadata, files, created in rows
        ]

    def _folders_of(self, id: str) -> list[str]:
        return [folder for (folder,) in self._database.execute("SELECT folder FROM holds WHERE thing = ?", (id,))]

    def _is_unreferenced(self, folder: str) -> bool:
        with self.lock:
            return not self._database.execute("SELECT 1 FROM holds WHERE folder = ?", (folder,)).fetchone()

    def _release(self, folders: Iterable[str]) -> None:
        for folder in list(filter(self._is_unreferenced, folders)):
            if not (self._files_folder / folder / PENDING).exists():
                shutil.rmtree(self._files_folder / folder, ignore_errors=True)


def new_folder(data_folder: Path) -> Path:
    """Any process may make one. The next start removes it, unless a record holds it by then or it is pending."""
    folder = data_folder / "things" / secrets.token_hex(16)
    folder.mkdir()
    return folder


def _flush(folder: Path) -> None:
    """To the disk, so that a power cut cannot leave a row without its files. Windows cannot flush a folder."""
    for path in (*folder.rglob("*"), folder, folder.parent):
        if os.name == "posix" or path.is_file():
            handle = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
            try:
                os.fsync(handle)
            finally:
                os.close(handle)
