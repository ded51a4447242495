"""Access control: a request needs the token, our own Host, and no Origin but ours."""

import ipaddress
import re
import secrets
from collections.abc import Collection

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::[0-9]+)?")


class AccessGuard:
    """Wraps a whole application, so that no route or socket can be left open by mistake.

    With `any_address`, Host may also be any IP address: a machine has several, and a container cannot know its own.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        hosts: Collection[str] = LOOPBACK_NAMES,
        *,
        any_address: bool = False,
        open_paths: Collection[str] = (),
    ) -> None:
        self._app = app
        self._token = token.encode()
        self._hosts = hosts
        self._any_address = any_address
        self._open_paths = open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        if refusal is None:
            await self._app(scope, receive, send)
        elif scope["type"] == "http":
            await refusal(scope, receive, send)
        else:
            await WebSocketClose()(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> JSONResponse | None:
        # A page elsewhere can point its own name at this machine, but then Host carries that name.
        host = request.headers.get("host", "").lower()
        name = (found[1] or found[2]) if (found := _HOST.fullmatch(host)) else ""
        if name not in self._hosts and not (self._any_address and is_address(name)):
            return JSONResponse(
                {"detail": "kinemime does not answer to this host name. Start the service with that name."}, 403
            )
        if request.headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "kinemime does not answer other pages."}, 403)
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered = request.query_params.get("token") or (bearer if scheme.lower() == "bearer" else "")
        if request.scope["path"] not in self._open_paths and not secrets.compare_digest(offered.encode(), self._token):
            detail = "Open the whole link that kinemime printed, or send its token as `Authorization: Bearer TOKEN`."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return None


def is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
