"""Transcribes a whole motion into a score. It may look both ways in time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.common.progress import Progress, no_progress
from kinemime.common.spans import runs
from kinemime.motion.body import Motion, frame_rate
from kinemime.motion.channels import PART_CHANNELS, PARTS, REST, SLICES, Ranges, mirrored
from kinemime.motion.features import Features, extract_features
from kinemime.primitives.cue import Cue, nan_as_null, plain
from kinemime.primitives.innate.cubic_path import Path, State
from kinemime.primitives.innate.gait import add_travel
from kinemime.primitives.innate.gait_detector import gait_cues
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.learned.library import Library
from kinemime.primitives.online.state_estimator import CARRY_SECONDS, EASE_SECONDS, HOLD_SECONDS
from kinemime.primitives.score.score import MAX_FPS, Score
from kinemime.primitives.tolerance import DEFAULT_TOLERANCE_DEGREES, tolerance_radians
from kinemime.primitives.transcription.innate_cues import Stretch, stretch_cues
from kinemime.primitives.transcription.learned_cues import with_learned_cues

_COARSEST_STEP = 1 / 24  # seconds; slower frames are filled in, so that a spline cannot swing between them
# An arm's channels overstate the error of its bones by about two to one. Other parts get this share of the tolerance;
# the root's place is in leg lengths, and like the legs' angles it shows at the feet.
_SHARES = {"arm": 1.0, "root": 0.25, "leg": 0.6}
_USUAL_SHARE = 0.85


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
    features = extract_features(motion)
    if ranges:
        features = replace(features, values=ranges(features.values))
    if mirror:
        features = replace(features, values=mirrored(features.values))
    return transcribe_features(features, tolerance_degrees=tolerance_degrees, library=library, progress=progress)


def transcribe_features(
    features: Features,
    *,
    tolerance_degrees: float = DEFAULT_TOLERANCE_DEGREES,
    library: Library | None = None,
    progress: Progress = no_progress,
) -> Score:
    tolerance = tolerance_radians(tolerance_degrees)
    time = features.time
    if not len(time):
        raise InputError("The motion has no frames.")
    cues = list(gait_cues(time, features.values))
    values = features.values
    if cues:
        # The root's own cues are left what the gaits do not account for.
        travel = np.zeros_like(values)
        add_travel(cues, time, travel, np.zeros_like(values))
        values = values - travel
    for done, part in enumerate(PARTS):
        progress("Transcribing", done, len(PARTS))
        cues += part_cues(part, time, values[:, SLICES[part]], tolerance)
    progress("Transcribing", len(PARTS), len(PARTS))
    start = round(float(time[0]), 4)
    end = round(float(time[-1]), 4)
    fps = min(frame_rate(time), MAX_FPS)
    score = Score(round(end - start, 4), fps, tuple(sorted(cues, key=lambda cue: cue.start)), start)
    if not library:
        return score
    tolerances = {part: _part_tolerance(part, tolerance) for part in PARTS}
    return with_learned_cues(score, features, library, tolerances, partial(part_cues, tolerance=tolerance), progress)


def _part_tolerance(part: str, tolerance: float) -> float:
    return tolerance * _SHARES.get(part.rpartition("_")[2], _USUAL_SHARE)


def part_cues(part: str, time: Array, values: Array, tolerance: float) -> list[Cue]:
    """The cues of one part, from its (frames, channels) values with NaN where unseen."""
    if np.isnan(values).all():
        return []
    values = _carried_through_gaps(part, time, values)
    cues: list[Cue] = []
    for first, last, seen in _stretches(time, values):
        stretch = Stretch(
            part,
            *_filled_in(time[first : last + 1], np.ascontiguousarray(values[first : last + 1, seen])),
            _part_tolerance(part, tolerance),
        )
        own = list(_contact_cues(stretch)) if part.endswith("contacts") else stretch_cues(stretch)
        own = own if seen.all() else [replace(cue, parameters=_with_nulls(cue.parameters, seen)) for cue in own]
        cues += [*_while_unseen(part, cues[-1].end if cues else None, time[0], own[0]), *own]
    if cues and time[-1] - cues[-1].end > HOLD_SECONDS + 0.01:
        cues.append(_rest(part, cues[-1].end + HOLD_SECONDS, time[-1]))
    return cues


def _carried_through_gaps(part: str, time: Array, values: Array) -> Array:
    values = values.copy()
    for name, column in zip(PART_CHANNELS[part], values.T, strict=True):
        unseen = np.isnan(column)
        if unseen.all() or not unseen.any():
            continue
        carried = column.copy()
        if name == "twist":
            carried[~unseen] = np.unwrap(column[~unseen])
        carried[unseen] = np.interp(time[unseen], time[~unseen], carried[~unseen])
        for first, last in runs(unseen):
            if time[min(last + 1, len(time) - 1)] - time[max(first - 1, 0)] > CARRY_SECONDS + 0.05:
                carried[first : last + 1] = np.nan
        column[:] = carried
    return values


def _stretches(time: Array, values: Array) -> Iterator[tuple[int, int, NDArray[np.bool_]]]:
    """Runs of frames in which the same channels are seen, with no long gap in time."""
    seen = np.isfinite(values)
    steps = np.diff(time)
    gaps = steps > max(CARRY_SECONDS + 0.05, 3 * np.median(steps)) if len(steps) else False
    changes = np.flatnonzero((seen[1:] != seen[:-1]).any(axis=1) | gaps) + 1
    for first, after in pairwise([0, *changes.tolist(), len(time)]):
        if seen[first].any():
            yield first, after - 1, seen[first]


def _filled_in(time: Array, values: Array) -> tuple[Array, Array]:
    pieces = np.ceil(np.diff(time) / _COARSEST_STEP - 0.1).astype(np.int64).clip(1)
    if not (pieces > 1).any():
        return time, values
    marks = np.concatenate([[0], np.cumsum(pieces)])
    dense = Path(time, values, np.gradient(values, time, axis=0)).at(np.interp(np.arange(marks[-1] + 1), marks, time))
    return dense.time, dense.values


def _contact_cues(stretch: Stretch) -> Iterator[Cue]:
    touching = stretch.values > 0.5
    changes = np.flatnonzero((touching[1:] != touching[:-1]).any(axis=1)) + 1
    for first, last in pairwise([0, *changes.tolist(), len(touching) - 1]):
        yield stretch.cue(first, last, "posture", {"pose": touching[first].astype(int).tolist()}, 1.0)


def _with_nulls(parameter: Any, seen: NDArray[np.bool_]) -> Any:
    """Widens every list of numbers from the seen channels to all of the part's. They stand last in each list."""
    if isinstance(parameter, dict):
        return {name: _with_nulls(value, seen) for name, value in parameter.items()}
    if not isinstance(parameter, list):
        return parameter
    if isinstance(parameter[0], list | dict):
        return [_with_nulls(row, seen) for row in parameter]
    lead = len(parameter) - int(seen.sum())
    numbers = iter(parameter[lead:])
    return [*parameter[:lead], *(next(numbers) if is_seen else None for is_seen in seen)]


def _rest(part: str, start: float, end: float) -> Cue:
    return Cue(round(start, 4), round(float(end), 4), part, "posture", {"ease": EASE_SECONDS}, 0.0)


def _while_unseen(part: str, lost: float | None, begin: float, found: Cue) -> Iterator[Cue]:
    """Hold, ease to rest, and reach back in time for the cue where the part is seen again."""
    since = round(float(begin), 4) if lost is None else lost
    if found.start - since < CARRY_SECONDS / 2:
        return
    returning = round(max(since, found.start - EASE_SECONDS), 4)
    if lost is not None and returning > lost + HOLD_SECONDS + 0.01:
        yield _rest(part, lost + HOLD_SECONDS, returning)
    if not part.endswith("contacts"):
        rest = REST[SLICES[part]]
        goal = INNATE[found.primitive].play(found, State(rest, 0 * rest)).values[0]
        to = nan_as_null(plain(goal, 4))
        # Where a body stands before it is first seen is where it is then found, not the origin.
        origin = {"from": to} if lost is None and part == "root" else {}
        yield Cue(
            since if origin else returning, found.start, part, "reach", {**origin, "to": to, "ending": "through"}, 0.0
        )
