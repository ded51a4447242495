"""Finds everyone in a camera's frames, numbers them, and keeps each one's number as they move about.

People are numbered from 1 as they appear, and from left to right if they appear together. A few frames a second are
enough. Position and clothing colours link each look to the last.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.appearance import appearance, appearance_distance, blended_appearance
from kinemime.pipeline.tracking.networks.body_network import BodyNetwork, Detector
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.tracking.networks.roi_tracker import Guidance, search_window, sharpness
from kinemime.pipeline.video_source import Frame

LOOK_INTERVAL = 0.19  # seconds; the first frame after this is looked at
_WINDOWS = (0, 1, 3, 5)  # of `search_window`: the whole image, its middle and its ends
_WINDOW_CYCLE = (0, None, 1, None, 0, None, 3, None, 0, None, 5, None)
_MAX_PEOPLE = 12  # at once
_SHARP_TO_START = 0.72
_SHARP_TO_KEEP = 0.55
_UPPER_BODY = [marks.NOSE, *marks.SHOULDER, *marks.HIP]
# In region sizes, each of which is about 2.4 m.
_SAME_PLACE = 0.07
_OVERLAPPING = 0.13
_MAX_JUMP = 0.12
_MAX_SPEED = 0.8  # in each second
# In seconds.
_HIDDEN_TIME = 3.0  # for which someone is looked for where they were
_MEMORY = 15.0  # for which someone who has left keeps their number
_RETURN_TIME = 0.9  # for which a newcomer waits for a number, in case they are someone who has left
# Thresholds of `appearance_distance`.
_SIMILAR = 0.25
_DIFFERENT = 0.5
_VERY_DIFFERENT = 0.85


@dataclass(frozen=True, eq=False)
class Sighting:
    time: float  # seconds
    region: Region
    colours: Array
    points: Array  # (5, 2) pixels of the nose, the shoulders and the hips
    sharpness: float

    @property
    def chest(self) -> Array:
        return self.points[1:3].mean(axis=0)

    def distance(self, other: "Sighting") -> float:
        """In region sizes. Left and right may be swapped."""
        offsets = [self.points[part].mean(axis=0) - other.points[part].mean(axis=0) for part in ([0], [1, 2], [3, 4])]
        return float(np.linalg.norm(offsets, axis=1).mean()) / max(self.region.size, other.region.size)


@dataclass(eq=False)
class Track:
    """One person."""

    first_seen: float  # seconds
    last: Sighting
    colours: Array
    number: int = 0  # until they have been seen again
    velocity: Array = field(default_factory=lambda: np.zeros(2))  # pixels a second

    def expected(self, time: float) -> Sighting:
        last = self.last
        shift = self.velocity * min(time - last.time, 2 * LOOK_INTERVAL)
        region = replace(last.region, x=last.region.x + shift[0], y=last.region.y + shift[1])
        return replace(last, region=region, points=last.points + shift)

    def add(self, sighting: Sighting) -> None:
        seconds = sighting.time - self.last.time
        velocity = (sighting.chest - self.last.chest) / seconds
        self.velocity = (self.velocity + velocity) / 2 if seconds < 4 * LOOK_INTERVAL else np.zeros(2)
        self.colours = blended_appearance(self.colours, sighting.colours, min(seconds, LOOK_INTERVAL))
        self.last = sighting


@dataclass(frozen=True, eq=False)
class Look:
    """Who is where in one frame. Someone new gets their number in a later look, and it then shows here too."""

    time: float
    seen: dict[Track, Sighting]

    @property
    def numbered(self) -> dict[int, Sighting]:
        return {track.number: sighting for track, sighting in self.seen.items() if track.number}

    def number_at(self, region: Region) -> int | None:
        """The number of the person in this region."""
        distances = {number: region.distance(sighting.region) for number, sighting in self.numbered.items()}
        return min(
            (number for number in distances if distances[number] < 2 * _MAX_JUMP),
            key=distances.__getitem__,
            default=None,
        )

    def guidance(self, person: int) -> Guidance:
        numbered = self.numbered
        chosen = numbered.pop(person, None)
        others = [sighting.region for sighting in numbered.values()]
        return Guidance(self.time, (chosen.region, chosen.colours) if chosen else None, others)


class Census:
    def __init__(self, detector: Detector, network: BodyNetwork) -> None:
        self.count = 0  # of the numbers given so far
        self.remembered: int | None = None  # a person who keeps their number however long they are away
        self._detector = detector
        self._network = network
        self._tracks: list[Track] = []
        self._looks = 0
        self._time = -math.inf  # of the last look

    def look(self, frame: Frame) -> Look:
        """Frames come in order of time."""
        self._tracks = [track for track in self._tracks if self._is_kept(track, frame.time)]
        nearby = [track for track in self._tracks if self._is_nearby(track, frame.time)]
        sightings: list[Sighting] = []
        for track in sorted(nearby, key=lambda track: -track.last.time):
            if sighting := self._sight(frame, track.expected(frame.time).region):
                _add_distinct(sightings, sighting)
        window = _WINDOW_CYCLE[self._looks % len(_WINDOW_CYCLE)]
        if window is None and frame.time - self._time > 3 * LOOK_INTERVAL:
            window = 0
        if window is not None and self._search(frame, [window], sightings):
            # Those who appear together must be found together.
            self._search(frame, set(_WINDOWS) - {window}, sightings)
        seen = self._link(frame.time, sightings)
        self._give_numbers(frame.time, seen)
        self._looks += 1
        self._time = frame.time
        return Look(frame.time, seen)

    def _is_kept(self, track: Track, time: float) -> bool:
        if not track.number:
            return self._time - track.last.time < 1.5 * LOOK_INTERVAL
        return time - track.last.time < _MEMORY or track.number == self.remembered

    def _is_nearby(self, track: Track, time: float) -> bool:
        return track.last.time == self._time or time - track.last.time < _HIDDEN_TIME

    def _sight(self, frame: Frame, region: Region) -> Sighting | None:
        estimate = self._network.estimate(frame.image_bgr, region)
        sharp = sharpness(estimate, frame)
        if estimate.presence < 0.5 or sharp < _SHARP_TO_KEEP:
            return None
        colours = appearance(frame.image_bgr, estimate.landmarks)
        return Sighting(frame.time, estimate.region, colours, estimate.landmarks[_UPPER_BODY, :2], sharp)

    def _search(self, frame: Frame, windows: Iterable[int], sightings: list[Sighting]) -> bool:
        """Adds whom the detector finds to the sightings, and says whether anyone was new."""
        before = len(sightings)
        for window in windows:
            for region in self._detector.detect(frame.image_bgr, search_window(frame, window))[:_MAX_PEOPLE]:
                if len(sightings) >= _MAX_PEOPLE or any(region.distance(s.region) < _SAME_PLACE for s in sightings):
                    continue
                rough = self._sight(frame, region)
                if rough and _is_distinct(sightings, rough) and (sighting := self._sight(frame, rough.region)):
                    _add_distinct(sightings, sighting)
        return len(sightings) > before

    def _link(self, time: float, sightings: list[Sighting]) -> dict[Track, Sighting]:
        """Gives each sighting to a track, the likeliest pairs first, or starts one."""
        seen: dict[Track, Sighting] = {}
        for _, track, sighting in sorted(self._pairs(time, sightings), key=lambda pair: pair[0]):
            if track not in seen and sighting not in seen.values():
                seen[track] = sighting
                track.add(sighting)
        for sighting in sightings:
            # Where two people overlap, the network may make a third of their parts.
            overlaps = any(
                track.last.distance(sighting) < _OVERLAPPING and time - track.last.time < 3 * LOOK_INTERVAL
                for track in self._tracks
            )
            if sighting not in seen.values() and sighting.sharpness > _SHARP_TO_START and not overlaps:
                track = Track(time, sighting, sighting.colours)
                self._tracks.append(track)
                seen[track] = sighting
        return seen

    def _pairs(self, time: float, sightings: list[Sighting]) -> Iterator[tuple[float, Track, Sighting]]:
        """Each track and sighting that may be the same person, with a cost."""
        for track in self._tracks:
            seconds = time - track.last.time
            if not self._is_nearby(track, time):
                continue
            is_continued = track.last.time == self._time
            for sighting in sightings:
                moved = track.expected(time).distance(sighting)
                difference = appearance_distance(track.colours, sighting.colours)
                # Turning round changes a person's colours too, which is harmless while nobody else is there.
                is_alone = is_continued and len(sightings) == 1
                if moved < _MAX_JUMP + _MAX_SPEED * seconds and difference < (
                    _VERY_DIFFERENT if is_alone else _DIFFERENT
                ):
                    yield difference + moved + 0.1 * (not is_continued) + 0.1 * (not track.number), track, sighting

    def _give_numbers(self, time: float, seen: dict[Track, Sighting]) -> None:
        newcomers = [track for track in seen if not track.number and track.first_seen < time]
        for track in sorted(newcomers, key=lambda track: (track.first_seen, track.last.chest[0])):
            absent = [other for other in self._tracks if other.number and other.last.time < track.first_seen]
            differences = [appearance_distance(other.colours, track.last.colours, strict=True) for other in absent]
            if absent and min(differences) < _SIMILAR:
                returned = absent[int(np.argmin(differences))]
                track.number = returned.number
                track.colours = returned.colours
                self._tracks.remove(returned)
            elif not absent or time - track.first_seen > _RETURN_TIME:
                self.count += 1
                track.number = self.count


def _is_distinct(sightings: list[Sighting], sighting: Sighting) -> bool:
    return all(sighting.distance(other) > _SAME_PLACE for other in sightings)


def _add_distinct(sightings: list[Sighting], sighting: Sighting) -> None:
    if _is_distinct(sightings, sighting):
        sightings.append(sighting)
