"""A process that imitates for some of the streams, a frame at a time and each in its turn."""

import asyncio
import gc
import socket
import sys
from collections import deque
from pathlib import Path
from typing import Any

from kinemime.common import clock
from kinemime.common.worker_pool import start_worker
from kinemime.service.logs import start_logging
from kinemime.service.streams.worker_link import Link

_TURN_SECONDS = 0.004
_CROWD = 2  # with so many frames waiting, each is imitated in a hurry


def run_worker(end: socket.socket, robot: str, data_folder: Path) -> None:
    start_worker()
    start_logging()
    sys.setswitchinterval(0.001)  # how long loading or learning, in other threads, can keep a frame waiting
    asyncio.run(_serve(end, robot, data_folder))


async def _serve(end: socket.socket, robot: str, data_folder: Path) -> None:
    from kinemime.service.streams.capacity import rehearse
    from kinemime.service.streams.worker_stream import Imitation

    imitations: dict[int, Imitation] = {}

    waiting = deque[tuple[Imitation, str, tuple]]()

    def receive(number: int, word: str, *arguments: Any) -> None:
        if word == "open":
            imitations[number] = Imitation(number, link, data_folder, *arguments)
            imitations[number].task.add_done_callback(lambda _: imitations.pop(number))
        elif number in imitations and word == "latch":  # ahead of the frames
            imitations[number].latch(*arguments)
        elif number in imitations:
            waiting.append((imitations[number], word, arguments))
            if len(waiting) == 1:
                loop.call_soon(take_turns)

    def take_turns() -> None:
        """For a moment; then the answers go out together, and the link is read again."""
        until = clock.now() + _TURN_SECONDS
        while waiting and clock.now() < until:
            imitation, word, arguments = waiting.popleft()
            imitation.obey(word, *arguments, *([len(waiting) >= _CROWD] if word == "feed" else []))
        link.flush()
        if waiting:
            loop.call_soon(take_turns)

    link = Link(receive)
    loop = asyncio.get_running_loop()
    capacity = rehearse(robot)
    gc.freeze()  # walking all that start-up made would stall a frame at each full collection
    await link.connect(end)
    link.send(0, "warm", capacity)
    await link.lost.wait()
