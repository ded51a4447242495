"""One client's socket. Reading and writing never wait for each other, so a stop is heard whatever else goes on."""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from typing import Literal

from pydantic_core import to_json
from starlette.websockets import WebSocket, WebSocketDisconnect

from kinemime.common.errors import InputError
from kinemime.service import metrics
from kinemime.service.client_errors import error_message
from kinemime.service.limits import LIMITS, TokenBucket
from kinemime.service.logs import log
from kinemime.service.socket_commands import Answer, Command, CommandHandler, NotThis, Open, Teach, parse_command
from kinemime.service.socket_messages import HEARTBEAT, HEARTBEAT_SECONDS, JsonObject, hello
from kinemime.service.streams import worker_messages as messages
from kinemime.service.streams.answering import stored_scores
from kinemime.service.streams.lessons import Lessons
from kinemime.service.streams.pool import StreamPool
from kinemime.service.streams.server_stream import ServerStream
from kinemime.service.streams.stream_settings import stream_settings

_TRY_LATER = 1013  # WebSocket close codes
_POLICY_VIOLATION = 1008
_NEVER_DEFERRED = ("stop", "arm", "open", "close", "frame", "subscribe")  # other commands wait while a stream opens
_MOST_UNSENT = 64


class Client(CommandHandler):
    def __init__(self, socket: WebSocket, pool: StreamPool, name: str | None, key: str | None = None) -> None:
        """With a `name`, its planned robot is the one that it had on its last socket.

        With a `key`, it replaces an earlier socket that gave both, whose end the server may not have noticed yet.
        """
        self._socket = socket
        self._pool = pool
        self.name = name or secrets.token_hex(16)
        self.is_subscribed = False
        self._is_named = name is not None
        self._key = (self.name, key) if key else None
        self._is_replaced = False
        self._tasks: list[asyncio.Task] = []
        self._lessons: Lessons | None = None  # of the stream that was last taught, which may have closed
        self._sent_latch: JsonObject | None = None
        self._stream: ServerStream | None = None
        self._opening_task: asyncio.Task | None = None
        self._deferred: deque[Command | tuple[bytes | str, float | None]] = deque(maxlen=_MOST_UNSENT)
        self._answers_in_order = asyncio.Lock()
        self._has_opened = False
        self._frame_time: float | None = None
        self._heard_at = time.monotonic()
        self._unsent: deque[str | bytes] = deque(maxlen=_MOST_UNSENT)
        self._status: str | bytes | None = None
        self._has_unsent = asyncio.Event()

    def send(self, message: JsonObject | bytes) -> None:
        if self._status:  # it came first
            self._unsent.append(self._status)
        self._status = None
        self._unsent.append(message if isinstance(message, bytes) else to_json(message).decode())
        self._has_unsent.set()

    def send_status(self, status: str | bytes) -> None:
        """Replaces a status that a slow client has not yet taken."""
        self._status = status
        self._has_unsent.set()

    async def run(self) -> None:
        await self._socket.accept()
        if self._key and (give_way := self._pool.replaceable.pop(self._key, None)):
            give_way()
        if self._pool.sockets >= LIMITS.sockets:
            return await self._socket.close(_TRY_LATER, f"{LIMITS.sockets} sockets are open already. Close one.")
        self._pool.sockets += 1
        self.send(hello("serve"))
        if self._is_named:
            self._send_latch()
            self._pool.stop_coordinator.listeners.add(self._send_latch)
        self._tasks = [asyncio.create_task(self._write())]
        if self._key:
            self._pool.replaceable[self._key] = self._give_way
            self._tasks.append(asyncio.create_task(self._send_heartbeats()))
        try:
            await self._read()
        finally:
            self._pool.sockets -= 1
            self.on_close()
            for task in self._tasks:
                task.cancel()
            if self._key and not self._is_replaced:
                del self._pool.replaceable[self._key]
            self._pool.stop_coordinator.listeners.discard(self._send_latch)
            if not self._is_named:
                self._pool.stop_coordinator.forget(self.name)

    def _give_way(self) -> None:
        """As if the client had left. What the network still holds for this socket, such as an `arm`, is not obeyed."""
        self._is_replaced = True
        self.on_close()
        self.on_cancel()
        for task in self._tasks:
            task.cancel()
        self._tasks = [asyncio.create_task(self._close_replaced())]

    async def _close_replaced(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.close(reason="A newer socket has taken this one's place.")

    async def _send_heartbeats(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if not self._unsent:
                self.send(HEARTBEAT)

    def _send_latch(self) -> None:
        reason = self._pool.stop_coordinator.latches.reason(self.name)
        if (latch := {"type": "latch", "stopped": reason is not None, "reason": reason}) != self._sent_latch:
            self._sent_latch = latch
            self.send(latch)

    async def _write(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):
            while await self._has_unsent.wait():
                self._has_unsent.clear()
                while message := self._unsent.popleft() if self._unsent else self._take_status():
                    kind = "text" if isinstance(message, str) else "bytes"
                    await self._socket.send({"type": "websocket.send", kind: message})

    def _take_status(self) -> str | bytes | None:
        status = self._status
        self._status = None
        return status

    async def _read(self) -> None:
        bucket = TokenBucket(LIMITS.messages_per_second)
        while (message := await self._socket.receive())["type"] == "websocket.receive":
            if self._is_replaced:
                return
            if not bucket.take():
                await self._socket.close(
                    _POLICY_VIOLATION, f"The most is {LIMITS.messages_per_second} messages a second."
                )
                return
            self._heard_at = time.monotonic()
            try:
                if (text := message.get("text")) is None:
                    seconds = self._frame_time
                    self._frame_time = None
                    self._receive_frame(message["bytes"], seconds)
                else:
                    self._receive_text(text)
            except Exception as error:
                self._send_error(error)

    def _receive_text(self, text: str) -> None:
        if command := parse_command(text):
            self._handle(command)
        else:
            self._receive_frame(text, None)

    def _receive_frame(self, content: bytes | str, seconds: float | None) -> None:
        source: Literal["poses", "frames"] = "poses" if isinstance(content, str) else "frames"
        if not self._has_opened:
            self.on_open(Open(source=source))
        if self._opening_task:
            self._deferred = deque((each for each in self._deferred if not isinstance(each, tuple)), _MOST_UNSENT)
            self._deferred.append((content, seconds))
        elif (stream := self._open_stream()).settings.request.source == source:
            stream.add_frame(content, seconds)
        else:
            raise InputError(f'This stream takes no {source}. Open one with "source": "{source}".')

    def _handle(self, command: Command) -> None:
        if self._opening_task and command.type not in _NEVER_DEFERRED:
            self._deferred.append(command)
        else:
            self.dispatch(command)

    def on_stop(self) -> None:
        self._pool.run_in_background(self._confirm(self._pool.stop_coordinator.stop(self.name)))

    def on_open(self, request: Open) -> None:
        self.on_close()
        self._has_opened = True
        self._opening_task = asyncio.create_task(self._open(request))

    def on_close(self) -> None:
        if self._opening_task:
            self._opening_task.cancel()
        if self._stream:
            self._stream.close()
        self._opening_task = None
        self._stream = None
        self._status = None
        self._deferred.clear()

    def on_frame_time(self, seconds: float) -> None:
        self._frame_time = seconds

    def on_next(self) -> None:
        if self._stream:
            self._stream.send_to_worker(messages.SendNextStatus())

    def on_nudge(self, name: str) -> None:
        self._open_stream().send_to_worker(messages.NudgeRobot(name))

    def on_person(self, number: int) -> None:
        self._open_stream().send_to_worker(messages.FollowPerson(number))

    def on_record(self, on: bool) -> None:
        self._open_stream().send_to_worker(messages.SetRecording(on))

    def on_teach(self, request: Teach) -> None:
        self._lessons = self._open_stream().lessons
        self._pool.run_in_background(self._lessons.start(request))

    def on_not_this(self, request: NotThis) -> None:
        self._open_stream().send_to_worker(messages.FindMisnamed(request))

    def on_answer(self, request: Answer) -> None:
        self._pool.run_in_background(self._answer(self._open_stream(), request))

    def on_subscribe(self) -> None:
        self.is_subscribed = True

    def on_finish(self) -> None:
        self._open_stream().lessons.finish()

    def on_cancel(self) -> None:
        if self._lessons:
            self._lessons.cancel()

    def on_arm(self) -> None:
        stream = self._stream if self._stream and not self._stream.is_closing else None
        is_latched = self._pool.stop_coordinator.latches.reason(self.name) is not None
        can_arm = stream.is_opened if stream else is_latched and not self._opening_task
        if not can_arm:
            raise InputError("There is no robot to arm yet. Wait for the stream to open.")
        self._pool.stop_coordinator.arm(self.name, stream)

    async def _confirm(self, stop: Awaitable[None]) -> None:
        try:
            await stop
        except Exception as error:
            self._send_error(error)

    def _open_stream(self) -> ServerStream:
        if self._stream is None or self._stream.is_closing:
            raise InputError('No stream is open. Send {"type": "open"} first.')
        return self._stream

    async def _open(self, request: Open) -> None:
        try:
            settings = await asyncio.to_thread(stream_settings, request, self._pool.catalog, self._pool.server_settings)
            self._stream = await self._pool.open(settings, self)
        except Exception as error:
            self._opening_task = None
            self._deferred.clear()
            refusal = error_message(error, self._pool.catalog.store.folder)
            metrics.REFUSED.labels(refusal["code"]).inc()
            log("stream refused", code=refusal["code"], reason=refusal["message"])
            self.send(refusal)
            return
        self._opening_task = None
        while self._deferred:
            deferred = self._deferred.popleft()
            try:
                if isinstance(deferred, tuple):
                    self._receive_frame(*deferred)
                else:
                    self._handle(deferred)
            except Exception as error:
                self._send_error(error)
        if settings.is_hardware:
            self._pool.run_in_background(self._stop_if_silent(self._stream))

    async def _answer(self, stream: ServerStream, request: Answer) -> None:
        try:
            async with self._answers_in_order:
                scores = await asyncio.to_thread(stored_scores, request, self._pool.catalog.store)
                stream.send_to_worker(messages.SetAnswer(request, scores))
        except Exception as error:
            self._send_error(error)

    async def _stop_if_silent(self, stream: ServerStream) -> None:
        """With the server's camera, frames go on after the client's network has gone, and its stop with it."""
        while not stream.is_closing:
            await asyncio.sleep(0.1)
            if stream.safety and stream.safety.is_armed and time.monotonic() - self._heard_at > LIMITS.silence_seconds:
                await self._confirm(self._pool.stop_coordinator.stop(self.name, "Its client fell silent."))

    def _send_error(self, error: Exception) -> None:
        self.send(error_message(error, self._pool.catalog.store.folder))
