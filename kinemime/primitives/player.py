"""Plays a score: turns its cues into a Target, with no jump in position or velocity between them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, PARTS, REST, SLICES
from kinemime.motion.target import Target
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of, parts_of
from kinemime.primitives.innate import reach
from kinemime.primitives.innate.posture import CONTACT_EASE_SECONDS
from kinemime.primitives.innate.registry import whole_body_primitives
from kinemime.primitives.score.part_timeline import PartTimeline
from kinemime.primitives.score.score import Score

COAST_SECONDS = 0.2  # a cue that ends on the move, with nothing after it, stops in this time
_PROFILE_EASE_SECONDS = 0.2
# A free channel goes to rest, but these have none: a body does not walk home or unwind.
HAS_NO_REST = np.array([name.endswith(("root.x", "root.y", "heading", "twist")) for name in CHANNELS])
_SAME_TIME = 1e-6


def play(score: Score, time: Array) -> Target:
    """What the score asks of a body at these (samples,) times, in seconds on the score's own clock."""
    time = np.ascontiguousarray(time, np.float64)
    # Separate arrays, so that a caller can let go of those that it does not need.
    values, rates, presence = (np.zeros((len(time), len(CHANNELS))) for _ in range(3))
    impedance, stiffness = np.ones((2, len(time), len(PARTS)))
    cues = sorted(score.cues, key=lambda cue: cue.start)
    begin = min(score.start, cues[0].start) if cues else score.start

    timelines = {part: PartTimeline(begin, REST[SLICES[part]]) for part in PARTS}
    for chain, following in _chains([cue for cue in cues if not cue.add]):
        _start_chain(chain, following, timelines, score)
    for index, (part, timeline) in enumerate(timelines.items()):
        _, values[:, SLICES[part]], rates[:, SLICES[part]] = timeline.path().at(time)
        levels = timeline.levels(time)
        presence[:, SLICES[part]] = levels[:, 2:]
        impedance[:, index] = levels[:, 0]
        stiffness[:, index] = levels[:, 1]
    if any("stiffness_profile" in cue.parameters for cue in cues):
        stiffness *= np.column_stack([_stiffness_profile(cues, part, time) for part in PARTS])

    target = Target(time, values, rates, presence, impedance, stiffness)
    whole_body = whole_body_primitives()
    for cue in cues:
        if cue.add and score.primitive_of(cue) not in whole_body:
            _add(cue, score, target)
    for primitive in whole_body:
        target = primitive.apply(cues, target)
    return target


def _stiffness_profile(cues: Sequence[Cue], part: str, time: Array) -> Array:
    """The part's stiffness multiple at each time. Each cue's profile blends in from where the last had got to."""
    own = [cue for cue in cues if part in cue.parts and not cue.add]
    multiples = np.ones(len(time))
    before = None
    edges = np.searchsorted(time, [*(cue.start for cue in own), np.inf])
    for cue, following, first, last in zip(own, [*own[1:], *own[-1:]], edges, edges[1:], strict=False):
        profile = cue.parameters.get("stiffness_profile", (1, 1))
        at = np.append(time[first:last], following.start)
        values = np.interp(at, np.linspace(cue.start, cue.end, len(profile)), profile)
        if before is not None:
            values += (before - profile[0]) * (1 - (at - cue.start) / _PROFILE_EASE_SECONDS).clip(0)
        multiples[first:last] = values[:-1]
        before = values[-1]
    return multiples.clip(0.05)


def _with_free_channels_filled(path: Path, part: str, entry: State) -> tuple[Path, Array]:
    """The path with its NaN channels at rest, and each channel's presence."""
    free = np.isnan(path.values.sum(axis=0))
    if not free.any():
        return path, np.ones(len(free))
    channels = channels_of(part)
    resting = np.where(HAS_NO_REST[channels], entry.value, REST[channels])
    return Path(path.time, np.where(free, resting, path.values), np.where(free, 0.0, path.rates)), 1.0 - free


def _ease_seconds(cue: Cue, distance: float) -> float:
    """How long a cue blends in, when it starts `distance` radians away: at a person's pace, if it has the time."""
    if "ease" in cue.parameters:
        return float(cue.parameters["ease"])
    if cue.part.endswith("contacts"):
        return CONTACT_EASE_SECONDS
    return min(0.25 + 0.4 * distance, max(cue.duration, 0.1 + 0.15 * distance))


def _chains(cues: Sequence[Cue]) -> Iterator[tuple[list[Cue], Cue | None]]:
    """Each run of reaches that flow into one another, or single cue, with the cue that it flows into."""
    on_part: dict[str, list[int]] = {part: [] for part in PARTS}
    for index, cue in enumerate(cues):
        for part in parts_of(cue.part):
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
        while following is None and reach.flows_on(chain[-1]) and index in successor:
            index = successor[index]
            after = cues[index]
            if after.part != cue.part or abs(after.start - chain[-1].end) > _SAME_TIME:
                break
            if reach.extends_chain(after):
                chain.append(after)
                chained.add(index)
            else:
                following = after
        yield chain, following


def _start_chain(chain: list[Cue], following: Cue | None, timelines: dict[str, PartTimeline], score: Score) -> None:
    """Play a chain from the state that its parts are in, and put it on their timelines."""
    cue = chain[0]
    primitive = score.primitive_of(cue)
    own = [timelines[part] for part in parts_of(cue.part)]
    entry = State(*np.concatenate([timeline.state(cue.start) for timeline in own], axis=1))
    if isinstance(primitive, reach.Reach):
        next_rate = None
        if following is not None:
            goal = cue.numbers(chain[-1].parameters["to"])
            next_rate = np.nan_to_num(score.primitive_of(following).play(following, State.still(goal)).rates[0])
        path = reach.play_chain(chain, entry, next_rate)
    else:
        path = primitive.play(cue, entry)
    path, presence = _with_free_channels_filled(path, cue.part, entry)
    path = path.coasting(COAST_SECONDS)

    # A score opens in its first pose: getting there from wherever the robot stands is the controller's job.
    distance = float(np.linalg.norm(path.values[0] - entry.value))
    ease = 0.0 if cue.start <= score.start else _ease_seconds(cue, distance)
    if ease and (distance or (path.rates[0] != entry.rate).any()):
        path = path.eased_from(entry, ease)

    column = 0
    for timeline in own:
        columns = slice(column, column + timeline.width)
        timeline.replace_from(Path(path.time, path.values[:, columns], path.rates[:, columns]))
        for link in chain:
            levels = (primitive.impedance, link.parameters.get("stiffness", 1.0), *presence[columns].tolist())
            timeline.fade(link.start, ease if link is cue else _ease_seconds(link, 0.0), levels)
        column = columns.stop


def _add(cue: Cue, score: Score, target: Target) -> None:
    """An added cue is an offset: it eases in from zero, and back to zero once it has ended."""
    channels = channels_of(cue.part)
    zero = State.still(np.zeros(len(channels)))
    path = Path(*map(np.nan_to_num, score.primitive_of(cue).play(cue, zero)))
    ease = _ease_seconds(cue, float(np.linalg.norm(path.values, axis=1).max()))
    timeline = PartTimeline(cue.start, zero.value)
    timeline.replace_from(path.coasting(COAST_SECONDS).eased_from(zero, ease))
    timeline.replace_from(Path.still(cue.end, zero.value).eased_from(timeline.state(cue.end), ease))

    time = target.time
    frames = np.flatnonzero((time > cue.start) & (time < cue.end + ease))
    offset = timeline.path().at(time[frames])
    cells = np.ix_(frames, channels)
    target.values[cells] += offset.values
    target.rates[cells] += offset.rates
    fade = np.minimum(offset.time - cue.start, cue.end + ease - offset.time) / ease
    target.presence[cells] = np.maximum(target.presence[cells], np.minimum(fade, 1.0)[:, None])
