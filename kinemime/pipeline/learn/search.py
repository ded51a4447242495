"""Searches recordings for the spans that are like an example, and writes them as clips."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.features import Features, extract_features
from kinemime.pipeline.convert.conversion import check_folder, convert
from kinemime.pipeline.convert.output_formats import WRITERS, ending_named
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take, take_name
from kinemime.pipeline.formats.readers.reader_table import (
    DEFAULT_TRACKER,
    check_readable,
    check_reading_options,
    load_one_of_many,
    recordings_in,
)
from kinemime.primitives.learned.examples import LONGEST, SHORTEST, as_example, between
from kinemime.primitives.recognition.example_search import ExampleSearch
from kinemime.robots.robot import Robot

Recording = Motion | Path | str

_CLIP_FORMAT = "pose.csv"


@dataclass(frozen=True)
class FoundSpan:
    input: str  # the file, or "motion 1" and so on for those given in memory
    start: float  # seconds, on that recording's clock
    end: float
    confidence: float  # from 0 to 1, that it shows the example's movement
    mirrored: bool  # it is made on the other side of the body
    clip: str | None = None  # the file that it was written to


@dataclass(frozen=True)
class Search:
    spans: list[FoundSpan]  # the surest first; none if nothing is like the example
    searched: int  # recordings
    notes: list[str]  # on the files that were skipped, and on the clips


def find(
    example: Recording,
    among: Recording | Iterable[Recording],
    *,
    start: float | None = None,
    end: float | None = None,
    output: Path | str | None = None,
    format: str | None = None,
    robot: Robot | Path | str | None = None,
    tracker: str = DEFAULT_TRACKER,
    input_fps: float | None = None,
    progress: Progress = no_progress,
) -> Search:
    """The spans that are like the example, at any tempo and on either side, among recordings and folders of them.

    `start` and `end` pick the example out of its recording, in seconds. With an `output` folder, each span is written
    there as a clip that starts at 0: a pose table, or any other `format` of `convert_file`, for the `robot`.
    """
    folder = None if output is None else Path(output)
    ending = _clip_ending(folder, format, robot)
    settings = Settings() if robot is None else Settings(robot=Robot.load(robot))
    recordings = _recordings([among] if isinstance(among, Recording) else list(among), folder)
    files = [Path(each) for each in (example, *recordings.values()) if not isinstance(each, Motion)]
    given = {"tracker": tracker != DEFAULT_TRACKER, "input_fps": input_fps is not None}
    if files:
        check_reading_options(files, filter(given.get, given))

    def loaded(source: Recording) -> Motion:
        return source if isinstance(source, Motion) else load_one_of_many(Path(source), tracker, input_fps, progress)

    title = "The example" if isinstance(example, Motion) else str(example)
    search = ExampleSearch(_example(title, extract_features(loaded(example), contacts=False), start, end))
    spans = []
    errors = []
    notes = []
    for done, (stem, source) in enumerate(recordings.items()):
        progress("Searching", done, len(recordings))
        try:
            motion = loaded(source)
        except InputError as error:
            errors.append(error)
            continue
        for found in search.occurrences(extract_features(motion, contacts=False)):
            name = stem.replace("_", " ") if isinstance(source, Motion) else str(source)
            span = FoundSpan(name, round(found.start, 3), round(found.end, 3), found.confidence, found.mirrored)
            if folder:
                path = folder / f"{stem}_{span.start:.2f}s{ending}"
                notes += _write_clip(motion, span, path, settings)
                span = replace(span, clip=str(path))
            spans.append(span)
    if len(errors) == len(recordings):
        raise errors[0]
    skipped = [f"Skipped {error}" for error in errors]
    return Search(sorted(spans, key=lambda span: -span.confidence), len(recordings) - len(errors), skipped + notes)


def _clip_ending(folder: Path | None, format: str | None, robot: object) -> str:
    if folder is None and (format or robot):
        raise InputError("`format=` and `robot=` are for the clips, and none are written. Give `output=` a folder.")
    ending = ending_named(format or _CLIP_FORMAT)
    if robot and WRITERS[ending].holds != "robot":
        raise InputError(f"A {ending} file holds no robot's motion. Leave out `robot=`, or give another `format=`.")
    if folder:
        check_folder(folder)
    return ending


def _recordings(sources: Sequence[Recording], output: Path | None) -> dict[str, Recording]:
    """Each once, under a name of its own for its clips. Clips that an earlier search wrote are left out."""
    named: dict[str, Recording] = {}
    seen = set()
    for number, source in enumerate(sources, 1):
        if isinstance(source, Motion):
            named[f"motion_{number}"] = source
            continue
        path = Path(source)
        if not path.exists():
            raise InputError(f"{path}: There is no such file or folder. Check the path.")
        if not path.is_dir():
            check_readable(path)
        elif output and output.resolve() == path.resolve():
            raise InputError(
                f"{path}: Clips written here would be searched next time. Give them a folder of their own."
            )
        for file in recordings_in(path) if path.is_dir() else [path]:
            if file.resolve() in seen or (output and file != path and output.resolve() == file.resolve().parent):
                continue
            seen.add(file.resolve())
            stem = "_".join([*(file.relative_to(path).parent.parts if file != path else ()), take_name(file)])
            while stem in named:
                stem += "_" + file.suffix[1:]
            named[stem] = file
    if not named:
        raise InputError(f"{sources[0] if sources else 'The list'}: It holds no motion file or video to search.")
    return named


def _example(title: str, features: Features, start: float | None, end: float | None) -> Features:
    first, last = features.time[[0, -1]].tolist()
    start = first if start is None else start
    end = last if end is None else end
    if not (first - 0.05 <= start and start + SHORTEST <= end <= last + 0.05):
        raise InputError(
            f"{title}: An example cannot run from {start:.2f} to {end:.2f} s. Choose at least {SHORTEST:g} s "
            f"between {first:.2f} and {last:.2f} s."
        )
    if end - start > LONGEST:
        raise InputError(
            f"{title}: An example lasts up to {LONGEST:g} s, not {end - start:.0f}. Pick one with `start=` and `end=`."
        )
    if (example := as_example(between(features, start, end))) is None:
        raise InputError(f"{title}: Nothing moves from {start:.2f} to {end:.2f} s. Give an example of a movement.")
    return example


def _write_clip(motion: Motion, span: FoundSpan, path: Path, settings: Settings) -> list[str]:
    """Returns what there is to say about it."""
    clip = motion.between(span.start - 1e-3, span.end + 1e-3)
    done = convert(Take.of(replace(clip, time=clip.time - clip.time[0]), settings), [path])
    return [f"{path}: {done.verdict}"] if done.level not in (None, "clean") else []
