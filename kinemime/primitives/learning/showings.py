"""Finds the showings of a gesture in a live lesson: the movements that stand out of the tracker's noise, and agree."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from kinemime.common.geometry import Array
from kinemime.motion.channels import ROOT, SLICES
from kinemime.motion.features import Features
from kinemime.primitives.codebook.dtw import Integers
from kinemime.primitives.codebook.posture_features import PART_OF_COLUMN, WATCHED_PARTS, postures
from kinemime.primitives.codebook.windows import Flags
from kinemime.primitives.learned.examples import as_example, between, bursts
from kinemime.primitives.learned.periodicity import find_rhythm
from kinemime.primitives.recognition.clustering import cluster

# How far each part must move, in postures' units: about 12 cm at the hand, or 17° of the head. A tracker's estimate of
# someone who stands still wanders by nearly as much.
_LEAST_MOVEMENT = np.array([0.15 if part == "head" else 0.2 if "hand" in part else 0.35 for part in WATCHED_PARTS])
_JITTER_GAIN = 4.0  # times a part's step from frame to frame at rest, where that is more
_MOST_RAISED = 2.5  # a rhythm that never rests is not jitter
_UNDER_WAY = 0.7  # of the least movement, within the pause's length
_PAUSE_SECONDS = 0.8
_LEAST_AWAY_SECONDS = 0.25  # and three frames; anything shorter is the tracker's glitch
_MARGIN_SECONDS = 0.6
_REST_SECONDS = (0.3, 1.0)  # between showings; a gesture may itself pass through rest for less than the longer
_RETURNED = 0.4  # of a movement's excursion, between its first posture and its last
_SHORTEST_CYCLE = 1.5  # seconds of a rhythm that count as one showing, so that a short wave is not three


@dataclass(frozen=True)
class Showings:
    alike: tuple[Features, ...] = ()  # the largest group of movements that agree, as examples
    count: int = 0  # what they are worth: a rhythm needs no pauses
    unlike: int = 0  # the other movements
    is_last_unlike: bool = False

    @property
    def all_differ(self) -> bool:
        return self.count == 1 and self.unlike > 0


class Activity:
    """When a performer moves by more than the tracker's noise."""

    def __init__(self, recording: Features) -> None:
        self._recording = recording
        time = recording.time
        rows = postures(time, recording.values)
        self._postures = Features(time, rows)
        steps = _part_distances(rows[1:], rows[:-1])
        jitter = [np.percentile(step[step > 0], 10) if step.any() else 0.0 for step in steps.T]
        self._least = np.clip(_JITTER_GAIN * np.array(jitter), _LEAST_MOVEMENT, _MOST_RAISED * _LEAST_MOVEMENT)
        is_moving = np.zeros(len(time), np.bool_)
        for lag in np.linspace(0, _PAUSE_SECONDS, 5)[1:]:
            earlier = rows[np.searchsorted(time, time - lag - 1e-6)]
            is_moving |= (_part_distances(rows, earlier) > _UNDER_WAY * self._least).any(axis=1)
        spells = np.split(time[is_moving], 1 + np.flatnonzero(np.diff(time[is_moving]) > _PAUSE_SECONDS))
        moved = [self._moved_parts(spell[0] - _MARGIN_SECONDS, spell[-1]) for spell in spells if len(spell)]
        spells = list(compress(spells, map(np.any, moved)))
        self._is_used = np.any([np.zeros(len(WATCHED_PARTS), np.bool_), *moved], axis=0)
        self._moving_times = np.concatenate([np.zeros(0), *spells])
        self.is_at_rest = not is_moving[-1]
        self.idle_seconds = float(time[-1] - (spells[-1][-1] if spells else time[0]))
        self.busy_seconds = float(time[-1] - spells[-1][0]) if spells and not self.idle_seconds else 0.0

    def showings(self, *, as_one: bool = False, has_ended: bool = False) -> Showings:
        """Until the recording `has_ended`, a movement that has not come back to rest may be a pose that is held."""
        if not len(self._moving_times):
            return Showings()
        time = self._recording.time
        # Rests are found from the share of the time that is slow, which a long wait would upset.
        after = np.searchsorted(self._moving_times, time - _MARGIN_SECONDS).clip(max=len(self._moving_times) - 1)
        is_near = np.abs(self._moving_times[after] - time) <= _MARGIN_SECONDS + 1e-6
        busy = self._used_parts(Features(time[is_near], self._recording.values[is_near]))
        cuts = [[(time[0], time[-1])]] if as_one else [bursts(busy, rest) for rest in _REST_SECONDS]
        short, *long = (self._grouped(self._movements(spans), has_ended) for spans in cuts)
        # Two strokes in quick succession are one gesture, if they differ.
        is_compound = long and (short.unlike > long[0].unlike) and (long[0].count > 1 or short.count + short.unlike < 3)
        return long[0] if is_compound else short

    def _movements(self, spans: list[tuple[float, float]]) -> list[tuple[Features, bool]]:
        """The example in each span in which something moves, and whether it ends where it began."""
        movements = []
        for start, end in spans:
            moving = self._moving_times[(self._moving_times > start) & (self._moving_times <= end)]
            if not len(moving):
                continue
            span = max(start, moving[0] - _MARGIN_SECONDS), moving[-1]
            if self._moved_parts(*span).any() and (example := as_example(between(self._recording, *span))):
                movements.append((example, self._returns(*span)))
        return movements

    def _grouped(self, movements: list[tuple[Features, bool]], has_ended: bool) -> Showings:
        """Beside movements that return, one that does not is the way to or from the keyboard, or is not finished."""
        if not movements:
            return Showings()
        examples = [example for example, _ in movements]
        is_counted = np.array([returns for _, returns in movements])
        is_counted |= not is_counted.any()
        groups = cluster(list(map(self._used_parts, examples)))
        cycles = np.array([_cycles(example) for example in examples])
        # Of groups that are worth as much, the latest.
        best = max(groups[is_counted][::-1], key=lambda group: _worth(cycles[is_counted & (groups == group)]))
        is_alike = (groups == best) & (is_counted | has_ended)
        return Showings(
            tuple(example for example, kept in zip(examples, is_alike, strict=True) if kept),
            _worth(cycles[is_alike]),
            int(np.sum(is_counted & ~is_alike)),
            not is_alike[is_counted][-1],
        )

    def _used_parts(self, features: Features) -> Features:
        """Without the parts that never move, whose noise could drown a small movement."""
        values = features.values.copy()
        for part in compress(WATCHED_PARTS, ~self._is_used):
            values[:, ROOT + 2 if part == "root" else SLICES[part]] = np.nan
        return Features(features.time, values)

    def _returns(self, start: float, end: float) -> bool:
        span = between(self._postures, start, end)
        from_end = np.linalg.norm(_part_distances(span.values, span.values[-1])[:, self._is_used], axis=1)
        is_early = span.time <= span.time[0] + min(_MARGIN_SECONDS, (end - start) / 3)
        return bool(from_end[is_early].min() < _RETURNED * from_end.max())

    def _moved_parts(self, start: float, end: float) -> Flags:
        rows = between(self._postures, start, end).values
        usual = np.ma.median(np.ma.masked_invalid(rows), axis=0).filled(np.nan)
        frames_away = (_part_distances(rows, usual) > self._least).sum(axis=0)
        return (frames_away >= 3) & (frames_away / len(rows) * (end - start) >= _LEAST_AWAY_SECONDS)


def _part_distances(rows: Array, others: Array) -> Array:
    """(frames, parts); 0 where a part is unseen in either."""
    starts = np.searchsorted(PART_OF_COLUMN, range(len(WATCHED_PARTS)))
    return np.sqrt(np.add.reduceat(np.nan_to_num(rows - others) ** 2, starts, axis=1))


def _worth(cycles: Integers) -> int:
    return int(max(len(cycles), cycles.max()))


def _cycles(example: Features) -> int:
    rhythm = find_rhythm(example) if example.time[-1] >= 2 * _SHORTEST_CYCLE else None
    return max(1, int((rhythm.end - rhythm.start) / max(rhythm.period, _SHORTEST_CYCLE))) if rhythm else 1
