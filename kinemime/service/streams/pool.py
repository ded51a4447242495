"""The processes that imitate, and who is let in to them. A stream is refused if it would slow the others."""

import asyncio
import itertools
import multiprocessing
import os
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from kinemime.service.jobs.queue import JobQueue
from kinemime.service.limits import LIMITS, Capacity
from kinemime.service.logs import LOG, log
from kinemime.service.client_errors import ConflictError, FullError
from kinemime.service.storage.catalog import Catalog
from kinemime.service.streams.stop_coordinator import Stopping
from kinemime.service.streams.server_stream import Listener, Stream
from kinemime.service.streams.stream_settings import ServerSettings, StreamSettings
from kinemime.service.streams.worker import run_worker
from kinemime.service.streams.worker_link import Link

_RESTART_SECONDS = 1.0
_CLOSING_SECONDS = 45.0  # longer than a control process may take to ease a robot out


class StreamPool:
    def __init__(self, catalog: Catalog, jobs: JobQueue, equipment: ServerSettings, cores: int) -> None:
        self.catalog = catalog
        self.jobs = jobs
        self.equipment = equipment
        self.sockets = 0
        self.workers: list[Link | None] = [None] * cores
        self.streams: dict[int, Stream] = {}
        self._numbers = itertools.count(1)
        self._warm = set[Link]()
        self.capacity = Capacity()
        self._errands: set[asyncio.Task] = set()
        self.stopping = Stopping(self)

    @property
    def is_ready(self) -> bool:
        return len(self._warm) == len(self.workers)

    async def start(self) -> None:
        os.environ["OPENCV_IO_MAX_IMAGE_PIXELS"] = str(LIMITS.frame_pixels)  # read when a worker loads OpenCV
        os.environ.setdefault("MALLOC_ARENA_MAX", "1")  # else glibc keeps a heap for each stream's thread
        loop = asyncio.get_running_loop()

        def tell_streams(id: str, path: Path) -> None:
            loop.call_soon_threadsafe(self._library_changed, id, path)

        self.catalog.libraries.on_change = tell_streams
        self._keepers = [asyncio.create_task(self._keep_worker(place)) for place in range(len(self.workers))]
        while not all(self.workers) and not any(keeper.done() for keeper in self._keepers):
            await asyncio.sleep(0.005)

    async def close(self) -> None:
        """Waits for a robot to come to rest, and for recordings to be stored."""
        for stream in list(self.streams.values()):
            stream.close()
        await _until(lambda: not self._errands and not any(stream.is_opened for stream in self.streams.values()))
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.wait(self._keepers)
        await _until(lambda: not self._errands and not self.stopping.is_control_running)

    async def open(self, opening: StreamSettings, listener: Listener) -> Stream:
        for need in sorted(opening.needs):
            if (holder := self.holder(need)) and holder.is_closing:
                with suppress(TimeoutError):
                    await asyncio.wait_for(holder.closed.wait(), _CLOSING_SECONDS)
        if opening.asked.control:
            await _until(lambda: self.holder("robot") is not None or not self.stopping.is_control_running)
        if taken := [need for need in opening.needs if self.holder(need)]:
            raise ConflictError(f"Another client has the {taken[0]}. Try again when it has left.")
        if opening.asked.control and self.stopping.is_control_running:
            raise ConflictError("An earlier stream's control process has not let go of the robot. Try again later.")
        loads = {link: 0.0 for link in self.workers if link}
        for stream in self.streams.values():
            loads[stream.link] += 0 if stream.is_closing else stream.opening.cost(self.capacity)
        link = min(loads, key=loads.__getitem__, default=None)
        # Streams that are still closing hold memory, so they cannot pile up either.
        if link is None or loads[link] + opening.cost(self.capacity) > 1.001 or len(self.streams) >= LIMITS.sockets:
            video, poses = (len(self.workers) * count for count in self.capacity)
            raise FullError(
                f"The server is full: it keeps up with {video} streams of video, or {poses} of poses. "
                "Try again when one has ended."
            )
        stream = Stream(next(self._numbers), opening, link, listener, self)
        self.streams[stream.number] = stream
        self.stopping.admit(stream)
        return stream

    def holder(self, need: str) -> Stream | None:
        return next((stream for stream in self.streams.values() if need in stream.opening.needs), None)

    def run_errand(self, errand: Coroutine[Any, Any, None]) -> asyncio.Task:
        """It goes on after its client has left."""
        self._errands.add(task := asyncio.create_task(errand))
        task.add_done_callback(self._errands.discard)
        return task

    def _library_changed(self, id: str, path: Path) -> None:
        for stream in self.streams.values():
            if stream.library == id:
                stream.tell("use", path)

    async def _keep_worker(self, place: int) -> None:
        while True:
            await self._run_worker(place)
            LOG.error("a stream worker died")
            await asyncio.sleep(_RESTART_SECONDS)

    async def _run_worker(self, place: int) -> None:
        def receive(number: int, word: str, *arguments: Any) -> None:
            if word == "warm":
                self.capacity = Capacity(*map(max, self.capacity, *arguments)) if self._warm else arguments[0]
                self._warm.add(link)
                log("worker ready", video_streams=self.capacity.video, pose_streams=self.capacity.poses)
            elif stream := self.streams.get(number):
                getattr(stream, f"on_{word}")(*arguments)

        link = Link(receive)
        (ours, theirs) = socket.socketpair()
        arguments = theirs, self.equipment.robot, self.catalog.store.folder
        process = multiprocessing.get_context("spawn").Process(target=run_worker, args=arguments, daemon=True)
        with theirs:
            process.start()
        try:
            await link.connect(ours)
            self.workers[place] = link
            await link.lost.wait()
        finally:
            self.workers[place] = None
            self._warm.discard(link)
            process.kill()
            process.join()
            for stream in [stream for stream in self.streams.values() if stream.link is link]:
                stream.on_closed("The process that ran this stream died. Open it again.")


async def _until(condition: Callable[[], bool]) -> None:
    """Gives up after the time that a robot may take to leave."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_CLOSING_SECONDS):
            while not condition():
                await asyncio.sleep(0.02)
