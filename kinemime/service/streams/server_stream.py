"""A stream as the server sees it. One frame is with the worker and one waits; a newer frame takes that one's place."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from kinemime.common import clock
from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service import metrics
from kinemime.service.jobs.queue import JobQueue
from kinemime.service.logs import log
from kinemime.service.socket_messages import Facts
from kinemime.service.client_errors import error_message
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.library_versions import merged_with
from kinemime.service.storage.recordings import keep_recording
from kinemime.service.streams.stream_settings import StreamSettings
from kinemime.service.streams.worker_link import Link

if TYPE_CHECKING:
    from kinemime.service.streams.stop_coordinator import Stopping

_STAGES = {stage: metrics.STAGE_SECONDS.labels(stage) for stage in ("decode", "track", "imitate", "encode", "total")}


class Listener(Protocol):
    name: str

    def say(self, message: Facts | bytes) -> None: ...
    def show(self, status: str | bytes) -> None: ...


class Pool(Protocol):
    catalog: Catalog
    jobs: JobQueue
    streams: dict[int, "Stream"]
    stopping: "Stopping"

    def run_errand(self, errand: Coroutine[Any, Any, None]) -> asyncio.Task: ...


class Stream:
    """The `on_` methods take what its worker says."""

    def __init__(self, number: int, opening: StreamSettings, link: Link, listener: Listener, pool: Pool) -> None:
        self.number = number
        self.opening = opening
        self.link = link
        self._listener = listener
        self._pool = pool
        self.library = opening.asked.library
        self._source = opening.asked.source
        self.client = listener.name
        self.safety: SafetyStatus | None = None
        self._reported: SafetyStatus | None = None  # by the worker, since the last stop or arming
        self._latch_number = 0
        self._is_halted = self._is_stop_unconfirmed = False
        self._recordings: set[Path] = set()
        self.is_opened = self.is_closing = False
        self.closed = asyncio.Event()
        self._waiting: tuple[Any, float | None, float] | None = None
        self._is_busy = True
        self._dropped = 0
        self._count_frame = metrics.FRAMES.labels(self._source).inc
        metrics.STREAMS.labels(self._source).inc()
        log("stream opening", stream=number, source=self._source, robot=opening.robot_id, control=opening.asked.control)
        self.tell("open", opening)

    def tell(self, word: str, *arguments: Any) -> None:
        if not self.is_closing:
            self.link.send(self.number, word, *arguments)

    def halt(self, reason: str) -> None:
        """Even while it is closing, when a robot still moves."""
        if not self._is_halted:
            self._latch(reason)

    def arm(self) -> None:
        if not self.is_closing:
            self._is_stop_unconfirmed = False
            self._latch(None)

    def await_stop(self) -> None:
        """The worker says "stopped" as soon as it has passed a stop on. Only the control process knows it."""
        self._is_stop_unconfirmed = True

    def confirm_stop(self, stopped: SafetyStatus) -> None:
        """The control process has obeyed, though the worker may hang."""
        self._is_stop_unconfirmed = False
        known = [safety for safety in (self._reported, self.safety) if safety and safety.mode == "stopped"]
        if self.is_opened:
            self._show_safety(known[0] if known else stopped)

    def feed(self, content: bytes | str, seconds: float | None) -> None:
        """A picture, or a pose's message."""
        if self._waiting:
            self._dropped += 1
            metrics.DROPPED.labels(self._source).inc()
        self._waiting = content, seconds, clock.now()
        if not self._is_busy:
            self._pass_on()

    def close(self) -> None:
        self.tell("close")
        self.is_closing = True

    def _latch(self, stop_reason: str | None) -> None:
        self._is_halted = stop_reason is not None
        self._latch_number += 1
        self._reported = None
        self.link.send(self.number, "latch", self._latch_number, stop_reason)

    def _show_safety(self, safety: SafetyStatus) -> None:
        if not self.safety or safety.mode != self.safety.mode:
            log("robot's state", stream=self.number, mode=safety.mode, reason=safety.reason)
        if safety != self.safety:
            self.safety = safety
            self.on_say({"type": "safety", **vars(safety)})

    def _pass_on(self) -> None:
        waiting = self._waiting
        self._waiting = None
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

    def on_switch(self, switch: StopSwitch) -> None:
        self._pool.stopping.take_switch(switch)

    def on_safety(self, safety: SafetyStatus, latch_number: int) -> None:
        if latch_number != self._latch_number:  # a stop or an arming has overtaken it
            return
        self._reported = safety
        if safety.mode == "stopped" and self.opening.asked.control:
            self._pool.stopping.note_own_stop(self, safety.reason)
        if not self._is_stop_unconfirmed:
            self._show_safety(safety)

    def on_learned(self, name: str, library_id: str, content: bytes) -> None:
        def keep() -> Facts:
            with self._pool.catalog.store.draft() as folder:
                (path := folder / "lesson.kmlib").write_bytes(content)
                self.library = library_id
                self._pool.catalog.libraries.edit(library_id, merged_with, path)
            return {"type": "learned", "name": name, "library": library_id}

        self._pool.run_errand(self._store(keep))

    def on_recording(self, folder: Path) -> None:
        self._recordings.add(folder)

    def on_recorded(self, folder: Path, reason: str | None) -> None:
        """With a reason, it was cut short."""

        def keep() -> Facts:
            kept = keep_recording(folder, self._pool.catalog.store, self._pool.jobs, reason)
            return {"type": "recorded", **kept, "reason": reason}

        self._recordings.remove(folder)
        self._pool.run_errand(self._store(keep))

    def on_closed(self, reason: str | None) -> None:
        for folder in list(self._recordings):  # its worker has died
            self.on_recorded(folder, reason)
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
