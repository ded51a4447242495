"""What every admitted HTTP request passes: the limits of rate and size, and then the log and the metrics."""

import shutil
import time
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kinemime.service import metrics
from kinemime.service.limits import LIMITS, TokenBucket
from kinemime.service.logs import log

OPEN_PATHS = ("/health", "/ready")
_NEVER_REFUSED = (*OPEN_PATHS, "/api/stop")
_BODY_LIMITS = {
    **dict.fromkeys(("/api/uploads", "/api/robots", "/api/libraries/import"), LIMITS.upload_bytes),
    **dict.fromkeys(("/api/scores", "/api/edit", "/api/perform", "/api/calibrations"), LIMITS.score_bytes),
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}
_METHODS = ("GET", "HEAD", "POST", "PUT", "DELETE")
_DISK_CHECK_BYTES = 10_000_000


class RequestLimits:
    def __init__(self, app: ASGIApp, data_folder: Path) -> None:
        self._app = app
        self._folder = data_folder
        self._bucket = TokenBucket(LIMITS.requests_per_second)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began = time.monotonic()
        status = 500
        received = 0
        limit = next((most for start, most in _BODY_LIMITS.items() if scope["path"].startswith(start)), None)

        async def receive_within_limits() -> Message:
            nonlocal received
            message = await receive()
            before = received
            received += len(message.get("body", b""))
            if received > LIMITS.request_bytes and (
                not limit or received // _DISK_CHECK_BYTES > before // _DISK_CHECK_BYTES
            ):
                self._check_size(received, received, limit)
            return message

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            if scope["path"] not in _NEVER_REFUSED:
                if not self._bucket.take():
                    wait = {"Retry-After": "1"}
                    raise HTTPException(429, f"The most is {LIMITS.requests_per_second} requests a second.", wait)
                stated = int(Headers(scope=scope).get("content-length") or 0)
                self._check_size(stated, 2 * stated, limit)  # it is spooled, and then copied
            await self._app(scope, receive_within_limits, send_with_headers)
        except HTTPException as refusal:
            await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(
                scope, receive, send_with_headers
            )
        finally:
            _log_request(scope, status, time.monotonic() - began)

    def _check_size(self, size: int, still_to_write: int, limit: int | None) -> None:
        if size > (most := limit or LIMITS.request_bytes):
            raise HTTPException(413, f"This request may hold {most // 10**6:,} MB at most.")
        if size and limit and shutil.disk_usage(self._folder).free < still_to_write + LIMITS.free_disk_bytes:
            raise HTTPException(507, "The server's disk has no room for this. Delete some uploads and jobs.")


def _log_request(scope: Scope, status: int, seconds: float) -> None:
    """By the route's pattern: a path holds what the client chose, and a query may hold the token."""
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"]
    metrics.REQUEST_SECONDS.labels(method if method in _METHODS else "other", route, status).observe(seconds)
    if method != "GET" or (status >= 400 and route not in OPEN_PATHS):
        client = scope["client"][0] if scope["client"] else None
        log("request", method=method, route=route, status=status, ms=round(seconds * 1000, 1), client=client)
