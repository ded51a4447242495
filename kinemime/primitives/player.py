"""Plays a score: turns its cues into a Target, with no jump in position or velocity between them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, PARTS, REST, SLICES
from kinemime.motion.target import IN_STEP, OWN_RHYTHM, Target
from kinemime.primitives.cue import Cue, channels_of, parts_of
from kinemime.primitives.innate import reach
from kinemime.primitives.innate.cubic_path import Path, State
from kinemime.primitives.innate.gait import add_travel
from kinemime.primitives.innate.registry import Kind
from kinemime.primitives.score.part_timeline import Track
from kinemime.primitives.score.score import Score

COAST_SECONDS = 0.2  # a cue that ends on the move, with nothing after it, stops in this time
CONTACT_EASE = 0.1
_PROFILE_EASE = 0.2
# A free channel goes to rest, but these have none: a body does not walk home or unwind.
STAYS = np.array([name.endswith(("root.x", "root.y", "heading", "twist")) for name in CHANNELS])
_SAME_TIME = 1e-6


def play(score: Score, time: Array) -> Target:
    """What the score asks of a body at these times on its own clock."""
    time = np.ascontiguousarray(time, np.float64)
    # Separate arrays, so that a caller can let go of those that it does not need.
    values, rates, presence = (np.zeros((len(time), len(CHANNELS))) for _ in range(3))
    impedance, stiffness = np.ones((2, len(time), len(PARTS)))
    cues = sorted(score.cues, key=lambda cue: cue.start)
    begin = min(score.start, cues[0].start) if cues else score.start

    tracks = {part: Track(begin, REST[SLICES[part]]) for part in PARTS}
    for chain, following in _chains([cue for cue in cues if not cue.add]):
        _enter(chain, following, tracks, score.kinds, is_opening=chain[0].start <= score.start)
    for index, (part, track) in enumerate(tracks.items()):
        _, values[:, SLICES[part]], rates[:, SLICES[part]] = track.path().at(time)
        levels = track.levels(time)
        presence[:, SLICES[part]] = levels[:, 2:]
        impedance[:, index] = levels[:, 0]
        stiffness[:, index] = levels[:, 1]
    if any("stiffness_profile" in cue.parameters for cue in cues):
        stiffness *= np.column_stack([_stiffness_profile(cues, part, time) for part in PARTS])

    for cue in cues:
        if cue.add and cue.primitive != "gait":
            _add(cue, score.kinds[cue.primitive], time, values, rates, presence)
    add_travel(cues, time, values, rates)
    return Target(time, values, rates, presence, impedance, stiffness, _gait(cues, time))


def _stiffness_profile(cues: Sequence[Cue], part: str, time: Array) -> Array:
    """Each cue's takes over from wherever the last had got to."""
    own = [cue for cue in cues if part in cue.parts and not cue.add]
    multiples = np.ones(len(time))
    before = None
    edges = np.searchsorted(time, [*(cue.start for cue in own), np.inf])
    for cue, following, first, last in zip(own, [*own[1:], *own[-1:]], edges, edges[1:], strict=False):
        profile = cue.parameters.get("stiffness_profile", (1, 1))
        at = np.append(time[first:last], following.start)
        values = np.interp(at, np.linspace(cue.start, cue.end, len(profile)), profile)
        if before is not None:
            values += (before - profile[0]) * (1 - (at - cue.start) / _PROFILE_EASE).clip(0)
        multiples[first:last] = values[:-1]
        before = values[-1]
    return multiples.clip(0.05)


def _gait(cues: Sequence[Cue], time: Array) -> Array | None:
    """OWN_RHYTHM while a gait has the root, and IN_STEP while one adds to it."""
    if all(cue.primitive != "gait" for cue in cues):
        return None
    on_root = [cue for cue in cues if "root" in cue.parts and not cue.add]
    ends = np.array([-np.inf, *(cue.end if cue.primitive == "gait" else -np.inf for cue in on_root)])
    own = time < ends[np.searchsorted([cue.start for cue in on_root], time, "right")]
    added = [cue for cue in cues if cue.add and cue.primitive == "gait"]
    ends = np.maximum.accumulate([-np.inf, *(cue.end for cue in added)])
    in_step = time < ends[np.searchsorted([cue.start for cue in added], time, "right")]
    return np.where(own, OWN_RHYTHM, IN_STEP * in_step)


def with_free_channels_filled(path: Path, part: str, entry: State) -> tuple[Path, Array]:
    """The path with its NaN channels at rest, and each channel's presence."""
    free = np.isnan(path.values.sum(axis=0))
    if not free.any():
        return path, np.ones(len(free))
    channels = channels_of(part)
    resting = np.where(STAYS[channels], entry.value, REST[channels])
    return Path(path.time, np.where(free, resting, path.values), np.where(free, 0.0, path.rates)), 1.0 - free


def ease_seconds(cue: Cue, distance: float) -> float:
    """How long a cue takes over from the last, when it starts `distance` away: a person's pace, if it has the time."""
    if "ease" in cue.parameters:
        return float(cue.parameters["ease"])
    if cue.part.endswith("contacts"):
        return CONTACT_EASE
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
            if after.primitive == "reach" and "from" not in after.parameters:
                chain.append(after)
                chained.add(index)
            else:
                following = after
        yield chain, following


def _enter(
    chain: list[Cue], following: Cue | None, tracks: dict[str, Track], kinds: Mapping[str, Kind], is_opening: bool
) -> None:
    cue = chain[0]
    kind = kinds[chain[0].primitive]
    own = [tracks[part] for part in parts_of(cue.part)]
    entry = State(*np.concatenate([track.state(cue.start) for track in own], axis=1))
    if cue.primitive == "reach":
        next_rate = None
        if following is not None:
            goal = cue.numbers(chain[-1].parameters["to"])
            next_rate = np.nan_to_num(kinds[following.primitive].play(following, State(goal, 0 * goal)).rates[0])
        path = reach.play_chain(chain, entry, next_rate)
    else:
        path = kind.play(cue, entry)
    path, presence = with_free_channels_filled(path, cue.part, entry)
    path = path.coasting(COAST_SECONDS)

    # A score opens in its first pose: getting there from wherever the robot stands is the controller's job.
    distance = float(np.linalg.norm(path.values[0] - entry.value))
    ease = 0.0 if is_opening else ease_seconds(cue, distance)
    if ease and (distance or (path.rates[0] != entry.rate).any()):
        path = path.eased_from(entry, ease)

    column = 0
    for track in own:
        columns = slice(column, column + track.width)
        track.take(Path(path.time, path.values[:, columns], path.rates[:, columns]))
        for link in chain:
            levels = (kind.impedance, link.parameters.get("stiffness", 1.0), *presence[columns].tolist())
            track.fade(link.start, ease if link is cue else ease_seconds(link, 0.0), levels)
        column = columns.stop


def _add(cue: Cue, kind: Kind, time: Array, values: Array, rates: Array, presence: Array) -> None:
    """An added cue is an offset: it eases in from nothing, and back to nothing once it has ended."""
    channels = channels_of(cue.part)
    nothing = State(np.zeros(len(channels)), np.zeros(len(channels)))
    path = Path(*map(np.nan_to_num, kind.play(cue, nothing)))
    ease = ease_seconds(cue, float(np.linalg.norm(path.values, axis=1).max()))
    track = Track(cue.start, nothing.value)
    track.take(path.coasting(COAST_SECONDS).eased_from(nothing, ease))
    track.take(Path.still(cue.end, nothing.value).eased_from(track.state(cue.end), ease))

    frames = np.flatnonzero((time > cue.start) & (time < cue.end + ease))
    offset = track.path().at(time[frames])
    cells = np.ix_(frames, channels)
    values[cells] += offset.values
    rates[cells] += offset.rates
    fade = np.minimum(offset.time - cue.start, cue.end + ease - offset.time) / ease
    presence[cells] = np.maximum(presence[cells], np.minimum(fade, 1.0)[:, None])
