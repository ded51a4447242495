"""Scores: keeping them, and performing them for the page. Workers parse them, since one may be many megabytes."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field, ValidationError

from kinemime.common.errors import InputError
from kinemime.pipeline.reports.pages.packet import pack
from kinemime.primitives.learned.library import LONGEST_NAME
from kinemime.primitives.score.score import Score
from kinemime.robots.robot import Robot
from kinemime.service.client_errors import ConflictError
from kinemime.service.components import Components, Service
from kinemime.service.editor.edit_requests import EditRequest, edited_cues
from kinemime.service.editor.editor_scene import Recording, editor_scene
from kinemime.service.jobs.work import SCORE, score_metadata
from kinemime.service.request_models import describe_validation_error
from kinemime.service.routes.common import BYTES, Limit, Offset, Stored, Undoable, binary_response
from kinemime.service.scenes import Performance
from kinemime.service.storage.store import StoredRecord
from kinemime.service.storage.upload_files import file_name_for

router = APIRouter(prefix="/api", tags=["scores"])

_CONTENT = {"application/json": {"schema": {"$ref": "#/components/schemas/Score"}}}
_SCORE_BODY = {"requestBody": {"required": True, "content": _CONTENT}}
_EDIT = {"application/json": {"schema": {"$ref": "#/components/schemas/EditRequest"}}}
_EDIT_BODY = {"requestBody": {"required": True, "content": _EDIT}}
_EDITED: dict[int | str, dict[str, Any]] = {
    200: {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/EditedScore"}}}}
}
SCORE_RESPONSE: dict[int | str, dict[str, Any]] = {200: {"description": "The score", "content": _CONTENT}}


async def _body(request: Request) -> bytes:
    return await request.body()


ScoreText = Annotated[bytes, Depends(_body)]


class ScoreSummary(Stored):
    duration: float
    cues: int
    revision: int = 0  # how often it has been replaced


class Showing(BaseModel):
    """What the page wants drawn of a score."""

    robot: str = ""
    start: float | None = Field(default=None, description="With `end`, the seconds of an excerpt.")
    end: float | None = None
    meshes: bool = Field(default=True, description="A page that has them already can do without.")
    editor: bool = Field(default=False, description="Adds the performer, the handles, the verdict and the moves.")
    origin: str = Field(default="", description="The id of the stored score whose recording has the performer.")


@router.get("/scores")
def list_scores(service: Service, limit: Limit = 1000, offset: Offset = 0) -> list[ScoreSummary]:
    return [ScoreSummary(**each.summary) for each in service.catalog.store.all("score", limit, offset)]


@router.post("/scores", status_code=201, openapi_extra=_SCORE_BODY)
def create_score(
    service: Service, text: ScoreText, name: Annotated[str, Query(min_length=1, max_length=LONGEST_NAME)] = "Untitled"
) -> ScoreSummary:
    with service.catalog.store.draft() as folder:
        score = _checked(service, StoredRecord("score", name, {}, {}), text, folder)
        service.catalog.store.put(score)
    return ScoreSummary(**score.summary)


@router.get("/scores/{id}", response_class=FileResponse, responses=SCORE_RESPONSE)
def get_score(service: Service, id: str) -> FileResponse:
    """The header `Revision` says which one this is."""
    score = service.catalog.store.get("score", id)
    headers = {"Revision": str(score.metadata.get("revision", 0))}
    name = file_name_for(score.name, SCORE)
    return FileResponse(score.files["score"], headers=headers, media_type="application/json", filename=name)


@router.put("/scores/{id}", openapi_extra=_SCORE_BODY)
def replace_score(
    service: Service,
    id: str,
    text: ScoreText,
    name: Annotated[str, Query(max_length=LONGEST_NAME)] = "",
    revision: int | None = None,
) -> ScoreSummary:
    """Given the `revision` that was edited, it refuses to undo what someone else has stored since."""
    store = service.catalog.store
    old = store.get("score", id)
    with store.draft() as folder:
        score = _checked(service, replace(old, name=name or old.name), text, folder)
        with store.lock:
            current = store.get("score", id).metadata.get("revision", 0)
            if revision not in (None, current):
                raise ConflictError("The score has been changed elsewhere. Read it again, or store yours as a new one.")
            score = replace(score, metadata=score.metadata | {"revision": current + 1})
            store.put(score)
    return ScoreSummary(**score.summary)


@router.delete("/scores/{id}", status_code=204)
def delete_score(service: Service, id: str, undoable: Undoable = False) -> None:
    service.catalog.store.delete("score", id, undoable)


@router.post("/edit", response_class=Response, openapi_extra=_EDIT_BODY, responses=_EDITED)
def edit_score(service: Service, text: ScoreText, robot: str = "") -> Response:
    """Applies one edit to the score that is sent, and stores nothing. Only `drag` uses the robot."""
    source = service.catalog.robot(robot or None)
    return Response(service.catalog.workers.call(_edited, text, source), media_type="application/json")


@router.post(
    "/perform",
    response_class=Response,
    openapi_extra=_SCORE_BODY,
    responses=binary_response(BYTES, "The page's animation"),
)
def perform(service: Service, text: ScoreText, showing: Annotated[Showing, Query()]) -> Response:
    """For the page to draw. For joint angles, store the score and convert it in a job."""
    robot = service.catalog.robot(showing.robot or None)
    recording = _recording_of(service, showing.origin) if showing.origin else None
    with service.catalog.store.draft() as folder:
        path = folder / "The score"
        path.write_bytes(text)
        return Response(service.catalog.workers.call(_performed, path, robot, showing, recording), media_type=BYTES)


def _checked(service: Components, score: StoredRecord, text: bytes, folder: Path) -> StoredRecord:
    path = folder / file_name_for(score.name, SCORE)
    path.write_bytes(text)
    return replace(score, metadata=service.catalog.workers.call(score_metadata, path), files={"score": path})


def _edited(text: bytes, robot: str) -> str:
    try:
        request = EditRequest.model_validate_json(text)
    except ValidationError as error:
        raise InputError(describe_validation_error(list(error.errors()))) from None
    before = Score.from_json(request.score)
    after = request.edit.apply(before, robot)
    # The page keeps the score's text as it is here, which is why that comes last.
    return f'{{"cues": {edited_cues(request.edit, before, after)}, "score": {after.to_text()}}}'


def _recording_of(service: Components, score: str) -> Recording | None:
    """A job whose input was a score has nobody to show."""
    for job in service.catalog.store.all("job"):
        if job.metadata.get("score") == score and ".pose.csv" in job.files and not job.name.lower().endswith(".json"):
            return Recording(job.files[".pose.csv"], job.files[SCORE])
    return None


def _performed(path: Path, robot: str, showing: Showing, recording: Recording | None) -> bytes:
    whole = Score.load(path)
    performance = Performance(whole.excerpt(showing.start, showing.end), Robot.load(robot))
    scene = editor_scene(performance, whole, recording) if showing.editor else performance.scene()
    if not showing.meshes:
        for body in scene["bodies"].values():
            del body["actor"]
    return pack(scene)
