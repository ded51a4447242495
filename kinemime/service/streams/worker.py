"""A process that imitates for some of the streams, a frame at a time and each in its turn."""

import asyncio
import gc
import socket
import sys
from collections import deque
from functools import partial
from pathlib import Path

from kinemime.common import clock
from kinemime.common.worker_pool import start_worker
from kinemime.service.logs import start_logging
from kinemime.service.streams import worker_messages as messages
from kinemime.service.streams.worker_link import WorkerLink

HEARTBEAT_SECONDS = 1.0
_BATCH_SECONDS = 0.004


def run_worker(end: socket.socket, robot: str, data_folder: Path) -> None:
    start_worker()
    start_logging()
    sys.setswitchinterval(0.001)  # how long loading or learning, in other threads, can keep a frame waiting
    asyncio.run(_serve(end, robot, data_folder))


async def _serve(end: socket.socket, robot: str, data_folder: Path) -> None:
    from kinemime.service.streams.capacity import measure_capacity
    from kinemime.service.streams.worker_stream import WorkerStream

    streams: dict[int, WorkerStream] = {}
    waiting: deque[tuple[WorkerStream, messages.StreamRequest | messages.CloseStream]] = deque()

    def receive(number: int, message: messages.ToWorker) -> None:
        match message:
            case messages.OpenStream():
                streams[number] = WorkerStream(partial(link.send, number), data_folder, message.settings)
                streams[number].task.add_done_callback(lambda _: streams.pop(number))
            case _ if number not in streams:
                pass
            case messages.SetLatch():  # ahead of the frames
                streams[number].set_latch(message)
            case _:
                waiting.append((streams[number], message))
                if len(waiting) == 1:
                    loop.call_soon(handle_batch)

    def handle_batch() -> None:
        """Handle requests for a moment. Then the answers go out together, and the link is read again."""
        until = clock.now() + _BATCH_SECONDS
        while waiting and clock.now() < until:
            stream, request = waiting.popleft()
            stream.handle(request, backlog=len(waiting))
        link.flush()
        if waiting:
            loop.call_soon(handle_batch)

    link = WorkerLink[messages.ToServer, messages.ToWorker](receive)
    loop = asyncio.get_running_loop()
    capacity = measure_capacity(robot)
    gc.freeze()  # walking all that start-up made would stall a frame at each full collection
    await link.connect(end)
    link.send(messages.NO_STREAM, messages.WorkerReady(capacity))
    while not await link.is_lost_within(HEARTBEAT_SECONDS):
        link.send(messages.NO_STREAM, messages.Heartbeat())
