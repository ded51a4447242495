"""The jobs' queue. A job stays "queued" in the store until it ends, so one that a crash cut short runs again."""

import shutil
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.worker_pool import Worker, WorkerDiedError, WorkerPool, run_on_dask
from kinemime.pipeline.convert.output_formats import REPORT, ending_named
from kinemime.pipeline.convert.take import take_name
from kinemime.service import metrics
from kinemime.service.client_errors import ConflictError, FullError, NotFoundError, describe_error, for_clients
from kinemime.service.jobs.requests import JOB_REQUEST, Convert, Job, JobRequest, Learn, Output, Stage
from kinemime.service.jobs.work import LEARNED, PROGRESS, SCORE, Attempt, Outcome, ProgressFile, score_metadata, work
from kinemime.service.limits import LIMITS
from kinemime.service.logs import LOG, log
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.library_versions import merged_with
from kinemime.service.storage.store import StoredRecord
from kinemime.service.storage.upload_files import file_name, file_name_for, input_of

_NICENESS = 12  # a fifteenth of a contested core: at 19, any other busy program would all but stop the jobs
_CLOSING_SECONDS = 2.0
_SHOWING_THE_PERFORMER = (".pose.csv", ".bvh", ".mp4", ".gif", REPORT)  # the other formats come from the score alone


@dataclass
class _Run:
    worker: Worker
    folder: Path


class JobQueue:
    """A job's files are its sources, what it names ("robot", "library" and so on), and its outputs by their format."""

    def __init__(self, catalog: Catalog, slots: int, scheduler: str | None) -> None:
        self._catalog = catalog
        self._store = catalog.store
        self._scheduler = scheduler
        self._changed = threading.Condition(self._store.lock)
        self._is_closed = False
        for job in self._store.all("job"):
            if job.metadata["kind"] == "export":
                self._store.delete("job", job.id)
        self._waiting = deque(job.id for job in reversed(self._store.all("job")) if job.metadata["state"] == "queued")
        self._running: dict[str, _Run] = {}
        self._workers = WorkerPool(slots, _NICENESS)
        self._threads = [
            threading.Thread(target=self._serve, args=(worker,), name="jobs", daemon=True)
            for worker in self._workers.workers
        ]
        metrics.WAITING_JOBS.set_function(lambda: len(self._waiting) + len(self._running))

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._running.clear()
            self._changed.notify_all()
        self._workers.kill()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads:  # each still has to give its folder back to the store
            thread.join(max(deadline - time.monotonic(), 0))

    def submit(self, request: JobRequest) -> Job:
        with self._changed:
            sources = self._sources(request)
            metadata = dict[str, Any](kind=request.kind, order=request.model_dump())
            resources: dict[str, Any] = (
                {"library": self._catalog.libraries.path(request.library)} if request.library else {}
            )
            if isinstance(request, Convert):
                resources |= {"robot": Path(self._catalog.robot(request.robot)), **self._catalog.calibrations(request)}
                metadata |= {"robot": request.robot or self._catalog.own_robot_id, "formats": _formats(request.formats)}
            elif isinstance(request, Learn):
                self._catalog.libraries.editable(request.library)
            stored = {
                role: path for role, path in resources.items() if path.is_relative_to(self._store.folder / "things")
            }
            metadata["named"] = {role: _built_in(path) for role, path in resources.items() if role not in stored}
            files = stored | {f"source {index}": path for index, path in enumerate(sources.values())}
            return self._enqueue(StoredRecord("job", next(iter(sources)), metadata, files))

    def add_formats(self, id: str, formats: list[str]) -> Job:
        with self._changed:
            job = self._store.get("job", id)
            if "formats" not in job.metadata:
                raise ConflictError("Only a conversion has formats.")
            kept = job.metadata["formats"] if job.metadata["state"] == "queued" else list(_outputs(job))
            job = _changed(job, formats=_formats([*kept, *formats]))
            return self._enqueue(job) if _missing(job) else self.describe(job)

    def cancel(self, id: str) -> Job:
        with self._changed:
            if (job := self._store.get("job", id)).metadata["state"] == "queued":
                job = _changed(job, state="cancelled")
                self._store.put(job)
                self._withdraw(job)
            return self.describe(job)

    def delete(self, id: str, undoable: bool = False) -> None:
        with self._changed:
            if undoable:
                self.cancel(id)  # so that it comes back as a job that has ended
            job = self._store.get("job", id)
            self._store.delete("job", id, undoable)
            if job.metadata["state"] == "queued":
                self._withdraw(_changed(job, state="cancelled"))

    def stored_score(self, id: str) -> StoredRecord:
        """The score that a conversion made. If that has been deleted, it is stored anew from the job's output."""
        with suppress(NotFoundError):
            return self._store.get("score", self._store.get("job", id).metadata.get("score", ""))
        with self._store.draft() as folder:
            path = Path(shutil.copy(self.output(id, SCORE), folder))
            metadata = self._catalog.workers.call(score_metadata, path)
            with self._changed:
                job = self._store.get("job", id)
                score = StoredRecord("score", take_name(Path(job.name)), metadata, {"score": path})
                self._store.put(_changed(job, score=score.id), score)
        return score

    def output(self, id: str, format: str) -> Path:
        outputs = _outputs(self._store.get("job", id))
        if (path := outputs.get("." + format.lower().lstrip("."))) is None:
            raise NotFoundError(f"The job has no such output. It has: {', '.join(outputs) or 'none'}.")
        return path

    def describe(self, job: StoredRecord) -> Job:
        sizes = job.metadata.get("sizes", {})
        outputs = [
            Output(format=ending, name=path.name, bytes=sizes[ending], url=f"/api/jobs/{job.id}/outputs/{ending[1:]}")
            for ending, path in _outputs(job).items()
        ]
        description = Job(**job.summary, outputs=outputs)
        if outputs and description.state != "queued":  # a format that was added in vain spoils nothing
            description.state = "done"
            description.formats = [ending for ending in description.formats if ending in job.files]
        if (run := self._running.get(job.id)) and description.state == "queued":
            description.state = "running"
            with suppress(OSError):
                description.progress = Stage.model_validate_json((run.folder / PROGRESS).read_bytes())
        return description

    def _withdraw(self, job: StoredRecord) -> None:
        if run := self._running.pop(job.id, None):
            run.worker.kill()
            shutil.rmtree(run.folder, ignore_errors=True)
        else:
            self._waiting.remove(job.id)
        _log_end(job)

    def _sources(self, request: JobRequest) -> dict[str, Path]:
        if isinstance(request, Convert) and request.score is not None and request.upload is None:
            score = self._store.get("score", request.score)
            return {file_name_for(score.name, SCORE): score.files["score"]}
        if request.upload is None or (isinstance(request, Convert) and request.score is not None):
            raise InputError("A conversion takes either an upload or a score. Give the id of one.")
        upload = self._store.get("upload", request.upload)
        names = upload.metadata["inputs"] if isinstance(request, Learn) else [request.input]
        return {path.name: path for path in (input_of(upload, name) for name in names)}

    def _enqueue(self, job: StoredRecord) -> Job:
        is_new = job.metadata.get("state") != "queued"
        if is_new and len(self._waiting) >= LIMITS.waiting_jobs:
            raise FullError(f"{LIMITS.waiting_jobs} jobs are waiting already. Try again when some have ended.")
        job = _changed(job, state="queued", error=None)
        self._store.put(job)
        if is_new:
            is_awaited = job.metadata["kind"] == "export" or _outputs(job)
            self._waiting.insert(0 if is_awaited else len(self._waiting), job.id)
            self._changed.notify()
        return self.describe(job)

    def _serve(self, worker: Worker) -> None:
        while True:
            with ExitStack() as stack:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._is_closed)
                    if self._is_closed:
                        return
                    job = self._store.get("job", self._waiting.popleft())
                    run = _Run(worker, self._store.folder / "not begun")
                    self._running[job.id] = run
                    try:
                        run.folder = stack.enter_context(self._store.draft())
                    except OSError as error:
                        self._fail(job, run, error)
                        continue
                try:
                    self._finish(job, run, self._attempt(job, run))
                except Exception as error:
                    self._fail(job, run, error)

    def _attempt(self, job: StoredRecord, run: _Run) -> Outcome:
        sources = [path for role, path in job.files.items() if role.startswith("source")]
        resources = job.metadata["named"] | {
            role: str(job.files[role]) for role in ("robot", "library") if role in job.files
        }
        resources |= {role: job.files[role] for role in ("cameras", "performer", "stiffness") if role in job.files}
        order = job.metadata["order"]
        if SCORE in job.files and not set(_missing(job)) & set(_SHOWING_THE_PERFORMER):
            sources = [job.files[SCORE]]
            # That score is of the span already, and has its stance. Each clip needs one of its own.
            order = order | {"start": None, "end": None, "stance": order.get("stance", False) and order["split"]}
        request = JOB_REQUEST.validate_python(order)
        attempt = Attempt(request, take_name(Path(file_name(job.name))), sources, resources, _missing(job), run.folder)
        outcome = (
            self._on_cluster(attempt, self._scheduler)
            if self._scheduler
            else self._on_this_machine(attempt, run.worker)
        )
        if not isinstance(outcome, Outcome):
            raise outcome or KinemimeError("The worker that was converting it died, perhaps out of memory.")
        for stage, seconds in outcome.seconds.items():
            metrics.JOB_STAGE_SECONDS.labels(stage.lower()).observe(seconds)
        return outcome

    def _on_this_machine(self, attempt: Attempt, worker: Worker) -> Outcome | KinemimeError:
        """As in a batch, a job whose process dies gets a second try."""
        try:
            return worker.call(partial(work, attempt))
        except WorkerDiedError:
            if not self._is_wanted(attempt):
                raise
        return worker.call(partial(work, attempt))

    def _on_cluster(self, attempt: Attempt, scheduler: str) -> Outcome | KinemimeError | None:
        """A scheduler that is still starting, or restarting, must not fail the whole queue."""
        while self._is_wanted(attempt):
            try:
                ((_, outcome),) = run_on_dask(work, [attempt], scheduler)
                return outcome
            except InputError as error:
                log("waiting for the cluster", reason=str(error))
                ProgressFile(attempt.folder, "Waiting for the cluster")
                time.sleep(1)
        return None

    def _is_wanted(self, attempt: Attempt) -> bool:
        with self._changed:
            return any(run.folder == attempt.folder for run in self._running.values())

    def _finish(self, job: StoredRecord, run: _Run, outcome: Outcome) -> None:
        """Stores its results in one transaction with its end, so a job that runs again adds nothing twice."""
        result = dict(outcome.result)
        result |= {"notes": [for_clients(note, self._store.folder) for note in result.get("notes", ())]}
        first = job.metadata.get("result") or result
        if result.get("level") and not first.get("level"):  # the first formats held no robot's motion
            first = result | {"notes": list(dict.fromkeys(first["notes"] + result["notes"]))}
        metadata = {"result": first}
        records = []
        with ExitStack() as stack:
            if outcome.score and job.metadata["kind"] == "convert":
                path = Path(shutil.copy(outcome.outputs[SCORE], stack.enter_context(self._store.draft())))
                records.append(StoredRecord("score", take_name(Path(job.name)), outcome.score, {"score": path}))
                metadata["score"] = records[0].id
            if job.metadata["kind"] == "learn":
                editing = self._catalog.libraries.editing(result["library"], merged_with, run.folder / LEARNED)
                records.append(stack.enter_context(editing))
            with self._changed:
                if self._running.get(job.id) is not run:
                    return
                job = self._store.get("job", job.id)  # it may have been asked for more formats meanwhile
                job = replace(job, files=job.files | outcome.outputs)
                metadata["sizes"] = {ending: path.stat().st_size for ending, path in _outputs(job).items()}
                job = _changed(job, **metadata, state="queued" if _missing(job) else "done")
                self._store.put(job, *records)
                del self._running[job.id]
                if _missing(job):
                    self._waiting.appendleft(job.id)
                else:
                    _log_end(job)

    def _fail(self, job: StoredRecord, run: _Run, error: Exception) -> None:
        with self._changed:
            if self._running.get(job.id) is not run:
                return
            del self._running[job.id]
            if not isinstance(error, KinemimeError):
                LOG.error("job failed", exc_info=error)
            message = describe_error(error, self._store.folder).message
            job = _changed(self._store.get("job", job.id), state="failed", error=message)
            try:
                self._store.put(job)
            except Exception:  # on a full disk; the job stays queued, and the others must go on
                LOG.exception("a job's failure could not be stored")
                self._waiting.append(job.id)
                self._changed.wait(5)
            _log_end(job)


def _formats(names: list[str]) -> list[str]:
    return list(dict.fromkeys([SCORE, *map(ending_named, names)]))


def _outputs(job: StoredRecord) -> dict[str, Path]:
    return {role: path for role, path in job.files.items() if role.startswith(".")}


def _missing(job: StoredRecord) -> list[str]:
    return [ending for ending in job.metadata.get("formats", ()) if ending not in job.files]


def _built_in(path: Path) -> str:
    """A name that holds on any worker, and after an upgrade."""
    return "starter" if path.name == "starter.kmlib" else str(path)


def _changed(job: StoredRecord, **metadata: object) -> StoredRecord:
    return replace(job, metadata=job.metadata | metadata)


def _log_end(job: StoredRecord) -> None:
    metrics.JOBS.labels(job.metadata["kind"], job.metadata["state"]).inc()
    log("job ended", job=job.id, kind=job.metadata["kind"], state=job.metadata["state"], error=job.metadata["error"])
