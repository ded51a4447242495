"""What was deleted with `undoable=true`, until its time is up."""

from fastapi import APIRouter

from kinemime.service.components import Service
from kinemime.service.storage.store import TRASH

router = APIRouter(prefix="/api/trash", tags=["trash"])


@router.post("/{id}/restore", status_code=204)
def restore(service: Service, id: str) -> None:
    """It comes back under the same id."""
    service.catalog.store.restore(id)


@router.delete("/{id}", status_code=204)
def delete_at_once(service: Service, id: str) -> None:
    service.catalog.store.delete(TRASH, id)
