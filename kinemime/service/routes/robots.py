"""The built-in robots, the makers', the server's own, and those that clients add."""

from pathlib import Path

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict

from kinemime.robots.makers import MAKERS, NAMED_ROBOTS
from kinemime.robots.robot import Robot
from kinemime.service.client_errors import ConflictError
from kinemime.service.components import Components, Service
from kinemime.service.routes.common import BYTES, SeveralFiles, Undoable, binary_response
from kinemime.service.scenes import actor_packet
from kinemime.service.storage.catalog import OWN_ROBOT
from kinemime.service.storage.robot_import import import_robot, public_description
from kinemime.service.storage.store import StoredRecord
from kinemime.service.storage.upload_files import save

router = APIRouter(prefix="/api/robots", tags=["robots"])


class RobotSummary(BaseModel):
    id: str
    name: str
    description: str
    built_in: bool  # whether it is part of the server, and cannot be deleted
    from_maker: bool = False  # whether the server fetches it on first use
    created: str | None = None


class Joint(BaseModel):
    name: str
    lower: float | None
    upper: float | None
    velocity: float | None


class RobotFacts(RobotSummary):
    """As `kinemime robots show --json` gives them."""

    model_config = ConfigDict(extra="allow")

    joints: list[Joint]
    height: float
    mass: float


@router.get("")
def list_robots(service: Service) -> list[RobotSummary]:
    stored = [RobotSummary(**each.summary, built_in=False) for each in service.catalog.store.all("robot")]
    return [*_built_in_robots(service).values(), *stored]


@router.post("", status_code=201)
def add_robot(service: Service, files: SeveralFiles, model: str | None = None) -> RobotFacts:
    """A URDF or an MJCF with its meshes and perhaps a profile, loose or in a ZIP. `model` picks among several."""
    store = service.catalog.store
    with store.draft() as waiting, store.draft() as folder:
        sent = [(file.filename or "", save(file.file, waiting / str(index))) for index, file in enumerate(files)]
        path, file, metadata = service.catalog.workers.call(import_robot, sent, folder, model)
        description = f"{len(metadata['joints'])} joints, {metadata['height']:.2f} m, from {file}."
        robot = StoredRecord("robot", metadata["name"], {"description": description}, {"robot": path})
        store.put(robot)
    return RobotFacts.model_validate(metadata | robot.summary | {"built_in": False})


@router.get("/{id}")
def get_robot(service: Service, id: str) -> RobotFacts:
    summary = _built_in_robots(service).get(id) or RobotSummary(
        **service.catalog.store.get("robot", id).summary, built_in=False
    )
    return RobotFacts(
        **service.catalog.workers.call(public_description, service.catalog.robot(id)) | summary.model_dump()
    )


@router.get("/{id}/mesh", response_class=Response, responses=binary_response(BYTES, "The page's model of it"))
def robot_mesh(service: Service, id: str) -> Response:
    return Response(service.catalog.workers.call(_mesh, service.catalog.robot(id)), media_type=BYTES)


@router.delete("/{id}", status_code=204)
def delete_robot(service: Service, id: str, undoable: Undoable = False) -> None:
    if id in _built_in_robots(service):
        raise ConflictError("This robot is part of the server, and cannot be deleted.")
    service.catalog.store.delete("robot", id, undoable)


def _built_in_robots(service: Components) -> dict[str, RobotSummary]:
    named = {name: (name, description) for name, description in NAMED_ROBOTS.items()}
    if service.catalog.own_robot_id == OWN_ROBOT:
        named = {OWN_ROBOT: (Path(service.catalog.own_robot).stem, "The server's own robot."), **named}
    return {
        id: RobotSummary(id=id, name=name, description=text, built_in=True, from_maker=id in MAKERS)
        for id, (name, text) in named.items()
    }


def _mesh(robot: str) -> bytes:
    return actor_packet(Robot.load(robot))
