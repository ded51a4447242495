"""Converts one input to any number of outputs."""

import errno
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.outputs import output_file
from kinemime.common.progress import Progress, no_progress
from kinemime.pipeline.convert.clips import clip_path, remove_stale_clips
from kinemime.pipeline.convert.option_scopes import check_settings
from kinemime.pipeline.convert.output_formats import WRITERS, ending_of
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Source, Take
from kinemime.pipeline.convert.take_verdict import take_verdict
from kinemime.pipeline.formats.readers.reader_table import DEFAULT_TRACKER, check_readable
from kinemime.pipeline.reports.verdict import LEVELS, Level
from kinemime.primitives.learned.library import Library
from kinemime.primitives.learned.performing import PlayOptions
from kinemime.primitives.score.move import Move
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES
from kinemime.robots.conditions import NO_DISTURBANCE, Conditions
from kinemime.robots.robot import Robot

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer
    from kinemime.calibration.stiffness.stiffness_file import Stiffness

# Gives the temporary path at which to write an output, and moves the file into place afterwards.
OpenDraft = Callable[[Take, Path], AbstractContextManager[Path]]


@dataclass(frozen=True)
class Converted:
    """What a conversion wrote and, if that holds a robot's motion, the verdict on it."""

    input: str
    outputs: list[str]
    frames: int
    duration: float  # seconds
    notes: list[str]
    fell_at: float | None = None  # seconds, if a simulated robot fell
    level: Level | None = None
    verdict: str | None = None  # one sentence
    findings: list[dict[str, Any]] = field(default_factory=list)  # {"start", "end", "level", "text"}, worst first
    measures: dict[str, float | None] = field(default_factory=dict)
    clips: list[dict[str, Any]] = field(default_factory=list)  # {"name", "start", "end", "outputs", "level"}, if split


def convert_file(
    source: Source,
    *outputs: Path | str,
    mapping: Path | str | None = None,
    body: Robot | Path | str | None = None,
    input_fps: float | None = None,
    take: str | None = None,
    tracker: str = DEFAULT_TRACKER,
    hands: bool = False,
    person: int | None = None,
    cameras: "Rig | Path | str | None" = None,
    performer: "Performer | Path | str | None" = None,
    start: float | None = None,
    end: float | None = None,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    mirror: bool = False,
    stretch: bool = False,
    library: Library | Path | str | None = None,
    stiffness: "Stiffness | Path | str | None" = None,
    stance: bool = False,
    split: bool = False,
    play_options: PlayOptions | None = None,
    robot: Robot | Path | str = "adonis",
    fps: float | None = None,
    speed: float = 1.0,
    retime: bool = False,
    mend: bool = True,
    simulate: bool = False,
    policy: Path | str | None = None,
    driver: str | None = None,
    conditions: Conditions = NO_DISTURBANCE,
    practice: int = 0,
    fresh: bool = False,
    progress: Progress = no_progress,
) -> Converted:
    """Converts a recording, a score or a learned primitive into each output, in the format that its ending picks.

    The keywords from `mapping` to `end` are those of `load`, whose `fps` is `input_fps` here. A span's outputs start
    at 0. `stance` begins and ends at rest, and `split` writes a clip for each move in place of each output.
    `tolerance_degrees`, `mirror` and `library` are those of `transcribe`. `stretch` scales the `performer`'s range of
    motion to the robot's, `stiffness` is as for `stiffen`, and `play_options` vary a learned primitive.
    Those from `robot` to `practice` are those of `perform`. `fresh` ignores what the robot has learned before.
    A keyword that would do nothing for this source and these outputs is refused.
    """
    settings = Settings.from_arguments(locals())
    return convert(Take.of(source, settings, progress), [Path(output) for output in outputs])


def open_output(take: Take, path: Path, *, recipe: str = "", in_batch: bool = False) -> AbstractContextManager[Path]:
    """The default `OpenDraft`, which records what the output was made from; see `output_file`."""
    source = take.source if take.in_memory is None and take.settings.play_options is None else None
    is_recording = WRITERS[ending_of(path)].holds == "performer"
    return output_file(path, source, is_recording=is_recording, recipe=recipe, in_batch=in_batch)


def convert(
    take: Take, outputs: Sequence[Path], open_draft: OpenDraft = open_output, unsplit: Collection[Path] = ()
) -> Converted:
    """Writes each output in the format that its ending picks. Bad settings and places are refused before the work.

    The outputs in `unsplit` hold the whole take, even if the others are split into clips.
    """
    check_outputs(take, outputs, [take.source])
    if take.in_memory is None and not take.is_score:
        check_readable(take.source)
    if outputs:
        check_settings([take], map(ending_of, outputs))
    for writer in (WRITERS[ending_of(path)] for path in outputs):
        if writer.holds != "score":
            take.check_length(writer.fps(take), on_robot=writer.holds == "robot")
    if not take.settings.split:
        _write(take, outputs, open_draft)
        return _result(take, outputs)
    # A dataset holds an episode for each clip.
    whole = [path for path in outputs if path in unsplit or WRITERS[ending_of(path)].is_folder]
    split = [path for path in outputs if path not in whole]
    moves = [clip.move for clip in take.clips if clip.move]
    files = [[clip_path(path, number, len(moves), move) for path in split] for number, move in enumerate(moves, 1)]
    check_outputs(take, [file for own in files for file in own], [take.source])
    for clip, own in zip(take.clips, files, strict=True):
        _write(clip, own, open_draft)
    _write(take, whole, open_draft)
    for path in split:
        remove_stale_clips(path, take.source, [file for own in files for file in own])
    return _split_result(take, moves, [_result(clip, own) for clip, own in zip(take.clips, files, strict=True)], whole)


def _write(take: Take, outputs: Sequence[Path], open_draft: OpenDraft) -> None:
    for path in outputs:
        writer = WRITERS[ending_of(path)]
        try:
            with nullcontext(path) if writer.is_folder else open_draft(take, path) as draft:
                writer.write(take, draft)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            cause = os.strerror(error.errno)
            raise KinemimeError(
                f"{path}: It could not be written: {cause}. Free some space, or write elsewhere."
            ) from None


def _split_result(take: Take, moves: Sequence[Move], clips: Sequence[Converted], whole: Sequence[Path]) -> Converted:
    """The verdict is that on the worst clip, and its findings are on that clip's clock."""
    move, worst = min(zip(moves, clips, strict=True), key=lambda pair: LEVELS.index(pair[1].level or "clean"))
    return replace(
        worst,
        outputs=[*(file for clip in clips for file in clip.outputs), *map(str, whole)],
        frames=sum(clip.frames for clip in clips),
        duration=round(sum(clip.duration for clip in clips), 4),
        notes=list(dict.fromkeys([*take.notes, *(note for clip in clips for note in clip.notes)])),
        fell_at=next((clip.fell_at for clip in clips if clip.fell_at is not None), None),
        verdict=worst.verdict and f"The worst clip is {moves.index(move) + 1}, {move.name!r}. {worst.verdict}",
        clips=[
            {"name": move.name, "start": move.start, "end": move.end, "outputs": clip.outputs, "level": clip.level}
            for move, clip in zip(moves, clips, strict=True)
        ],
    )


def _result(take: Take, outputs: Sequence[Path]) -> Converted:
    frames, duration = _length(take, outputs)
    fell_at = min((each.fell_at for each in take.performances.values() if each.fell_at is not None), default=None)
    done = Converted(str(take.source), list(map(str, outputs)), frames, round(duration, 4), take.notes, fell_at)
    verdict = take_verdict(take)
    return replace(done, **verdict.facts(), measures=verdict.measures) if verdict else done


def _length(take: Take, outputs: Sequence[Path]) -> tuple[int, float]:
    """The frames and seconds of the robot's longest motion, or else of the source. A score is not played for this."""
    writes_stance = take.settings.stance and any(WRITERS[ending_of(path)].holds == "score" for path in outputs)
    if (take.is_score or writes_stance) and not take.performances:
        frames = replace(take.score, duration=take.score.duration / take.settings.speed).frame_count()
        return frames, (frames - 1) / take.score.fps
    motion = max(take.performances.values(), key=len) if take.performances else take.performer
    return len(motion), float(motion.time[-1] - motion.time[0])


def check_outputs(take: Take, outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuses an output that would replace an input, that cannot be written, or that does not suit the robot."""
    writers = [WRITERS[ending_of(path)] for path in outputs]
    take.robot  # noqa: B018  (a wrong name is refused now, not after a long video)
    take.check_policy()
    for path, writer in zip(outputs, writers, strict=True):
        if path.exists():
            kept = [file for file in (*inputs, *take.settings.files) if file.exists()]
            if any(path.samefile(place) for file in kept for place in (file, *file.resolve().parents)):
                raise InputError(f"{path}: Writing it would overwrite an input. Choose another name.")
            if path.is_dir() and not writer.is_folder:
                raise InputError(f"{path}: This is a folder. Give a file's name.")
        check_folder(path.parent)
        writer.check(take, path)


def check_folder(folder: Path) -> None:
    """Refuses a folder that can be neither written in nor made."""
    nearest = next(place for place in (folder, *folder.resolve().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{nearest}: This is not a folder that can be written in. Choose another place.")
