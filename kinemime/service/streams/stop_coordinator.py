"""Stop belongs to the robot: the server latches it, and presses it on the control process by itself.

There is one latch for the server's robot, and one for each client, whose planned robot it stops. Whatever stops the
server's robot also sets its holder's latch, so that no other choice of robot sets that client's going again.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

from kinemime.pipeline.live.control.stop_switch import StopSwitch
from kinemime.robots.safety.interlock import STOPPED_BY_USER
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service.logs import LOG, log
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.latches import SERVER_ROBOT, Latches
from kinemime.service.streams.server_stream import ServerStream
from kinemime.service.streams.stream_settings import ServerSettings

_SAVING_SECONDS = 1.0  # that the answer to a stop waits for the disk


class Pool(Protocol):
    catalog: Catalog
    server_settings: ServerSettings
    streams: dict[int, ServerStream]

    def holder(self, need: str) -> ServerStream | None: ...
    def run_in_background(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task: ...


class StopCoordinator:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.latches = Latches(pool.catalog.store)
        self.listeners: set[Callable[[], None]] = set()  # called when a latch may have changed
        self._switch = self.latches.stored_switch()  # of the newest control process, which may have outlived its stream
        self._thread = ThreadPoolExecutor(1, "stop")  # its own, so that a press never waits behind other work
        self._pressing: asyncio.Task | None = None
        self._saving: asyncio.Task | None = None
        self._stops = 0

    @property
    def safety(self) -> SafetyStatus | None:
        """Of the server's robot. None if nobody has it and it is not stopped."""
        holder = self._pool.holder("robot")
        return holder.safety if holder and holder.safety else self._latched_status()

    @property
    def is_control_running(self) -> bool:
        """After its worker has died, a control process still eases the robot out."""
        return self._switch is not None and self._switch.is_running

    def stop(self, client: str | None, reason: str = STOPPED_BY_USER) -> Coroutine[Any, Any, None]:
        """Acts at once. What it returns ends when the robot has obeyed, or raises StopFailedError."""
        self._stops += 1
        holder = self._pool.holder("robot")
        clients = [name for name in (client, holder.client if holder else None) if name]
        if self.latches.reason(SERVER_ROBOT) is None:
            log("robot stopped", reason=reason)
        self.latches.set([SERVER_ROBOT, *clients], reason)
        for stream in self._pool.streams.values():
            if stream.client in clients:
                stream.halt(reason)
        self._press(reason)
        self._publish_change()
        return _confirmed(self._pressing, self._saving)

    def arm(self, client: str, own: ServerStream | None) -> None:
        """`own` is the open stream of the socket that asks. Only through its holder's is a real robot armed."""
        holder = self._pool.holder("robot")
        stops = self._stops
        is_holder = own is not None and own is holder
        if is_holder and self._pressing and not self._pressing.done():  # which would land after the arming
            self._pressing.add_done_callback(lambda _: self.arm(client, own) if stops == self._stops else None)
            return
        if own and own.is_closing:
            return
        is_free = holder is None and self._pool.server_settings.driver.simulated
        self.latches.clear([client, SERVER_ROBOT] if is_holder or is_free else [client])
        for stream in self._pool.streams.values():
            if stream.client == client and (stream is own or stream is not holder):
                stream.arm()
        self._publish_change()

    def admit(self, stream: ServerStream) -> None:
        """A stream that opens on a stopped robot is halted before its first frame."""
        names = [SERVER_ROBOT, stream.client] if stream.settings.request.control else [stream.client]
        if reason := next(filter(None, map(self.latches.reason, names)), None):
            self.latches.set(names, reason)
            stream.halt(reason)
            self._publish_change()

    def use_switch(self, switch: StopSwitch) -> None:
        self._switch = switch
        self._pool.run_in_background(asyncio.to_thread(self.latches.store_switch, switch))
        self._pressing = None

    def note_safety_stop(self, stream: ServerStream, reason: str) -> None:
        """The robot's safety layer has stopped it, perhaps for a fault."""
        self.latches.set([SERVER_ROBOT, stream.client], reason)
        self._publish_change()

    def forget(self, client: str) -> None:
        """For a client without a name, which cannot come back."""
        self.latches.clear([client])
        self._publish_change()

    def _press(self, reason: str) -> None:
        if self._pressing and not self._pressing.done():
            return
        self._pressing = None
        if self._switch:
            if holder := self._pool.holder("robot"):
                holder.await_stop()
            pressed = asyncio.get_running_loop().run_in_executor(self._thread, self._switch.press, reason)
            self._pressing = self._pool.run_in_background(self._pressed(pressed, holder))
            self._pressing.add_done_callback(_log_failure)

    async def _pressed(self, pressed: asyncio.Future, holder: ServerStream | None) -> None:
        await pressed
        if holder and (status := self._latched_status()):
            holder.confirm_stop(status)

    def _latched_status(self) -> SafetyStatus | None:
        if (reason := self.latches.reason(SERVER_ROBOT)) is None:
            return None
        server_settings = self._pool.server_settings
        return SafetyStatus(
            "stopped", reason, hardware=not server_settings.driver.simulated, dry_run=server_settings.dry_run
        )

    def _publish_change(self) -> None:
        for listener in self.listeners:
            listener()
        if not self.latches.is_saved and (self._saving is None or self._saving.done()):
            self._saving = self._pool.run_in_background(self._save())

    async def _save(self) -> None:
        while not self.latches.is_saved and await asyncio.to_thread(self.latches.save):
            pass


async def _confirmed(pressing: asyncio.Task | None, saving: asyncio.Task | None) -> None:
    if pressing:
        await asyncio.shield(pressing)
    if saving:
        await asyncio.wait([saving], timeout=_SAVING_SECONDS)


def _log_failure(pressing: asyncio.Task) -> None:
    if not pressing.cancelled() and (error := pressing.exception()):
        LOG.error("the stop failed", extra={"fields": {"error": str(error)}})
