"""The stream workers, and admission to them. A stream is refused if it would slow the others."""

import asyncio
import itertools
import multiprocessing
import os
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from kinemime.service.client_errors import ConflictError, FullError
from kinemime.service.jobs.queue import JobQueue
from kinemime.service.limits import LIMITS, Capacity
from kinemime.service.logs import LOG, log
from kinemime.service.storage.catalog import Catalog
from kinemime.service.streams import worker_messages as messages
from kinemime.service.streams.server_stream import Listener, ServerStream, WorkerEnd
from kinemime.service.streams.stop_coordinator import StopCoordinator
from kinemime.service.streams.stream_settings import ServerSettings, StreamSettings
from kinemime.service.streams.worker import HEARTBEAT_SECONDS, run_worker
from kinemime.service.streams.worker_link import WorkerLink

SILENCE_SECONDS = 120.0  # a worker that is silent for longer is killed; compiling a kernel takes less
_START_SECONDS = 900.0  # likewise before it is ready, when a first run compiles them all
_RESTART_SECONDS = 1.0
_CLOSING_SECONDS = 45.0  # longer than a control process may take to ease a robot out


class StreamPool:
    def __init__(self, catalog: Catalog, jobs: JobQueue, server_settings: ServerSettings, cores: int) -> None:
        self.catalog = catalog
        self.jobs = jobs
        self.server_settings = server_settings
        self.sockets = 0
        self.replaceable: dict[tuple[str, str], Callable[[], None]] = {}  # ends a socket, by its client's name and key
        self.workers: list[WorkerEnd | None] = [None] * cores
        self.streams: dict[int, ServerStream] = {}
        self._numbers = itertools.count(1)
        self._ready = set[WorkerEnd]()
        self.capacity = Capacity()
        self._background_tasks: set[asyncio.Task] = set()
        self.stop_coordinator = StopCoordinator(self)

    @property
    def is_ready(self) -> bool:
        return len(self._ready) == len(self.workers)

    async def start(self) -> None:
        os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(LIMITS.frame_pixels)  # read when a worker loads OpenCV
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")  # else glibc keeps a heap for each stream's thread
        loop = asyncio.get_running_loop()

        def notify_streams(id: str, path: Path) -> None:
            loop.call_soon_threadsafe(self._library_changed, id, path)

        self.catalog.libraries.on_change = notify_streams
        self._supervisors = [asyncio.create_task(self._supervise(index)) for index in range(len(self.workers))]
        while not all(self.workers) and not any(supervisor.done() for supervisor in self._supervisors):
            await asyncio.sleep(0.005)

    async def close(self) -> None:
        """Waits for a robot to come to rest, and for recordings to be stored."""
        for stream in list(self.streams.values()):
            stream.close()
        await _until(
            lambda: not self._background_tasks and not any(stream.is_opened for stream in self.streams.values())
        )
        for supervisor in self._supervisors:
            supervisor.cancel()
        await asyncio.wait(self._supervisors)
        await _until(lambda: not self._background_tasks and not self.stop_coordinator.is_control_running)

    async def open(self, settings: StreamSettings, listener: Listener) -> ServerStream:
        for need in sorted(settings.needs):
            if (holder := self.holder(need)) and holder.is_closing:
                with suppress(TimeoutError):
                    await asyncio.wait_for(holder.closed.wait(), _CLOSING_SECONDS)
        if settings.request.control:
            await _until(lambda: self.holder("robot") is not None or not self.stop_coordinator.is_control_running)
        if taken := [need for need in settings.needs if self.holder(need)]:
            raise ConflictError(f"Another client has the {taken[0]}. Try again when it has left.")
        if settings.request.control and self.stop_coordinator.is_control_running:
            raise ConflictError("An earlier stream's control process has not let go of the robot. Try again later.")
        loads = {link: 0.0 for link in self.workers if link}
        for stream in self.streams.values():
            loads[stream.link] += 0 if stream.is_closing else stream.settings.cost(self.capacity)
        link = min(loads, key=loads.__getitem__, default=None)
        # Streams that are still closing hold memory, so they cannot pile up either.
        if link is None or loads[link] + settings.cost(self.capacity) > 1.001 or len(self.streams) >= LIMITS.sockets:
            video, poses = (len(self.workers) * count for count in self.capacity)
            raise FullError(
                f"The server is full: it keeps up with {video} streams of video, or {poses} of poses. "
                "Try again when one has ended."
            )
        stream = ServerStream(next(self._numbers), settings, link, listener, self)
        self.streams[stream.number] = stream
        self.stop_coordinator.admit(stream)
        return stream

    def holder(self, need: str) -> ServerStream | None:
        """The stream that has the "robot" or the "camera"."""
        return next((stream for stream in self.streams.values() if need in stream.settings.needs), None)

    def run_in_background(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task:
        """The task goes on after its client has left."""
        task = asyncio.create_task(coroutine)
        self._background_tasks.add(task)
        task.add_done_callback(self._background_tasks.discard)
        return task

    def _note_ready(self, link: WorkerEnd, capacity: Capacity) -> None:
        self.capacity = Capacity(*map(max, self.capacity, capacity)) if self._ready else capacity
        self._ready.add(link)
        log("worker ready", video_streams=self.capacity.video, pose_streams=self.capacity.poses)

    def _library_changed(self, id: str, path: Path) -> None:
        for stream in self.streams.values():
            if stream.library == id:
                stream.send_to_worker(messages.UseLibrary(path))

    async def _supervise(self, index: int) -> None:
        while True:
            await self._run_worker(index)
            LOG.error("a stream worker died")
            await asyncio.sleep(_RESTART_SECONDS)

    async def _run_worker(self, index: int) -> None:
        """Run one worker until it dies or hangs, and then close its streams."""
        heard_at_check = 0
        check = 0

        def receive(number: int, message: messages.ToServer) -> None:
            nonlocal heard_at_check
            heard_at_check = check
            match message:
                case messages.Heartbeat():
                    pass
                case messages.WorkerReady():
                    self._note_ready(link, message.capacity)
                case _ if stream := self.streams.get(number):
                    stream.handle(message)

        link: WorkerEnd = WorkerLink(receive)
        ours, theirs = socket.socketpair()
        arguments = theirs, self.server_settings.robot, self.catalog.store.folder
        process = multiprocessing.get_context("spawn").Process(target=run_worker, args=arguments, daemon=True)
        with theirs:
            process.start()
        reason = "The process that ran this stream died. Open it again."
        try:
            await link.connect(ours)
            self.workers[index] = link
            # Silence is counted in checks and not by the clock, so that a server that was itself stalled kills nobody.
            while not await link.is_lost_within(HEARTBEAT_SECONDS):
                check += 1
                limit = SILENCE_SECONDS if link in self._ready else _START_SECONDS
                if (check - heard_at_check) * HEARTBEAT_SECONDS > limit:
                    LOG.error("a stream worker hangs")
                    reason = "The process that ran this stream stopped answering. Open it again."
                    break
        finally:
            self.workers[index] = None
            self._ready.discard(link)
            process.kill()
            process.join()
            for stream in [stream for stream in self.streams.values() if stream.link is link]:
                stream.handle(messages.StreamClosed(reason))


async def _until(condition: Callable[[], bool]) -> None:
    """Gives up after the time that a robot may take to leave."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_CLOSING_SECONDS):
            while not condition():
                await asyncio.sleep(0.02)
