"""The reach primitive: go to a goal, through any via points, under hand impedance control.

It can follow any movement, so it is the fallback: offline it takes the frames that the others leave, and live its
forecast is the baseline that they have to beat.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS
from kinemime.primitives.codebook.attention import attended_path
from kinemime.primitives.codebook.cut_points import reach_cuts
from kinemime.primitives.codebook.innate_codebook import ARC, CIRCLE, LINE, SHAPES, STILLNESS, classify, confidence
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, nan_as_null, rounded_list
from kinemime.primitives.innate.error_bounds import ROUNDING_MARGIN
from kinemime.primitives.innate.extrapolation import GOAL, STOPPING_SECONDS, VALUE, VIA, VIA_SECONDS, extrapolate
from kinemime.primitives.innate.protocol import LONGEST_CUE, Fit, InnatePrimitive, Preset, Stretch
from kinemime.primitives.innate.spline import interpolating_spline
from kinemime.primitives.innate.spline_fit import fit_spline

if TYPE_CHECKING:
    from kinemime.primitives.innate.parameters import Parameters

_SHAPE_NAMES: dict[int | None, str] = {shape: SHAPES[shape] for shape in (LINE, ARC, CIRCLE)}
_VIA_FRACTIONS = (VIA_SECONDS / VIA_SECONDS[-1]).tolist()


class Reach(InnatePrimitive):
    name = "reach"
    colour = (66, 133, 244)
    match_order = 1000
    per_second = ("from_rate", "to_rate")
    presets: ClassVar[Mapping[str, Preset]] = {
        "reach ahead": Preset(1, "arms", {"to": [1.57, 0, 0, 0]}),
        "reach out": Preset(1, "arms", {"to": [0, 0, 0, 0]}),
        "reach up": Preset(1, "arms", {"to": [0, 1.4, 0, 0]}),
    }

    def schema(self) -> "type[Parameters]":
        from pydantic import Field, model_validator

        from kinemime.primitives.innate.parameters import Numbers, Parameters, check_fractions, rows_after_fractions

        class Reach(Parameters):
            to: Numbers
            via: list[Numbers] = Field(
                [], description="Each is a fraction of the cue's time, then a point to pass through."
            )
            ending: Literal["stop", "through"] = Field(
                "stop", description="`through` flows into the next cue on the part."
            )
            origin: Numbers = Field([], alias="from", description="Where it starts; by default, where the part is.")
            from_rate: Numbers = []
            to_rate: Numbers = []
            shape: Literal["line", "arc", "circle"] = Field(
                "line", description="What it was seen as. Playing ignores it."
            )

            @model_validator(mode="after")
            def _via_points_are_in_order(self) -> Self:
                check_fractions(self.via)
                return self

            def rows(self) -> dict[str, list[Any]]:
                given = self.model_dump(
                    by_alias=True, exclude_unset=True, include={"to", "origin", "from_rate", "to_rate"}
                )
                return given | rows_after_fractions(self.via)

        return Reach

    def play(self, cue: Cue, entry: State) -> Path:
        return play_chain([cue], entry, None)

    def match(self, stretch: Stretch) -> Iterator[Fit]:
        """Fills each gap between the fits so far with one spline, which meets them in position and velocity."""
        for before, after in pairwise([None, *sorted(stretch.fits, key=lambda fit: fit.first), None]):
            first = before.last if before else 0
            last = after.first if after else len(stretch.time) - 1
            if last > first:
                entry = before.path.last if before else None
                exit_ = after.path.first if after else None
                yield from _fit_chain(stretch, first, last, entry, exit_)

    def caption(self, cue: Cue) -> str:
        shape = cue.parameters.get("shape")
        return f"{self.name}, {shape}" if shape else self.name


class RecalledPath(NamedTuple):
    """How the performer went on when they last moved as they do now."""

    weight: float  # from 0 to 1, against the damped extrapolation
    points: Array  # (VIA_SECONDS, all channels), NaN in the channels that it does not cover


_NOTHING_RECALLED = RecalledPath(0.0, np.full((len(VIA_SECONDS), len(CHANNELS)), np.nan))


class ReachForecast:
    """One live frame's two reaches: a damped extrapolation, and one through the points of a recalled path.

    Channels are independent, so one forecast serves all parts, in place of a Predictor for each. The `_ahead` lists
    hold every channel's value `ahead` seconds from now, or NaN.
    """

    def __init__(self, time: float, state: State, ahead: float, recalled: RecalledPath | None) -> None:
        table = np.empty((VIA + len(VIA_SECONDS), len(CHANNELS)))
        extrapolate(state.value, state.rate, ahead, *(recalled or _NOTHING_RECALLED), table)
        self.time = time
        self.value: list[float]
        self.value, goal, self.rate, self.damped_ahead, self.recalled_ahead = table[:VIA].tolist()
        knots = np.array([time, time + STOPPING_SECONDS])
        self._damped_path = interpolating_spline(knots, table[VALUE : GOAL + 1], state.rate)
        self._from = nan_as_null(self.value)
        self._to = nan_as_null(goal)
        self._via_points = table[VIA:]

    def predict(self, columns: slice, shape: int | None, *, recalled: bool) -> tuple[float, dict[str, Any], Path]:
        """The seconds and the parameters of one part's cue, and its path on all channels."""
        parameters: dict[str, Any] = {
            "from": self._from[columns],
            "from_rate": self.rate[columns],
            "to": self._to[columns],
        }
        if recalled:
            *via, parameters["to"] = self._via_points[:, columns].tolist()
            parameters["via"] = [[fraction, *point] for fraction, point in zip(_VIA_FRACTIONS, via, strict=False)]
        if shape in _SHAPE_NAMES:
            parameters["shape"] = _SHAPE_NAMES[shape]
        if recalled:
            return float(VIA_SECONDS[-1]), parameters, self._recalled_path
        return STOPPING_SECONDS, parameters, self._damped_path

    @cached_property
    def _recalled_path(self) -> Path:
        value, rate = self._damped_path.first
        knots = self.time + np.array([0.0, *VIA_SECONDS])
        return interpolating_spline(knots, np.vstack([value, self._via_points]), rate)


def flows_on(cue: Cue) -> bool:
    """Whether this is a reach that passes through its goal into the next cue."""
    return cue.primitive == Reach.name and cue.parameters.get("ending") == "through"


def extends_chain(cue: Cue) -> bool:
    """Whether this is a reach that starts from wherever the cue before it ends."""
    return cue.primitive == Reach.name and "from" not in cue.parameters


def without_origin(cue: Cue) -> Cue:
    """The cue, starting from wherever the part is."""
    return replace(
        cue, parameters={name: value for name, value in cue.parameters.items() if not name.startswith("from")}
    )


def play_chain(cues: Sequence[Cue], entry: State, next_rate: Array | None) -> Path:
    """Reaches that flow into one another make one spline, whose acceleration is continuous too.

    `next_rate` is the velocity of whatever the last of them flows into.
    """
    first = cues[0]
    last = cues[-1]
    if "from" in first.parameters:
        value = first.numbers(first.parameters["from"])
        rate = first.parameters.get("from_rate")
        entry = State(value, np.zeros_like(value) if rate is None else first.numbers(rate))
    times = [first.start]
    points = []
    for cue in cues:
        for fraction, *point in cue.parameters.get("via", ()):
            times.append(cue.start + fraction * cue.duration)
            points.append(cue.numbers(point))
        times.append(cue.end)
        points.append(cue.numbers(cue.parameters["to"]))
    if "to_rate" in last.parameters:
        next_rate = last.numbers(last.parameters["to_rate"])
    return interpolating_spline(np.array(times, np.float64), np.array([entry.value, *points]), entry.rate, next_rate)


def _fit_chain(stretch: Stretch, first: int, last: int, entry: State | None, exit_: State | None) -> Iterator[Fit]:
    """Reaches from frame `first` to `last`, cut at the speed minima. An end with no state is free."""
    time = stretch.time[first : last + 1]
    values = stretch.values[first : last + 1]
    path = attended_path(stretch.part, values)
    decimals = stretch.decimals
    # People edit the arms' cues, so those are cut at most pauses; longer cues take fewer numbers.
    borders = np.array(stretch.borders_within(first, last), np.int64) - first
    apart, longest = (0.6, LONGEST_CUE / 2) if stretch.part.endswith("arm") else (LONGEST_CUE / 2, LONGEST_CUE)
    cuts = reach_cuts(time, path, borders, apart, longest)
    start_state = entry or _free_end(time, values, 0, stretch.tolerance)
    end_state = exit_ or _free_end(time, values, -1, stretch.tolerance)
    tolerance = stretch.tolerance * ROUNDING_MARGIN
    knots, spline = fit_spline(time, values, cuts, tolerance, start_state, end_state, stretch.sides)
    cut_times = time[cuts]
    seconds = cut_times[1:] - cut_times[:-1]
    matches = classify(time, path, cut_times[:-1], seconds, STILLNESS * stretch.tolerance)
    owners = cuts[1:-1].searchsorted(knots, "right")
    fractions = ((spline.time - cut_times[owners]) / seconds[owners]).round(decimals + 1)
    rows = (np.concatenate([fractions[:, None], spline.values.round(decimals)], axis=1) + 0.0).tolist()
    frames = (first + cuts).tolist()
    found = zip(
        pairwise(knots.searchsorted(cuts).tolist()), matches.shape.tolist(), matches.similarity.tolist(), strict=True
    )
    for index, ((begin, end), shape, similarity) in enumerate(found):
        parameters: dict[str, Any] = {}
        if begin == 0 and entry is None:
            parameters |= {"from": rows[0][1:], **_rate_unless_zero("from_rate", spline.rates[0], decimals)}
        if end > begin + 1:
            parameters["via"] = rows[begin + 1 : end]
        parameters["to"] = rows[end][1:]
        if end == len(knots) - 1 and exit_ is None:
            parameters |= _rate_unless_zero("to_rate", spline.rates[-1], decimals)
        else:
            parameters["ending"] = "through"
        if shape in _SHAPE_NAMES and similarity > 0.8:
            parameters["shape"] = _SHAPE_NAMES[shape]
        cue = stretch.cue(frames[index], frames[index + 1], Reach.name, parameters, confidence(similarity, 1))
        own = slice(begin, end + 1)
        yield Fit(frames[index], frames[index + 1], cue, Path(spline.time[own], spline.values[own], spline.rates[own]))


def _free_end(time: Array, values: Array, frame: int, tolerance: float) -> State:
    """The first or last state, NaN where the fit may choose. An end that is nearly still is taken as still."""
    near = values[slice(*time.searchsorted((time.item(frame) - 0.15, time.item(frame) + 0.15)))].tolist()
    is_still = len(near) > 1 and all(math.dist(row, near[frame]) < tolerance for row in near)
    free = np.array([math.nan] * values.shape[1])
    return State(free, np.zeros(len(free)) if is_still else free)


def _rate_unless_zero(name: str, rate: Array, decimals: int) -> dict[str, list[float]]:
    numbers = rounded_list(rate, decimals - 1)
    return {name: numbers} if any(numbers) else {}
