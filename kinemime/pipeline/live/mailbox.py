"""The latest message from one process to another, through shared memory. Neither side ever waits."""

import json
import mmap
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.motion.errors import InputError
from kinemime.motion.geometry import Array

_HEADER = struct.Struct("QII")  # the message's number, its size, its checksum


class Mailbox:
    """Holds one array of numbers. The side that gives a `capacity`, in numbers, makes the file."""

    def __init__(self, path: Path, capacity: int | None = None) -> None:
        with path.open("r+b" if capacity is None else "w+b") as file:
            if capacity is not None:
                file.truncate(_HEADER.size + 8 * capacity)
            self._memory = mmap.mmap(file.fileno(), 0)
        self._number = 0

    def put(self, numbers: Array) -> None:
        message = numbers.tobytes()
        if _HEADER.size + len(message) > len(self._memory):
            raise InputError(f"{numbers.size} numbers are too many to send at once. Send a shorter stretch of time.")
        self._number += 1
        self._memory[_HEADER.size : _HEADER.size + len(message)] = message
        self._memory[: _HEADER.size] = _HEADER.pack(self._number, len(message), zlib.crc32(message))

    def take(self) -> Array | None:
        """The message, if it is new. One that is caught half written is left for the next call."""
        number, size, checksum = _HEADER.unpack_from(self._memory)
        if number == self._number:
            return None
        message = bytearray(self._memory[_HEADER.size : _HEADER.size + size])
        if zlib.crc32(message) != checksum or not message:
            return None
        self._number = number
        return np.frombuffer(message)

    def put_json(self, value: Any) -> None:
        text = json.dumps(value).encode()
        self.put(np.frombuffer(text + b" " * (-len(text) % 8)))

    def take_json(self) -> Any:
        return None if (numbers := self.take()) is None else json.loads(numbers.tobytes())

    def close(self) -> None:
        self._memory.close()
