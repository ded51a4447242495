"""Plays a score: turns its cues into a Target, with no jump in position or velocity between them."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.target import Target
from kinemime.primitives.playback.overlays import add_offset, lay_over, overlay_chains
from kinemime.primitives.playback.segments import Layout, Placement
from kinemime.primitives.playback.sequence import Context
from kinemime.primitives.score.score import Score

if TYPE_CHECKING:
    from kinemime.primitives.playback.seams import Seam


def play(score: Score, time: Array) -> Target:
    """What the score asks of a body at these (samples,) times, in seconds on the score's own clock."""
    return Player(score).play(time)


class Player:
    """A score that is worked out once, to be played at any times."""

    def __init__(self, score: Score) -> None:
        self.score = score
        self.layout = Layout.of(score)
        self.segments = self.layout.segments()
        self._chains = list(overlay_chains(self.layout.overlays))
        self._overlay_contexts: dict[int, tuple[Context, float]] = {}
        opening = [section for section in score.sections[:1] if section.start <= score.start]
        self._first_placement = Placement(*opening[0].place) if opening else Placement()

    @cached_property
    def seams(self) -> "list[Seam]":
        if len(self.segments) == 1:
            return []
        from kinemime.primitives.playback.seams import seams_of

        return seams_of(self.segments, self._first_placement)

    @cached_property
    def placements(self) -> list[Placement]:
        """Of each segment."""
        return [self._first_placement, *(seam.placement for seam in self.seams)]

    def play(self, time: Array) -> Target:
        time = np.ascontiguousarray(time, np.float64)
        if self._chains or self.seams:
            edges = [edge for chain in self._chains for edge in (chain.cues[0].start, chain.cues[-1].end)]
            rising, rows = np.unique(np.append(time, edges), return_inverse=True)
            target = self._layered(rising)
            target = target if np.array_equal(rising, time) else target.rows(rows[: len(time)])
        else:
            target = self._first_placement.applied(self.segments[0].sample(time))
        for cue in self.layout.offsets:
            if "root" not in cue.parts:
                add_offset(cue, self.score, target)
        return target

    @cached_property
    def overlay_contexts(self) -> dict[int, tuple[Context, float]]:
        """By the `id` of each cue that lies over others: its context, and the time until which it is seen."""
        self.play(np.array([self.score.start]))
        return self._overlay_contexts

    def _layered(self, time: Array) -> Target:
        target = self._joined(time)
        for seam in self.seams:
            seam.apply(target)
        for chain in self._chains:
            for cue, context, until in lay_over(chain, self.score, target):
                self._overlay_contexts[id(cue)] = context, until
        return target

    def _joined(self, time: Array) -> Target:
        """Each segment as placed. Through a pause, the one before holds its last frame."""
        target = self._first_placement.applied(self.segments[0].sample(time))
        edges = time.searchsorted([*(segment.start for segment in self.segments), np.inf])
        edges[0] = 0
        for index, (segment, placement) in enumerate(zip(self.segments, self.placements, strict=True)):
            rows = slice(edges[index], edges[index + 1])
            if rows.start == rows.stop or not self.seams:
                continue
            is_last = index == len(self.seams)
            own = placement.applied(segment.sample(time[rows] if is_last else np.minimum(time[rows], segment.end)))
            own.rates[(time[rows] > segment.end) & (not is_last)] = 0.0
            if own.gait is not None and target.gait is None:
                target = replace(target, gait=np.zeros(len(time)))
            for name, table in vars(target).items():
                if name != "time" and table is not None:
                    table[rows] = 0.0 if getattr(own, name) is None else getattr(own, name)
        return target
