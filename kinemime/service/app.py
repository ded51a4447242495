"""The FastAPI application: its routes, its errors and its description."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.routing import Match

from kinemime.common.errors import KinemimeError
from kinemime.service.client_errors import describe_error
from kinemime.service.components import Components
from kinemime.service.logs import LOG
from kinemime.service.request_limits import OPEN_PATHS
from kinemime.service.request_models import describe_validation_error
from kinemime.service.routes import calibrations, jobs, libraries, robots, scores, trash, uploads
from kinemime.service.routes import service as state

_ROUTERS = [module.router for module in (state, uploads, jobs, libraries, scores, robots, calibrations, trash)]
_DESCRIPTION = """Converts motion, learns gestures, and keeps libraries, scores and robots.

The WebSocket at `/socket` imitates live. Send it JPEG frames as binary messages, or poses as `Pose` in JSON, and each
gets a status with the cues and joint targets. `Open` chooses the robot and the rest; `Command` lists all messages."""
_PROBLEMS = {
    400: "The input cannot be used",
    401: "The token is missing or wrong",
    403: "The Host or Origin is not ours",
    404: "There is no such record",
    409: "It cannot be done in this state",
    413: "It is too large",
    422: "The request has the wrong shape",
    429: "Too many",
    507: "The disk is full",
}


class Problem(BaseModel):
    detail: str


def build_app(components: Components) -> FastAPI:
    app = FastAPI(
        title="kinemime",
        version=version("kinemime"),
        description=_DESCRIPTION,
        docs_url=None,  # those pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        lifespan=_lifespan,
        generate_unique_id_function=lambda route: route.name,
        responses={status: {"model": Problem, "description": text} for status, text in _PROBLEMS.items()},
    )
    app.state.components = components
    for router in _ROUTERS:
        app.include_router(router)
    for kind in (KinemimeError, OSError, sqlite3.Error, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _answer_error)
    app.openapi = cache(partial(_complete_openapi, app.openapi))  # type: ignore[method-assign]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    components: Components = app.state.components
    await components.streams.start()
    components.jobs.start()
    try:
        yield
    finally:
        await components.streams.close()
        await asyncio.to_thread(components.jobs.close)
        components.catalog.workers.kill()


async def _answer_error(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        return JSONResponse({"detail": describe_validation_error(list(error.errors()))}, 422)
    if isinstance(error, HTTPException):
        headers = {"Allow": _methods_for(request)} if error.status_code == 405 else error.headers
        return JSONResponse({"detail": error.detail}, error.status_code, headers)
    status, _, sentence = describe_error(error, request.app.state.components.catalog.store.folder)
    if status >= 500 and isinstance(error, KinemimeError | OSError | sqlite3.Error):  # uvicorn logs the others
        LOG.error("request failed", exc_info=error)
    return JSONResponse({"detail": sentence}, status)


def _methods_for(request: Request) -> str:
    """Starlette would name only those of the path's first route."""
    routes = [route for router in _ROUTERS for route in router.routes if isinstance(route, APIRoute)]
    path = next((route.path for route in routes if route.matches(request.scope)[0] != Match.NONE), None)
    return (
        ", ".join(sorted({method for route in routes if route.path == path for method in route.methods or ()})) or "GET"
    )


def _complete_openapi(generate: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """With what FastAPI does not see: the token, the scores that workers parse, and the socket's messages."""
    from kinemime.primitives.score.score_schema import score_file_model
    from kinemime.service.editor.edit_requests import EditedScore, EditRequest
    from kinemime.service.socket_commands import COMMAND

    document = generate()
    refs = "#/components/schemas/{model}"
    schemas = document["components"]["schemas"]
    for name, schema in (
        ("Score", score_file_model().model_json_schema(ref_template=refs)),
        ("EditRequest", EditRequest.model_json_schema(ref_template=refs)),
        ("EditedScore", EditedScore.model_json_schema(ref_template=refs)),
        ("Command", COMMAND.json_schema(ref_template=refs)),
    ):
        schemas |= schema.pop("$defs", {}) | {name: schema}
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]
    for path in OPEN_PATHS:
        document["paths"][path]["get"]["security"] = []
    return document
