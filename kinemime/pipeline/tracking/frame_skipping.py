"""Frame skipping for video files: keyframes are tracked about 15 times a second, and the rest are filled in.

Tracking is sequential, since each keyframe gives the next one's region of interest. A frame between two keyframes is
interpolated. The network runs on it, in another thread, only if the movement was not at a steady, low speed.
"""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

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
_QUEUE_LENGTH = 6  # frames that may wait to be tracked, and to be refined


def find_skipping_frames(
    backend: LandmarkBackend, frames: Iterator[Frame], threads: int, every_frame: bool
) -> Generator[tuple[Frame, Landmarks | None], None, None]:
    """Each frame in order, with its landmarks or None. The result does not depend on `threads`."""
    with ThreadPoolExecutor(1) as decoder, ThreadPoolExecutor(max(threads // 2, 1)) as refiners:
        waiting: deque[tuple[Frame, Landmarks | Future | None]] = deque()
        older = None  # the last two keyframes' landmarks
        before = None
        for *between, frame in _keyframe_groups(_read_ahead(frames, decoder) if threads > 1 else frames, backend):
            after = backend.find(frame)
            for skipped in between:
                filled: Landmarks | Future | None = None
                if before and after and after.confirmed and after.performer == before.performer:
                    filled = _interpolated(before, after, skipped.time)
                    if every_frame or not (older and older.confirmed and _is_predictable(older, before, after)):
                        refine = backend.refine
                        filled = refiners.submit(refine, skipped, filled) if threads > 1 else refine(skipped, filled)
                waiting.append((skipped, filled))
            waiting.append((frame, after))
            older = before
            before = after
            while len(waiting) > _QUEUE_LENGTH:
                yield _resolved(*waiting.popleft())
        while waiting:
            yield _resolved(*waiting.popleft())


def _keyframe_groups(frames: Iterator[Frame], backend: LandmarkBackend) -> Iterator[list[Frame]]:
    """Runs of consecutive frames, each of which ends in a keyframe."""
    group: list[Frame] = []
    keyframe_time = 0.0
    for frame in frames:
        group.append(frame)
        if not backend.may_skip or frame.time > keyframe_time + _KEYFRAME_INTERVAL or len(group) > _QUEUE_LENGTH:
            yield group
            group = []
            keyframe_time = frame.time
    if group:
        yield group


def _read_ahead(frames: Iterator[Frame], decoder: ThreadPoolExecutor) -> Iterator[Frame]:
    pending = deque(decoder.submit(next, frames, None) for _ in range(_QUEUE_LENGTH))
    while (frame := pending.popleft().result()) is not None:
        pending.append(decoder.submit(next, frames, None))
        yield frame


def _resolved(frame: Frame, detection: Landmarks | Future | None) -> tuple[Frame, Landmarks | None]:
    return frame, detection.result() if isinstance(detection, Future) else detection


def _interpolated(before: Landmarks, after: Landmarks, time: float) -> Landmarks:
    assert before.region and after.region
    fraction = (time - before.time) / (after.time - before.time)
    landmarks = before.landmarks + fraction * (after.landmarks - before.landmarks)
    return replace(before, time=time, landmarks=landmarks, region=before.region.towards(after.region, fraction))


def _is_predictable(older: Landmarks, before: Landmarks, after: Landmarks) -> bool:
    """Whether every visible landmark kept its velocity, and moved at no more than about 2 m/s."""
    assert after.region
    if after.time - older.time > 2 * _MAX_KEYFRAME_INTERVAL:
        return False
    observed = after.landmarks[_CHECKED_LANDMARKS]
    extrapolated = _interpolated(older, before, after.time).landmarks[_CHECKED_LANDMARKS]
    error, distance = (
        np.hypot(*(observed - other)[:, PIXELS : PIXELS + 2].T)
        for other in (extrapolated, before.landmarks[_CHECKED_LANDMARKS])
    )
    # In the middle of a quick swing the three positions line up too, although the speed is changing.
    return not (np.maximum(error, distance)[observed[:, VISIBILITY] > 0.3] > _MAX_DEVIATION * after.region.size).any()
