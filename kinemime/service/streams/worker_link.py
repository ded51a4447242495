"""Messages between the server and one of its stream workers, over a socket pair that only they hold."""

import asyncio
import pickle
import socket
from collections.abc import Callable
from typing import Any


class Link(asyncio.Protocol):
    """A message is a stream's number, a word and its arguments."""

    def __init__(self, receive: Callable[..., None]) -> None:
        self._receive = receive
        self._buffer = bytearray()
        self.lost = asyncio.Event()
        self._unsent: list[bytes] = []

    async def connect(self, end: socket.socket) -> None:
        self._transport, _ = await asyncio.get_running_loop().create_connection(lambda: self, sock=end)

    def send(self, number: int, word: str, *arguments: Any) -> None:
        """What is sent in one turn of the loop goes out together, since each write may wake the other process."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self.flush)
        message = pickle.dumps((number, word, *arguments))
        self._unsent += len(message).to_bytes(4, "little"), message

    def flush(self) -> None:
        if self._unsent and not self._transport.is_closing():
            self._transport.write(b"".join(self._unsent))
        self._unsent.clear()

    def data_received(self, data: bytes) -> None:
        buffer = self._buffer
        buffer += data
        while len(buffer) >= 4 and len(buffer) >= (end := 4 + int.from_bytes(buffer[:4], "little")):
            message = pickle.loads(buffer[4:end])
            del buffer[:end]
            self._receive(*message)

    def connection_lost(self, error: Exception | None) -> None:
        self.lost.set()
