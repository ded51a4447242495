"""Cues that change a Target which is already played: those that lie over it, and those that add to it."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import CHANNELS, PARTS, SLICES
from kinemime.motion.target import Target
from kinemime.primitives.cubic_path import Path, State
from kinemime.primitives.cue import Cue, channels_of
from kinemime.primitives.playback.part_timeline import PartTimeline
from kinemime.primitives.playback.sequence import (
    COAST_SECONDS,
    Chain,
    Context,
    CueSequence,
    chains_of,
    ease_seconds,
    windowed,
)
from kinemime.primitives.score.score import Score

TWISTS = [index for index, name in enumerate(CHANNELS) if name.endswith("twist")]
_LONGEST_RELEASE = 1.0  # seconds


def overlay_chains(cues: Sequence[Cue]) -> Iterator[Chain]:
    """From the lowest layer up."""
    for _, layer in groupby(sorted(cues, key=lambda cue: cue.layer), lambda cue: cue.layer):
        yield from chains_of(list(layer))


def lay_over(chain: Chain, score: Score, target: Target) -> Iterator[tuple[Cue, Context, float]]:
    """The chain takes over from the Target, and after its end fades back into it, which goes on unchanged beneath.

    The Target's times rise, and include the chain's start and end. Yields each cue with its context, and the time
    at which the fade is over.
    """
    cue = chain.cues[0]
    last = chain.cues[-1]
    channels = channels_of(cue.part)
    parts = [PARTS.index(part) for part in cue.parts]
    first, final = target.time.searchsorted([cue.start, last.end])
    turns = _whole_turns(chain, score, target.values[first])
    entry = target.values[first] - turns
    timelines = {
        part: PartTimeline(
            cue.start,
            State(entry[SLICES[part]], target.rates[first, SLICES[part]]),
            (target.impedance[first, index], target.stiffness[first, index], *target.presence[first, SLICES[part]]),
        )
        for part, index in zip(cue.parts, parts, strict=True)
    }
    sequence = CueSequence(score, [chain], score.start, timelines)
    if "release" in last.cut:
        release = last.cut["release"]
        over = last.end
    else:
        left = sequence.sample(target.time[final : final + 1]).values[0] + turns - target.values[final]
        release = _release_seconds(last, float(np.linalg.norm(left[channels])))
        over = last.end + release

    rows = slice(first, target.time.searchsorted(over))
    own = sequence.sample(target.time[rows])
    share = np.clip((over - own.time) / release, 0, 1)[:, None]
    weight = share**2 * (3 - 2 * share)
    change = (own.values + turns)[:, channels] - target.values[rows, channels]
    target.values[rows, channels] += weight * change
    target.rates[rows, channels] += weight * (own.rates[:, channels] - target.rates[rows, channels])
    target.rates[rows, channels] -= 6 * share * (1 - share) / release * change
    for name, columns in (("presence", channels), ("impedance", parts), ("stiffness", parts)):
        table = getattr(target, name)
        table[rows, columns] += weight * (getattr(own, name)[:, columns] - table[rows, columns])
    return iter([(link, sequence.context(link), over if link is last else link.end) for link in chain.cues])


def add_offset(cue: Cue, score: Score, target: Target) -> None:
    """An added cue is an offset: it eases in from zero, and back to zero once it has ended."""
    channels = channels_of(cue.part)
    zero = State.still(np.zeros(len(channels)))
    path, ease = offset_path(cue, score)
    # What a trim has cut off still shapes what is left. Elsewhere, a cut cue is an offset of its own.
    start = cue.whole.start if cue.start <= score.start else cue.start
    end = min(cue.end, cue.whole.end)
    if end <= start:
        return
    path = path.coasting(COAST_SECONDS / cue.tempo)
    timeline = PartTimeline(start, zero)
    timeline.replace_from((windowed(path, cue, cue.whole) if start == cue.start else path).eased_from(zero, ease))
    timeline.replace_from(Path.still(end, zero.value).eased_from(timeline.state(end), ease))

    time = target.time
    frames = np.flatnonzero((time > start) & (time < end + ease))
    offset = timeline.path().at(time[frames])
    cells = np.ix_(frames, channels)
    target.values[cells] += offset.values
    target.rates[cells] += offset.rates
    fade: Array = np.minimum(offset.time - start, end + ease - offset.time) / ease
    target.presence[cells] = np.maximum(target.presence[cells], np.minimum(fade, 1.0)[:, None])


def offset_path(cue: Cue, score: Score) -> tuple[Path, float]:
    """The path of a whole added cue, and the seconds in which it eases in and out."""
    zero = State.still(np.zeros(len(channels_of(cue.part))))
    path = Path(*map(np.nan_to_num, score.primitive_of(cue).play(cue.whole, zero)))
    return path, ease_seconds(cue, float(np.linalg.norm(path.values, axis=1).max()))


def _whole_turns(chain: Chain, score: Score, entry: Array) -> Array:
    """By channel: what to add to the chain's twists, so that a hand does not spin through whole turns to meet them."""
    turns = np.zeros(len(CHANNELS))
    cue = chain.cues[0]
    if any(part.endswith("_hand") for part in cue.parts):
        channels = channels_of(cue.part)
        own = entry.copy()
        own[channels] = score.primitive_of(cue).play(cue.whole, State.still(entry[channels])).state(cue.end).value
        turns[TWISTS] = math.tau * np.round(np.nan_to_num(entry - own)[TWISTS] / math.tau)
    return turns


def _release_seconds(cue: Cue, distance: float) -> float:
    if "ease" in cue.parameters or cue.part.endswith("contacts"):
        return ease_seconds(cue, distance)
    return min(0.25 + 0.12 * distance, _LONGEST_RELEASE) / cue.tempo
