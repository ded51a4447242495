"""Divides a score wherever the body's path is joined: at its sections, and round cues that lie over the root."""

import cmath
import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import HEADING, PARTS, ROOT
from kinemime.motion.target import Target
from kinemime.primitives.cue import Cue, channels_of, parts_of
from kinemime.primitives.innate.protocol import WholeBodyPrimitive
from kinemime.primitives.innate.registry import whole_body_primitives
from kinemime.primitives.playback.overlays import TWISTS, add_offset
from kinemime.primitives.playback.sequence import CueSequence, chains_of, in_order
from kinemime.primitives.score.overlaps import SAME_TIME
from kinemime.primitives.score.score import Score
from kinemime.primitives.score.section import Place

LOWER_BODY = parts_of("root+legs+feet+foot_contacts+floor_contacts")
PLACE = [ROOT, ROOT + 1, HEADING]


class Placement(NamedTuple):
    """Where a segment's own origin lies, and the whole turns by which its hands' twists are counted on."""

    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0
    twists: tuple[float, ...] = (0.0, 0.0)

    @classmethod
    def taking(cls, own: Array, wanted: Array) -> "Placement":
        """The one that gives the frame of channels `own` the place and heading of the frame `wanted`."""
        heading = float(wanted[HEADING] - own[HEADING])
        shift = complex(*wanted[ROOT : ROOT + 2]) - complex(*own[ROOT : ROOT + 2]) * cmath.exp(1j * heading)
        turns = np.round((wanted - own)[TWISTS] / math.tau)
        return cls(shift.real, shift.imag, heading, tuple((math.tau * turns).tolist()))

    @property
    def place(self) -> Place:
        return self.x, self.y, self.heading

    def then(self, other: "Placement") -> "Placement":
        """This placement, followed by another."""
        shift = complex(self.x, self.y) * cmath.exp(1j * other.heading) + complex(other.x, other.y)
        return self._replace(x=shift.real, y=shift.imag, heading=self.heading + other.heading)

    def applied(self, target: Target) -> Target:
        """The Target, changed in place."""
        if self != Placement():
            cosine = math.cos(self.heading)
            sine = math.sin(self.heading)
            for table in (target.values, target.rates):
                table[:, ROOT : ROOT + 2] = table[:, ROOT : ROOT + 2] @ [[cosine, sine], [-sine, cosine]]
            target.values[:, [*PLACE, *TWISTS]] += (*self.place, *self.twists)
        return target


@dataclass(eq=False)
class Track:
    """Cues that play as a score of their own from `start`, in their own frame of reference."""

    score: Score
    cues: list[Cue]  # with the added ones that carry the body along
    start: float
    end: float

    @cached_property
    def sequence(self) -> CueSequence:
        return CueSequence(self.score, list(chains_of([cue for cue in self.cues if not cue.add])), self.start)

    def sample(self, time: Array, offsets: Sequence[Cue] = ()) -> Target:
        target = self.sequence.sample(time)
        for cue in offsets:
            add_offset(cue, self.score, target)
        return carried(target, self.cues)


def carried(target: Target, cues: Sequence[Cue]) -> Target:
    """The Target, changed in place by those of a Track's cues that carry the body along."""
    for cue in cues:
        if "travel" in cue.cut:
            target.values[:, PLACE] += cue.cut["travel"]
    cues = [cue.whole if cue.add else cue for cue in in_order(cues)]
    for primitive in whole_body_primitives():
        target = primitive.apply(cues, target)
    return target


class Segment(NamedTuple):
    start: float
    end: float  # the next one starts here, or after a pause
    section: Track
    over: Track | None  # it has the lower body's parts on which it has cues
    offsets: list[Cue]  # added to the root, and so in its frame of reference

    def sample(self, time: Array) -> Target:
        target = self.section.sample(time, self.offsets)
        if self.over is None:
            return target
        own = self.over.sample(time, self.offsets)
        parts = sorted({part for cue in self.over.cues for part in cue.parts})
        for name in ("values", "rates", "presence", "impedance", "stiffness"):
            is_by_part = name in ("impedance", "stiffness")
            columns = [PARTS.index(part) for part in parts] if is_by_part else channels_of("+".join(parts))
            getattr(target, name)[:, columns] = getattr(own, name)[:, columns]
        return replace(target, gait=own.gait)


class Layout(NamedTuple):
    """A score's cues, by how they are played."""

    sections: list[Track]
    lower_bodies: list[Track]  # runs of cues that lie over the root, from the lowest layer up
    overlays: list[Cue]
    offsets: list[Cue]

    @classmethod
    def of(cls, score: Score) -> "Layout":
        later = [section for section in score.sections if section.start > score.start]
        starts = [score.start, *(section.start for section in later)]
        ends = [*(section.start - section.pause for section in later), score.end]
        sections = [Track(score, [], start, end) for start, end in zip(starts, ends, strict=True)]
        lower_bodies = _lower_bodies(score)
        by_layer = defaultdict(list)
        for track in lower_bodies:
            by_layer[track.cues[0].layer].append(track)
        taken = {id(cue) for track in lower_bodies for cue in track.cues}
        overlays = []
        offsets = []
        for cue in score.cues:
            carries = cue.add and isinstance(score.primitive_of(cue), WholeBodyPrimitive)
            beside = [track for track in by_layer[cue.layer] if track.start < cue.end and cue.start < track.end]
            if id(cue) in taken:
                continue
            if cue.add and not carries:
                offsets.append(cue)
            elif beside and set(cue.parts) <= set(LOWER_BODY):
                beside[0].cues.append(cue)
            elif cue.layer and not carries:
                overlays.append(cue)
            else:
                sections[max(bisect_right(starts, cue.start + SAME_TIME / 4) - 1, 0)].cues.append(cue)
        return cls(sections, lower_bodies, overlays, in_order(offsets))

    def segments(self) -> list[Segment]:
        on_root = [cue for cue in self.offsets if "root" in cue.parts]
        segments = []
        for section in self.sections:
            above = [track for track in self.lower_bodies if track.start < section.end and section.start < track.end]
            edges = {time for track in above for time in (track.start, track.end)}
            inner = sorted(time for time in edges if section.start + SAME_TIME < time < section.end - SAME_TIME)
            for start, end in pairwise([section.start, *inner, section.end]):
                over = next((track for track in reversed(above) if track.start <= (start + end) / 2 < track.end), None)
                segments.append(Segment(start, end, section, over, on_root))
        return segments


def _lower_bodies(score: Score) -> list[Track]:
    """A Track for each unbroken run of one layer's cues on the root."""
    tracks: list[Track] = []
    on_root = [cue for cue in score.cues if cue.layer and not cue.add and "root" in cue.parts]
    for cue in sorted(on_root, key=lambda cue: (cue.layer, cue.start)):
        if tracks and tracks[-1].cues[0].layer == cue.layer and cue.start < tracks[-1].end + SAME_TIME:
            tracks[-1].cues.append(cue)
            tracks[-1].end = max(tracks[-1].end, cue.end)
        else:
            tracks.append(Track(score, [cue], cue.start, cue.end))
    return tracks
