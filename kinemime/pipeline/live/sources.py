"""Poses as they happen: tracked from a camera, a stream or a video, or played from a mocap file at its own speed."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from kinemime.motion.body import Motion, Pose
from kinemime.motion.geometry import Array
from kinemime.pipeline.video_source import VIDEO_ENDINGS, Frame, LiveFrames, read_frames

# A file's first frame is shown for this long before it plays, so that the robot's easing in costs none of the take.
_LEAD_IN = np.arange(-24, 0) / 30

Foresee = Callable[[float], Motion | None]  # as `Imitator.foresee_stance`


class Seen(NamedTuple):
    pose: Pose
    arrived: float  # `time.monotonic()` when its frame reached us
    is_lead_in: bool = False
    image_bgr: NDArray[np.uint8] | None = None
    image_points: Array | None = None
    performer: int | None = None  # as a tracker numbers people
    is_exact: bool = False  # from a mocap file, in which a pose that repeats is a hold and not a frozen sensor
    is_last_lead_in: bool = False  # the file starts to play when the next frame is asked for


class LiveSource(Protocol):
    """Entering it raises if it cannot be opened. Iterating starts its clock, and skips what it is late for."""

    @property
    def dropped(self) -> int: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...
    def __iter__(self) -> Iterator[Seen]: ...
    def expect(self, foresee: Foresee) -> None:
        """Learns how the body is expected to move before the next frame."""


def live_source(source: int | str | Path, tracker: str, hands: bool) -> LiveSource:
    is_file = not (str(source).isdecimal() or "://" in str(source))
    if is_file and Path(str(source)).suffix.lower() not in VIDEO_ENDINGS:
        return _Mocap(Path(str(source)))
    return _Tracked(source, tracker, hands, is_file)


def _on_time(times: Array) -> Iterator[tuple[int, float]]:
    """The newest index that is due, and when it was, sleeping until one is."""
    due, index = times - times[0] + time.monotonic(), 0
    while index < len(due):
        time.sleep(max(due[index] - time.monotonic(), 0))
        index = max(index, int(due.searchsorted(time.monotonic())) - 1)
        yield index, float(due[index])
        index += 1


class _Mocap:
    def __init__(self, path: Path) -> None:
        self._path, self.dropped = path, 0

    def __enter__(self) -> Self:
        from kinemime.pipeline.formats.readers import load

        self._motion = load(self._path)
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def expect(self, foresee: Foresee) -> None:
        pass

    def __iter__(self) -> Iterator[Seen]:
        motion, expected = self._motion, 0
        for index, arrived in _on_time(_LEAD_IN):
            pose = replace(motion.pose(0), time=float(motion.time[0] + _LEAD_IN[index]))
            yield Seen(pose, arrived, is_lead_in=True, is_exact=True, is_last_lead_in=index == len(_LEAD_IN) - 1)
        for frame, arrived in _on_time(motion.time):
            self.dropped, expected = self.dropped + frame - expected, frame + 1
            yield Seen(motion.pose(frame), arrived, is_exact=True)


class _Tracked:
    def __init__(self, source: int | str | Path, tracker: str, hands: bool, is_file: bool) -> None:
        self._source, self._tracker_name, self._hands, self._is_file = source, tracker, hands, is_file
        self._frames = LiveFrames(source)
        self._step = self._last_time = 0.0

    @property
    def dropped(self) -> int:
        return self._frames.dropped

    def __enter__(self) -> Self:
        from kinemime.pipeline.tracking.tracker import Tracker

        self._frames.__enter__()
        try:
            self._tracker = Tracker(self._tracker_name, hands=self._hands)
            self._tracker.warm_up()
        except BaseException:
            self._frames.__exit__()
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self._frames.__exit__()

    def __iter__(self) -> Iterator[Seen]:
        if self._is_file:
            with closing(read_frames(str(self._source))) as frames:
                image = next(frames).image_bgr
            for index, arrived in _on_time(_LEAD_IN):
                seen = self._track(Frame(float(_LEAD_IN[index]), image, arrived), is_lead_in=True)
                yield seen._replace(is_last_lead_in=index == len(_LEAD_IN) - 1)
        for frame in self._frames:
            yield self._track(frame)

    def expect(self, foresee: Foresee) -> None:
        if foreseen := foresee(min(max(self._step, 0.01), 0.2)):
            self._tracker.expect(foreseen)

    def _track(self, frame: Frame, is_lead_in: bool = False) -> Seen:
        self._step, self._last_time = frame.time - self._last_time, frame.time
        sighting = self._tracker.track(frame)
        return Seen(
            sighting.pose, frame.arrived, is_lead_in, frame.image_bgr, sighting.image_points, sighting.performer
        )
