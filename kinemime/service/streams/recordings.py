"""A stream's recording. Its worker writes it into the store pose by pose, and the server then makes it a conversion."""

import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.motion.body import Pose
from kinemime.pipeline.formats.writers.pose_table import GrowingPoseTable
from kinemime.service.client_errors import NotFoundError
from kinemime.service.jobs.queue import JobQueue
from kinemime.service.jobs.requests import Convert
from kinemime.service.logs import LOG, log
from kinemime.service.request_models import ImitationOptions
from kinemime.service.storage.store import PENDING, Store, new_folder
from kinemime.service.storage.upload_files import upload_of

_ENDING = ".pose.csv"
_KEPT_OPTIONS = {"robot", "mirror", "tolerance_degrees", "performer", "stretch"}  # the rest have shaped the poses


class Recording:
    """Once it holds a movement, its folder is pending, and the mark says how to convert it."""

    def __init__(self, data_folder: Path, options: ImitationOptions) -> None:
        self.folder = new_folder(data_folder)
        self.frames = 0
        self._request = Convert(**options.model_dump(include=_KEPT_OPTIONS), formats=[_ENDING])
        self._table: GrowingPoseTable | None = None
        self._start = 0.0
        self._shows_someone = False
        self._is_pending = False

    def add(self, pose: Pose) -> None:
        """Raises OSError on a full disk, and keeps what came before."""
        if self._table is None:
            name = time.strftime("take %Y-%m-%d %H.%M.%S") + _ENDING
            self._table = GrowingPoseTable(self.folder / name, pose.joints)
            self._start = pose.time
        self._table.add(replace(pose, time=pose.time - self._start))
        self.frames += 1
        self._shows_someone = self._shows_someone or bool(pose.seen)
        if self._shows_someone and self.frames > 1 and not self._is_pending:
            draft = self.folder / "order"
            draft.write_text(self._request.model_dump_json(), "utf-8")
            draft.replace(self.folder / PENDING)
            self._is_pending = True

    def close(self) -> None:
        with suppress(OSError):  # the rows are written, and the store flushes them again
            if self._table:
                self._table.close()


def store_recording(folder: Path, store: Store, jobs: JobQueue, cut_reason: str | None = None) -> dict[str, str]:
    """The ids of the `upload` and the `job` that it becomes. If this fails, the next start tries again."""
    if not (mark := folder / PENDING).exists():
        shutil.rmtree(folder, ignore_errors=True)
        raise InputError(
            f"Nothing was recorded. {cut_reason}" if cut_reason else "Nobody was seen, so nothing was recorded."
        )
    (table,) = folder.glob(f"*{_ENDING}")
    upload = replace(upload_of({table.name: table}), id=folder.name[:16])  # the same at a second try
    store.put(upload)
    request = Convert.model_validate_json(mark.read_bytes()).model_copy(update={"upload": upload.id})
    try:
        job = jobs.submit(request)
    except NotFoundError:  # its robot or performer has been deleted meanwhile
        job = jobs.submit(request.model_copy(update={"robot": None, "performer": None, "stretch": False}))
    mark.unlink()
    return {"upload": upload.id, "job": job.id}


def recover_recordings(store: Store, jobs: JobQueue) -> None:
    """Those that the last run left unfinished."""
    for folder in store.pending_folders():
        try:
            log("recording recovered", **store_recording(folder, store, jobs))
        except Exception:  # the service must start, if only so that room can be made
            LOG.exception("a recording could not be recovered yet")
