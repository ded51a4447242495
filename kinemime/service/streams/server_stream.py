"""A stream in the server. One frame is with the worker and one waits; a newer frame replaces the one that waits."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, Protocol, assert_never

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service import metrics
from kinemime.service.client_errors import error_message
from kinemime.service.jobs.queue import JobQueue
from kinemime.service.logs import log
from kinemime.service.socket_messages import JsonObject, safety_json
from kinemime.service.storage.catalog import Catalog
from kinemime.service.streams import worker_messages as messages
from kinemime.service.streams.lessons import Lessons
from kinemime.service.streams.misnaming import with_misnamed
from kinemime.service.streams.recordings import store_recording
from kinemime.service.streams.stream_settings import StreamSettings
from kinemime.service.streams.worker_link import WorkerLink

WorkerEnd = WorkerLink[messages.ToWorker, messages.ToServer]

_STAGES = {stage: metrics.STAGE_SECONDS.labels(stage) for stage in ("decode", "track", "imitate", "encode", "total")}


class Listener(Protocol):
    """The client of a stream."""

    name: str
    is_subscribed: bool

    def send(self, message: JsonObject | bytes) -> None: ...
    def send_status(self, status: str | bytes) -> None: ...


class StopReports(Protocol):
    def use_switch(self, switch: StopSwitch) -> None: ...
    def note_safety_stop(self, stream: "ServerStream", reason: str) -> None: ...


class Pool(Protocol):
    catalog: Catalog
    jobs: JobQueue
    streams: dict[int, "ServerStream"]

    @property
    def stop_coordinator(self) -> StopReports: ...
    def run_in_background(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task: ...


class ServerStream:
    def __init__(self, number: int, settings: StreamSettings, link: WorkerEnd, listener: Listener, pool: Pool) -> None:
        self.number = number
        self.settings = settings
        self.link = link
        self._listener = listener
        self._pool = pool
        self.library = settings.request.library
        self._source = settings.request.source
        self.client = listener.name
        self.safety: SafetyStatus | None = None
        self._reported: SafetyStatus | None = None  # by the worker, since the last stop or arming
        self._latch_number = 0
        self._is_halted = False
        self._is_stop_unconfirmed = False
        self._recordings: set[Path] = set()
        self.lessons = Lessons(pool.catalog, self.send_to_worker, listener.send, self._use_library)
        self.is_opened = False
        self.is_closing = False
        self.closed = asyncio.Event()
        self._waiting: tuple[bytes | str, float | None, float] | None = None
        self._is_busy = True
        self._dropped = 0
        self._count_frame = metrics.FRAMES.labels(self._source).inc
        metrics.STREAMS.labels(self._source).inc()
        log(
            "stream opening",
            stream=number,
            source=self._source,
            robot=settings.robot_id,
            control=settings.request.control,
        )
        self.send_to_worker(messages.OpenStream(settings))

    def send_to_worker(self, message: messages.ToWorker) -> None:
        if not self.is_closing:
            self.link.send(self.number, message)

    def handle(self, event: messages.StreamEvent) -> None:
        """Take a message from the worker."""
        match event:
            case messages.FrameDone():
                self._on_frame_done(event)
            case messages.StreamOpened():
                self.is_opened = True
                self._send_to_client(event.message)
                self._pass_on()
            case messages.StreamError():
                self._send_to_client(event.message)
            case messages.AnswerSet():
                self._send_to_client({"type": "answering", "mode": event.mode})
            case messages.EventSeen():
                if self._listener.is_subscribed:
                    self._send_to_client(event.message)
            case messages.ControlStarted():
                self._pool.stop_coordinator.use_switch(event.switch)
            case messages.SafetyChanged():
                self._on_safety_changed(event.safety, event.latch_number)
            case messages.GestureLearned():
                self._pool.run_in_background(self.lessons.store(event.number, event.library_file))
            case messages.LessonFailed():
                self.lessons.fail(event.number, event.message)
            case messages.MisnamedFound():
                self._store_misnamed(event)
            case messages.RecordingStarted():
                self._recordings.add(event.folder)
            case messages.RecordingEnded():
                self._store_recording(event.folder, event.cut_reason)
            case messages.StreamClosed():
                self._on_closed(event.reason)
            case _:
                assert_never(event)

    def halt(self, reason: str) -> None:
        """It works even while the stream is closing, when a robot still moves."""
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

    def add_frame(self, content: bytes | str, seconds: float | None) -> None:
        """A picture, or a pose's message."""
        if self._waiting:
            self._dropped += 1
            metrics.DROPPED.labels(self._source).inc()
        self._waiting = content, seconds, clock.now()
        if not self._is_busy:
            self._pass_on()

    def close(self) -> None:
        self.send_to_worker(messages.CloseStream())
        self.is_closing = True

    def _latch(self, stop_reason: str | None) -> None:
        self._is_halted = stop_reason is not None
        self._latch_number += 1
        self._reported = None
        self.link.send(self.number, messages.SetLatch(self._latch_number, stop_reason))

    def _show_safety(self, safety: SafetyStatus) -> None:
        if not self.safety or safety.mode != self.safety.mode:
            log("robot's state", stream=self.number, mode=safety.mode, reason=safety.reason)
        if safety != self.safety:
            self.safety = safety
            self._send_to_client({"type": "safety", **safety_json(safety)})

    def _pass_on(self) -> None:
        """Send the waiting frame to the worker, which is free."""
        waiting = self._waiting
        self._waiting = None
        self._is_busy = waiting is not None
        if waiting:
            self.send_to_worker(messages.ProcessFrame(*waiting, self._dropped))

    def _send_to_client(self, message: JsonObject | bytes) -> None:
        if not self.is_closing:
            self._listener.send(message)

    def _on_frame_done(self, frame: messages.FrameDone) -> None:
        self._pass_on()
        if frame.status and not self.is_closing:
            self._listener.send_status(frame.status)
        if frame.stage_seconds:
            self._count_frame()
        for stage, seconds in frame.stage_seconds.items():
            _STAGES[stage].observe(seconds)

    def _on_safety_changed(self, safety: SafetyStatus, latch_number: int) -> None:
        if latch_number != self._latch_number:  # a stop or an arming has overtaken it
            return
        self._reported = safety
        if safety.mode == "stopped" and self.settings.request.control:
            self._pool.stop_coordinator.note_safety_stop(self, safety.reason)
        if not self._is_stop_unconfirmed:
            self._show_safety(safety)

    def _use_library(self, id: str) -> None:
        self.library = id

    def _store_misnamed(self, found: messages.MisnamedFound) -> None:
        library = found.request.library or self.library

        def store() -> JsonObject:
            if library is None:
                raise InputError("This stream has no library. Name the one that is to keep the counter-example.")
            self._pool.catalog.libraries.edit(library, with_misnamed, found.movement)
            return {"type": "corrected", "name": found.request.name, "library": library}

        self._pool.run_in_background(self._store_and_reply(store))

    def _store_recording(self, folder: Path, reason: str | None) -> None:
        """With a reason, it was cut short."""

        def store() -> JsonObject:
            ids = store_recording(folder, self._pool.catalog.store, self._pool.jobs, reason)
            return {"type": "recorded", **ids, "reason": reason}

        self._recordings.remove(folder)
        self._pool.run_in_background(self._store_and_reply(store))

    def _on_closed(self, reason: str | None) -> None:
        for folder in list(self._recordings):  # its worker has died
            self._store_recording(folder, reason)
        self.lessons.close(reason)
        if reason:
            self._send_to_client({"type": "ended", "reason": reason})
        self.is_closing = True
        self.closed.set()
        del self._pool.streams[self.number]
        metrics.STREAMS.labels(self._source).dec()
        log("stream closed", stream=self.number, dropped=self._dropped, reason=reason)

    async def _store_and_reply(self, store: Callable[[], JsonObject]) -> None:
        try:
            self._listener.send(await asyncio.to_thread(store))
        except Exception as error:
            self._listener.send(error_message(error, self._pool.catalog.store.folder))
