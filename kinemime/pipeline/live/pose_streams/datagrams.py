"""A feed that receives UDP datagrams, at a bounded rate."""

import select
import socket
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.pipeline.live.pose_streams.feed import Feed

SHORTEST_FRAME_SECONDS = 0.007  # of a faster sender, frames are skipped

_LARGEST_DATAGRAM = 65535  # bytes
_WAIT_SECONDS = 0.1
_BUDGET_SECONDS = 0.1
_BUDGET_BYTES = 600_000  # in that time, which is twice what Motive sends of one performer at 360 Hz
_OVERHEAD_BYTES = 200  # that each datagram counts for, besides its own


class DatagramFeed(Feed):
    is_always_live = True

    def __init__(self) -> None:
        super().__init__()
        self._sockets: list[socket.socket] = []
        self._budget = _BUDGET_BYTES
        self._budget_until = 0.0

    def close(self) -> None:
        super().close()
        for each in self._sockets:
            each.close()

    def bind(self, host: str, port: int, *, is_shared: bool = False) -> socket.socket:
        """`is_shared` lets other programs receive on that port too, as a multicast group's members do."""
        with ExitStack() as stack:
            bound = stack.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, is_shared)
            try:
                bound.bind((host, port))
            except OSError as error:
                raise InputError(
                    f"{self.name}: Cannot listen on {host}:{port} ({error.strerror}). "
                    "Give an IPv4 address of this machine, and a port that no other program listens on."
                ) from None
            stack.pop_all()
        bound.setblocking(False)
        self._sockets.append(bound)
        return bound

    def discard_waiting(self) -> None:
        """What came while the robot was starting is stale."""
        for each in self._sockets:
            with suppress(OSError):
                for _ in range(10_000):
                    each.recv(_LARGEST_DATAGRAM)

    def receive(self) -> Iterator[tuple[bytes, str]]:
        """Waits briefly for datagrams, and gives each with its sender's address."""
        with suppress(OSError, ValueError):  # it was closed meanwhile, or Windows reports a send that was refused
            for ready in select.select(self._sockets, [], [], _WAIT_SECONDS)[0]:
                datagram, (sender, _) = ready.recvfrom(_LARGEST_DATAGRAM)
                self._spend(len(datagram) + _OVERHEAD_BYTES)
                yield datagram, sender

    def _spend(self, size: int) -> None:
        """Under a flood it pauses, and the system drops what has no room."""
        now = clock.now()
        if now >= self._budget_until:
            self._budget = _BUDGET_BYTES
            self._budget_until = now + _BUDGET_SECONDS
        self._budget -= size
        if self._budget < 0:
            self.note("flood", "It sends more than can be read, and some is dropped. Lower its rate.")
            self.is_closed.wait(_BUDGET_SECONDS)
