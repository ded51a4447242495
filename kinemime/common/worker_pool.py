"""Runs jobs on this machine's cores or on a Dask cluster. A job that kills its worker has the result None."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from kinemime.common.errors import InputError, KinemimeError, MissingExtraError

Job = TypeVar("Job")
Result = TypeVar("Result")

_CONNECT_SECONDS = 5
_WORKER_SECONDS = 60


def run_here(
    work: Callable[[Job], Result], jobs: Sequence[Job], workers: int | None
) -> Iterator[tuple[Job, Result | None]]:
    from joblib import cpu_count  # knows a container's share of the cores

    count = min(workers or cpu_count(), len(jobs))
    if count <= 1:
        yield from ((job, work(job)) for job in jobs)
        return
    # A pool for each worker: one that dies takes only its own job with it.
    waiting = deque((job, False) for job in jobs)
    running = dict[Future, tuple[Job, bool, ProcessPoolExecutor]]()
    pools = [one_process_pool() for _ in range(count)]
    idle = pools.copy()
    try:
        while waiting or running:
            while waiting and idle:
                (job, is_retry) = waiting.popleft()
                pool = idle.pop()
                running[pool.submit(work, job)] = job, is_retry, pool
            # A wait with no timeout cannot be interrupted by Ctrl-C on Windows.
            for future in wait(running, timeout=0.2, return_when=FIRST_COMPLETED).done:
                job, is_retry, pool = running.pop(future)
                if not isinstance(future.exception(), BrokenProcessPool):
                    idle.append(pool)
                    yield job, future.result()
                    continue
                pools.append(one_process_pool())
                idle.append(pools[-1])
                if is_retry:
                    yield job, None
                else:
                    waiting.append((job, True))
    finally:
        for pool in pools:
            if running:
                kill_pool(pool)
            pool.shutdown(wait=False)


def one_process_pool(niceness: int = 0) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_worker, (niceness,))


def kill_pool(pool: ProcessPoolExecutor) -> None:
    for process in list((pool._processes or {}).values()):
        process.kill()
    pool.shutdown(wait=False)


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
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.comm import connect
    except ImportError:
        raise MissingExtraError("--scheduler", "dask") from None

    async def knock() -> None:
        """A Client that fails to start hangs, then prints a traceback, when it is collected."""
        await (await connect(address, timeout=_CONNECT_SECONDS)).close()

    try:
        asyncio.run(knock())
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
