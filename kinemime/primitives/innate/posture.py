"""The posture primitive: take a pose and hold it, under joint PD control."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.spans import runs
from kinemime.primitives.codebook.innate_codebook import (
    HOLD,
    STILLNESS,
    confidence,
    hold_similarity,
    sliding_windows,
    spreads,
)
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of, parts_of, rounded_list
from kinemime.primitives.innate.error_bounds import peak_factor
from kinemime.primitives.innate.protocol import (
    JOIN_SECONDS,
    LONGEST_CUE,
    Fit,
    InnatePrimitive,
    LivePart,
    Predictor,
    Preset,
    Stretch,
    Windows,
)

if TYPE_CHECKING:
    from kinemime.primitives.innate.parameters import Parameters

CONTACT_EASE_SECONDS = 0.1  # a played contact takes this long to come or go
_JITTER_SECONDS = 0.15  # averaging over this long leaves the movement under the jitter
_WINDOW_SECONDS = 0.8
_SHORTEST_HOLD_SECONDS = 1.0
_SHORTEST_CUE_SECONDS = 0.5  # of what another primitive leaves of a hold
_LONGEST_MERGE_SECONDS = 120.0  # each merge checks the whole hold again
_FURTHEST_SHARE = 3.0  # of the tolerance, between the ends of a window that may be a hold
_RELEASE_SHARE = 0.75  # of the tolerance: a live part this far from its pose has left it


class Posture(InnatePrimitive):
    name = "posture"
    colour = (72, 187, 150)
    impedance = 0.0
    match_order = 2
    is_static = True
    presets: ClassVar[Mapping[str, Preset]] = {
        "rest": Preset(1, "arms", {}),
        "lean forward": Preset(1, "trunk", {"pose": [0, 0.6, 0]}),
        "stand upright": Preset(1, "trunk", {}),
    }

    def schema(self) -> "type[Parameters]":
        from pydantic import Field, model_validator

        from kinemime.primitives.innate.parameters import Numbers, Parameters, check_fractions, rows_after_fractions

        class Posture(Parameters):
            pose: Numbers = Field([], description="Without a pose, the part goes to the robot's own rest.")
            changes: list[Numbers] = Field(
                [], description="For contacts. Each is a fraction of the cue's time, then the pose from there on."
            )

            @model_validator(mode="after")
            def _changes_are_in_order(self) -> Self:
                check_fractions(self.changes, "change")
                if self.changes and (not self.pose or any(None in row for row in (self.pose, *self.changes))):
                    raise ValueError("a posture that has changes has a pose too, and no null among their numbers")
                return self

            def rows(self) -> dict[str, list[Any]]:
                pose = {"pose": self.pose} if "pose" in self.model_fields_set else {}
                return pose | rows_after_fractions(self.changes, "change")

            def check_part(self, part: str, add: bool) -> None:
                if self.changes and not all(each.endswith("contacts") for each in parts_of(part)):
                    raise ValueError("only contacts have changes. Other parts take a reach with via points")

        return Posture

    def play(self, cue: Cue, entry: State) -> Path:
        """Without a pose, it lets the part go to the robot's own rest."""
        if cue.parameters.get("changes"):
            return _changing(cue)
        pose = cue.parameters.get("pose")
        return Path.still(cue.start, np.full(len(channels_of(cue.part)), np.nan) if pose is None else cue.numbers(pose))

    def match_whole(self, stretch: Stretch) -> list[Cue]:
        if stretch.part.endswith("contacts"):
            return list(self._contact_cues(stretch))
        pose = _held_pose(stretch.time, stretch.values, stretch.tolerance, stretch.sides)
        if pose is None:
            return []
        return [fit.cue for fit in self._fits(stretch, _Hold(0, len(stretch.time) - 1, 1.0), pose)]

    def match(self, stretch: Stretch) -> Iterator[Fit]:
        time = stretch.time
        for hold in _find_holds(time, stretch.values, stretch.tolerance, stretch.sides):
            for first, last in stretch.free_runs(hold.first, hold.last, across_moves=True):
                # A sliver of a hold in the next move is left to that move's reaches.
                for border in stretch.borders_within(first, last):
                    first = border if time[border] - time[first] < JOIN_SECONDS else first
                    last = border if time[last] - time[border] < JOIN_SECONDS else last
                # A reach needs room to come to a stop.
                first = 0 if time[first] - time[0] < JOIN_SECONDS else first
                last = len(time) - 1 if time[-1] - time[last] < JOIN_SECONDS else last
                frames = slice(first, last + 1)
                pose = _held_pose(time[frames], stretch.values[frames], stretch.tolerance, stretch.sides)
                if pose is not None and time[last] - time[first] > _SHORTEST_CUE_SECONDS:
                    yield from self._fits(stretch, _Hold(first, last, hold.confidence), pose)

    def is_steady(self, cue: Cue) -> bool:
        return not cue.parameters.get("changes")

    def predictor(self, part: LivePart) -> Predictor:
        return _HoldPredictor(part)

    def _fits(self, stretch: Stretch, hold: "_Hold", pose: Array) -> Iterator[Fit]:
        """The hold, cut where moves meet. A move in which its pose is too far off has a pose of its own.

        A part stays where it is, so the same pose needs no new cue. People edit the arms' cues, so those get one.
        """
        inner = stretch.borders_within(hold.first, hold.last)
        before = None
        for first, last in pairwise([hold.first, *inner, hold.last]):
            offsets = stretch.values[first : last + 1] - pose
            is_off = inner and _lengths(offsets, stretch.sides).mean(axis=0).max() > stretch.tolerance
            own = pose + offsets.mean(axis=0) if is_off else pose
            cue = stretch.cue(first, last, self.name, {"pose": rounded_list(own, stretch.decimals)}, hold.confidence)
            if before and before.path.values[0].tolist() == own.tolist() and not stretch.part.endswith("arm"):
                before = before._replace(last=last)
                continue
            yield from filter(None, [before])
            before = Fit(first, last, cue, Path.still(cue.start, own))
        yield from filter(None, [before])

    def _contact_cues(self, stretch: Stretch) -> Iterator[Cue]:
        """A cue runs from a move's first change to that move's end. A change starts early, to be half done on time."""
        touching = stretch.values > 0.5
        changes = np.unique((touching[1:] != touching[:-1]).nonzero()[0]) + 1
        time = stretch.time
        early = (time[changes - 1] + time[changes] - CONTACT_EASE_SECONDS) / 2
        starts = np.maximum(time.searchsorted(early - 1e-6), 1).tolist()
        poses = dict(zip([0, *starts], touching[[0, *changes.tolist()]].astype(int).tolist(), strict=True))
        edges = [0, *stretch.borders]
        # A table of changes has no room for a channel that was not seen.
        is_whole = touching.shape[1] == len(channels_of(stretch.part))

        def span_of(frame: int) -> tuple[int, float]:
            move = bisect_right(edges, frame) - 1
            is_listed = is_whole and frame < len(time) - 1
            return move, (time.item(frame) - time.item(edges[move])) // LONGEST_CUE if is_listed else -1 - frame

        groups = [list(frames) for _, frames in groupby(poses, span_of)]
        for (first, *later), (following, *_) in pairwise([*groups, [len(time) - 1]]):
            cue = stretch.cue(first, min([following, *stretch.borders_within(first, following)]), self.name, {}, 1.0)
            rows = [[round((time.item(frame) - cue.start) / cue.duration, 4), *poses[frame]] for frame in later]
            yield replace(cue, parameters={"pose": poses[first]} | ({"changes": rows} if rows else {}))


def _changing(cue: Cue) -> Path:
    """Each change eases in by itself, so that one foot does not hold up the other."""
    rows = np.array(cue.parameters["changes"], np.float64)
    poses = np.vstack([cue.parameters["pose"], rows[:, 1:]])
    seconds = CONTACT_EASE_SECONDS / cue.tempo
    starts = cue.start + rows[:, 0] * cue.duration
    knots = np.unique(np.concatenate([[cue.start], starts, starts + seconds]).round(9).clip(cue.start))
    shares = np.clip((knots[:, None] - starts) / seconds, 0, 1).round(7)
    steps = np.diff(poses, axis=0)
    return Path(knots, poses[0] + shares**2 * (3 - 2 * shares) @ steps, 6 * shares * (1 - shares) / seconds @ steps)


class _HoldPredictor(Predictor):
    """Takes up a pose on the third hold window in a row, and keeps it until the part moves away."""

    _pose: list[float] | None = None  # NaN in unseen channels

    def update(self, windows: Windows | None) -> bool:
        part = self.part
        if self._pose is not None:
            channels = zip(part.value, self._pose, part.seen, strict=True)
            distance = math.hypot(*[now - held for now, held, is_seen in channels if is_seen])
            if not distance < _RELEASE_SHARE * part.tolerance:
                self._pose = None
                part.forget_shape()
        elif windows and windows.matches.shape[0] == part.shape == HOLD and part.consecutive > 1:
            first = windows.time.searchsorted(part.time - windows.lengths[0])
            if (held := _held_pose(windows.time[first:], windows.values[first:], part.tolerance)) is not None:
                pose = np.full(len(part.seen), np.nan)
                pose[part.seen] = held
                self._pose = pose.tolist()
        return self._pose is not None

    def parameters(self) -> dict[str, Any]:
        channels = zip(self._pose or (), self.part.value, strict=True)
        return {"pose": [None if math.isnan(held) or math.isnan(now) else held for held, now in channels]}


def _held_pose(time: Array, values: Array, tolerance: float, sides: int = 1) -> Array | None:
    """The pose that these (frames, channels) values hold, if they do.

    Jitter may use the whole tolerance, but the movement under it much less, so that a small nod is kept.
    """
    peak = peak_factor(values.shape[1] // sides) * tolerance
    first, *others = values[:: len(values) // 5 + 1].tolist()
    if any(math.dist(first, other) > 2 * peak * sides**0.5 for other in others):
        return None  # most of what moves shows it in a few frames
    pose = np.einsum("fc->c", values) / len(values)
    offsets = values - pose
    errors = _lengths(offsets, sides)
    if errors.sum(axis=0).max() > tolerance * len(errors) or errors.max() > peak:
        return None
    blocks = np.unique(time.searchsorted(np.arange(time[0], time[-1] - _JITTER_SECONDS / 2, _JITTER_SECONDS)))
    if len(blocks) > 1:
        errors = _lengths(np.add.reduceat(offsets, blocks), sides) / np.diff(blocks, append=len(time))[:, None]
    return pose if errors.mean(axis=0).max() <= 0.6 * tolerance and errors.max() <= 1.5 * tolerance else None


def _lengths(offsets: Array, sides: int) -> Array:
    """(frames, sides), of (frames, channels) offsets."""
    by_side = offsets.reshape(len(offsets), sides, -1)
    return np.sqrt(np.einsum("fsc,fsc->fs", by_side, by_side))


class _Hold(NamedTuple):
    first: int
    last: int
    confidence: float


def _find_holds(time: Array, values: Array, tolerance: float, sides: int) -> list[_Hold]:
    """Runs of windows that the codebook classifies as holds, merged while one pose fits them all."""

    def is_held(first: int, last: int) -> bool:
        return _held_pose(time[first : last + 1], values[first : last + 1], tolerance, sides) is not None

    starts, lengths = sliding_windows(time, _WINDOW_SECONDS, overlap=4)
    stillness = STILLNESS * tolerance * sides**0.5
    # A window whose ends lie far apart need not be looked into.
    ends = values.take(time.searchsorted(starts + lengths), axis=0, mode="clip") - values[time.searchsorted(starts)]
    is_near = np.einsum("wc,wc->w", ends, ends) < sides * (_FURTHEST_SHARE * tolerance) ** 2
    spread = np.full(len(starts), np.inf)
    spread[is_near] = spreads(time, values, starts[is_near], lengths[is_near])
    holds: list[_Hold] = []
    for begin, end in runs(spread <= stillness):
        first, last = np.searchsorted(time, (starts[begin] - 1e-9, starts[end] + lengths[end] - 1e-9)).tolist()
        if holds and time[first] - time[holds[-1].first] < _LONGEST_MERGE_SECONDS and is_held(holds[-1].first, last):
            holds[-1] = holds[-1]._replace(last=last)
        elif is_held(first, last):
            similarity = hold_similarity(spread[begin : end + 1], stillness).mean()
            holds.append(_Hold(first, last, confidence(similarity, end + 1 - begin)))
    return [hold for hold in holds if time[hold.last] - time[hold.first] >= _SHORTEST_HOLD_SECONDS]
