"""The jobs' queue. A job stays "queued" in the store until it ends, so one that a crash cut short runs again."""

import shutil
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.worker_pool import run_on_dask
from kinemime.pipeline.convert.output_formats import REPORT, ending_named
from kinemime.pipeline.convert.take import take_name
from kinemime.service import metrics
from kinemime.service.helper_processes import DiedError, Helper
from kinemime.service.jobs.requests import ORDER, Convert, Job, Learn, Order, Output, Stage
from kinemime.service.jobs.work import LEARNED, PROGRESS, SCORE, Attempt, Outcome, Reporter, work
from kinemime.service.limits import LIMITS
from kinemime.service.logs import LOG, log
from kinemime.service.client_errors import ConflictError, FullError, NotFoundError, explain, without_paths
from kinemime.service.storage.catalog import Catalog
from kinemime.service.storage.library_versions import merged_with
from kinemime.service.storage.store import StoredRecord
from kinemime.service.storage.upload_files import file_name, input_of

_NICENESS = 12  # a fifteenth of a contested core: at 19, any other busy program would all but stop the jobs
_SHOWING_THE_PERFORMER = (".pose.csv", ".bvh", ".mp4", ".gif", REPORT)  # the other formats come from the score alone


@dataclass
class _Run:
    helper: Helper
    folder: Path


class JobQueue:
    """A job's files are its sources, what it names ("robot", "library" and so on), and its outputs by their format."""

    def __init__(self, catalog: Catalog, slots: int, scheduler: str | None) -> None:
        self._catalog = catalog
        self._store = catalog.store
        self._scheduler = scheduler
        self._changed = threading.Condition(self._store.lock)
        self._is_closed = False
        self._waiting = deque(job.id for job in reversed(self._store.all("job")) if job.facts["state"] == "queued")
        self._running: dict[str, _Run] = {}
        self._helpers = [Helper(niceness=_NICENESS) for _ in range(slots)]
        metrics.WAITING_JOBS.set_function(lambda: len(self._waiting) + len(self._running))

    def start(self) -> None:
        for helper in self._helpers:
            threading.Thread(target=self._serve, args=(helper,), name="jobs", daemon=True).start()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._running.clear()
            self._changed.notify_all()
        for helper in self._helpers:
            helper.kill()

    def submit(self, order: Order) -> Job:
        with self._changed:
            sources = self._sources(order)
            facts = dict[str, Any](kind=order.kind, order=order.model_dump())
            named: dict[str, Any] = {"library": self._catalog.libraries.path(order.library)} if order.library else {}
            if isinstance(order, Convert):
                named |= {"robot": Path(self._catalog.robot(order.robot)), **self._catalog.calibrations(order)}
                facts |= {"robot": order.robot or self._catalog.own_robot_id, "formats": _formats(order.formats)}
            elif isinstance(order, Learn):
                self._catalog.libraries.editable(order.library)
            stored = {role: path for role, path in named.items() if path.is_relative_to(self._store.folder / "things")}
            facts["named"] = {role: _built_in(path) for role, path in named.items() if role not in stored}
            files = stored | {f"source {index}": path for index, path in enumerate(sources.values())}
            return self._enqueue(StoredRecord("job", next(iter(sources)), facts, files))

    def add_formats(self, id: str, formats: list[str]) -> Job:
        with self._changed:
            job = self._store.get("job", id)
            if job.facts["kind"] != "convert":
                raise ConflictError("Only a conversion has formats.")
            kept = job.facts["formats"] if job.facts["state"] == "queued" else list(_outputs(job))
            job = _changed(job, formats=_formats([*kept, *formats]))
            return self._enqueue(job) if _missing(job) else self.describe(job)

    def cancel(self, id: str) -> Job:
        with self._changed:
            if (job := self._store.get("job", id)).facts["state"] == "queued":
                self._store.put(job := _changed(job, state="cancelled"))
                self._withdraw(job)
            return self.describe(job)

    def delete(self, id: str) -> None:
        with self._changed:
            job = self._store.get("job", id)
            self._store.delete("job", id)
            if job.facts["state"] == "queued":
                self._withdraw(_changed(job, state="cancelled"))

    def output(self, id: str, format: str) -> Path:
        outputs = _outputs(self._store.get("job", id))
        if (path := outputs.get("." + format.lower().lstrip("."))) is None:
            raise NotFoundError(f"The job has no such output. It has: {', '.join(outputs) or 'none'}.")
        return path

    def describe(self, job: StoredRecord) -> Job:
        sizes = job.facts.get("sizes", {})
        outputs = [
            Output(format=ending, name=path.name, bytes=sizes[ending], url=f"/api/jobs/{job.id}/outputs/{ending[1:]}")
            for ending, path in _outputs(job).items()
        ]
        told = Job(**job.summary, outputs=outputs)
        if (run := self._running.get(job.id)) and told.state == "queued":
            told.state = "running"
            with suppress(OSError):
                told.progress = Stage.model_validate_json((run.folder / PROGRESS).read_bytes())
        return told

    def _withdraw(self, job: StoredRecord) -> None:
        if run := self._running.pop(job.id, None):
            run.helper.kill()
            shutil.rmtree(run.folder, ignore_errors=True)
        else:
            self._waiting.remove(job.id)
        _note_end(job)

    def _sources(self, order: Order) -> dict[str, Path]:
        if isinstance(order, Convert) and order.score is not None and order.upload is None:
            score = self._store.get("score", order.score)
            return {score.name + SCORE: score.files["score"]}
        if order.upload is None or (isinstance(order, Convert) and order.score is not None):
            raise InputError("A conversion takes either an upload or a score. Give the id of one.")
        upload = self._store.get("upload", order.upload)
        names = upload.facts["inputs"] if isinstance(order, Learn) else [order.input]
        return {path.name: path for path in (input_of(upload, name) for name in names)}

    def _enqueue(self, job: StoredRecord) -> Job:
        is_new = job.facts.get("state") != "queued"
        if is_new and len(self._waiting) >= LIMITS.waiting_jobs:
            raise FullError(f"{LIMITS.waiting_jobs} jobs are waiting already. Try again when some have ended.")
        self._store.put(job := _changed(job, state="queued", error=None))
        if is_new:
            self._waiting.append(job.id)
            self._changed.notify()
        return self.describe(job)

    def _serve(self, helper: Helper) -> None:
        while True:
            with ExitStack() as stack:
                with self._changed:
                    self._changed.wait_for(lambda: self._waiting or self._is_closed)
                    if self._is_closed:
                        return
                    job = self._store.get("job", self._waiting.popleft())
                    run = self._running[job.id] = _Run(helper, self._store.folder / "not begun")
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
        named = job.facts["named"] | {role: str(job.files[role]) for role in ("robot", "library") if role in job.files}
        named |= {role: job.files[role] for role in ("cameras", "performer", "stiffness") if role in job.files}
        if SCORE in job.files and not set(_missing(job)) & set(_SHOWING_THE_PERFORMER):
            sources = [job.files[SCORE]]
        order = ORDER.validate_python(job.facts["order"])
        attempt = Attempt(order, take_name(Path(file_name(job.name))), sources, named, _missing(job), run.folder)
        outcome = self._on_cluster(attempt, self._scheduler) if self._scheduler else self._here(attempt, run.helper)
        if not isinstance(outcome, Outcome):
            raise outcome or KinemimeError("The worker that was converting it died, perhaps out of memory.")
        for stage, seconds in outcome.seconds.items():
            metrics.JOB_STAGE_SECONDS.labels(stage.lower()).observe(seconds)
        return outcome

    def _here(self, attempt: Attempt, helper: Helper) -> Outcome | KinemimeError:
        """As in a batch, a job whose process dies gets a second try."""
        try:
            return helper.call(work, attempt)
        except DiedError:
            if not self._is_wanted(attempt):
                raise
        return helper.call(work, attempt)

    def _on_cluster(self, attempt: Attempt, scheduler: str) -> Outcome | KinemimeError | None:
        """A scheduler that is still starting, or restarting, must not fail the whole queue."""
        while self._is_wanted(attempt):
            try:
                ((_, outcome),) = run_on_dask(work, [attempt], scheduler)
                return outcome
            except InputError as error:
                log("waiting for the cluster", reason=str(error))
                Reporter(attempt.folder, "Waiting for the cluster")
                time.sleep(1)
        return None

    def _is_wanted(self, attempt: Attempt) -> bool:
        with self._changed:
            return any(run.folder == attempt.folder for run in self._running.values())

    def _finish(self, job: StoredRecord, run: _Run, outcome: Outcome) -> None:
        """What the job made is stored in one transaction with its end, so a job that runs again adds nothing twice."""
        result = dict(outcome.result)
        result |= {"notes": [without_paths(note, self._store.folder) for note in result.get("notes", ())]}
        facts = {"result": job.facts.get("result") or result}
        made = []
        with ExitStack() as stack:
            if outcome.score:
                path = Path(shutil.copy(outcome.outputs[SCORE], stack.enter_context(self._store.draft())))
                made.append(StoredRecord("score", take_name(Path(job.name)), outcome.score, {"score": path}))
                facts["score"] = made[0].id
            if job.facts["kind"] == "learn":
                editing = self._catalog.libraries.editing(result["library"], merged_with, run.folder / LEARNED)
                made.append(stack.enter_context(editing))
            with self._changed:
                if self._running.get(job.id) is not run:
                    return
                job = self._store.get("job", job.id)  # it may have been asked for more formats meanwhile
                job = replace(job, files=job.files | outcome.outputs)
                facts["sizes"] = {ending: path.stat().st_size for ending, path in _outputs(job).items()}
                self._store.put(job := _changed(job, **facts, state="queued" if _missing(job) else "done"), *made)
                del self._running[job.id]
                if _missing(job):
                    self._waiting.appendleft(job.id)
                else:
                    _note_end(job)

    def _fail(self, job: StoredRecord, run: _Run, error: Exception) -> None:
        with self._changed:
            if self._running.get(job.id) is not run:
                return
            del self._running[job.id]
            if not isinstance(error, KinemimeError):
                LOG.error("job failed", exc_info=error)
            job = _changed(self._store.get("job", job.id), state="failed", error=explain(error, self._store.folder)[2])
            try:
                self._store.put(job)
            except Exception:  # on a full disk; the job stays queued, and the others must go on
                LOG.exception("a job's failure could not be stored")
                self._waiting.append(job.id)
                self._changed.wait(5)
            _note_end(job)


def _formats(names: list[str]) -> list[str]:
    return list(dict.fromkeys([SCORE, *map(ending_named, names)]))


def _outputs(job: StoredRecord) -> dict[str, Path]:
    return {role: path for role, path in job.files.items() if role.startswith(".")}


def _missing(job: StoredRecord) -> list[str]:
    return [ending for ending in job.facts.get("formats", ()) if ending not in job.files]


def _built_in(path: Path) -> str:
    """A name that holds on any worker, and after an upgrade."""
    return "starter" if path.name == "starter.kmlib" else str(path)


def _changed(job: StoredRecord, **facts: object) -> StoredRecord:
    return replace(job, facts=job.facts | facts)


def _note_end(job: StoredRecord) -> None:
    metrics.JOBS.labels(job.facts["kind"], job.facts["state"]).inc()
    log("job ended", job=job.id, kind=job.facts["kind"], state=job.facts["state"], error=job.facts["error"])
