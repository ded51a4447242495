"""The routes of the page, the socket, the stop, and the health checks."""

from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Query, Response, WebSocket
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from kinemime.common.errors import MissingExtraError
from kinemime.pipeline.convert.output_formats import WRITERS, ending_of
from kinemime.robots.safety.status import SafetyStatus
from kinemime.service.components import Service
from kinemime.service.limits import LIMITS, Limits
from kinemime.service.page import page_document
from kinemime.service.routes.common import binary_response
from kinemime.service.storage.robot_import import ROBOT_ENDINGS
from kinemime.service.storage.upload_files import COMPANIONS, INPUT_ENDINGS
from kinemime.service.streams.client import Client

router = APIRouter(tags=["service"])

ClientName = Annotated[
    str | None, Query(pattern=r"^[A-Za-z0-9_-]{1,64}$", description="As the client gave it to its socket.")
]


class Health(BaseModel):
    ok: bool


class About(BaseModel):
    version: str
    robot: str = Field(description="The id of the server's own robot.")
    driver: str | None
    hardware: bool
    camera: bool = Field(description="Whether the server offers a camera of its own.")
    formats: list[str]
    inputs: list[str]
    companions: dict[str, str] = Field(description="By an input's ending, the ending of other files that it may need.")
    robot_files: list[str] = Field(description="The endings of the files that a robot is made from.")
    streams: int
    cores: int
    limits: Limits


class Control(BaseModel):
    held: bool = Field(description="Whether a client has the robot.")
    safety: SafetyStatus | None = Field(description="Null if nobody has the robot and it is not stopped.")


@router.get("/", include_in_schema=False)
def page() -> HTMLResponse:
    return HTMLResponse(page_document("serve"))


@router.websocket("/socket")
async def socket(service: Service, connection: WebSocket, client: ClientName = None, key: ClientName = None) -> None:
    await Client(connection, service.streams, client, key).run()


@router.get("/health")
async def health() -> Health:
    """The server answers."""
    return Health(ok=True)


@router.get("/ready", responses={503: {"model": Health, "description": "It is still starting"}})
async def ready(service: Service, response: Response) -> Health:
    """A stream would open at once."""
    response.status_code = 200 if service.streams.is_ready else 503
    return Health(ok=service.streams.is_ready)


@router.get("/metrics", response_class=Response, responses=binary_response("text/plain", "Prometheus's text format"))
def metrics() -> Response:
    return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


@router.get("/api/service")
def about(service: Service) -> About:
    server_settings = service.streams.server_settings
    video, poses = service.streams.capacity
    return About(
        version=version("kinemime"),
        robot=service.catalog.own_robot_id,
        driver=server_settings.driver.name,
        hardware=not server_settings.driver.simulated,
        camera=bool(server_settings.sources),
        formats=_installed_formats(),
        inputs=list(INPUT_ENDINGS),
        companions=COMPANIONS,
        robot_files=list(ROBOT_ENDINGS),
        streams=len(service.streams.streams),
        cores=len(service.streams.workers),
        limits=LIMITS.model_copy(update={"video_streams_per_core": video, "pose_streams_per_core": poses}),
    )


@router.get("/api/versions")
async def versions(service: Service) -> dict[str, str]:
    """For each kind of record, a text that is new whenever one has been added, changed or deleted."""
    return service.catalog.store.versions.copy()


@router.get("/api/control")
async def control(service: Service) -> Control:
    return Control(held=service.streams.holder("robot") is not None, safety=service.streams.stop_coordinator.safety)


@router.post("/api/stop", responses={500: {"description": "The robot did not answer, and may still be moving"}})
async def stop(service: Service, client: ClientName = None) -> Control:
    """Stops the server's robot, whoever has it, and the `client`'s planned one, each until it is armed."""
    await service.streams.stop_coordinator.stop(client)
    return await control(service)


@cache
def _installed_formats() -> list[str]:
    formats = []
    for ending in WRITERS:
        with suppress(MissingExtraError):
            formats.append(ending_of(Path(ending)))
    return formats
