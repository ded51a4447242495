"""Poses as they happen: tracked from a camera, a stream or a video, or played from a mocap file at its own speed."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion, Pose
from kinemime.pipeline.source_names import is_file, source_name
from kinemime.pipeline.video_source import VIDEO_ENDINGS, Frame, LiveFrames, first_frame
from kinemime.pipeline.video_source.multi_camera import MultiCameraFrames

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer

# A file's first frame is shown for this long before it plays, so that the robot's easing in costs none of the take.
_LEAD_IN = np.arange(-24, 0) / 30
_SHOWN_FOR = 0.2  # seconds, for a picture whose camera has stopped

Source = int | str | Path  # a camera's number, a file or a URL
Foresee = Callable[[float], Motion | None]  # as `Imitator.foresee_stance`


class Observation(NamedTuple):
    pose: Pose
    arrived: float  # `clock.now()` when its frame reached us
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
    @property
    def notes(self) -> list[str]: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...
    def __iter__(self) -> Iterator[Observation]: ...
    def expect(self, foresee: Foresee) -> None:
        """Learns how the body is expected to move before the next frame."""


def live_source(
    source: Source | Sequence[Source],
    tracker: str,
    hands: bool,
    cameras: "Rig | None" = None,
    performer: "Performer | None" = None,
) -> LiveSource:
    """Several sources are views of one performer, and are triangulated through their `cameras`."""
    sources = [source] if isinstance(source, int | str | Path) else list(source)
    if mocap := [Path(str(s)) for s in sources if is_file(s) and Path(str(s)).suffix.lower() not in VIDEO_ENDINGS]:
        if len(sources) > 1 or cameras:
            raise InputError(f"{mocap[0]}: This is no video, so it has no camera. Give it alone, without --cameras.")
        return _Mocap(mocap[0])
    if len(sources) > 1:
        return _Triangulated(sources, tracker, hands, cameras, performer)
    return _Tracked(sources[0], tracker, hands, cameras, performer)


def _on_time(times: Array) -> Iterator[tuple[int, float]]:
    """The newest index that is due, and when it was, sleeping until one is."""
    due = times - times[0] + clock.now()
    index = 0
    while index < len(due):
        time.sleep(max(due[index] - clock.now(), 0))
        index = max(index, int(due.searchsorted(clock.now())) - 1)
        yield index, float(due[index])
        index += 1


class _Mocap:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.dropped = 0
        self.notes: list[str] = []

    def __enter__(self) -> Self:
        from kinemime.pipeline.formats.readers.reader_table import load

        self._motion = load(self._path)
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def expect(self, foresee: Foresee) -> None:
        pass

    def __iter__(self) -> Iterator[Observation]:
        motion = self._motion
        expected = 0
        for index, arrived in _on_time(_LEAD_IN):
            pose = replace(motion.pose(0), time=float(motion.time[0] + _LEAD_IN[index]))
            yield Observation(pose, arrived, is_lead_in=True, is_exact=True, is_last_lead_in=index == len(_LEAD_IN) - 1)
        for frame, arrived in _on_time(motion.time):
            self.dropped = self.dropped + frame - expected
            expected = frame + 1
            yield Observation(motion.pose(frame), arrived, is_exact=True)


class _Tracked:
    def __init__(
        self, source: Source, tracker: str, hands: bool, cameras: "Rig | None", performer: "Performer | None"
    ) -> None:
        from kinemime.pipeline.tracking.tracker import Tracker

        self._source = source
        self._frames = LiveFrames(source)
        self._new_tracker = partial(Tracker, tracker, hands=hands, cameras=cameras, performer=performer)
        self._step = self._last_time = 0.0
        self.notes: list[str] = []

    @property
    def dropped(self) -> int:
        return self._frames.dropped

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._frames)
            self._tracker = self._new_tracker(source=source_name(self._source))
            self._tracker.warm_up()
            stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._frames.__exit__()

    def __iter__(self) -> Iterator[Observation]:
        yield from _lead_in([self._source], lambda frames: self._track(frames[0]))
        yield from map(self._track, self._frames)

    def expect(self, foresee: Foresee) -> None:
        if foreseen := foresee(min(max(self._step, 0.01), 0.2)):
            self._tracker.expect(foreseen)

    def _track(self, frame: Frame) -> Observation:
        self._step = frame.time - self._last_time
        self._last_time = frame.time
        sighting = self._tracker.track(frame)
        return Observation(
            sighting.pose, frame.arrived, False, frame.image_bgr, sighting.image_points, sighting.performer
        )


class _Triangulated:
    """The picture that it hands on is always the first camera's."""

    def __init__(
        self, sources: list[Source], tracker: str, hands: bool, cameras: "Rig | None", performer: "Performer | None"
    ) -> None:
        from kinemime.pipeline.tracking.multi_view.rig_tracker import RigTracker

        self._sources = sources
        self._frames = MultiCameraFrames(sources)
        self._tracker = RigTracker(cameras, list(map(source_name, sources)), tracker, hands=hands, performer=performer)
        self._shown: Frame | None = None

    @property
    def dropped(self) -> int:
        return self._frames.dropped

    @property
    def notes(self) -> list[str]:
        return self._frames.notes + self._tracker.notes

    def __enter__(self) -> Self:
        self._tracker.warm_up()
        self._frames.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._frames.__exit__()

    def __iter__(self) -> Iterator[Observation]:
        yield from _lead_in(self._sources, self._track)
        yield from map(self._track, self._frames)

    def expect(self, foresee: Foresee) -> None:
        pass

    def _track(self, frames: Sequence[Frame | None]) -> Observation:
        sighting = self._tracker.track(frames)
        arrived = max(frame.arrived for frame in frames if frame)
        self._shown = shown = frames[0] or self._shown
        image = shown.image_bgr if shown and shown.arrived > arrived - _SHOWN_FOR else None
        return Observation(sighting.pose, arrived, False, image, sighting.image_points, sighting.performer)


def _lead_in(sources: Sequence[Source], track: Callable[[list[Frame]], Observation]) -> Iterator[Observation]:
    if all(map(is_file, sources)):
        images = [first_frame(str(source)).image_bgr for source in sources]
        for index, arrived in _on_time(_LEAD_IN):
            seen = track([Frame(float(_LEAD_IN[index]), image, arrived) for image in images])
            yield seen._replace(is_lead_in=True, is_last_lead_in=index == len(_LEAD_IN) - 1)
