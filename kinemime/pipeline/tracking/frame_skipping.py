"""Frame skipping for video files: keyframes are tracked about 15 times a second, and the rest are filled in.

Tracking is sequential, since each keyframe gives the next one's region of interest. A frame between two keyframes is
interpolated. Where the movement was not at a steady, low speed, another thread adds frames, up to 30 a second.
"""

import math
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from kinemime.pipeline.tracking.networks import landmarks as marks
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import PIXELS, VISIBILITY, Landmarks
from kinemime.pipeline.video_source import Frame

_KEYFRAME_INTERVAL = 0.055  # seconds; the first frame after this is the next keyframe
_MAX_KEYFRAME_INTERVAL = 0.085  # seconds: two frames at 24 fps. A longer gap could hide half of a quick wave.
# As a fraction of the region's side. Interpolation is then off by about an eighth of this, or 2 cm.
_MAX_DEVIATION = 1 / 16
_CHECKED_LANDMARKS = [marks.NOSE, *marks.SHOULDER, *marks.ELBOW, *marks.WRIST, *marks.HIP, *marks.KNEE, *marks.ANKLE]
_MAX_REFINED_INTERVAL = 0.036  # seconds: a frame at 30 fps, which follows even a quick movement
_MAX_STEP = 1 / 10  # of the region's side in that time: less than the width of the shoulders
_MAX_SKIPPED = 6  # frames in a row
_QUEUE_LENGTH = 3  # keyframes that may wait to be tracked, and to have the frames before them refined

_Findings = list[Landmarks | None]


def find_skipping_frames(
    backend: LandmarkBackend, frames: Iterator[Frame], threads: int, every_frame: bool
) -> Generator[tuple[Frame, Landmarks | None], None, None]:
    """Each frame in order, with its landmarks or None. The result does not depend on `threads`."""
    with ThreadPoolExecutor(1) as decoder, ThreadPoolExecutor(max(threads // 2, 1)) as refiners:
        groups = _keyframe_groups(frames)
        waiting: deque[tuple[list[Frame], _Findings | Future[_Findings]]] = deque()
        older = None  # the last two keyframes' landmarks
        before = None
        for *between, frame in _skippable(_read_ahead(groups, decoder) if threads > 1 else groups, backend):
            after = backend.find(frame)
            filled: _Findings | Future[_Findings] = [None] * len(between)
            if between and before and after and after.confirmed and after.performer == before.performer:
                if not every_frame and older and older.confirmed and _is_predictable(older, before, after):
                    filled = [_interpolated(before, after, skipped.time) for skipped in between]
                else:
                    refine = partial(_refined, backend, 0.0 if every_frame else _MAX_REFINED_INTERVAL)
                    given = before, between, after
                    filled = refiners.submit(refine, *given) if threads > 1 else refine(*given)
            waiting += (between, filled), ([frame], [after])
            older = before
            before = after
            while len(waiting) > (2 * _QUEUE_LENGTH if threads > 1 else 0):
                yield from _resolved(*waiting.popleft())
        while waiting:
            yield from _resolved(*waiting.popleft())


def _keyframe_groups(frames: Iterator[Frame]) -> Iterator[list[Frame]]:
    """Runs of consecutive frames, each of which ends in a keyframe."""
    group: list[Frame] = []
    keyframe_time = -math.inf
    for frame in frames:
        group.append(frame)
        if frame.time > keyframe_time + _KEYFRAME_INTERVAL or len(group) > _MAX_SKIPPED:
            _ = frame.image_bgr  # a deferred image is made here, in the decoding thread
            yield group
            group = []
            keyframe_time = frame.time
    if group:
        yield group


def _skippable(groups: Iterator[list[Frame]], backend: LandmarkBackend) -> Iterator[list[Frame]]:
    """The groups, but with each frame as a keyframe for as long as the backend needs them all."""
    for group in groups:
        while len(group) > 1 and not backend.may_skip:
            yield [group.pop(0)]
        yield group


def _read_ahead(groups: Iterator[list[Frame]], decoder: ThreadPoolExecutor) -> Iterator[list[Frame]]:
    pending = deque(decoder.submit(next, groups, None) for _ in range(_QUEUE_LENGTH))
    while (group := pending.popleft().result()) is not None:
        pending.append(decoder.submit(next, groups, None))
        yield group


def _resolved(frames: list[Frame], found: _Findings | Future[_Findings]) -> Iterator[tuple[Frame, Landmarks | None]]:
    return zip(frames, found.result() if isinstance(found, Future) else found, strict=True)


def _refined(
    backend: LandmarkBackend, interval: float, before: Landmarks, between: list[Frame], after: Landmarks
) -> _Findings:
    """Runs the network on the middle frame, and so on in each half, until no gap is over `interval` seconds.

    Nor is a leap interpolated: halfway through a swap of left and right, the body would have no width.
    """
    if not between or (after.time - before.time <= interval and _is_near(before, after, _MAX_STEP)):
        return [_interpolated(before, after, frame.time) for frame in between]
    index = int(np.argmin([abs(2 * frame.time - before.time - after.time) for frame in between]))
    middle = backend.refine(between[index], _interpolated(before, after, between[index].time))
    return [
        *_refined(backend, interval, before, between[:index], middle),
        middle,
        *_refined(backend, interval, middle, between[index + 1 :], after),
    ]


def _interpolated(before: Landmarks, after: Landmarks, time: float) -> Landmarks:
    assert before.region and after.region
    fraction = (time - before.time) / (after.time - before.time)
    landmarks = before.landmarks + fraction * (after.landmarks - before.landmarks)
    return replace(before, time=time, landmarks=landmarks, region=before.region.towards(after.region, fraction))


def _is_predictable(older: Landmarks, before: Landmarks, after: Landmarks) -> bool:
    """Whether every visible landmark kept its velocity, and moved at no more than about 2 m/s."""
    if after.time - older.time > 2 * _MAX_KEYFRAME_INTERVAL:
        return False
    # In the middle of a quick swing the three positions line up too, although the speed is changing.
    return all(_is_near(other, after, _MAX_DEVIATION) for other in (_interpolated(older, before, after.time), before))


def _is_near(other: Landmarks, observed: Landmarks, fraction: float) -> bool:
    """Whether each visible landmark is within this fraction of the region's side from its place in the other."""
    assert observed.region
    points = observed.landmarks[_CHECKED_LANDMARKS]
    distances = np.hypot(*(points - other.landmarks[_CHECKED_LANDMARKS])[:, PIXELS : PIXELS + 2].T)
    return not (distances[points[:, VISIBILITY] > 0.3] > fraction * observed.region.size).any()
