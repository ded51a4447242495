"""Serves the live page on loopback, from a thread of its own."""

import asyncio
import secrets
import socket
import threading
from contextlib import suppress
from functools import cached_property
from typing import Self

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from kinemime.pipeline.live.status import LiveStatus
from kinemime.robots.robot import Robot
from kinemime.service.feed import Feed
from kinemime.service.guard import Guard
from kinemime.service.live_page import live_page, nudge_named, opening_message, status_message

MAX_VIEWERS = 8
_TRY_LATER = 1013  # a WebSocket close code
_HEADERS = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer", "X-Frame-Options": "DENY"}


class LiveView:
    """`url` carries the token. Nothing is encoded or kept unless a browser has asked for its next frame."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._feed, self._viewers = robot, Feed[LiveStatus](), 0
        self._encoded: tuple[LiveStatus | None, bytes] = (None, b"")

    def __enter__(self) -> Self:
        listener, token = socket.create_server(("127.0.0.1", 0)), secrets.token_urlsafe(24)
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
        self._feed.put(status)

    @cached_property
    def _opening(self) -> bytes:
        return opening_message(self._robot)

    async def _page(self, _: Request) -> HTMLResponse:
        return HTMLResponse(live_page(self._robot), headers=_HEADERS)

    async def _socket(self, browser: WebSocket) -> None:
        await browser.accept()
        if self._viewers >= MAX_VIEWERS:
            return await browser.close(_TRY_LATER, f"{MAX_VIEWERS} pages are open already. Close one.")
        self._viewers += 1
        asked = asyncio.Event()
        sending = asyncio.create_task(self._send_frames(browser, asked))
        try:
            while (message := await browser.receive())["type"] == "websocket.receive":
                status = self._encoded[0]
                if message.get("text") == "next":
                    asked.set()
                elif status and status.nudge and (nudge := nudge_named(self._robot, message.get("text"))):
                    status.nudge(nudge)
        finally:
            self._viewers -= 1
            sending.cancel()
            with suppress(asyncio.CancelledError, WebSocketDisconnect):
                await sending

    async def _send_frames(self, browser: WebSocket, asked: asyncio.Event) -> None:
        await browser.send_bytes(self._opening)
        status = None
        while await asked.wait():
            asked.clear()
            status = await self._feed.after(status)
            if status is not self._encoded[0]:
                self._encoded = status, status_message(self._robot, status)
            await browser.send_bytes(self._encoded[1])
