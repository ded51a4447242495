"""Tracks a video file in leaps of about a fifteenth of a second, and then fills in the frames that it leapt over.

Following is sequential, since each frame tells where to look in the next. A frame between two that are done needs
neither to wait nor, where the performer moved as foreseen, to be looked at.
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

_LEAP = 0.055  # seconds: the first frame after this is the next to be followed
_LONGEST_LEAP = 0.085  # two frames of film; a longer one could hide half of a quick wave
# Of the region's side. A straight line between the two frames is then off by about an eighth of this, or 2 cm.
_SURPRISE = 1 / 16
_TELLING = [marks.NOSE, *marks.SHOULDER, *marks.ELBOW, *marks.WRIST, *marks.HIP, *marks.KNEE, *marks.ANKLE]
_AHEAD = 6  # frames that may wait for a thread, on either side of the following


def find_skipping_frames(
    backend: LandmarkBackend, frames: Iterator[Frame], threads: int, every_frame: bool
) -> Generator[tuple[Frame, Landmarks | None], None, None]:
    """Each frame in order, with whoever is in it. The result does not depend on `threads`."""
    with ThreadPoolExecutor(1) as decoder, ThreadPoolExecutor(max(threads // 2, 1)) as fillers:
        waiting: deque[tuple[Frame, Landmarks | Future | None]] = deque()
        older = before = None
        for *between, frame in _leaps(_read_ahead(frames, decoder) if threads > 1 else frames, backend):
            after = backend.find(frame)
            for skipped in between:
                filled: Landmarks | Future | None = None
                if before and after and after.confirmed and after.performer == before.performer:
                    filled = _interpolated(before, after, skipped.time)
                    if every_frame or not (older and older.confirmed and _is_foreseen(older, before, after)):
                        look = backend.refine
                        filled = fillers.submit(look, skipped, filled) if threads > 1 else look(skipped, filled)
                waiting.append((skipped, filled))
            waiting.append((frame, after))
            older = before
            before = after
            while len(waiting) > _AHEAD:
                yield _finished(*waiting.popleft())
        while waiting:
            yield _finished(*waiting.popleft())


def _leaps(frames: Iterator[Frame], backend: LandmarkBackend) -> Iterator[list[Frame]]:
    """Runs of frames, of which only the last need be followed."""
    leap: list[Frame] = []
    followed = 0.0
    for frame in frames:
        leap.append(frame)
        if not backend.may_skip or frame.time > followed + _LEAP or len(leap) > _AHEAD:
            yield leap
            leap = []
            followed = frame.time
    if leap:
        yield leap


def _read_ahead(frames: Iterator[Frame], decoder: ThreadPoolExecutor) -> Iterator[Frame]:
    coming = deque(decoder.submit(next, frames, None) for _ in range(_AHEAD))
    while (frame := coming.popleft().result()) is not None:
        coming.append(decoder.submit(next, frames, None))
        yield frame


def _finished(frame: Frame, found: Landmarks | Future | None) -> tuple[Frame, Landmarks | None]:
    return frame, found.result() if isinstance(found, Future) else found


def _interpolated(before: Landmarks, after: Landmarks, time: float) -> Landmarks:
    assert before.region and after.region
    share = (time - before.time) / (after.time - before.time)
    landmarks = before.landmarks + share * (after.landmarks - before.landmarks)
    return replace(before, time=time, landmarks=landmarks, region=before.region.towards(after.region, share))


def _is_foreseen(older: Landmarks, before: Landmarks, after: Landmarks) -> bool:
    """Whether every point in sight went on at the speed that it had, and that no more than about 2 m/s."""
    assert after.region
    if after.time - older.time > 2 * _LONGEST_LEAP:
        return False
    seen = after.landmarks[_TELLING]
    foreseen = _interpolated(older, before, after.time).landmarks[_TELLING]
    miss, way = (
        np.hypot(*(seen - other)[:, PIXELS : PIXELS + 2].T) for other in (foreseen, before.landmarks[_TELLING])
    )
    # In the middle of a quick swing the three places line up too, although the speed is changing.
    return not (np.maximum(miss, way)[seen[:, VISIBILITY] > 0.3] > _SURPRISE * after.region.size).any()
