"""A job's work, as it runs in a worker process or on a Dask cluster. It writes only in its own folder."""

import json
import math
import shutil
import time
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from kinemime.common.errors import InputError, KinemimeError
from kinemime.motion.features import extract_features
from kinemime.pipeline.convert.batch import Failure, Job, try_job
from kinemime.pipeline.convert.option_scopes import check_settings
from kinemime.pipeline.convert.output_formats import WRITERS
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.readers.reader_table import load
from kinemime.primitives.learned.library import Library
from kinemime.primitives.score.score import Score
from kinemime.service.jobs.requests import Convert, JobRequest, Learn, Recognize

PROGRESS = "progress.json"
SCORE = ".score.json"
LEARNED = "learned.kmlib"
_REPORT_EVERY = 0.2  # seconds


@dataclass(frozen=True)
class Attempt:
    request: JobRequest
    name: str  # of the outputs
    sources: list[Path]
    resources: dict[str, Any]  # the robot, the library and calibrations, as `Settings` takes them
    formats: list[str]
    folder: Path


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]
    outputs: dict[str, Path]  # by format
    score: dict[str, Any] | None  # the metadata of the one that it wrote
    seconds: dict[str, float]  # by stage


class ProgressFile:
    """Progress goes through a file, which a cluster shares too. Without its folder, the job has been cancelled."""

    def __init__(self, folder: Path, stage: str = "Starting") -> None:
        self._path = folder / PROGRESS
        self._stage = stage
        self._since = time.monotonic()
        self._reported = 0.0
        self.seconds: Counter[str] = Counter()
        self(self._stage, 0, None)

    def __call__(self, stage: str, done: float, total: float | None) -> None:
        now = time.monotonic()
        self.seconds[self._stage] += now - self._since  # type: ignore[assignment]
        if stage != self._stage or not self._reported or now > self._reported + _REPORT_EVERY:
            total = float(total) if total and math.isfinite(total) else None
            draft = self._path.with_suffix(".draft")
            draft.write_text(json.dumps({"stage": stage, "done": float(done), "total": total}))
            draft.replace(self._path)
            self._reported = now
        self._stage = stage
        self._since = now


def work(attempt: Attempt) -> Outcome | KinemimeError:
    """The error is returned, since a cluster takes one that is raised for its own failure."""
    if not attempt.folder.is_dir():
        return KinemimeError("The worker cannot see the service's data folder. Mount it at the same path.")
    progress = ProgressFile(attempt.folder)
    outputs = dict[str, Path]()
    try:
        match attempt.request:
            case Convert():
                result, outputs = _convert(attempt, attempt.request, progress)
            case Learn():
                result = _learn(attempt, attempt.request, progress)
            case Recognize():
                result = _recognize(attempt, attempt.request, progress)
        score = score_metadata(outputs[SCORE]) if SCORE in outputs else None
    except KinemimeError as error:
        return error
    progress("Saving", 0, None)
    return Outcome(result, outputs, score, dict(progress.seconds))


def score_metadata(path: Path) -> dict[str, Any]:
    score = Score.load(path)
    return {"duration": score.duration, "cues": len(score.cues)}


def settings_of(request: Convert, resources: dict[str, Any]) -> Settings:
    chosen = request.model_dump(exclude={"kind", "upload", "input", "score", "formats", "robot"}, exclude_defaults=True)
    return Settings(**chosen | resources)


def _convert(attempt: Attempt, request: Convert, progress: ProgressFile) -> tuple[dict[str, Any], dict[str, Path]]:
    outputs = {ending: attempt.folder / f"{attempt.name}{ending}" for ending in attempt.formats}
    source = attempt.sources[0]
    settings = settings_of(request, attempt.resources)
    if SCORE in outputs:  # the first attempt; any other format may be asked for later
        check_settings([Take(source, settings)], WRITERS)
    folders = {
        ending: attempt.folder / path.name
        for ending, path in outputs.items()
        if request.split and ending != SCORE and not WRITERS[ending].is_folder
    }
    outputs |= {ending: folder / folder.name for ending, folder in folders.items()}
    for folder in folders.values():
        folder.mkdir(exist_ok=True)
    unsplit = tuple(path for ending, path in outputs.items() if ending == SCORE)
    job = Job(source, tuple(outputs.values()), settings, unsplit=unsplit)
    done = try_job(job, lambda take, path: nullcontext(path), progress)
    outputs |= folders
    if isinstance(done, Failure):
        raise (InputError if done.bad_input else KinemimeError)(done.error)
    for ending, path in outputs.items():
        if path.is_dir():
            outputs[ending] = Path(shutil.make_archive(str(path), "zip", path.parent, path.name))
            shutil.rmtree(path)
    clips = [clip | {"outputs": [Path(file).name for file in clip["outputs"]]} for clip in done.clips]
    facts = asdict(done) | {"clips": clips}
    return {name: value for name, value in facts.items() if name not in ("input", "outputs")}, outputs


def _learn(attempt: Attempt, request: Learn, progress: ProgressFile) -> dict[str, Any]:
    from kinemime.pipeline.learn.from_files import learn, teach_all

    if request.gesture is None:
        # Beside the library's own gestures, so that the names that it makes up are new ones.
        known = Library.load(attempt.resources["library"])
        learned = learn(attempt.sources, known, progress=progress)
        new = tuple(gesture for gesture in learned.library.gestures if gesture.name not in known)
        library = Library(new)
        notes = list(learned.skipped)
    else:
        takes = (extract_features(load(source, progress=progress), contacts=False) for source in attempt.sources)
        library = teach_all(None, request.gesture, takes)
        notes = []
    library.save(attempt.folder / LEARNED)
    return {"library": request.library, "gestures": list(library.names), "notes": notes}


def _recognize(attempt: Attempt, request: Recognize, progress: ProgressFile) -> dict[str, Any]:
    from kinemime.pipeline.learn.recognize import recognize

    motion = load(attempt.sources[0], progress=progress)
    found = recognize(motion, attempt.resources.get("library"), closed_set=request.closed_set, progress=progress)
    return asdict(found)
