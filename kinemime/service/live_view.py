"""Serves the page of `kinemime live` on loopback, from a thread of its own."""

import asyncio
import secrets
import socket
import threading
from collections import deque
from functools import cached_property
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from kinemime.common.errors import KinemimeError
from kinemime.pipeline.live.events import LiveEvent
from kinemime.pipeline.live.live_status import LiveStatus, Switches
from kinemime.robots.robot import Robot
from kinemime.service.access import AccessGuard
from kinemime.service.client_errors import error_message
from kinemime.service.latest_value import LatestValue
from kinemime.service.page import page_document
from kinemime.service.page_messages import nudge_named, opening_message, status_message
from kinemime.service.socket_commands import CommandHandler, parse_command
from kinemime.service.socket_messages import HEARTBEAT, HEARTBEAT_SECONDS, event_json, hello, safety_json

MAX_VIEWERS = 8
_TRY_LATER = 1013  # a WebSocket close code
_POLL_SECONDS = 0.05
_MOST_UNSENT_EVENTS = 64
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"}


class LiveView:
    """`url` carries the token. Nothing is encoded or kept unless a browser has asked for its next frame."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._latest = LatestValue[LiveStatus]()
        self._viewers: tuple[_Viewer, ...] = ()
        self._encoded: tuple[LiveStatus | None, bytes] = (None, b"")
        self._newest: LiveStatus | None = None
        self._is_stop_pending = False

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", 0))
        token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        app = Starlette(routes=[Route("/", self._page), WebSocketRoute("/socket", self._socket)])
        config = uvicorn.Config(
            AccessGuard(app, token),
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            ws="websockets-sansio",
            ws_max_size=1024,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=1,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), name="view", daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.should_exit = True
        self._thread.join(timeout=2)

    def show(self, status: LiveStatus) -> None:
        """Never waits."""
        self._newest = status
        if self._is_stop_pending and status.switches:
            self._is_stop_pending = False
            status.switches.halt()
        self._latest.put(status)

    def tell(self, event: LiveEvent) -> None:
        """Never waits."""
        for viewer in self._viewers:
            if viewer.is_subscribed:
                viewer.events.append(event)

    @cached_property
    def _opening(self) -> bytes:
        return opening_message(self._robot, {"type": "opened"})

    async def _page(self, _: Request) -> HTMLResponse:
        return HTMLResponse(page_document("live"), headers=_HEADERS)

    async def _socket(self, browser: WebSocket) -> None:
        await browser.accept()
        if len(self._viewers) >= MAX_VIEWERS:
            return await browser.close(_TRY_LATER, f"{MAX_VIEWERS} pages are open already. Close one.")
        viewer = _Viewer(self)
        self._viewers += (viewer,)
        sending = []
        try:
            await browser.send_json(hello("live"))
            sending = [
                asyncio.create_task(job)
                for job in (self._send_frames(browser, viewer.wants_frame), self._send_news(browser, viewer.events))
            ]
            if "key" in browser.query_params:
                sending.append(asyncio.create_task(_send_heartbeats(browser)))
            while (message := await browser.receive())["type"] == "websocket.receive":
                try:
                    if command := parse_command(message.get("text") or ""):
                        viewer.dispatch(command)
                except KinemimeError as error:
                    await browser.send_json(error_message(error, data_folder=None))
        except WebSocketDisconnect:
            pass
        finally:
            self._viewers = tuple(other for other in self._viewers if other is not viewer)
            for task in sending:
                task.cancel()
            await asyncio.gather(*sending, return_exceptions=True)

    def stop(self) -> None:
        """A stop that comes before the first frame is passed on with that frame."""
        if switches := self._switches:
            switches.halt()
        else:
            self._is_stop_pending = True

    def arm(self) -> None:
        if switches := self._switches:
            switches.arm()

    def nudge(self, name: str) -> None:
        if self._newest and self._newest.nudge:
            self._newest.nudge(nudge_named(self._robot, name))

    def choose_person(self, number: int) -> None:
        if self._newest and self._newest.people:
            self._newest.people.choose(number)

    @property
    def _switches(self) -> Switches | None:
        return self._newest.switches if self._newest else None

    async def _send_news(self, browser: WebSocket, events: deque[LiveEvent]) -> None:
        """Apart from the frames, since safety matters most when none come, and events must not be skipped."""
        sent = None
        while True:
            if self._switches and (safety := self._switches.safety) != sent:
                sent = safety
                await browser.send_json({"type": "safety", **safety_json(safety)})
            while events:
                await browser.send_json(event_json(events.popleft()))
            await asyncio.sleep(_POLL_SECONDS)

    async def _send_frames(self, browser: WebSocket, wants_frame: asyncio.Event) -> None:
        await browser.send_bytes(self._opening)
        status = None
        while await wants_frame.wait():
            wants_frame.clear()
            status = await self._latest.after(status)
            if status is not self._encoded[0]:
                self._encoded = status, status_message(self._robot, status, {})
            await browser.send_bytes(self._encoded[1])


async def _send_heartbeats(browser: WebSocket) -> None:
    while True:
        await asyncio.sleep(HEARTBEAT_SECONDS)
        await browser.send_json(HEARTBEAT)


class _Viewer(CommandHandler):
    """One browser. It can only watch, stop, arm, nudge and choose a person: the command line has chosen the rest."""

    def __init__(self, view: LiveView) -> None:
        self._view = view
        self.wants_frame = asyncio.Event()
        self.is_subscribed = False
        self.events: deque[LiveEvent] = deque(maxlen=_MOST_UNSENT_EVENTS)

    def on_subscribe(self) -> None:
        self.is_subscribed = True

    def on_next(self) -> None:
        self.wants_frame.set()

    def on_stop(self) -> None:
        self._view.stop()

    def on_arm(self) -> None:
        self._view.arm()

    def on_person(self, number: int) -> None:
        self._view.choose_person(number)

    def on_nudge(self, name: str) -> None:
        self._view.nudge(name)
