"""Converts many inputs into a folder. One bad file stops no other, and a run that was killed resumes."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from kinemime.common.atomic_files import DRAFT_PREFIX
from kinemime.common.digests import text_digest
from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.locks import locked
from kinemime.common.outputs import BATCH_RECORDS, batch_record_file, record_output, was_made_by
from kinemime.common.progress import Progress, no_progress
from kinemime.common.worker_pool import run_here, run_on_dask
from kinemime.pipeline.convert.clips import clips_of
from kinemime.pipeline.convert.conversion import Converted, OpenDraft, check_folder, check_outputs, convert, open_output
from kinemime.pipeline.convert.option_scopes import check_settings, settings_for
from kinemime.pipeline.convert.output_formats import REPORT, WRITERS, ending_of
from kinemime.pipeline.convert.recipes import recipe
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take, take_name
from kinemime.pipeline.convert.verdict_table import (
    VERDICT_TABLE,
    forget_verdict,
    is_verdict_table,
    keep_verdict,
    kept_verdict,
    write_verdict_table,
)
from kinemime.pipeline.formats.file_errors import NoMotionError
from kinemime.pipeline.formats.readers.npz import read_robot_motion
from kinemime.pipeline.formats.readers.reader_table import READERS
from kinemime.pipeline.formats.writers.lerobot import write_lerobot
from kinemime.pipeline.reports.pages.markup import page_summary
from kinemime.pipeline.reports.verdict import LEVELS
from kinemime.pipeline.video_source import VIDEO_ENDINGS
from kinemime.robots.robot.robot_files import robot_files

_DATASET_FPS = 30


@dataclass(frozen=True)
class Job:
    """One input and the outputs to write from it."""

    source: Path
    outputs: tuple[Path, ...]
    settings: Settings
    robot_files: tuple[Path, ...] = ()  # found once for the whole batch
    unsplit: tuple[Path, ...] = ()  # the outputs that hold the whole take, even if the others are split


@dataclass(frozen=True)
class Failure:
    input: str
    error: str
    bad_input: bool  # whether the input is at fault, and not the machine or kinemime
    no_motion: bool = False  # whether the input is sound, and holds something else


@dataclass
class BatchResult:
    converted: list[Converted] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # inputs that an earlier run had finished
    failed: list[Failure] = field(default_factory=list)
    verdicts: list[Converted] = field(default_factory=list)  # of each take with a robot's motion, skipped or not
    table: str | None = None  # the file that lists those
    without_motion: list[Failure] = field(default_factory=list)  # files in a folder that hold something else


def convert_batch(
    inputs: Sequence[Path],
    folder: Path,
    endings: Sequence[str],
    settings: Settings,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = no_progress,
    on_failure: Callable[[Failure], None] = lambda failure: None,
    on_converted: Callable[[Converted], None] = lambda converted: None,
) -> BatchResult:
    """Converts files and folders into `folder`, keeping their layout, with an output for each of `endings`.

    The work runs on `workers` local processes (one for each core by default), or on the Dask cluster at `scheduler`.
    """
    jobs = plan_jobs(inputs, folder, endings, settings)
    result = BatchResult()
    index = folder / "index.html"
    if REPORT in endings and index.exists() and not page_summary(index):
        raise InputError(f"{index}: The reports' index would overwrite this page. Move it, or choose another folder.")
    table = folder / VERDICT_TABLE
    has_verdicts = any(WRITERS[ending].holds == "robot" for ending in endings)
    if has_verdicts:
        _check_table(table)
    with _folder_lock(folder):
        waiting = []
        for number, job in enumerate(jobs):
            if unfinished := tuple(path for path in job.outputs if not _is_finished(job, path)):
                waiting.append(replace(job, outputs=unfinished))
            else:
                result.skipped.append(str(job.source))
                progress("Checking", number + 1, len(jobs))
        # The longest go first, so that no core is left working alone at the end.
        waiting.sort(key=lambda job: -job.source.stat().st_size if job.source.exists() else 0)

        done = len(result.skipped)
        progress("Converting", done, len(jobs))
        outcomes = run_on_dask(run_job, waiting, scheduler) if scheduler else run_here(run_job, waiting, workers)
        for job, outcome in outcomes:
            if isinstance(outcome, Converted):
                result.converted.append(outcome)
                on_converted(outcome)
            elif outcome and outcome.no_motion and job.source not in inputs:
                result.without_motion.append(outcome)
            else:
                died = f"{job.source}: The process that was converting it died, perhaps out of memory. Try it alone."
                result.failed.append(outcome or Failure(str(job.source), died, bad_input=False))
                on_failure(result.failed[-1])
            done += 1
            progress("Converting", done, len(jobs))
        _remove_drafts([path for job in jobs for path in job.outputs])
        if len(result.without_motion) == len(jobs):
            raise InputError(f"{inputs[0]}: No file in it holds a motion. {result.without_motion[0].error}")
        if REPORT in endings:
            _write_index(jobs, result.failed, index)
        if has_verdicts:
            result.verdicts = _verdicts(jobs, [*result.failed, *result.without_motion])
            _write_table(result, table)
    return result


def _check_table(path: Path) -> None:
    if path.exists() and not is_verdict_table(path):
        raise InputError(f"{path}: The table of verdicts would overwrite this file. Move it, or choose another folder.")


def _verdicts(jobs: list[Job], failures: list[Failure]) -> list[Converted]:
    """Each take's worst verdict, since outputs of different rates may come from different runs."""
    failed = {failure.input for failure in failures}
    verdicts = []
    for job in (job for job in jobs if str(job.source) not in failed):
        if kept := [done for path in job.outputs if _has_verdict(path) and (done := kept_verdict(path))]:
            worst = min(kept, key=lambda done: LEVELS.index(done.level or "clean"))
            verdicts.append(replace(worst, input=str(job.source), outputs=[str(file) for file in _all_files(job)]))
    return verdicts


def _write_table(result: BatchResult, path: Path) -> None:
    write_verdict_table(path, result.verdicts, {failure.input: failure.error for failure in result.failed})
    result.table = str(path)


def _has_verdict(output: Path) -> bool:
    return WRITERS[ending_of(output)].holds == "robot"


def _folder_lock(folder: Path) -> AbstractContextManager[None]:
    """Two batches at once would each leave some of the outputs."""
    return locked(folder / BATCH_RECORDS / "lock", folder)


def _write_index(jobs: list[Job], failures: list[Failure], path: Path) -> None:
    from kinemime.pipeline.reports.index_page import write_index

    failed = {failure.input for failure in failures}
    outputs = (file for job in jobs if str(job.source) not in failed for file in _all_files(job))
    reports = [output for output in outputs if output.name.endswith(REPORT) and output.exists()]
    write_index(path, reports, [failure.error for failure in failures])


def convert_to_dataset(
    inputs: Sequence[Path], path: Path, settings: Settings, run: Callable[..., BatchResult]
) -> BatchResult:
    """One LeRobot dataset with an episode for each input. `run` is `convert_batch` with the caller's options."""
    fps = max(round(settings.fps or _DATASET_FPS), 1)
    settings = replace(settings, fps=fps)
    take = Take(path, settings)
    check_outputs(take, [path], inputs)
    episodes = path.with_name(f".{path.name}.episodes")
    jobs = plan_jobs(inputs, episodes, [".npz"], settings)
    table = path.with_suffix(f".{VERDICT_TABLE}")
    _check_table(table)
    with _folder_lock(episodes):
        result = run(inputs, episodes, [".npz"], settings)
        failed = {failure.input for failure in (*result.failed, *result.without_motion)}
        if files := [file for job in jobs if str(job.source) not in failed for file in _all_files(job)]:
            named = ((file.relative_to(episodes).with_suffix("").as_posix(), read_robot_motion(file)) for file in files)
            write_lerobot(named, take.robot.name, fps, path)
        shutil.rmtree(episodes, ignore_errors=True)  # Windows keeps the lock's file
    result.converted = [replace(done, outputs=[str(path)]) for done in result.converted]
    result.verdicts = [replace(done, outputs=[str(path)]) for done in result.verdicts]
    _write_table(result, table)
    return result


def plan_jobs(inputs: Sequence[Path], folder: Path, endings: Sequence[str], settings: Settings) -> list[Job]:
    """Finds the input files, gives their outputs distinct names, and checks the settings against them all."""
    check_folder(folder)
    found = {file.resolve(): (file, subfolder) for given in inputs for file, subfolder in _sources(given, folder)}
    if not found:
        raise InputError(f"{inputs[0]}: It holds no motion files or videos. Those read are {', '.join(READERS)}.")
    sources = [file for file, _ in found.values()]
    names = [subfolder / take_name(file) for file, subfolder in found.values()]
    # Takes that share a name are told apart by their endings, then by their folders.
    for distinguisher in (lambda file: file.suffix[1:], lambda file: text_digest(str(file.resolve()))[:6]):
        counts = Counter(str(name).lower() for name in names)
        names = [
            name.with_name(f"{name.name}_{distinguisher(file)}") if counts[str(name).lower()] > 1 else name
            for name, file in zip(names, sources, strict=True)
        ]
    endings = list(dict.fromkeys(endings))
    outputs = [tuple(folder / f"{name}{ending}" for ending in endings) for name in names]
    check_outputs(Take(sources[0], settings), outputs[0], [])
    check_settings([Take(file, settings) for file in sources], endings)
    in_any_order = replace(settings, save_practice=False)
    robot = tuple(robot_files(settings.robot_source))
    jobs = [Job(file, paths, in_any_order, robot) for file, paths in zip(sources, outputs, strict=True)]
    for path in (path for job in jobs for path in job.outputs):
        if path.resolve() in found:
            raise InputError(f"{path}: Writing it would overwrite an input. Choose another folder.")
    return jobs


def run_job(job: Job) -> Converted | Failure:
    """Converts one input and records each output's recipe, unless a file changed while it was being read."""
    before = {path: _recipe(job, path) for path in job.outputs}

    def open_draft(take: Take, path: Path) -> AbstractContextManager[Path]:
        output = next(output for output in job.outputs if output == path or clips_of(output, [path]))
        return open_output(take, path, recipe=before[output], in_batch=True)

    for path in job.outputs:
        forget_verdict(path)
    outcome = try_job(job, open_draft)
    for path in job.outputs:
        if isinstance(outcome, Converted) and (_has_verdict(path) or job.settings.split):
            keep_verdict(path, outcome)
        if before[path] != _recipe(job, path):
            for file in _files_of(job, path):
                batch_record_file(file).unlink(missing_ok=True)
        elif path.is_dir() and isinstance(outcome, Converted):
            record_output(path, before[path], in_batch=True)
    return outcome


def try_job(job: Job, open_draft: OpenDraft, progress: Progress = no_progress) -> Converted | Failure:
    """Converts with the settings that act on this input and these outputs. An error is returned, not raised."""
    try:
        settings = settings_for(Take(job.source, job.settings), map(ending_of, job.outputs))
        return convert(Take(job.source, settings, progress), job.outputs, open_draft, job.unsplit)
    except Exception as error:
        message = str(error) if isinstance(error, KinemimeError | OSError) else f"{type(error).__name__}: {error}"
        named = message if str(job.source) in message else f"{job.source}: {message}"
        return Failure(str(job.source), named, isinstance(error, InputError), isinstance(error, NoMotionError))


def _sources(given: Path, output: Path) -> Iterator[tuple[Path, Path]]:
    """Each input file, and its folder within the given one. Hidden files and earlier outputs are not inputs."""
    if not given.is_dir():
        yield given, Path()
        return
    for file in sorted(given.rglob("*")):
        relative = file.relative_to(given)
        if file.suffix.lower() in (*READERS, *VIDEO_ENDINGS) and file.is_file():
            has_record = file.name.lower().endswith(tuple(WRITERS)) and batch_record_file(file).exists()
            is_earlier_output = has_record and file.resolve().is_relative_to(output.resolve())
            is_hidden = any(part.startswith(".") for part in relative.parts)
            if not (is_earlier_output or is_hidden or is_verdict_table(file)):
                yield file, relative.parent


def _recipe(job: Job, output: Path) -> str:
    """The output's recipe, or an empty string if a file cannot be read, which converting will report."""
    with suppress(InputError, OSError):
        return recipe(Take(job.source, job.settings), output, job.robot_files)
    return ""


def _is_finished(job: Job, output: Path) -> bool:
    if _has_verdict(output) and not kept_verdict(output):
        return False
    files = _files_of(job, output)
    if not (files and all(file.exists() for file in files) and (wanted := _recipe(job, output))):
        return False
    return all(was_made_by(file, wanted, in_batch=True) for file in files)


def _files_of(job: Job, output: Path) -> list[Path]:
    """The output itself, or the clips that were last written in its place."""
    if not job.settings.split or WRITERS[ending_of(output)].is_folder:
        return [output]
    kept = kept_verdict(output)
    return [output.with_name(clip.name) for clip in clips_of(output, kept.outputs)] if kept else []


def _all_files(job: Job) -> list[Path]:
    return [file for output in job.outputs for file in _files_of(job, output)]


def _remove_drafts(outputs: list[Path]) -> None:
    """Deletes the temporary files that a killed run or worker left for these outputs."""
    wanted = set(outputs)
    for folder in {path.parent for path in outputs}:
        for drafts in folder.glob(f"{DRAFT_PREFIX}*"):
            if any(folder / draft.name in wanted for draft in drafts.rglob("*")):
                shutil.rmtree(drafts, ignore_errors=True)
