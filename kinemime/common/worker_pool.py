"""Runs work in other processes, on this machine's cores or on a Dask cluster, so that a crash costs only that work."""

import asyncio
import multiprocessing
import os
import queue
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import ParamSpec, TypeVar

from kinemime.common.errors import InputError, KinemimeError, MissingExtraError

Arguments = ParamSpec("Arguments")
Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 60


class WorkerDiedError(KinemimeError):
    pass


class WorkerTimeoutError(InputError):
    pass


class Worker:
    """One process for one caller at a time. It starts when it is first needed, and again after it has died."""

    def __init__(self, niceness: int = 0) -> None:
        self._niceness = niceness
        self._executor: ProcessPoolExecutor | None = None

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        executor = self._executor
        if executor is None or executor._broken:  # it may have died while it was idle
            executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_worker, (self._niceness,))
            self._executor = executor
        return executor.submit(work)

    def call(self, work: Callable[[], Result], timeout: float | None = None) -> Result:
        """Waits for the result. After `timeout` seconds the process is killed."""
        try:
            return self.submit(work).result(timeout)
        except TimeoutError:
            if timeout is None:  # the work's own error
                raise
            self.kill()
            raise WorkerTimeoutError(f"This took over {timeout:.0f} s. Send something smaller.") from None
        except BrokenProcessPool:
            self.kill()
            raise WorkerDiedError("The process that was working on it died, perhaps out of memory.") from None

    def kill(self) -> None:
        """From any thread. A call that is under way raises WorkerDiedError."""
        if executor := self._executor:
            for process in list((executor._processes or {}).values()):
                process.kill()
        self.close()

    def close(self) -> None:
        """Let the process end once its work is done."""
        executor = self._executor
        self._executor = None
        if executor:
            executor.shutdown(wait=False)


class WorkerPool:
    """Workers that do not depend on one another, so that one that dies takes only its own job with it."""

    def __init__(self, count: int, niceness: int = 0, timeout: float | None = None) -> None:
        """`timeout` is the seconds that each `call` may take."""
        self.workers = [Worker(niceness) for _ in range(count)]
        self._timeout = timeout
        self._idle = queue.LifoQueue[Worker]()  # last in, first out: a second process starts only if calls overlap
        for worker in self.workers:
            self._idle.put(worker)

    def call(self, work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        """From any thread. Waits for a free worker, and then for the result."""
        worker = self._idle.get()
        try:
            return worker.call(partial(work, *args, **kwargs), self._timeout)
        finally:
            self._idle.put(worker)

    def run_all(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[tuple[Job, Result | None]]:
        """Each job with its result, as they end. A job that kills its worker twice has the result None."""
        waiting = deque((job, False) for job in jobs)
        running = dict[Future[Result], tuple[Job, bool, Worker]]()
        idle = self.workers.copy()
        try:
            while waiting or running:
                while waiting and idle:
                    job, is_retry = waiting.popleft()
                    worker = idle.pop()
                    running[worker.submit(partial(work, job))] = job, is_retry, worker
                # A wait with no timeout cannot be interrupted by Ctrl-C on Windows.
                for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                    job, is_retry, worker = running.pop(future)
                    idle.append(worker)
                    if not isinstance(future.exception(), BrokenProcessPool):
                        yield job, future.result()
                    elif is_retry:
                        yield job, None
                    else:
                        waiting.append((job, True))
        finally:
            if running:
                self.kill()
            for worker in self.workers:
                worker.close()

    def kill(self) -> None:
        for worker in self.workers:
            worker.kill()


def run_here(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None
) -> Iterator[tuple[Job, Result | None]]:
    """As `WorkerPool.run_all`, with a worker for each core by default. One worker's jobs run in this process."""
    from joblib import cpu_count  # knows a container's share of the cores

    count = min(workers or cpu_count(), len(jobs))
    if count <= 1:
        yield from ((job, work(job)) for job in jobs)
    else:
        yield from WorkerPool(count).run_all(work, jobs)


def start_worker(niceness: int = 0) -> None:
    """A worker leaves Ctrl-C to its parent, takes one core, and ends when its parent does, even by a kill."""
    from threadpoolctl import threadpool_limits

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(niceness)
    threadpool_limits(1)
    threading.Thread(target=end_with_parent, daemon=True).start()


def run_on_dask(
    work: Callable[[Job], Result], jobs: Sequence[Job], address: str
) -> Iterator[tuple[Job, Result | None]]:
    """As `WorkerPool.run_all`, on the cluster whose scheduler is at this address."""
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm import connect
    except ImportError:
        raise MissingExtraError("`scheduler=`", "dask") from None

    async def check_connection() -> None:
        """A Client that fails to start hangs, then prints a traceback, when it is collected."""
        await (await connect(address, timeout=_CONNECT_SECONDS)).close()

    try:
        asyncio.run(check_connection())
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check the address that it printed."
        ) from None
    with Client(address, set_as_default=False) as client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise KinemimeError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        futures = {client.submit(work, job, pure=False, priority=-index): job for index, job in enumerate(jobs)}
        for future in as_completed(futures, loop=client.loop):
            try:
                yield futures[future], future.result()
            except KilledWorker:
                yield futures[future], None
            except Exception as error:
                raise KinemimeError(
                    f"The cluster at {address} failed ({error!r}). Its workers need this version of kinemime. "
                    "Run the command again to resume."
                ) from None
