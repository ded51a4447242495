"""Messages from one process to another, through shared memory. Neither side ever waits."""

import json
import mmap
import random
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array

_HEADER = struct.Struct("QII")  # the message's number, its size, its checksum
_COUNT = struct.Struct("Q")


def _mapped(path: Path, size: int | None) -> mmap.mmap:
    """With a size, the file is made. Its bytes are written out, since a hole would crash us when the disk fills."""
    if size is not None:
        path.write_bytes(bytes(size))
    with path.open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)


class Mailbox:
    """Holds the latest array of numbers. The side that gives a `capacity`, in numbers, makes the file."""

    def __init__(self, path: Path, capacity: int | None = None) -> None:
        self._memory = _mapped(path, _HEADER.size + 8 * capacity if capacity else None)
        self._put_number = random.SystemRandom().getrandbits(62)  # so that two writers' messages differ
        self._taken_number = 0

    def put(self, numbers: Array) -> None:
        message = numbers.tobytes()
        if _HEADER.size + len(message) > len(self._memory):
            raise InputError(f"{numbers.size} numbers are too many to send at once. Send a shorter stretch of time.")
        self._put_number += 1
        self._memory[_HEADER.size : _HEADER.size + len(message)] = message
        self._memory[: _HEADER.size] = _HEADER.pack(self._put_number, len(message), zlib.crc32(message))

    def take(self) -> Array | None:
        """The message, if it is new to this reader. One that is caught half written is left for the next call."""
        number, size, checksum = _HEADER.unpack_from(self._memory)
        if number == self._taken_number:
            return None
        message = bytearray(self._memory[_HEADER.size : _HEADER.size + size])
        if zlib.crc32(message) != checksum or not message:
            return None
        self._taken_number = number
        return np.frombuffer(message)

    def put_json(self, value: Any) -> None:
        text = json.dumps(value).encode()
        self.put(np.frombuffer(text + b" " * (-len(text) % 8)))

    def take_json(self) -> Any:
        return None if (numbers := self.take()) is None else json.loads(numbers.tobytes())

    def close(self) -> None:
        self._memory.close()


class RingBuffer:
    """Rows of one width, from one writer to one reader. A reader that falls behind loses the oldest."""

    def __init__(self, path: Path, capacity: int | None = None) -> None:
        self._memory = _mapped(path, _COUNT.size + 8 * capacity if capacity else None)
        self._count = 0  # of the rows that this side has put or taken

    def put(self, row: Array) -> None:
        start = _COUNT.size + self._count % self._slots(len(row)) * row.nbytes
        self._memory[start : start + row.nbytes] = row.tobytes()
        self._count += 1
        self._memory[: _COUNT.size] = _COUNT.pack(self._count)

    def take(self, width: int) -> Array:
        """The rows since the last call, oldest first."""
        (count,) = _COUNT.unpack_from(self._memory)
        slots = self._slots(width)
        first = max(self._count, count - slots * 9 // 10)  # the writer may soon reach the oldest tenth
        table = np.frombuffer(self._memory, float, slots * width, _COUNT.size).reshape(slots, width)
        self._count = count
        return table[np.arange(first, count) % slots]

    def close(self) -> None:
        self._memory.close()

    def _slots(self, width: int) -> int:
        return (len(self._memory) - _COUNT.size) // (8 * width)
