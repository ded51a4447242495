"""The latched stops: which robots are stopped, and why. They outlast every stream, every socket and the server."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.service.client_errors import NotFoundError
from kinemime.service.logs import LOG
from kinemime.service.storage.store import Store, StoredRecord

SERVER_ROBOT = "the server's robot"  # the other latches go by their clients' names, which have no spaces

_KIND = "latches"
_ID = "latches"
_SWITCH = "stop-switch"
_MOST_CLIENTS = 1000  # beyond that, the one that stopped longest ago is forgotten


class Latches:
    """Any thread may `save`; one thread does the rest."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._reasons: dict[str, str] = {}
        with suppress(NotFoundError):
            self._reasons = store.get(_KIND, _ID).metadata
        self._saved = self._reasons

    def reason(self, name: str) -> str | None:
        """None unless it is stopped."""
        return self._reasons.get(name)

    def set(self, names: Iterable[str], reason: str) -> None:
        """The first reason stands."""
        self._reasons = self._reasons | {name: reason for name in names if name not in self._reasons}
        self.clear([name for name in self._reasons if name != SERVER_ROBOT][:-_MOST_CLIENTS])

    def clear(self, names: list[str]) -> None:
        self._reasons = {name: reason for name, reason in self._reasons.items() if name not in names}

    @property
    def is_saved(self) -> bool:
        return self._reasons == self._saved

    def save(self) -> bool:
        """Whether it could. A disk that fails does not undo a stop."""
        try:
            with self._store.lock:
                reasons = self._reasons
                self._store.put(StoredRecord(_KIND, "Stopped robots", reasons, {}, _ID))
                self._saved = reasons
        except sqlite3.Error:
            LOG.exception("the stop could not be stored")
            return False
        return True

    def stored_switch(self) -> StopSwitch | None:
        """Of the last control process. After a killed server, that one may still be easing the robot out."""
        with suppress(NotFoundError):
            metadata = self._store.get(_KIND, _SWITCH).metadata
            return StopSwitch(Path(metadata["folder"]), metadata["pid"])
        return None

    def store_switch(self, switch: StopSwitch) -> None:
        try:
            self._store.put(
                StoredRecord(_KIND, "Stop switch", {"folder": str(switch.folder), "pid": switch.pid}, {}, _SWITCH)
            )
        except sqlite3.Error:
            LOG.exception("the stop switch could not be stored")
