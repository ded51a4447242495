"""The people in a video file: their numbers, where each is, and a picture of them."""

import bisect
import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.common.errors import InputError
from kinemime.common.progress import Progress, no_progress
from kinemime.pipeline.tracking.networks.body_network import BodyNetwork, Detector
from kinemime.pipeline.tracking.networks.census import LOOK_INTERVAL, Census, Look
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.tracking.networks.roi_tracker import Guidance
from kinemime.pipeline.video_source import read_deferred_frames, read_frames
from kinemime.pipeline.video_source.decoding import video_duration

NUMBERING = "People are numbered as they appear, and from left to right if they appear together"
NUMBERING_SECONDS = 1.5  # for which someone must be seen to have a number
_LONGEST_SIDE = 640  # pixels, of each frame in the picture
_MOST_FRAMES = 30
_COLUMNS = 3
_SETTLING_SECONDS = 2.0  # someone who walks in is shown this much later


@dataclass(frozen=True)
class PersonSeen:
    number: int
    start: float  # seconds, when they are first and last seen
    end: float


class VideoPeople:
    """Looks through a video, up to `end` seconds. The numbers always count from its beginning."""

    def __init__(self, path: Path | str, end: float = math.inf, progress: Progress = no_progress) -> None:
        self.path = Path(path)
        self._looks = list(_looks(self.path, end, progress))
        times: dict[int, list[float]] = {}
        for look in self._looks:
            for number in look.numbered:
                times.setdefault(number, []).append(look.time)
        self.people = [PersonSeen(number, seen[0], seen[-1]) for number, seen in sorted(times.items())]

    def look_at(self, time: float) -> Look:
        """The look that is nearest to this time in seconds."""
        index = bisect.bisect_left(self._looks, time - LOOK_INTERVAL / 2, key=lambda look: look.time)
        return self._looks[min(index, len(self._looks) - 1)]

    def guidance(self, person: int, time: float) -> Guidance:
        return self.look_at(time).guidance(person)

    def check(self, person: int, start: float, end: float) -> None:
        """Refuses a person who is not seen between these times."""
        if person > len(self.people):
            count = {0: "nobody", 1: "one person"}.get(len(self.people), f"{len(self.people)} people")
            span = f" up to {end:g} s" if math.isfinite(end) else ""
            raise InputError(
                f"{self.path}: There is no person {person}. It shows {count}{span}. "
                "`kinemime people` lists them, and draws their numbers."
            )
        seen = self.people[person - 1]
        if seen.end < start or seen.start > end:
            raise InputError(
                f"{self.path}: Person {person} is seen from {seen.start:.1f} to {seen.end:.1f} s. "
                "Choose `start=` and `end=` around that, or another `person=`."
            )

    def picture(self) -> NDArray[np.uint8]:
        """A BGR image of as many of the video's frames as show everyone, with their numbers."""
        tiles = [self._drawn(look) for look, _ in zip(self._showing_everyone(), range(_MOST_FRAMES), strict=False)]
        tiles = [cv2.resize(tile, tiles[0].shape[1::-1]) for tile in tiles]
        columns = min(len(tiles), _COLUMNS)
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % columns)
        return np.vstack([np.hstack(tiles[first : first + columns]) for first in range(0, len(tiles), columns)])

    def _showing_everyone(self) -> Iterator[Look]:
        shown: set[int] = set()
        for person in self.people:
            if person.number not in shown:
                aim = person.start and min(person.start + _SETTLING_SECONDS, (person.start + person.end) / 2)
                looks = (look for look in self._looks if person.number in look.numbered)
                look = min(looks, key=lambda look: abs(look.time - aim))
                shown.update(look.numbered)
                yield look

    def _drawn(self, look: Look) -> NDArray:
        with closing(read_frames(self.path, start=max(look.time - 1e-3, 0.0))) as frames:
            frame = next(frames)
        scale = _LONGEST_SIDE / max(frame.size)
        image = cv2.resize(frame.image_bgr, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for number, sighting in look.numbered.items():
            _label(image, str(number), scale * sighting.chest, 0.9)
        _label(image, f"{look.time:.1f} s", np.zeros(2), 0.5)
        return image


def number_of(path: Path, time: float, region: Region, progress: Progress) -> int | None:
    """The number of the person who is in this region at this time in seconds. It reads no further than it must."""
    nearest = None
    with closing(_looks(path, time + NUMBERING_SECONDS, progress)) as looks:
        for look in looks:
            if nearest is None or nearest.time < time - LOOK_INTERVAL / 2:
                nearest = look
            elif all(track.number for track in nearest.seen):
                break
    return nearest.number_at(region) if nearest else None


def _looks(path: Path, end: float, progress: Progress) -> Generator[Look, None, None]:
    duration = video_duration(path)
    census = Census(Detector(1), BodyNetwork(1))
    due = -math.inf
    with closing(read_deferred_frames(path, end=end)) as frames:
        for frame in frames:
            if frame.time > due:
                due = frame.time + LOOK_INTERVAL
                yield census.look(frame)
                progress("Looking for people", frame.time, duration and min(duration, end))


def _label(image: NDArray, text: str, centre: NDArray, scale: float) -> None:
    """Dark text on a yellow box, which is moved to lie inside the image."""
    half = np.array(cv2.getTextSize(text, cv2.FONT_HERSHEY_DUPLEX, scale, 1)[0]) // 2
    box = half + 6
    centre = centre.clip(box, image.shape[1::-1] - box).astype(int)
    cv2.rectangle(image, (centre - box).tolist(), (centre + box).tolist(), (40, 210, 255), cv2.FILLED)
    origin = (centre + half * (-1, 1)).tolist()
    cv2.putText(image, text, origin, cv2.FONT_HERSHEY_DUPLEX, scale, (30, 20, 20), 1, cv2.LINE_AA)
