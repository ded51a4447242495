"""Processes that do the heavy work, so that it neither holds up the sockets nor, in crashing, ends the service."""

import queue
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import ParamSpec, TypeVar

from kinemime.common.errors import KinemimeError
from kinemime.common.worker_pool import kill_pool, one_process_pool
from kinemime.service.client_errors import TooLargeError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PATIENCE = 300.0  # seconds for what a request waits on; the first run's compiling fits


class DiedError(KinemimeError):
    pass


class Helper:
    """One process, started when it is first needed, for one caller at a time."""

    def __init__(self, niceness: int, patience: float | None = None) -> None:
        self._niceness = niceness
        self._patience = patience
        self._pool: ProcessPoolExecutor | None = None

    def call(self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return self._started().submit(work, *args, **kwargs).result(self._patience)
        except TimeoutError:
            self.kill()
            raise TooLargeError(f"This took over {self._patience:.0f} s. Send something smaller.") from None
        except BrokenProcessPool:
            self.kill()
            raise DiedError("The process that was working on it died, perhaps out of memory.") from None

    def kill(self) -> None:
        """From any thread. A call under way raises, and the next starts a new process."""
        pool = self._pool
        self._pool = None
        if pool:
            kill_pool(pool)

    def _started(self) -> ProcessPoolExecutor:
        if (pool := self._pool) is None or pool._broken:  # it may have died while it was idle
            pool = self._pool = one_process_pool(self._niceness)
        return pool


class Helpers:
    """For work that a request waits on. A second process starts only once two requests overlap."""

    def __init__(self, count: int = 2) -> None:
        self._all = [Helper(niceness=5, patience=_PATIENCE) for _ in range(count)]
        self._idle = queue.LifoQueue[Helper]()
        for helper in self._all:
            self._idle.put(helper)

    def call(self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        helper = self._idle.get()
        try:
            return helper.call(work, *args, **kwargs)
        finally:
            self._idle.put(helper)

    def kill(self) -> None:
        for helper in self._all:
            helper.kill()
