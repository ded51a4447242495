"""Transcribes one part into innate cues: each stretch in which it was seen, and what it does in between."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.motion.channels import CHANNELS, PARTS, SLICES
from kinemime.primitives.cubic_path import Path
from kinemime.primitives.cue import PAIRS, Cue, channels_of, parts_of
from kinemime.primitives.innate.protocol import Stretch
from kinemime.primitives.innate.registry import INNATE
from kinemime.primitives.occlusion import CARRY_SECONDS, HOLD_SECONDS
from kinemime.primitives.transcription.unseen_cues import resting, while_unseen

_COARSEST_STEP = 1 / 24  # seconds; slower frames are filled in, so that a spline cannot swing between them
# An arm's channels overstate the error of its bones by about two to one. Other parts get this share of the tolerance;
# the root's place is in leg lengths, and like the legs' angles it shows at the feet.
_SHARES = {"arm": 1.0, "root": 0.25, "leg": 0.6}
_DEFAULT_SHARE = 0.85
_PAIRED = ("hands", "legs", "feet", "fingers")  # not the arms, whose cues people edit
_LEAST_TRAVEL = 0.5  # of the busier side's; the quieter one would otherwise get many points that it does not need
_TRAVEL_STEP = 0.2  # seconds, over which jitter counts for little


def part_tolerance(part: str, tolerance: float) -> float:
    return tolerance * _SHARES.get(parts_of(part)[0].rpartition("_")[2], _DEFAULT_SHARE)


def parts_and_pairs(time: Array, values: Array) -> list[str]:
    """What gets cues of its own, given (frames, all channels). Two sides share theirs if they are about as busy."""
    rows = values[np.unique(time.searchsorted(np.arange(time[0], time[-1], _TRAVEL_STEP)))]
    squares = np.nan_to_num(np.diff(rows, axis=0)) ** 2
    names: dict[str, str] = {}
    for pair in _PAIRED:
        left, right = (np.isnan(values[:, SLICES[side]]) for side in PAIRS[pair])
        travel = [np.sqrt(squares[:, SLICES[side]].sum(axis=1)).sum() for side in PAIRS[pair]]
        if min(travel) >= _LEAST_TRAVEL * max(travel) and np.array_equal(left, right):
            names |= dict.fromkeys(PAIRS[pair], pair)
    return list(dict.fromkeys(names.get(part, part) for part in PARTS))


def part_cues(part: str, time: Array, values: Array, tolerance: float, borders: Sequence[float] = ()) -> list[Cue]:
    """The cues of a part or pair, from its (frames, channels) values with NaN where unseen. `tolerance` is in radians.

    Wherever the part is seen, its cues are cut at the `borders`, which are the times at which moves meet.
    """
    seen_cells = np.isfinite(values)
    if not seen_cells.any():
        return []
    values = values if seen_cells.all() else _with_gaps_bridged(part, time, values)
    cues: list[Cue] = []
    lost = None
    for first, last, seen in _stretches(time, values):
        times, rows = _upsampled(time[first : last + 1], values[first : last + 1].compress(seen, axis=1))
        frames = times.searchsorted(np.subtract(borders, 1e-4)).tolist()
        inner = sorted({frame for frame in frames if 0 < frame < len(times) - 1})
        own = _stretch_cues(Stretch(part, times, rows, part_tolerance(part, tolerance), inner))
        own = own if seen.all() else [replace(cue, parameters=_with_nulls(cue.parameters, seen)) for cue in own]
        cues += [*while_unseen(part, lost, time[0], own[0]), *own]
        lost = max(own[-1].end, round(time.item(last), 4))
    if lost is not None and time[-1] - lost > HOLD_SECONDS + 0.01:
        cues.append(resting(part, lost + HOLD_SECONDS, time[-1]))
    return cues


def _stretch_cues(stretch: Stretch) -> list[Cue]:
    """Each primitive in turn takes the frames that it fits. The cues' numbers are for the seen channels only."""
    primitives = sorted(INNATE.values(), key=lambda primitive: primitive.match_order)
    for primitive in primitives:
        if cues := primitive.match_whole(stretch):
            return cues
    for primitive in primitives:
        for fit in primitive.match(stretch):
            stretch.accept(fit)
    return sorted((fit.cue for fit in stretch.fits), key=lambda cue: cue.start)


def _with_gaps_bridged(part: str, time: Array, values: Array) -> Array:
    values = values.copy()
    for channel, column in zip(channels_of(part), values.T, strict=True):
        unseen = np.isnan(column)
        if unseen.all() or not unseen.any():
            continue
        carried = column.copy()
        if CHANNELS[channel].endswith("twist"):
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
    is_change = np.zeros(len(time) - 1, np.bool_) if seen.all() else (seen[1:] != seen[:-1]).any(axis=1)
    steps = time[1:] - time[:-1]
    if (is_long := steps > CARRY_SECONDS + 0.05).any():
        is_change |= is_long & (steps > 3 * np.median(steps))
    changes = is_change.nonzero()[0] + 1
    for first, after in pairwise([0, *changes.tolist(), len(time)]):
        if seen[first].any():
            yield first, after - 1, seen[first]


def _upsampled(time: Array, values: Array) -> tuple[Array, Array]:
    steps = time[1:] - time[:-1]
    if not (steps > 1.1 * _COARSEST_STEP).any():
        return time, values
    pieces = np.ceil(steps / _COARSEST_STEP - 0.1).astype(np.int64).clip(1)
    marks = np.concatenate([[0], np.cumsum(pieces)])
    dense = Path(time, values, np.gradient(values, time, axis=0)).at(np.interp(np.arange(marks[-1] + 1), marks, time))
    return dense.time, dense.values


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
