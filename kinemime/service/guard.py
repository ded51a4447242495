"""Who gets in: a request needs the token, our own Host, and no Origin but ours."""

import secrets
from collections.abc import Collection

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK_NAMES = ("127.0.0.1", "localhost")


class Guard:
    """Wraps a whole application, so that no route or socket can be left open by mistake."""

    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str] = LOOPBACK_NAMES) -> None:
        self._app, self._token, self._hosts = app, token.encode(), hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(HTTPConnection(scope))
        answer = self._app if refusal is None else refusal if scope["type"] == "http" else WebSocketClose()
        await answer(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> PlainTextResponse | None:
        # A page elsewhere can point its own name at this machine, but then Host carries that name.
        host = request.headers.get("host", "").lower()
        name, _, port = host.partition(":")
        if name not in self._hosts or not (port or "0").isdecimal():
            return PlainTextResponse("kinemime does not answer to this host name.", 403)
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("kinemime does not answer other pages.", 403)
        offered = request.query_params.get("token") or request.headers.get("authorization", "").removeprefix("Bearer ")
        if not secrets.compare_digest(offered.encode(), self._token):
            return PlainTextResponse("Open the whole link that kinemime printed, with its token.", 401)
        return None
