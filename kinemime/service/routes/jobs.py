"""Converting, learning and recognizing."""

from fastapi import APIRouter
from fastapi.responses import FileResponse

from kinemime.service.components import Service
from kinemime.service.jobs.requests import Job, JobRequest, MoreFormats
from kinemime.service.routes.common import BYTES, Limit, Offset, Undoable, binary_response
from kinemime.service.routes.scores import ScoreSummary

router = APIRouter(prefix="/api/jobs", tags=["jobs"])

_SHOWN = {".html": "text/html", ".mp4": "video/mp4", ".gif": "image/gif"}


@router.post("", status_code=202)
def submit_job(service: Service, request: JobRequest) -> Job:
    """Once this has answered, the job will run, even if the server is killed first."""
    return service.jobs.submit(request)


@router.get("")
def list_jobs(service: Service, limit: Limit = 1000, offset: Offset = 0) -> list[Job]:
    return [service.jobs.describe(job) for job in service.catalog.store.all("job", limit, offset)]


@router.get("/{id}")
def get_job(service: Service, id: str) -> Job:
    with service.catalog.store.lock:
        return service.jobs.describe(service.catalog.store.get("job", id))


@router.post("/{id}/cancel")
def cancel_job(service: Service, id: str) -> Job:
    return service.jobs.cancel(id)


@router.delete("/{id}", status_code=204)
def delete_job(service: Service, id: str, undoable: Undoable = False) -> None:
    """Cancels it, and removes its outputs. Its score stays among the scores."""
    service.jobs.delete(id, undoable)


@router.post("/{id}/score")
def score_of_job(service: Service, id: str) -> ScoreSummary:
    """The stored score that a conversion made. One that was deleted is stored again, as the job wrote it."""
    return ScoreSummary(**service.jobs.stored_score(id).summary)


@router.post("/{id}/outputs", status_code=202)
def add_formats(service: Service, id: str, more: MoreFormats) -> Job:
    """Runs a conversion again, for the formats that it lacks. One that was done stays done, even if that fails."""
    return service.jobs.add_formats(id, more.formats)


@router.get("/{id}/outputs/{format}", response_class=FileResponse, responses=binary_response("*/*", "The file"))
def download_output(service: Service, id: str, format: str) -> FileResponse:
    path = service.jobs.output(id, format)
    is_page = path.suffix == ".html"
    return FileResponse(
        path,
        # A report is made of what users wrote, so it gets an origin of its own.
        headers={"Content-Security-Policy": "sandbox allow-scripts"} if is_page else None,
        media_type=_SHOWN.get(path.suffix, BYTES),
        filename=path.name,
        content_disposition_type="inline" if is_page else "attachment",
    )
