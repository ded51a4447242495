"""The files of `kinemime calibrate camera`, `performer` and `stiffness`."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter

from kinemime.service.components import Service
from kinemime.service.routes.common import OneFile, Stored, Undoable
from kinemime.service.storage.store import StoredRecord
from kinemime.service.storage.upload_files import file_name, save

router = APIRouter(prefix="/api/calibrations", tags=["calibrations"])


class Calibration(Stored):
    kind: Literal["camera", "performer", "stiffness"]


@router.get("")
def list_calibrations(service: Service) -> list[Calibration]:
    return [Calibration(**each.summary) for each in service.catalog.store.all("calibration")]


@router.post("", status_code=201)
def add_calibration(service: Service, file: OneFile) -> Calibration:
    """Streams and conversions take its id as `cameras` or `performer`, and conversions as `stiffness`."""
    store = service.catalog.store
    with store.draft() as folder:
        path = save(file.file, folder / file_name(file.filename or ""))
        metadata = {"kind": service.catalog.workers.call(_kind_of, path)}
        calibration = StoredRecord("calibration", path.stem, metadata, {"calibration": path})
        store.put(calibration)
    return Calibration(**calibration.summary)


@router.delete("/{id}", status_code=204)
def delete_calibration(service: Service, id: str, undoable: Undoable = False) -> None:
    service.catalog.store.delete("calibration", id, undoable)


def _kind_of(path: Path) -> str:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer
    from kinemime.calibration.stiffness.stiffness_file import Stiffness

    content = path.read_bytes()
    kind = next((kind for kind in ("performer", "stiffness") if f"kinemime-{kind}".encode() in content), "camera")
    (Rig if kind == "camera" else Performer if kind == "performer" else Stiffness).load(path)
    return kind
