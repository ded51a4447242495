"""Plays the cues of one layer: on each part, each takes over from the last with no jump in position or velocity."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, PARTS, REST, SLICES
from kinemime.motion.target import Target
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.innate import reach
from kinemime.primitives.innate.posture import CONTACT_EASE_SECONDS
from kinemime.primitives.playback.part_timeline import PartTimeline
from kinemime.primitives.score.score import Score

COAST_SECONDS = 0.2  # a cue that ends on the move, with nothing after it, stops in this time
# A free channel goes to rest, but these have none: a body does not walk home or unwind.
HAS_NO_REST = np.array([name.endswith(("root.x", "root.y", "heading", "twist")) for name in CHANNELS])
_PROFILE_EASE_SECONDS = 0.2
_SAME_TIME = 1e-6


class Blend(NamedTuple):
    """How a chain takes over from what came before it."""

    path: Path  # of the chain, as it is played
    start: float
    end: float  # at its start, if there is nothing to blend
    presence: tuple[Array, Array]  # of each channel, before and after


class Context(NamedTuple):
    """What a cue takes from its neighbours. With this written into its `cut`, it plays the same without them."""

    origin: State  # at the start of the whole cue
    exit_rate: Array | None  # of a reach that flows on
    is_linked: bool  # it is one of several reaches that make one spline
    blend: Blend


class Chain(NamedTuple):
    """A run of reaches that flow into one another, or a single cue, and the cue that it flows into."""

    cues: list[Cue]
    following: Cue | None


class CueSequence:
    """Cues that start by `opening` are not blended in: a score opens in its first pose."""

    def __init__(
        self, score: Score, chains: Sequence[Chain], opening: float, timelines: Mapping[str, PartTimeline] | None = None
    ) -> None:
        self.cues = in_order([cue for chain in chains for cue in chain.cues])
        begin = min(opening, self.cues[0].start) if self.cues else opening
        self._score = score
        self._opening = opening
        self._timelines = timelines or {part: PartTimeline(begin, State.still(REST[SLICES[part]])) for part in PARTS}
        self._played: dict[int, tuple[Chain, int, Path, State, Blend]] = {}
        for chain in chains:
            self._start(chain)

    def sample(self, time: Array) -> Target:
        """Only the columns of its timelines' parts are filled."""
        # Separate arrays, so that a caller can let go of those that it does not need.
        values, rates, presence = (np.zeros((len(time), len(CHANNELS))) for _ in range(3))
        impedance, stiffness = np.ones((2, len(time), len(PARTS)))
        has_profiles = any("stiffness_profile" in cue.parameters for cue in self.cues)
        for part, timeline in self._timelines.items():
            _, values[:, SLICES[part]], rates[:, SLICES[part]] = timeline.path().at(time)
            levels = timeline.levels(time)
            presence[:, SLICES[part]] = levels[:, 2:]
            impedance[:, PARTS.index(part)] = levels[:, 0]
            stiffness[:, PARTS.index(part)] = levels[:, 1]
            if has_profiles:
                stiffness[:, PARTS.index(part)] *= _stiffness_profile(self.cues, part, time)
        return Target(time, values, rates, presence, impedance, stiffness)

    def context(self, cue: Cue) -> Context:
        chain, position, path, origin, blend = self._played[id(cue)]
        flows = position < len(chain.cues) - 1 or chain.following is not None
        exit_rate = path.state(cue.whole.end).rate if flows else None
        return Context(path.state(cue.start) if position else origin, exit_rate, len(chain.cues) > 1, blend)

    def _start(self, chain: Chain) -> None:
        """Play a chain from the state that its parts are in, and put it on their timelines."""
        cue = chain.cues[0]
        own = [self._timelines[part] for part in cue.parts]
        entry = State(*np.concatenate([timeline.state(cue.start) for timeline in own], axis=1))
        origin = _cut_state(cue, "from", "from_rate") or entry
        whole, presence = _with_free_channels_filled(_whole_path(chain, origin, self._score), cue.part, origin)
        path = windowed(whole.coasting(COAST_SECONDS / chain.cues[-1].tempo), cue, chain.cues[-1])
        if resumed := _cut_state(cue, "ease_from", "ease_rate"):
            path = path.eased_from(resumed, cue.cut["ease"])

        # Getting to the first pose from wherever the robot stands is the controller's job.
        distance = float(np.linalg.norm(path.values[0] - entry.value))
        opens = cue.start <= self._opening
        ease = 0.0 if opens else ease_seconds(cue, distance)
        before = np.concatenate([timeline.presence(cue.start) for timeline in own])
        before = cue.numbers(cue.cut.get("presence", presence)) if opens else before
        differs = distance > 1e-5 or (before != presence).any() or _differ(path.rates[0], entry.rate)
        if ease and (distance or (path.rates[0] != entry.rate).any()):
            path = path.eased_from(entry, ease)
        blend = Blend(path, cue.start, cue.start + max(ease * differs, cue.cut.get("ease", 0)), (before, presence))
        for position, link in enumerate(chain.cues):
            self._played[id(link)] = chain, position, whole, origin, blend

        impedance = self._score.primitive_of(cue).impedance
        column = 0
        for timeline in own:
            columns = slice(column, column + timeline.width)
            timeline.replace_from(Path(path.time, path.values[:, columns], path.rates[:, columns]))
            for link in chain.cues:
                levels = (impedance, link.parameters.get("stiffness", 1.0), *presence[columns].tolist())
                if link is cue and opens and "presence" in cue.cut:
                    timeline.resume_fade(cue.start, cue.cut["ease"], cue.cut["presence"][columns], levels)
                else:
                    timeline.fade(link.start, ease if link is cue else ease_seconds(link, 0.0), levels)
            column = columns.stop


def in_order(cues: Sequence[Cue]) -> list[Cue]:
    """By their start. Of those that were cut to one start, the one that began later still replaces the other."""
    return sorted(cues, key=lambda cue: (cue.start, -cue.cut.get("head", 0.0)))


def ease_seconds(cue: Cue, distance: float) -> float:
    """How long a cue blends in, when it starts `distance` radians away: at a person's pace, if it has the time."""
    if "ease" in cue.parameters:
        return float(cue.parameters["ease"])
    if cue.part.endswith("contacts"):
        return CONTACT_EASE_SECONDS / cue.tempo
    return min(0.25 + 0.4 * distance, max(cue.whole.duration * cue.tempo, 0.1 + 0.15 * distance)) / cue.tempo


def chains_of(cues: Sequence[Cue]) -> Iterator[Chain]:
    cues = in_order(cues)
    on_part: dict[str, list[int]] = {part: [] for part in PARTS}
    for index, cue in enumerate(cues):
        for part in cue.parts:
            on_part[part].append(index)
    successor: dict[int, int] = {}
    for indices in on_part.values():
        for index, later in pairwise(indices):
            successor[index] = min(later, successor.get(index, later))

    chained: set[int] = set()
    for index, cue in enumerate(cues):
        if index in chained:
            continue
        chain = [cue]
        following = None
        while following is None and _flows_on(chain[-1]) and index in successor:
            index = successor[index]
            after = cues[index]
            if after.part != cue.part or abs(after.start - chain[-1].end) > _SAME_TIME:
                break
            if reach.extends_chain(after) and not after.cut.keys() & {"head", "from", "ease"}:
                chain.append(after)
                chained.add(index)
            else:
                following = after
        yield Chain(chain, following)


def windowed(path: Path, first: Cue, last: Cue) -> Path:
    """What is left of the path of whole cues, from the first one's start to the last one's end."""
    if last.cut.get("tail", 0) > 0:
        path = _stopping(path.at(np.append(path.time[path.time < last.end - 1e-9], last.end)), last)
    if "head" in first.cut:
        path = path.at(np.append(first.start, path.time[path.time > first.start + 1e-9]))
    return path


def _stopping(path: Path, cue: Cue) -> Path:
    """A contact that was coming or going does not coast: it ends at 1 or 0."""
    if "changes" not in cue.parameters:
        return path.coasting(COAST_SECONDS / cue.tempo)
    stopped = path.coasting(CONTACT_EASE_SECONDS / 2 / cue.tempo)
    stopped.values[-1] = stopped.values[-1].round().clip(0, 1)
    return stopped


def _flows_on(cue: Cue) -> bool:
    return reach.flows_on(cue) and not cue.cut.keys() & {"tail", "to_rate"}


def _differ(one: Array, other: Array) -> bool:
    return bool(np.abs(one - other).max() > 1e-4)


def _cut_state(cue: Cue, value_name: str, rate_name: str) -> State | None:
    if value_name not in cue.cut:
        return None
    value = cue.numbers(cue.cut[value_name])
    return State(value, cue.numbers(cue.cut[rate_name]) if rate_name in cue.cut else np.zeros_like(value))


def _whole_path(chain: Chain, entry: State, score: Score) -> Path:
    cues = [cue.whole for cue in chain.cues]
    primitive = score.primitive_of(cues[0])
    if not isinstance(primitive, reach.Reach):
        return primitive.play(cues[0], entry)
    next_rate = None
    if "to_rate" in chain.cues[-1].cut:
        cues[-1] = replace(cues[-1], parameters=cues[-1].parameters | {"to_rate": chain.cues[-1].cut["to_rate"]})
    elif (following := chain.following) is not None:
        goal = _cut_state(following, "from", "from_rate") or State.still(cues[-1].numbers(cues[-1].parameters["to"]))
        next_rate = np.nan_to_num(score.primitive_of(following).play(following.whole, goal).rates[0])
    return reach.play_chain(cues, entry, next_rate)


def _with_free_channels_filled(path: Path, part: str, entry: State) -> tuple[Path, Array]:
    """The path with its NaN channels at rest, and each channel's presence."""
    free = np.isnan(path.values.sum(axis=0))
    if not free.any():
        return path, np.ones(len(free))
    channels = channels_of(part)
    resting = np.where(HAS_NO_REST[channels], entry.value, REST[channels])
    return Path(path.time, np.where(free, resting, path.values), np.where(free, 0.0, path.rates)), 1.0 - free


def _stiffness_profile(cues: Sequence[Cue], part: str, time: Array) -> Array:
    """The part's stiffness multiple at each time. Each cue's profile blends in from where the last had got to."""
    own = [cue for cue in cues if part in cue.parts]
    multiples = np.ones(len(time))
    before = None
    edges = np.searchsorted(time, [*(cue.start for cue in own), np.inf])
    for cue, following, first, last in zip(own, [*own[1:], *own[-1:]], edges, edges[1:], strict=False):
        profile = cue.parameters.get("stiffness_profile", (1, 1))
        at = np.concatenate([[cue.start], time[first:last], [following.start]])
        values = np.interp(at, np.linspace(cue.whole.start, cue.whole.end, len(profile)), profile)
        if before is not None:
            values += (before - values[0]) * (1 - (at - cue.start) * cue.tempo / _PROFILE_EASE_SECONDS).clip(0)
        multiples[first:last] = values[1:-1]
        before = values[-1]
    return multiples.clip(0.05)
