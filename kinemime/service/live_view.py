"""Serves the live page on loopback, from a thread of its own."""

import asyncio
import json
import secrets
import socket
import threading
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from kinemime.pipeline.live.control.stop_switch import StopFailedError
from kinemime.pipeline.live.live_status import LiveStatus
from kinemime.robots.robot import Robot
from kinemime.service.access import Guard
from kinemime.service.latest_value import Feed
from kinemime.service.page_messages import nudge_named, opening_message, status_message
from kinemime.service.socket_messages import hello
from kinemime.service.page import page_document

MAX_VIEWERS = 8
_TRY_LATER = 1013  # a WebSocket close code
_SAFETY_LOOK_SECONDS = 0.1
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"}


class LiveView:
    """`url` carries the token. Nothing is encoded or kept unless a browser has asked for its next frame."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._feed = Feed[LiveStatus]()
        self._viewers = 0
        self._encoded: tuple[LiveStatus | None, bytes] = (None, b"")
        self._newest: LiveStatus | None = None
        self._is_stop_owed = False

    def __enter__(self) -> Self:
        listener = socket.create_server(("127.0.0.1", 0))
        token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        app = Starlette(routes=[Route("/", self._page), WebSocketRoute("/socket", self._socket)])
        config = uvicorn.Config(
            Guard(app, token),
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
        if self._is_stop_owed and status.switches:
            self._is_stop_owed = False
            status.switches.halt()
        self._feed.put(status)

    @cached_property
    def _opening(self) -> bytes:
        return opening_message(self._robot, {"type": "opened"})

    async def _page(self, _: Request) -> HTMLResponse:
        return HTMLResponse(page_document("live"), headers=_HEADERS)

    async def _socket(self, browser: WebSocket) -> None:
        await browser.accept()
        if self._viewers >= MAX_VIEWERS:
            return await browser.close(_TRY_LATER, f"{MAX_VIEWERS} pages are open already. Close one.")
        self._viewers += 1
        asked = asyncio.Event()
        sending = []
        try:
            await browser.send_json(hello("live"))
            sending = [
                asyncio.create_task(job) for job in (self._send_frames(browser, asked), self._send_safety(browser))
            ]
            while (message := await browser.receive())["type"] == "websocket.receive":
                try:
                    self._obey(json.loads(message.get("text") or "null"), asked)
                except StopFailedError as error:
                    await browser.send_json({"type": "error", "code": "failed", "message": str(error)})
                except ValueError:
                    await browser.send_json({"type": "error", "code": "bad_input", "message": "Send JSON."})
        except WebSocketDisconnect:
            pass
        finally:
            self._viewers -= 1
            for task in sending:
                task.cancel()
            await asyncio.gather(*sending, return_exceptions=True)

    def _obey(self, command: Any, asked: asyncio.Event) -> None:
        status = self._newest
        match command:
            case {"type": "next"}:
                asked.set()
            case {"type": "stop"} if status and status.switches:
                status.switches.halt()
            case {"type": "stop"}:
                self._is_stop_owed = True
            case {"type": "arm"} if status and status.switches:
                status.switches.arm()
            case {"type": "nudge", "name": str(name)} if status and status.nudge:
                if nudge := nudge_named(self._robot, name):
                    status.nudge(nudge)

    async def _send_safety(self, browser: WebSocket) -> None:
        """Apart from the frames, since it matters most when none come."""
        told = None
        while True:
            if self._newest and self._newest.switches and (safety := self._newest.switches.safety) != told:
                await browser.send_json({"type": "safety", **asdict(told := safety)})
            await asyncio.sleep(_SAFETY_LOOK_SECONDS)

    async def _send_frames(self, browser: WebSocket, asked: asyncio.Event) -> None:
        await browser.send_bytes(self._opening)
        status = None
        while await asked.wait():
            asked.clear()
            status = await self._feed.after(status)
            if status is not self._encoded[0]:
                self._encoded = status, status_message(self._robot, status, {})
            await browser.send_bytes(self._encoded[1])
