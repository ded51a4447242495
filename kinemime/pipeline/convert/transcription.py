"""Transcribes a recording that is given as a file or as a `Motion`."""

from pathlib import Path

from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion
from kinemime.motion.channels import Ranges
from kinemime.motion.features import extract_features
from kinemime.pipeline.formats.readers.reader_table import as_motion
from kinemime.primitives.learned.library import Library
from kinemime.primitives.score.score import Score
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES, tolerance_radians
from kinemime.primitives.transcription.stages import Stages
from kinemime.primitives.transcription.transcribe import transcribe as transcribe_motion
from kinemime.primitives.transcription.transcribe import transcribe_features


def transcribe(
    motion: Motion | Path | str,
    *,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    mirror: bool = False,
    ranges: Ranges | None = None,
    library: Library | Path | str | None = None,
    progress: Progress = no_progress,
) -> Score:
    """The score of a recording. Each cue's mean error is within the tolerance, and its peak within three times that.

    `mirror` swaps left and right, and `ranges` is a `RangeMap`. A library's primitives are used wherever they meet
    the tolerance in fewer numbers than the innate ones.
    """
    library = None if library is None else Library.load(library)
    return transcribe_motion(
        as_motion(motion, progress),
        tolerance_degrees=tolerance_degrees,
        mirror=mirror,
        ranges=ranges,
        library=library,
        progress=progress,
    )


def stages(
    motion: Motion | Path | str,
    part: str | None = None,
    *,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    library: Library | Path | str | None = None,
    progress: Progress = no_progress,
) -> Stages:
    """What each stage of `transcribe` makes of a part, such as "left_arm": by default, the one that moves most."""
    library = None if library is None else Library.load(library)
    features = extract_features(as_motion(motion, progress))
    score = transcribe_features(features, tolerance_degrees=tolerance_degrees, library=library, progress=progress)
    return Stages.of(features, score, tolerance_radians(tolerance_degrees), part)
