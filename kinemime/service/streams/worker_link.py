"""Messages between the server and one of its stream workers, over a socket pair that only they hold."""

import asyncio
import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

Sent = TypeVar("Sent")
Received = TypeVar("Received")


class WorkerLink(asyncio.Protocol, Generic[Sent, Received]):
    """One end. `receive` is called with each message's stream number and the message."""

    def __init__(self, receive: Callable[[int, Received], None]) -> None:
        self._receive = receive
        self._buffer = bytearray()
        self._lost = asyncio.Event()
        self._unsent: list[bytes] = []

    async def connect(self, end: socket.socket) -> None:
        self._transport, _ = await asyncio.get_running_loop().create_connection(lambda: self, sock=end)

    def send(self, number: int, message: Sent) -> None:
        """What is sent in one turn of the loop goes out together, since each write may wake the other process."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self.flush)
        pickled = pickle.dumps((number, message))
        self._unsent += len(pickled).to_bytes(4, "little"), pickled

    def flush(self) -> None:
        if self._unsent and not self._transport.is_closing():
            self._transport.write(b"".join(self._unsent))
        self._unsent.clear()

    async def is_lost_within(self, seconds: float) -> bool:
        """Waits until the other end has gone, or for this long."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._lost.wait(), seconds)
        return self._lost.is_set()

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 4 and len(buffer) >= (end := 4 + int.from_bytes(buffer[:4], "little")):
            number, message = pickle.loads(buffer[4:end])
            del buffer[:end]
            self._receive(number, message)

    def connection_lost(self, error: Exception | None) -> None:
        self._lost.set()
