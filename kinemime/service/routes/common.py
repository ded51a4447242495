"""The parameter and response types that several routes share."""

from typing import Annotated, Any

from fastapi import File, Query, UploadFile
from pydantic import BaseModel

from kinemime.service.limits import LIMITS

OneFile = Annotated[UploadFile, File()]
SeveralFiles = Annotated[list[UploadFile], File(min_length=1, max_length=LIMITS.upload_files)]
Limit = Annotated[int, Query(alias="limit", ge=1, le=10_000)]
Offset = Annotated[int, Query(alias="offset", ge=0, le=10**9)]
Undoable = Annotated[bool, Query(description="Keeps it in /api/trash for a minute, from where it can be restored.")]
BYTES = "application/octet-stream"


class Stored(BaseModel):
    id: str
    name: str
    created: str


def binary_response(media_type: str, description: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": description, "content": {media_type: {}}}}
