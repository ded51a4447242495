"""Finds one performer, follows them from frame to frame, and is not led away by anyone or anything else."""

import bisect
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.appearance import appearance, appearance_distance
from kinemime.pipeline.tracking.networks.body_network import BodyEstimate, BodyNetwork, Detector
from kinemime.pipeline.tracking.networks.landmarks import METRES, SHARPNESS, Landmarks, edge_distance
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.video_source import Frame

# The network's own verdict passes bottles and hands for people, but it cannot give them sharp peaks. So each frame's
# clarity above a par adds to the belief in a person. A clear one is believed at once, a murky one after a few frames.
_CLARITY_POINTS = np.array(
    [marks.NOSE, *marks.EAR, *marks.SHOULDER, *marks.ELBOW, *marks.WRIST, *marks.HIP, *marks.KNEE, *marks.ANKLE]
)
_PAR_TO_ENTER = 0.635
_PAR_TO_STAY = 0.5
_PAR_IF_INVERTED = 0.12  # more, since few people arrive upside down and many false ones do
_BELIEVED = 0.12
_DISBELIEVED = -0.06
_BELIEF_KEPT = 0.8

_REGION_METRES = 2.4  # the side of the square round a person of average build
_MAX_CANDIDATES = 3
_SEARCH_PAUSE = 0.09  # seconds between searches of an empty scene
_PATIENCE = 3.0  # seconds that the performer's place is kept for them
_RECALL = 2.0  # seconds over which their appearance is remembered
_ALIKE = 0.3
_UNLIKE = 0.42
_VERY_UNLIKE = 0.85
_COUNT_PAUSE = 0.5  # seconds for which a count of the people in view stands
_STRIDE, _PACE = 0.1, 1.0  # how far a region may move in its own sizes: at once, and in a second


@dataclass
class _Performer:
    number: int
    time: float
    region: Region
    colours: Array


class RoiTracker:
    def __init__(self, threads: int) -> None:
        cv2.setNumThreads(1)  # a cut is too small to share out
        self._detector = Detector(threads)
        self._network = BodyNetwork(threads)
        self._numbers = itertools.count()
        self._searches = itertools.count()
        self._performer: _Performer | None = None
        self._shunned: Sequence[tuple[float, Region]] = ()
        self._region: Region | None = None  # of whoever is being followed, believed in or not
        self._belief = 0.0
        self._confirmed = False
        self._next_search = self._next_count = self._company_until = -math.inf

    def warm_up(self, frame: Frame) -> Array:
        """Runs each network once, and returns the landmarks that it makes of the frame."""
        view = _view(frame, 0)
        self._detector.detect(frame.image_bgr, view)
        reading = self._network.read(frame.image_bgr, view)
        _clarity(reading, frame), appearance(frame.image_bgr, reading.landmarks)
        return reading.landmarks

    def follow(self, frame: Frame) -> Landmarks | None:
        if self._performer and not self._confirmed and frame.time - self._performer.time > _PATIENCE:
            self._performer = None
        reading = self._network.read(frame.image_bgr, self._region) if self._region else None
        if not (reading and self._accept(reading, frame)):
            just_lost = self._confirmed
            self._region = None
            self._belief = 0.0
            self._confirmed = False
            reading = next((found for found in self._search(frame, just_lost) if self._accept(found, frame)), None)
        if reading is None:
            return None
        number = self._performer.number if self._performer else -1
        return Landmarks(frame.time, frame.size, reading.landmarks, number, self._confirmed, region=reading.region)

    def refine(self, frame: Frame, guess: Landmarks) -> Landmarks:
        """The performer in a frame where their region is known already. Any thread may call this."""
        assert guess.region
        reading = self._network.read(frame.image_bgr, guess.region)
        return replace(guess, landmarks=reading.landmarks) if reading.presence >= 0.5 else guess

    def move_region(self, right: float, down: float, clockwise: float) -> None:
        if region := self._region:
            pixels = region.size / _REGION_METRES
            self._region = Region(
                region.x + right * pixels, region.y + down * pixels, region.size, region.angle + clockwise
            )

    def exclude_regions(self, places: Sequence[tuple[float, Region]]) -> None:
        self._shunned = places
        self._performer = None
        self._region = None
        self._belief = 0.0
        self._confirmed = False

    def _is_shunned(self, region: Region, time: float) -> bool:
        if (at := bisect.bisect_left(self._shunned, time, key=lambda place: place[0])) == len(self._shunned):
            return False
        other = self._shunned[at][1]
        return (
            math.dist((region.x, region.y, region.size / 2), (other.x, other.y, other.size / 2)) < _STRIDE * other.size
        )

    def _accept(self, reading: BodyEstimate, frame: Frame) -> bool:
        """Takes the reading as the performer, or as someone who may prove to be, unless it is nobody or another."""
        par = (
            _PAR_TO_STAY
            if self._confirmed
            else _PAR_TO_ENTER + _PAR_IF_INVERTED * (1 - math.cos(reading.region.angle)) / 2
        )
        belief = _BELIEF_KEPT * self._belief + _clarity(reading, frame) - par
        if reading.presence < 0.5 or belief < _DISBELIEVED or self._is_shunned(reading.region, frame.time):
            return False
        colours = appearance(frame.image_bgr, reading.landmarks)
        known = self._performer
        if known and self._is_someone_else(known, reading.region, colours, frame):
            return False
        self._region = reading.region
        self._belief = belief
        self._confirmed = self._confirmed or belief >= _BELIEVED
        if self._confirmed:
            if known:
                blend = colours + (known.colours - colours) * math.exp((known.time - frame.time) / _RECALL)
                colours = np.where(np.isnan(blend), np.fmax(colours, known.colours), blend)
            number = known.number if known else next(self._numbers)
            self._performer = _Performer(number, frame.time, reading.region, colours)
        return True

    def _is_someone_else(self, known: _Performer, region: Region, colours: Array, frame: Frame) -> bool:
        moved = math.hypot(region.x - known.region.x, region.y - known.region.y) / known.region.size
        moved += abs(math.log(region.size / known.region.size + 1e-9)) / 4
        unlike = appearance_distance(known.colours, colours)
        if moved > _STRIDE + _PACE * (frame.time - known.time):
            return unlike > _ALIKE
        if unlike > _VERY_UNLIKE:
            self._company_until = frame.time + _PATIENCE
        # Turning round changes a person's colours somewhat too, so that counts only when there is someone else to be.
        return unlike > _UNLIKE and self._has_company(frame)

    def _has_company(self, frame: Frame) -> bool:
        if frame.time > max(self._company_until, self._next_count):
            self._next_count = frame.time + _COUNT_PAUSE
            self._detect(frame, 0)
        return frame.time <= self._company_until

    def _detect(self, frame: Frame, search: int) -> list[Region]:
        regions = self._detector.detect(frame.image_bgr, _view(frame, search))
        if len(regions) > 1:
            self._company_until = frame.time + _PATIENCE
        return regions

    def _search(self, frame: Frame, just_lost: bool) -> Iterator[BodyEstimate]:
        """Who might be the performer, the likeliest first."""
        if self._performer and not just_lost:
            # The detector goes by heads, and can miss someone whom the body network still knows.
            yield self._network.read(frame.image_bgr, self._performer.region)
        if frame.time < self._next_search:
            return
        self._next_search = frame.time + _SEARCH_PAUSE
        regions = self._detect(frame, 0 if just_lost else next(self._searches))
        readings = [self._network.read(frame.image_bgr, region) for region in regions[:_MAX_CANDIDATES]]
        yield from sorted(readings, key=lambda reading: -_prominence(reading, frame))


def _view(frame: Frame, search: int) -> Region:
    """The whole picture, by turns with three squares of it in which someone far away is large enough to find."""
    width, height = frame.size
    side, share = (min(width, height), (0.5, 0.0, 1.0)[search // 2 % 3]) if search % 2 else (max(width, height), 0.5)
    return Region(side / 2 + share * (width - side), side / 2 + share * (height - side), float(side), 0.0)


def _prominence(reading: BodyEstimate, frame: Frame) -> float:
    """A performer is clear, large and central, and faces the camera."""
    left, right = reading.landmarks[marks.SHOULDER, METRES]
    off_centre = abs(reading.region.x / frame.size[0] - 0.5)
    return _clarity(reading, frame) * reading.region.size * (1.0 if left > right else 0.6) / (1 + off_centre)


def _clarity(reading: BodyEstimate, frame: Frame) -> float:
    return _sharper_half(reading.landmarks, np.array(frame.size, np.float64), np.empty(len(_CLARITY_POINTS)))


@kernel
def _sharper_half(landmarks: Array, size: Array, peaks: Array) -> float:
    """The mean peak of the sharper half of the main points in the picture, and of at least four."""
    inside = 0
    for index in range(len(peaks)):
        point = landmarks[_CLARITY_POINTS[index]]
        peaks[index] = point[SHARPNESS] if edge_distance(point, size) > 0 else 0.0
        inside += peaks[index] > 0
    total = 0.0
    count = max(inside // 2, 4)
    for _ in range(count):
        best = 0
        for index in range(len(peaks)):
            best = index if peaks[index] > peaks[best] else best
        total = total + peaks[best]
        peaks[best] = 0.0
    return total / count
