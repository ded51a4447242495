"""A learned primitive: a mean trajectory and its PCA modes, played at any size, speed and side, to any goal."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, SLICES, mirrored
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of, nan_as_null, parts_of, rounded_list
from kinemime.primitives.innate.spline import interpolating_spline

_DECIMALS = 3
_MOST_KNOTS = 1_000_000


@dataclass(frozen=True, eq=False)
class LearnedPrimitive:
    """Its phase runs from 0 to 1 over the movement, or over each cycle of a rhythm."""

    rhythmic: bool
    duration: float  # seconds, of the movement or of one cycle
    mean: Array  # (knots, channels) at even phases, with both ends; NaN in channels that it leaves free
    modes: Array  # (modes, knots, channels), each one standard deviation long
    impedance: ClassVar[float] = 1.0  # the part is held by hand impedance control

    def play(self, cue: Cue, entry: State) -> Path:
        parameters = cue.parameters
        phase = parameters.get("phase")
        # A cue that times its own phases is one run through, even of a rhythm.
        is_free_running = self.rhythmic and phase is None and "timing" not in parameters
        wraps = is_free_running or bool(self.rhythmic and phase and (min(phase) < 0 or max(phase) > 1))
        curve = self.curve(cue, wraps)
        if is_free_running:
            frequency = parameters.get("frequency", 1 / self.duration)
            first = _nearest_phase(curve, frequency, entry)
            phase = (first, first + cue.duration * frequency)
        first, last = phase or (0.0, 1.0)

        marks = np.array([0.0, *parameters.get("timing", ()), 1.0])
        knots = max(math.ceil(abs(last - first) * (len(curve.time) - 1) - 1e-6), 2 * len(marks) - 2) + 1
        progress = np.arange(knots) / (knots - 1)
        time = cue.start + cue.duration * np.interp(progress, np.arange(len(marks)) / (len(marks) - 1), marks)
        phases = first + progress * (last - first)
        _, values, slopes = curve.at(phases % 1 if wraps else phases)
        pace = np.gradient(phases, time)[:, None] if len(marks) > 2 else (last - first) / cue.duration
        path = Path(time, values, slopes * pace)
        return self._detoured(path, cue) if parameters.get("via") else path

    def goal_time(self, path: Path, cue: Cue) -> float:
        """When the cue's path, without its via points, is where it aims. A rhythm has no such time but its end."""
        values = np.nan_to_num(path.values)
        if self.rhythmic:
            return cue.end
        if "goal" not in cue.parameters:
            return float(path.time[goal_knot(values)])
        return float(path.time[np.nansum((values - cue.numbers(cue.parameters["goal"])) ** 2, axis=1).argmin()])

    def _detoured(self, path: Path, cue: Cue) -> Path:
        """Adds the smoothest offset that meets the via points, and leaves the start, the goal and the end alone."""
        via = cue.parameters["via"]
        times = cue.start + cue.duration * np.array([row[0] for row in via])
        offsets = np.nan_to_num(np.array([cue.numbers(row[1:]) for row in via]) - path.at(times).values)
        still = np.zeros(offsets.shape[1])
        goal = self.goal_time(path, cue)
        # A via point at the goal's own time stands in for it.
        fixed = np.unique([cue.start, *[goal] * bool(np.abs(times - goal).min() > 0.02 * cue.duration), cue.end])
        legs = []
        for start, end in pairwise(fixed.tolist()):
            inside = (times > start) & (times < end)
            knots = np.array([start, *times[inside], end])
            legs.append(interpolating_spline(knots, np.array([still, *offsets[inside], still]), still))
        detour = Path(
            *(np.concatenate([each[0][:1], *(rows[1:] for rows in each)]) for each in zip(*legs, strict=True))
        )
        knots = np.union1d(path.time, detour.time)
        knots = knots[np.diff(knots, prepend=-np.inf) > 1e-9].clip(max=path.time[-1])
        own = path.at(knots)
        added = detour.at(knots)
        return Path(knots, own.values + added.values, own.rates + added.rates)

    def curve(self, cue: Cue, closed: bool) -> Path:
        """The cue's own variant on its own channels, over phase. A `closed` one ends where it began."""
        parameters = cue.parameters
        weights = parameters.get("weights")
        shape = self.mean + np.tensordot(weights, self.modes[: len(weights)], 1) if weights else self.mean
        shape = (mirrored(shape) if parameters.get("mirror") else shape).take(channels_of(cue.part), axis=1)
        phases = np.arange(len(shape)) / (len(shape) - 1)
        if closed:
            shape -= phases[:, None] * (shape[-1] - shape[0])
        if "size" in parameters:
            anchor = shape[:-1].mean(axis=0) if self.rhythmic else shape[0]
            shape = anchor + parameters["size"] * (shape - anchor)
        if "offset" in parameters:
            shape += cue.numbers(parameters["offset"])
        if "goal" in parameters:
            goal = cue.numbers(parameters["goal"])
            aimed = np.isfinite(goal + shape[0])
            shape[:, aimed] = _towards(shape[:, aimed], goal[aimed], self.rhythmic)
        return Path(phases, shape, slopes_of(shape, closed))

    def fault_in(self, cue: Cue) -> str | None:
        """What is wrong with a cue that someone wrote for this primitive, if anything."""
        parameters = cue.parameters
        first, last = parameters.get("phase", (0, 1))
        pose = mirrored(self.mean[0]) if parameters.get("mirror") else self.mean[0]
        if np.isnan(pose[channels_of(cue.part)]).all():
            return f'{cue.primitive!r} does not move this part. For its other side, add "mirror": true'
        if len(parameters.get("weights", ())) > len(self.modes):
            return f"{cue.primitive!r} has {len(self.modes)} modes, so it takes no more weights than that"
        if not self.rhythmic and ("frequency" in parameters or not 0 <= min(first, last) <= max(first, last) <= 1):
            return f"{cue.primitive!r} is no rhythm: it has no frequency, and its phase lies between 0 and 1"
        cycles = (
            abs(last - first)
            if "phase" in parameters
            else cue.duration * parameters.get("frequency", 1 / self.duration)
        )
        return "it has too many cycles; split it" if self.rhythmic and cycles * len(self.mean) > _MOST_KNOTS else None

    def only(self, parts: tuple[str, ...], modes: int) -> "LearnedPrimitive":
        """As a score carries it: these parts and this many modes, rounded as the file has them."""
        kept = np.full(len(CHANNELS), np.nan)
        kept[channels_of("+".join(parts))] = 1.0
        mean, some_modes = (np.round(array * kept, _DECIMALS) for array in (self.mean, self.modes[:modes]))
        return replace(self, duration=round(self.duration, 6), mean=mean, modes=some_modes)

    def as_json(self) -> dict[str, Any]:
        parts = [part for part, channels in SLICES.items() if np.isfinite(self.mean[0, channels]).any()]
        columns = channels_of("+".join(parts))
        mean, *modes = (
            [nan_as_null(row) for row in rounded_list(rows[:, columns], _DECIMALS)] for rows in (self.mean, *self.modes)
        )
        head = {"rhythmic": self.rhythmic, "duration": self.duration, "part": "+".join(parts)}
        return {**head, "mean": mean, "modes": modes}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "LearnedPrimitive":
        given = np.array([content["mean"], *content.get("modes", ())], np.float64)
        curves = np.full((*given.shape[:2], len(CHANNELS)), np.nan)
        curves[..., channels_of(content["part"])] = given
        return cls(content.get("rhythmic", False), content["duration"], curves[0], curves[1:])


def other_side(group: str) -> str:
    """The parts that move in place of these when a primitive is mirrored."""
    swaps = {"left": "right", "right": "left"}
    return "+".join("_".join(swaps.get(word, word) for word in part.split("_")) for part in parts_of(group))


def slopes_of(shape: Array, closed: bool) -> Array:
    """Rates of change over phase, by five-point differences. An open curve keeps its slope beyond its ends."""
    if closed:
        padded = np.concatenate([shape[-3:-1], shape, shape[1:3]])
    else:
        padded = np.concatenate([2 * shape[0] - shape[2:0:-1], shape, 2 * shape[-1] - shape[-2:-4:-1]])
    return (8 * (padded[3:-1] - padded[1:-3]) - (padded[4:] - padded[:-4])) * ((len(shape) - 1) / 12)


def goal_knot(shape: Array) -> int:
    """The knot that a discrete movement aims at: its last, or its furthest if it comes most of the way back."""
    distances = np.linalg.norm(shape - shape[0], axis=1)
    return len(shape) - 1 if distances[-1] > 0.5 * distances.max() else int(distances.argmax())


def _towards(shape: Array, goal: Array, rhythmic: bool) -> Array:
    """A rhythm moves its centre to the goal. A discrete movement keeps its start and its proportions."""
    if rhythmic:
        return shape + goal - shape[:-1].mean(axis=0)
    moves = shape - shape[0]
    learned = moves[goal_knot(shape)]
    wanted = goal - shape[0]
    square = learned @ learned
    if square < 1e-6:
        return shape + (wanted - learned)
    progress = (moves @ learned / square)[:, None]
    return shape[0] + progress * wanted + (moves - progress * learned) * math.sqrt(wanted @ wanted / square)


def _nearest_phase(curve: Path, frequency: float, entry: State) -> float:
    """Where a rhythm joins in, so that one cue carries on from another in step."""
    phases, values, slopes = curve.at(np.arange(96) / 96)
    swing = np.nansum((slopes / math.tau - entry.rate / (math.tau * frequency)) ** 2, axis=1)
    return float(phases[(np.nansum((values - entry.value) ** 2, axis=1) + swing).argmin()])
