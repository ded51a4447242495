"""The monotonic clock for all timestamps, ages and periods."""

import time


def now() -> float:
    """Seconds from an arbitrary start, the same in every process of the machine. It never goes back."""
    # On Linux and macOS this is time.monotonic(). On Windows before Python 3.13, that one ticks only every 15.6 ms.
    return time.perf_counter()
