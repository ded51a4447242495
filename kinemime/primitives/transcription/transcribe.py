"""Transcribes a whole motion into a score. Unlike the live path, it may use later frames."""

from dataclasses import replace
from functools import partial

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.motion.body import Motion, frame_rate
from kinemime.motion.channels import PARTS, Ranges, mirrored
from kinemime.motion.features import Features, extract_features
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.innate.registry import whole_body_primitives
from kinemime.primitives.learned.library import Library
from kinemime.primitives.recognition.moves import find_moves
from kinemime.primitives.score.score import MAX_FPS, Score
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES, tolerance_radians
from kinemime.primitives.transcription.innate_cues import part_cues, part_tolerance, parts_and_pairs
from kinemime.primitives.transcription.learned_cues import with_learned_cues
from kinemime.primitives.transcription.library_moves import named_moves
from kinemime.primitives.transcription.unseen_cues import with_unseen_cues_cut


def transcribe(
    motion: Motion,
    *,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    mirror: bool = False,
    ranges: Ranges | None = None,
    library: Library | None = None,
    progress: Progress = no_progress,
) -> Score:
    """Each cue's mean error is within the tolerance, and its worst frame within three times that.

    A library's primitives are used wherever they meet that in fewer numbers. `ranges` is a `RangeMap`.
    """
    features = performed_features(motion, mirror=mirror, ranges=ranges)
    return transcribe_features(features, tolerance_degrees=tolerance_degrees, library=library, progress=progress)


def performed_features(motion: Motion, *, mirror: bool = False, ranges: Ranges | None = None) -> Features:
    """The features that `transcribe` writes a score of."""
    features = extract_features(motion)
    if ranges:
        features = replace(features, values=ranges(features.values))
    return replace(features, values=mirrored(features.values)) if mirror else features


def transcribe_features(
    features: Features,
    *,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    library: Library | None = None,
    progress: Progress = no_progress,
) -> Score:
    """`transcribe`, for features that are already extracted."""
    tolerance = tolerance_radians(tolerance_degrees)
    time = features.time
    if not len(time):
        raise InputError("The motion has no frames.")
    moves = named_moves(features, library, progress) if library else find_moves(features)
    borders = [move.start for move in moves[1:]]
    innate = partial(part_cues, tolerance=tolerance, borders=borders)
    cues: list[Cue] = []
    values = features.values
    for primitive in whole_body_primitives():
        added, values = primitive.match_body(time, values, borders)
        cues += added
    parts = parts_and_pairs(time, values)
    for done, part in enumerate(parts):
        progress("Transcribing", done, len(parts))
        channels = channels_of(part)
        cues += innate(part, time, values[:, channels[0] : channels[-1] + 1])
    progress("Transcribing", len(parts), len(parts))
    start = round(float(time[0]), 4)
    end = round(float(time[-1]), 4)
    fps = min(frame_rate(time), MAX_FPS)
    score = Score(round(end - start, 4), fps, tuple(sorted(cues, key=lambda cue: cue.start)), start, moves=moves)
    if library:
        tolerances = {part: part_tolerance(part, tolerance) for part in PARTS}
        score = with_learned_cues(score, features, library, tolerances, innate, progress)
    return with_unseen_cues_cut(score)
