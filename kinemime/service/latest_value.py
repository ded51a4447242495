"""The newest of a stream of values, handed from a thread that must never wait to any number of readers."""

import asyncio
from typing import Generic, TypeVar

Value = TypeVar("Value")


class LatestValue(Generic[Value]):
    def __init__(self) -> None:
        self._newest: Value | None = None
        self._waiting: dict[asyncio.Event, asyncio.AbstractEventLoop] = {}

    def put(self, value: Value) -> None:
        self._newest = value
        for event, loop in self._waiting.copy().items():
            loop.call_soon_threadsafe(event.set)

    async def after(self, last: Value | None) -> Value:
        """The newest value, as soon as it is another than `last`."""
        event = asyncio.Event()
        self._waiting[event] = asyncio.get_running_loop()
        try:
            while (newest := self._newest) is None or newest is last:
                await event.wait()
                event.clear()
            return newest
        finally:
            del self._waiting[event]
