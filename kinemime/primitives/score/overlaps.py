"""Which cues are in each other's way, and which of two that overlap was written over the other."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from kinemime.primitives.cue import FIRST_ADDED_LAYER, Cue

SAME_TIME = 2e-5  # seconds; a cue lasts half of this at least
_HARMLESS_OVERLAP = 0.051  # seconds


def collide(cue: Cue, other: Cue, fps: float = math.inf) -> bool:
    """Whether one would cut the other short, were they in one layer. Transcribed cues may share a frame."""
    shared = min(cue.end, other.end) - max(cue.start, other.start)
    is_long = shared > min(max(_HARMLESS_OVERLAP, 1.05 / fps), cue.duration / 2, other.duration / 2)
    return is_long and not (cue.add or other.add) and not set(cue.parts).isdisjoint(other.parts)


def crosses(cue: Cue, borders: Sequence[float]) -> bool:
    """Whether it runs on from one section into the next. `borders` are the times at which sections meet."""
    after = bisect_right(borders, cue.start + SAME_TIME)
    return not cue.add and after < len(borders) and borders[after] < cue.end - _HARMLESS_OVERLAP


def free_layer(cues: Sequence[Cue]) -> int:
    """The lowest layer for added cues that is above all of these."""
    return max([FIRST_ADDED_LAYER, *(cue.layer + 1 for cue in cues)])


def with_overlaps_lifted(
    cues: tuple[Cue, ...], start: float, end: float, fps: float, borders: Sequence[float]
) -> tuple[Cue, ...]:
    """Puts each cue of the lowest layer that was written across others into a layer of its own.

    Transcribed cues meet end to start, so the one to lift is the one that meets the fewest of its neighbours.
    """
    rivals = _rivals(cues, fps)
    lifted = [index for index, cue in enumerate(cues) if not cue.layer and crosses(cue, borders)]
    while contested := [index for index, others in rivals.items() if index not in lifted and others - set(lifted)]:
        ends = _ends(cues, lifted, start, end)
        lifted.append(
            max(
                contested,
                key=lambda index: (
                    -sum(_key(cues[index], side) in ends[1 - side] for side in range(2)),
                    len(rivals[index] - set(lifted)),
                    cues[index].confidence,
                    index,
                ),
            )
        )
    # A short cue inside a long one must not be hidden by it.
    lifted.sort(key=lambda index: -cues[index].duration)
    layers = {index: layer for layer, index in enumerate(lifted, free_layer(cues))}
    return tuple(replace(cue, layer=layers[index]) if index in layers else cue for index, cue in enumerate(cues))


def with_written_lifted(cues: tuple[Cue, ...], written: Collection[int]) -> tuple[Cue, ...]:
    """Puts the cues with these indices, which a person wrote among transcribed ones, into a layer of their own.

    A transcribed hold may outlast its cue, so one that is written there crosses none, and would end the hold for good.
    One that leads straight into a transcribed cue has taken another's place, and stays.
    """
    starts = {_key(cue, 0) for index, cue in enumerate(cues) if index not in written}
    layer = free_layer(cues)
    return tuple(
        replace(cue, layer=layer) if index in written and not (cue.layer or cue.add or _key(cue, 1) in starts) else cue
        for index, cue in enumerate(cues)
    )


def has_overlaps(cues: Sequence[Cue], fps: float, borders: Sequence[float]) -> bool:
    return bool(_rivals(cues, fps)) or any(not cue.layer and crosses(cue, borders) for cue in cues)


def _rivals(cues: Sequence[Cue], fps: float) -> dict[int, set[int]]:
    """For each cue of the lowest layer that collides with others there, the indices of those."""
    rivals = defaultdict(set)
    running: list[int] = []
    for index in sorted((i for i, cue in enumerate(cues) if not (cue.layer or cue.add)), key=lambda i: cues[i].start):
        cue = cues[index]
        running = [other for other in running if cues[other].end > cue.start]
        for other in running:
            if not set(cue.parts).isdisjoint(cues[other].parts) and collide(cue, cues[other], fps):
                rivals[index].add(other)
                rivals[other].add(index)
        running.append(index)
    return rivals


def _key(cue: Cue, side: int) -> tuple[str, float]:
    return cue.parts[0], round((cue.start, cue.end)[side], 3)


def _ends(cues: Sequence[Cue], lifted: list[int], start: float, end: float) -> list[set[tuple[str, float]]]:
    """The parts and times at which something starts, and those at which something ends. The score's edges count."""
    kept = [cue for index, cue in enumerate(cues) if not (cue.layer or cue.add or index in lifted)]
    return [
        {(part, round(time, 3)) for cue in kept for part in cue.parts for time in ((cue.start, cue.end)[side], edge)}
        for side, edge in enumerate((end, start))
    ]
