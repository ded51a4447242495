"""A stream as the server sees it. One frame is with the worker and one waits; a newer frame takes that one's place."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service import metrics
from kinemime.service.jobs.orders import Convert
from kinemime.service.jobs.queue import JobQueue
from kinemime.service.logs import log
from kinemime.service.messages import Facts
from kinemime.service.refusals import error_message
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.libraries import merged_with
from kinemime.service.storage.uploads import upload_of
from kinemime.service.streams.link import Link
from kinemime.service.streams.opening import Opening

_STAGES = {stage: metrics.STAGE_SECONDS.labels(stage) for stage in ("decode", "track", "imitate", "encode", "total")}


class Listener(Protocol):
    def say(self, message: Facts | bytes) -> None: ...
    def show(self, status: str | bytes) -> None: ...


class Pool(Protocol):
    catalog: Catalog
    jobs: JobQueue
    streams: dict[int, "Stream"]

    def run_errand(self, errand: Coroutine[Any, Any, None]) -> None: ...


class Stream:
    """The `on_` methods take what its worker says."""

    def __init__(self, number: int, opening: Opening, link: Link, listener: Listener, pool: Pool) -> None:
        self.number, self.opening, self.link, self._listener, self._pool = number, opening, link, listener, pool
        self.library, self._source = opening.asked.library, opening.asked.source
        self.safety: SafetyStatus | None = None
        self.is_opened = self.is_closing = False
        self.closed = asyncio.Event()
        self._waiting: tuple[Any, float | None, float] | None = None
        self._is_busy, self._dropped = True, 0
        self._count_frame = metrics.FRAMES.labels(self._source).inc
        metrics.STREAMS.labels(self._source).inc()
        log("stream opening", stream=number, source=self._source, robot=opening.robot_id, control=opening.asked.control)
        self.tell("open", opening)

    def tell(self, word: str, *arguments: Any) -> None:
        if not self.is_closing:
            self.link.send(self.number, word, *arguments)

    def halt(self, reason: str = STOPPED_BY_USER) -> None:
        """Even while it is closing, when a robot still moves."""
        self.link.send(self.number, "halt", reason)

    def feed(self, content: bytes | str, seconds: float | None) -> None:
        """A picture, or a pose's message."""
        if self._waiting:
            self._dropped += 1
            metrics.DROPPED.labels(self._source).inc()
        self._waiting = content, seconds, time.monotonic()
        if not self._is_busy:
            self._pass_on()

    def close(self) -> None:
        self.tell("close")
        self.is_closing = True

    def _pass_on(self) -> None:
        waiting, self._waiting = self._waiting, None
        self._is_busy = waiting is not None
        if waiting:
            self.tell("feed", *waiting, self._dropped)

    def on_opened(self, message: Facts | bytes) -> None:
        self.is_opened = True
        self.on_say(message)
        self._pass_on()

    def on_say(self, message: Facts | bytes) -> None:
        if not self.is_closing:
            self._listener.say(message)

    def on_frame(self, status: str | bytes | None, seconds: dict[str, float]) -> None:
        """Without `seconds`, the frame could not be used."""
        self._pass_on()
        if status and not self.is_closing:
            self._listener.show(status)
        if seconds:
            self._count_frame()
        for stage, spent in seconds.items():
            _STAGES[stage].observe(spent)

    def on_safety(self, safety: SafetyStatus) -> None:
        if not self.safety or safety.mode != self.safety.mode:
            log("robot's state", stream=self.number, mode=safety.mode, reason=safety.reason)
        self.safety = safety
        self.on_say({"type": "safety", **vars(safety)})

    def on_learned(self, name: str, library_id: str, content: bytes) -> None:
        def keep() -> Facts:
            with self._pool.catalog.store.draft() as folder:
                (path := folder / "lesson.kmlib").write_bytes(content)
                self.library = library_id
                self._pool.catalog.libraries.edit(library_id, merged_with, path)
            return {"type": "learned", "name": name, "library": library_id}

        self._pool.run_errand(self._store(keep))

    def on_recorded(self, table: bytes) -> None:
        def keep() -> Facts:
            with self._pool.catalog.store.draft() as folder:
                (path := folder / time.strftime("take %Y-%m-%d %H.%M.%S.pose.csv")).write_bytes(table)
                self._pool.catalog.store.put(upload := upload_of({path.name: path}))
            asked = self.opening.asked
            order = Convert(upload=upload.id, robot=asked.robot, mirror=asked.mirror, formats=[".pose.csv"])
            return {"type": "recorded", "upload": upload.id, "job": self._pool.jobs.submit(order).id}

        self._pool.run_errand(self._store(keep))

    def on_closed(self, reason: str | None) -> None:
        if reason:
            self.on_say({"type": "ended", "reason": reason})
        self.is_closing = True
        self.closed.set()
        del self._pool.streams[self.number]
        metrics.STREAMS.labels(self._source).dec()
        log("stream closed", stream=self.number, dropped=self._dropped, reason=reason)

    async def _store(self, keep: Callable[[], Facts]) -> None:
        try:
            self._listener.say(await asyncio.to_thread(keep))
        except Exception as error:
            self._listener.say(error_message(error, self._pool.catalog.store.folder))
