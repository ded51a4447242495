"""Motion files and videos, for jobs and streams to take."""

from fastapi import APIRouter
from pydantic import Field

from kinemime.service.components import Service
from kinemime.service.routes.common import Limit, Offset, SeveralFiles, Stored
from kinemime.service.storage.upload_files import new_upload

router = APIRouter(prefix="/api/uploads", tags=["uploads"])


class Upload(Stored):
    files: list[str]
    inputs: list[str] = Field(description="The files that can be converted.")
    bytes: int


@router.post("", status_code=201)
def upload(service: Service, files: SeveralFiles) -> Upload:
    """Files that belong together, such as an AMC and its ASF, go in one upload."""
    store = service.catalog.store
    with store.draft() as folder:
        record = new_upload([(file.filename or "", file.file) for file in files], folder)
        store.put(record)
    return Upload(**record.summary)


@router.get("")
def list_uploads(service: Service, limit: Limit = 1000, offset: Offset = 0) -> list[Upload]:
    return [Upload(**each.summary) for each in service.catalog.store.all("upload", limit, offset)]


@router.get("/{id}")
def get_upload(service: Service, id: str) -> Upload:
    return Upload(**service.catalog.store.get("upload", id).summary)


@router.delete("/{id}", status_code=204)
def delete_upload(service: Service, id: str) -> None:
    """Its files go once the jobs that took them are deleted too."""
    service.catalog.store.delete("upload", id)
