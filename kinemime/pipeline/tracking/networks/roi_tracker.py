"""Tracks one performer's region of interest from frame to frame, and rejects false positives and other people.

The detector runs only while nobody is tracked. Otherwise each frame's landmarks give the next frame's region. Position
and clothing colours tell the performer from other people. If the performer was chosen, a census says where they are.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from kinemime.common.geometry import Array
from kinemime.common.jit import kernel
from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.appearance import appearance, appearance_distance, blended_appearance
from kinemime.pipeline.tracking.networks.body_network import BodyEstimate, BodyNetwork, Detector
from kinemime.pipeline.tracking.networks.landmarks import METRES, SHARPNESS, Landmarks, edge_distance
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.video_source import Frame

# The network's presence output accepts bottles and hands as people, but their heatmap peaks are never sharp. So each
# frame's sharpness above a baseline adds to a decaying score. A sharp person is confirmed at once, a blurred one later.
_SHARPNESS_POINTS = np.array(
    [marks.NOSE, *marks.EAR, *marks.SHOULDER, *marks.ELBOW, *marks.WRIST, *marks.HIP, *marks.KNEE, *marks.ANKLE]
)
_BASELINE_TO_CONFIRM = 0.635
_BASELINE_TO_KEEP = 0.5
_INVERTED_PENALTY = 0.12  # added to the baseline, since most upside-down detections are false
_CONFIRM_SCORE = 0.12
_REJECT_SCORE = -0.06
_SCORE_DECAY = 0.8

_REGION_METRES = 2.4  # the side of the square round a person of average build
_MAX_CANDIDATES = 3
_SEARCH_INTERVAL = 0.09  # seconds between searches of an empty scene
_TRACK_TIMEOUT = 3.0  # seconds for which a lost performer's track is kept
# Thresholds of `appearance_distance`.
_SIMILAR = 0.3
_DIFFERENT = 0.42
_VERY_DIFFERENT = 0.85
_COUNT_INTERVAL = 0.5  # seconds between counts of the people in view
_MAX_JUMP = 0.1  # region sizes that a region may move at once
_MAX_SPEED = 1.0  # and in each second


class Guidance(NamedTuple):
    """Where a census saw people in a nearby frame."""

    time: float
    chosen: tuple[Region, Array] | None  # the performer's region and colours
    others: list[Region]


Guide = Callable[[float], Guidance]  # from a frame's time in seconds


@dataclass
class _Track:
    """The confirmed performer, as last seen."""

    number: int
    time: float
    region: Region
    colours: Array


class RoiTracker:
    def __init__(self, threads: int) -> None:
        cv2.setNumThreads(1)  # a crop is too small to split between threads
        self._detector = Detector(threads)
        self._network = BodyNetwork(threads)
        self.networks = self._detector, self._network
        self._guide: Guide | None = None
        self._guided_at = -math.inf
        self._numbers = itertools.count()
        self._searches = itertools.count()
        self._track: _Track | None = None
        self._excluded: Sequence[tuple[float, Region]] = ()
        self._region: Region | None = None  # of whoever is tracked, confirmed or not
        self._score = 0.0
        self._confirmed = False
        self._next_search = -math.inf
        self._next_count = -math.inf
        self._others_until = -math.inf
        self._last_search: tuple[float, list[Region]] = -math.inf, []  # of a whole image: its time, and who was found

    def warm_up(self, frame: Frame) -> Array:
        """Runs each network once, and returns the landmarks that it makes of the frame."""
        window = search_window(frame, 0)
        self._detector.detect(frame.image_bgr, window)
        estimate = self._network.estimate(frame.image_bgr, window)
        sharpness(estimate, frame)
        appearance(frame.image_bgr, estimate.landmarks)
        return estimate.landmarks

    def track(self, frame: Frame) -> Landmarks | None:
        if self._track and not self._confirmed and frame.time - self._track.time > _TRACK_TIMEOUT:
            self._track = None
        guidance = self._guide(frame.time) if self._guide else None
        if guidance and self._has_strayed(guidance, frame.time):
            self._lose()
        estimate = self._network.estimate(frame.image_bgr, self._region) if self._region else None
        if not (estimate and self._accept(estimate, frame)):
            just_lost = self._confirmed
            self._lose()
            candidates = self._guided_search(frame, guidance) if guidance else self._search(frame, just_lost)
            estimate = next((candidate for candidate in candidates if self._accept(candidate, frame)), None)
        if estimate is None:
            return None
        number = self._track.number if self._track else -1
        return Landmarks(frame.time, frame.size, estimate.landmarks, number, self._confirmed, region=estimate.region)

    def refine(self, frame: Frame, interpolated: Landmarks) -> Landmarks:
        """The landmarks of a skipped frame, from its interpolated region. Any thread may call this."""
        assert interpolated.region
        estimate = self._network.estimate(frame.image_bgr, interpolated.region)
        return replace(interpolated, landmarks=estimate.landmarks) if estimate.presence >= 0.5 else interpolated

    def move_region(self, right: float, down: float, clockwise: float) -> None:
        if region := self._region:
            pixels = region.size / _REGION_METRES
            self._region = Region(
                region.x + right * pixels, region.y + down * pixels, region.size, region.angle + clockwise
            )

    def exclude_regions(self, regions: Sequence[tuple[float, Region]]) -> None:
        self._excluded = regions
        self._track = None
        self._lose()

    def follow(self, guide: Guide, is_same_person: bool) -> None:
        self._guide = guide
        if not is_same_person:
            self.exclude_regions(())

    def sees_another(self, frame: Frame, performer: Region) -> bool:
        searched_at, regions = self._last_search
        if searched_at != frame.time:
            regions = self._detector.detect(frame.image_bgr, search_window(frame, 0))
        others = [region for region in regions if region.distance(performer) > _MAX_JUMP][:_MAX_CANDIDATES]
        return any(
            estimate.presence >= 0.5
            and sharpness(estimate, frame) > _BASELINE_TO_CONFIRM + _CONFIRM_SCORE
            and estimate.region.distance(performer) > _MAX_JUMP
            for estimate in (self._network.estimate(frame.image_bgr, region) for region in others)
        )

    def _lose(self) -> None:
        self._region = None
        self._score = 0.0
        self._confirmed = False

    def _has_strayed(self, guidance: Guidance, time: float) -> bool:
        """Whether new guidance has the tracked region nearer to someone else than to the chosen person."""
        is_new = guidance.time != self._guided_at
        self._guided_at = guidance.time
        if guidance.others:
            self._others_until = time + _TRACK_TIMEOUT
        if not (is_new and self._region):
            return False
        to_others = min(map(self._region.distance, guidance.others), default=math.inf)
        to_chosen = self._region.distance(guidance.chosen[0]) if guidance.chosen else math.inf
        return to_others < _MAX_JUMP and to_chosen > to_others + _MAX_JUMP

    def _guided_search(self, frame: Frame, guidance: Guidance) -> Iterator[BodyEstimate]:
        if guidance.chosen:
            number = self._track.number if self._track else next(self._numbers)
            self._track = _Track(number, min(guidance.time, frame.time), *guidance.chosen)
        else:
            self._others_until = frame.time + _TRACK_TIMEOUT  # whoever turns up must look like them
        if (track := self._track) and all(track.region.distance(other) > _MAX_JUMP / 2 for other in guidance.others):
            yield self._network.estimate(frame.image_bgr, track.region)

    def _is_excluded(self, region: Region, time: float) -> bool:
        at = bisect.bisect_left(self._excluded, time, key=lambda entry: entry[0])
        if at == len(self._excluded):
            return False
        other = self._excluded[at][1]
        return (
            math.dist((region.x, region.y, region.size / 2), (other.x, other.y, other.size / 2))
            < _MAX_JUMP * other.size
        )

    def _accept(self, estimate: BodyEstimate, frame: Frame) -> bool:
        """Updates the track with this estimate, unless it is a false positive or another person."""
        baseline = (
            _BASELINE_TO_KEEP
            if self._confirmed
            else _BASELINE_TO_CONFIRM + _INVERTED_PENALTY * (1 - math.cos(estimate.region.angle)) / 2
        )
        score = _SCORE_DECAY * self._score + sharpness(estimate, frame) - baseline
        if estimate.presence < 0.5 or score < _REJECT_SCORE or self._is_excluded(estimate.region, frame.time):
            return False
        colours = appearance(frame.image_bgr, estimate.landmarks)
        track = self._track
        if track and self._is_someone_else(track, estimate.region, colours, frame):
            return False
        self._region = estimate.region
        self._score = score
        self._confirmed = self._confirmed or score >= _CONFIRM_SCORE
        if self._confirmed:
            if track:
                colours = blended_appearance(track.colours, colours, frame.time - track.time)
            number = track.number if track else next(self._numbers)
            self._track = _Track(number, frame.time, estimate.region, colours)
        return True

    def _is_someone_else(self, track: _Track, region: Region, colours: Array, frame: Frame) -> bool:
        moved = math.hypot(region.x - track.region.x, region.y - track.region.y) / track.region.size
        moved += abs(math.log(region.size / track.region.size + 1e-9)) / 4
        distance = appearance_distance(track.colours, colours)
        if moved > _MAX_JUMP + _MAX_SPEED * (frame.time - track.time):
            return distance > _SIMILAR
        if distance > _VERY_DIFFERENT:
            self._others_until = frame.time + _TRACK_TIMEOUT
        # Turning round also changes a person's colours somewhat, so this counts only while others are in view.
        return distance > _DIFFERENT and self._others_in_view(frame)

    def _others_in_view(self, frame: Frame) -> bool:
        if frame.time > max(self._others_until, self._next_count):
            self._next_count = frame.time + _COUNT_INTERVAL
            self._detect(frame, 0)
        return frame.time <= self._others_until

    def _detect(self, frame: Frame, search: int) -> list[Region]:
        regions = self._detector.detect(frame.image_bgr, search_window(frame, search))
        if search % 2 == 0:
            self._last_search = frame.time, regions
        if len(regions) > 1:
            self._others_until = frame.time + _TRACK_TIMEOUT
        return regions

    def _search(self, frame: Frame, just_lost: bool) -> Iterator[BodyEstimate]:
        """Candidates for the performer, the likeliest first."""
        if self._track and not just_lost:
            # The detector needs a head, and can miss someone whom the body network still finds.
            yield self._network.estimate(frame.image_bgr, self._track.region)
        if frame.time < self._next_search:
            return
        self._next_search = frame.time + _SEARCH_INTERVAL
        regions = self._detect(frame, 0 if just_lost else next(self._searches))
        estimates = [self._network.estimate(frame.image_bgr, region) for region in regions[:_MAX_CANDIDATES]]
        yield from sorted(estimates, key=lambda estimate: -_prominence(estimate, frame))


def search_window(frame: Frame, search: int) -> Region:
    """Even searches cover the whole image. Odd ones zoom in on its middle or an end, to find someone far away."""
    width, height = frame.size
    if search % 2:
        side = min(width, height)
        offset = (0.5, 0.0, 1.0)[search // 2 % 3]
    else:
        side = max(width, height)
        offset = 0.5
    return Region(side / 2 + offset * (width - side), side / 2 + offset * (height - side), float(side), 0.0)


def _prominence(estimate: BodyEstimate, frame: Frame) -> float:
    """Greatest for a person who is sharp, large and central, and who faces the camera."""
    left, right = estimate.landmarks[marks.SHOULDER, METRES]
    off_centre = abs(estimate.region.x / frame.size[0] - 0.5)
    return sharpness(estimate, frame) * estimate.region.size * (1.0 if left > right else 0.6) / (1 + off_centre)


def sharpness(estimate: BodyEstimate, frame: Frame) -> float:
    """From 0 to 1. Over about 0.7, it is a person."""
    return _sharper_half(estimate.landmarks, np.array(frame.size, np.float64), np.empty(len(_SHARPNESS_POINTS)))


@kernel
def _sharper_half(landmarks: Array, size: Array, peaks: Array) -> float:
    """The mean heatmap peak of the sharper half of the main landmarks in the image, and of at least four."""
    inside = 0
    for index in range(len(peaks)):
        point = landmarks[_SHARPNESS_POINTS[index]]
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
