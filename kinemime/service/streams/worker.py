"""A process that imitates for some of the streams, a frame at a time and each in its turn."""

import asyncio
import gc
import socket
import sys
from pathlib import Path
from typing import Any

from kinemime.motion.errors import KinemimeError
from kinemime.pipeline.workers import start_worker
from kinemime.service.logs import LOG, start_logging
from kinemime.service.streams.link import Link


def run_worker(end: socket.socket, robot: str, data_folder: Path) -> None:
    start_worker()
    start_logging()
    sys.setswitchinterval(0.001)  # how long loading or learning, in other threads, can keep a frame waiting
    asyncio.run(_serve(end, robot, data_folder))


async def _serve(end: socket.socket, robot: str, data_folder: Path) -> None:
    from kinemime.service.streams.imitation import Imitation

    imitations: dict[int, Imitation] = {}

    def receive(number: int, word: str, *arguments: Any) -> None:
        if word == "open":
            imitations[number] = Imitation(number, link, data_folder, *arguments)
            imitations[number].task.add_done_callback(lambda _: imitations.pop(number))
        elif imitation := imitations.get(number):
            # A stop goes ahead of the frames that arrived with it.
            imitation.obey(word, *arguments) if word == "halt" else loop.call_soon(imitation.obey, word, *arguments)

    link, loop = Link(receive), asyncio.get_running_loop()
    _warm_up(robot)
    gc.freeze()  # walking all that start-up made would stall a frame at each full collection
    await link.connect(end)
    link.send(0, "warm")
    await link.lost.wait()


def _warm_up(robot: str) -> None:
    """Loads every kernel and network, so that no stream that opens later holds the others up for one."""
    from kinemime.pipeline.tracking.tracker import Tracker
    from kinemime.service.streams.planning import warm_up

    warm_up(robot)
    try:
        Tracker().warm_up()
    except (KinemimeError, OSError) as error:  # poses and mocap still work, and each video stream tries again
        LOG.warning("no tracker", extra={"facts": {"error": str(error)}})
