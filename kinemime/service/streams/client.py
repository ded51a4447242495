"""One socket. Reading and writing never wait for each other, so a stop is heard whatever else goes on."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress

from pydantic import ValidationError
from pydantic_core import from_json, to_json
from starlette.websockets import WebSocket, WebSocketDisconnect

from kinemime.common.errors import InputError
from kinemime.primitives.learned.library import check_name
from kinemime.service import metrics
from kinemime.service.request_models import first_fault
from kinemime.service.limits import LIMITS, Allowance
from kinemime.service.logs import log
from kinemime.service.socket_messages import Facts, hello
from kinemime.service.client_errors import error_message
from kinemime.service.socket_commands import COMMAND, Command, Frame, Nudge, Open, Record, Teach, Word
from kinemime.service.streams.pool import StreamPool
from kinemime.service.streams.server_stream import Stream
from kinemime.service.streams.stream_settings import resolve

_TRY_LATER, _TOO_MUCH = 1013, 1008  # close codes
_MOST_UNSENT = 64


class Client:
    def __init__(self, socket: WebSocket, pool: StreamPool, name: str | None) -> None:
        """With a `name`, its planned robot is the one that it had on its last socket."""
        self._socket = socket
        self._pool = pool
        self.name = name or secrets.token_hex(16)
        self._is_named = name is not None
        self._told_latch: Facts | None = None
        self._stream: Stream | None = None
        self._opening: asyncio.Task | None = None
        self._early: deque[Command | tuple[bytes | str, float | None]] = deque(maxlen=_MOST_UNSENT)
        self._has_opened = False
        self._frame_time = None
        self._heard = time.monotonic()
        self._unsent: deque[str | bytes] = deque(maxlen=_MOST_UNSENT)
        self._status: str | bytes | None = None
        self._has_news = asyncio.Event()

    def say(self, message: Facts | bytes) -> None:
        if self._status:  # it came first
            self._unsent.append(self._status)
        self._status = None
        self._unsent.append(message if isinstance(message, bytes) else to_json(message).decode())
        self._has_news.set()

    def show(self, status: str | bytes) -> None:
        """Replaces one that a slow client has not yet taken."""
        self._status = status
        self._has_news.set()

    async def run(self) -> None:
        await self._socket.accept()
        if self._pool.sockets >= LIMITS.sockets:
            return await self._socket.close(_TRY_LATER, f"{LIMITS.sockets} sockets are open already. Close one.")
        self._pool.sockets += 1
        self.say(hello("serve"))
        if self._is_named:
            self._tell_latch()
            self._pool.stopping.watchers.add(self._tell_latch)
        writing = asyncio.create_task(self._write())
        try:
            await self._read()
        finally:
            self._pool.sockets -= 1
            self._close_stream()
            writing.cancel()
            self._pool.stopping.watchers.discard(self._tell_latch)
            if not self._is_named:
                self._pool.stopping.forget(self.name)

    def _tell_latch(self) -> None:
        reason = self._pool.stopping.latches.reason(self.name)
        if (latch := {"type": "latch", "stopped": reason is not None, "reason": reason}) != self._told_latch:
            self._told_latch = latch
            self.say(latch)

    async def _write(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            while await self._has_news.wait():
                self._has_news.clear()
                while message := self._unsent.popleft() if self._unsent else self._take_status():
                    kind = "text" if isinstance(message, str) else "bytes"
                    await self._socket.send({"type": "websocket.send", kind: message})

    def _take_status(self) -> str | bytes | None:
        status = self._status
        self._status = None
        return status

    async def _read(self) -> None:
        allowance = Allowance(LIMITS.messages_per_second)
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            if not allowance.take():
                await self._socket.close(_TOO_MUCH, f"The most is {LIMITS.messages_per_second} messages a second.")
                return
            self._heard = time.monotonic()
            try:
                if (text := message.get("text")) is None:
                    seconds = self._frame_time
                    self._frame_time = None
                    self._feed(message["bytes"], seconds)
                else:
                    self._hear(text)
            except Exception as error:
                self._complain(error)

    def _hear(self, text: str) -> None:
        if len(text) > LIMITS.pose_bytes:
            raise InputError(f"A text message may hold {LIMITS.pose_bytes:,} bytes. Send one pose at a time.")
        try:
            content = from_json(text)
            is_pose = isinstance(content, dict) and content.get("type") == "pose"  # which its worker checks
            command = None if is_pose else COMMAND.validate_python(content)
        except ValidationError as error:
            raise InputError(first_fault(error.errors())) from None
        except ValueError as error:
            raise InputError(f"This is not JSON ({error}).") from None
        if command:
            self._obey(command)
        else:
            self._feed(text, None)

    def _feed(self, content: bytes | str, seconds: float | None) -> None:
        source = "poses" if isinstance(content, str) else "frames"
        if not self._has_opened:
            self._obey(Open(source=source))  # type: ignore[arg-type]
        if self._opening:
            self._early = deque((each for each in self._early if not isinstance(each, tuple)), _MOST_UNSENT)
            self._early.append((content, seconds))
        elif (stream := self._open_stream()).opening.asked.source == source:
            stream.feed(content, seconds)
        else:
            raise InputError(f'This stream takes no {source}. Open one with "source": "{source}".')

    def _obey(self, command: Command) -> None:
        match command:
            case Word(type="stop"):
                self._pool.run_errand(self._confirm(self._pool.stopping.stop(self.name)))
            case Word(type="arm"):
                self._arm()
            case Word(type="close"):
                self._close_stream()
            case Open():
                self._close_stream()
                self._has_opened, self._opening = True, asyncio.create_task(self._open(command))
            case Frame():
                self._frame_time = command.time  # type: ignore[assignment]
            case _ if self._opening:
                self._early.append(command)
            case Word(type="next"):
                if self._stream:
                    self._stream.tell("next")
            case Word():
                self._open_stream().tell(command.type)
            case Nudge():
                self._open_stream().tell("nudge", command.name)
            case Record():
                self._open_stream().tell("record", command.on)
            case Teach():
                check_name(command.name)
                self._pool.run_errand(self._teach(self._open_stream(), command))

    def _arm(self) -> None:
        stream = self._stream if self._stream and not self._stream.is_closing else None
        can_arm = stream.is_opened if stream else not self._opening and self._pool.stopping.latches.reason(self.name)
        if not can_arm:
            raise InputError("There is no robot to arm yet. Wait for the stream to open.")
        self._pool.stopping.arm(self.name, stream)

    async def _confirm(self, stop: Awaitable[None]) -> None:
        try:
            await stop
        except Exception as error:
            self._complain(error)

    def _open_stream(self) -> Stream:
        if self._stream is None or self._stream.is_closing:
            raise InputError('No stream is open. Send {"type": "open"} first.')
        return self._stream

    async def _open(self, asked: Open) -> None:
        try:
            opening = await asyncio.to_thread(resolve, asked, self._pool.catalog, self._pool.equipment)
            self._stream = await self._pool.open(opening, self)
        except Exception as error:
            self._opening = None
            self._early.clear()
            refusal = error_message(error, self._pool.catalog.store.folder)
            metrics.REFUSED.labels(refusal["code"]).inc()
            log("stream refused", code=refusal["code"], reason=refusal["message"])
            self.say(refusal)
            return
        self._opening = None
        while self._early:
            try:
                self._feed(*early) if isinstance(early := self._early.popleft(), tuple) else self._obey(early)
            except Exception as error:
                self._complain(error)
        if opening.is_hardware:
            self._pool.run_errand(self._watch(self._stream))

    async def _teach(self, stream: Stream, command: Teach) -> None:
        try:
            await asyncio.to_thread(self._pool.catalog.libraries.editable, command.library)
            stream.tell("teach", command)
        except Exception as error:
            self._complain(error)

    async def _watch(self, stream: Stream) -> None:
        """With the server's camera, frames go on after the client's network has gone, and its stop with it."""
        while not stream.is_closing:
            await asyncio.sleep(0.1)
            if stream.safety and stream.safety.is_armed and time.monotonic() - self._heard > LIMITS.silence_seconds:
                await self._confirm(self._pool.stopping.stop(self.name, "Its client fell silent."))

    def _close_stream(self) -> None:
        if self._opening:
            self._opening.cancel()
        if self._stream:
            self._stream.close()
        self._stream = self._opening = self._status = None
        self._early.clear()

    def _complain(self, error: Exception) -> None:
        self.say(error_message(error, self._pool.catalog.store.folder))
