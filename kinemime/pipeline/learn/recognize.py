"""Segments a recording and labels the movements in it."""

from pathlib import Path

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.features import extract_features
from kinemime.pipeline.formats.readers.reader_table import as_motion
from kinemime.primitives.learned.library import Library
from kinemime.primitives.recognition.offline_recognizer import Recognition, recognize_features


def recognize(
    motion: Motion | Path | str,
    library: Library | Path | str | None = None,
    *,
    closed_set: bool = False,
    progress: Progress = no_progress,
) -> Recognition:
    """Labels the recording and its segments with the library's names. `closed_set` never answers unknown.

    Without a library, the segments are clustered into activities with generated names.
    """
    library = None if library is None else Library.load(library)
    check_choices(library, closed_set)
    return recognize_features(
        extract_features(as_motion(motion, progress), contacts=False), library, closed_set=closed_set, progress=progress
    )


def check_choices(library: Library | None, closed_set: bool) -> None:
    if closed_set and library is None:
        raise InputError("A closed set needs a library to pick from. Give one, such as the built-in 'starter'.")
    if library is not None:
        library.codebook  # noqa: B018  (an empty library is refused now, not after a long video)
