"""Converts one input to any number of outputs."""

import errno
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kinemime.common.errors import InputError, KinemimeError
from kinemime.common.outputs import output_file
from kinemime.motion.body import Motion
from kinemime.pipeline.convert.option_scopes import check_settings
from kinemime.pipeline.convert.output_formats import WRITERS, ending_of
from kinemime.pipeline.convert.settings import Settings
from kinemime.pipeline.convert.take import Take
from kinemime.pipeline.formats.readers.reader_table import check_readable
from kinemime.primitives.score.score import Score

Drafting = Callable[[Take, Path], AbstractContextManager[Path]]  # gives the path at which to write an output


@dataclass(frozen=True)
class Converted:
    input: str
    outputs: list[str]
    frames: int
    duration: float  # seconds
    notes: list[str]
    fell_at: float | None = None  # when a simulated robot fell


def convert_file(source: Path | str | Motion | Score, *outputs: Path | str, **settings: Any) -> Converted:
    """What `kinemime convert` does for one input, which may be in memory. The keywords are the fields of `Settings`."""
    return convert(Take.of(source, Settings(**settings)), [Path(output) for output in outputs])


def drafted(take: Take, path: Path, **recorded: Any) -> AbstractContextManager[Path]:
    """The keywords are those of `output_file`."""
    source = take.source if take.given is None and take.settings.manner is None else None
    is_recording = WRITERS[ending_of(path)].holds == "performer"
    return output_file(path, source, is_recording=is_recording, **recorded)


def convert(take: Take, outputs: Sequence[Path], drafting: Drafting = drafted) -> Converted:
    """Writes each output in the format that its ending picks. Bad settings and places are refused before the work."""
    check_outputs(take, outputs, [take.source])
    if take.given is None and not take.is_score:
        check_readable(take.source)
    if outputs:
        check_settings([take], map(ending_of, outputs))
    for path in outputs:
        writer = WRITERS[ending_of(path)]
        try:
            with nullcontext(path) if writer.is_folder else drafting(take, path) as draft:
                writer.write(take, draft)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            cause = os.strerror(error.errno)
            raise KinemimeError(
                f"{path}: It could not be written: {cause}. Free some space, or write elsewhere."
            ) from None
    motion = max(take.performances.values(), key=len, default=None) or take.performer
    duration = round(float(motion.time[-1] - motion.time[0]), 4)
    fell_at = min((each.fell_at for each in take.performances.values() if each.fell_at is not None), default=None)
    return Converted(str(take.source), list(map(str, outputs)), len(motion), duration, take.notes, fell_at)


def check_outputs(take: Take, outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    writers = [WRITERS[ending_of(path)] for path in outputs]
    take.robot  # noqa: B018  (a wrong name is refused now, not after a long video)
    for path, writer in zip(outputs, writers, strict=True):
        if path.exists():
            kept = [file for file in (*inputs, *take.settings.files) if file.exists()]
            if any(path.samefile(place) for file in kept for place in (file, *file.resolve().parents)):
                raise InputError(f"{path}: Writing it would overwrite an input. Choose another name.")
            if path.is_dir() and not writer.is_folder:
                raise InputError(f"{path}: This is a folder. Give a file's name, or add --format to write into it.")
        check_folder(path.parent)
        writer.check(take, path)


def check_folder(folder: Path) -> None:
    """Whether it can be written in, or made."""
    nearest = next(place for place in (folder, *folder.resolve().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{nearest}: This is not a folder that can be written in. Choose another place.")
