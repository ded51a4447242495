"""Poses as they happen: tracked from a camera, a stream or a video, or played from a mocap file at its own speed."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from kinemime.common import clock
from kinemime.common.errors import InputError
from kinemime.common.geometry import Array
from kinemime.motion.body import Motion, Pose
from kinemime.pipeline.source_names import STANDARD_STREAM, is_file, source_name
from kinemime.pipeline.video_source import VIDEO_ENDINGS, Frame, LiveFrames, first_frame
from kinemime.pipeline.video_source.multi_camera import MultiCameraFrames

if TYPE_CHECKING:
    from kinemime.calibration.camera.rig import Rig
    from kinemime.calibration.performer.performer import Performer
    from kinemime.pipeline.tracking.live_people import PeopleInView

# A file's first frame is shown for this long before it plays, so that the robot's easing in costs none of the take.
_LEAD_IN_TIMES = np.arange(-24, 0) / 30
_STALE_PICTURE_SECONDS = 0.2  # after this, the picture of a camera that has stopped is no longer shown
_POSE_PROTOCOLS = ("vmc://", "natnet://")

VideoSource = int | str | Path  # a camera's number, a file or a URL
Source = VideoSource | Motion | Iterable[Pose]
Sources = Source | Sequence[Source]
PredictStance = Callable[[float], Motion | None]  # the body now, and so many seconds ahead


class TrackingSettings(NamedTuple):
    tracker: str = "onnx"
    hands: bool = False
    cameras: "Rig | None" = None
    performer: "Performer | None" = None
    person: int | None = None


class Observation(NamedTuple):
    pose: Pose
    arrived: float  # `clock.now()` when its frame reached us
    image_bgr: NDArray[np.uint8] | None = None
    image_points: Array | None = None  # (joints, 2), as fractions of the picture's width and height
    performer: int | None = None  # the tracker's number for this person
    people: "PeopleInView | None" = None
    is_exact: bool = False  # from mocap, in which a pose that repeats is a hold and not a frozen sensor
    is_lead_in: bool = False  # a file's first frame, shown before the file plays
    is_last_lead_in: bool = False  # the file starts to play when the next frame is asked for
    is_repeat: bool = False  # the last observation again, while the file waits for the robot
    is_held: bool = False  # a file's last frame at a later time, while the robot finishes its answer


class LiveSource(Protocol):
    """Entering it raises if it cannot be opened. Iterating starts its clock, and skips what it is late for."""

    @property
    def dropped(self) -> int: ...
    @property
    def notes(self) -> list[str]: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *error: object) -> None: ...
    def __iter__(self) -> Iterator[Observation]: ...
    def expect(self, predict: PredictStance) -> None:
        """Take a prediction of how the body moves before the next frame."""


def source_list(sources: Sources) -> list[Source]:
    if isinstance(sources, str) or not isinstance(sources, Sequence) or (sources and isinstance(sources[0], Pose)):
        return [cast(Source, sources)]
    return list(cast(Sequence[Source], sources))


def is_pose_stream(source: Source) -> bool:
    """Whether another program makes its poses as they come."""
    if isinstance(source, str):
        return source == STANDARD_STREAM or source.lower().startswith(_POSE_PROTOCOLS)
    return isinstance(source, Iterable) and not isinstance(source, Motion)


def is_mocap(source: Source) -> bool:
    """Whether it holds poses, and not pictures to track."""
    if isinstance(source, Motion) or is_pose_stream(source):
        return True
    return is_file(source) and Path(str(source)).suffix.lower() not in VIDEO_ENDINGS


def live_source(sources: Sequence[Source], tracking: TrackingSettings) -> LiveSource:
    """Several sources are views of one performer, and are triangulated through the calibration in `tracking`."""
    views = [source for source in sources if isinstance(source, VideoSource) and not is_mocap(source)]
    if len(views) == len(sources):
        return _Triangulated(views, tracking) if len(views) > 1 else _Tracked(views[0], tracking)
    mocap = next(filter(is_mocap, sources))
    if len(sources) > 1 or tracking.cameras:
        name = "The Motion" if isinstance(mocap, Motion) else mocap
        raise InputError(f"{name}: This is no video, so it has no camera. Give it alone, without `cameras=`.")
    return _Mocap(mocap if isinstance(mocap, Motion) else Path(str(mocap)))


class FrameTracker:
    """Turns one camera's frames into observations."""

    def __init__(self, tracking: TrackingSettings, name: str = "this video") -> None:
        from kinemime.pipeline.tracking.tracker import Tracker

        self._tracker = Tracker(
            tracking.tracker,
            hands=tracking.hands,
            person=tracking.person,
            cameras=tracking.cameras,
            performer=tracking.performer,
            source=name,
        )
        self._last_time = 0.0
        self._last_step = 0.0

    @property
    def notes(self) -> list[str]:
        return self._tracker.notes

    def warm_up(self) -> None:
        self._tracker.warm_up()

    def expect(self, predict: PredictStance, next_time: float | None = None) -> None:
        """Move the region of interest to where the body should be at `next_time`; by default, one frame on."""
        step = self._last_step if next_time is None else next_time - self._last_time
        if predicted := predict(min(max(step, 0.01), 0.2)):
            self._tracker.expect(predicted)

    def track(self, frame: Frame) -> Observation:
        self._last_step = frame.time - self._last_time
        self._last_time = frame.time
        tracked = self._tracker.track(frame)
        return Observation(
            tracked.pose, frame.arrived, frame.image_bgr, tracked.image_points, tracked.performer, tracked.people
        )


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
    def __init__(self, source: Motion | Path) -> None:
        self._source = source
        self.dropped = 0
        self.notes: list[str] = []

    def __enter__(self) -> Self:
        from kinemime.pipeline.formats.readers.reader_table import as_motion

        self._motion = as_motion(self._source)
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def expect(self, predict: PredictStance) -> None:
        pass

    def __iter__(self) -> Iterator[Observation]:
        motion = self._motion
        expected = 0
        for index, arrived in _on_time(_LEAD_IN_TIMES):
            pose = replace(motion.pose(0), time=float(motion.time[0] + _LEAD_IN_TIMES[index]))
            yield Observation(
                pose, arrived, is_lead_in=True, is_exact=True, is_last_lead_in=index == len(_LEAD_IN_TIMES) - 1
            )
        for frame, arrived in _on_time(motion.time):
            self.dropped += frame - expected
            expected = frame + 1
            yield Observation(motion.pose(frame), arrived, is_exact=True)


class _Tracked:
    def __init__(self, source: VideoSource, tracking: TrackingSettings) -> None:
        self._source = source
        self._frames = LiveFrames(source)
        self._tracking = tracking
        self.notes: list[str] = []

    @property
    def dropped(self) -> int:
        return self._frames.dropped

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self._frames)
            self._tracker = FrameTracker(self._tracking, source_name(self._source))
            self._tracker.warm_up()
            stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._frames.__exit__()
        self.notes = self._tracker.notes

    def __iter__(self) -> Iterator[Observation]:
        yield from _lead_in([self._source], lambda frames: self._tracker.track(frames[0]))
        yield from map(self._tracker.track, self._frames)

    def expect(self, predict: PredictStance) -> None:
        self._tracker.expect(predict)


class _Triangulated:
    """The picture in its observations is always the first camera's."""

    def __init__(self, sources: list[VideoSource], tracking: TrackingSettings) -> None:
        from kinemime.pipeline.tracking.multi_view.rig_tracker import RigTracker

        self._sources = sources
        self._frames = MultiCameraFrames(sources)
        self._tracker = RigTracker(
            tracking.cameras,
            list(map(source_name, sources)),
            tracking.tracker,
            hands=tracking.hands,
            person=tracking.person,
            performer=tracking.performer,
        )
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

    def expect(self, predict: PredictStance) -> None:
        pass

    def _track(self, frames: Sequence[Frame | None]) -> Observation:
        tracked = self._tracker.track(frames)
        arrived = max(frame.arrived for frame in frames if frame)
        self._shown = shown = frames[0] or self._shown
        image = shown.image_bgr if shown and shown.arrived > arrived - _STALE_PICTURE_SECONDS else None
        return Observation(tracked.pose, arrived, image, tracked.image_points, tracked.performer, tracked.people)


def _lead_in(sources: Sequence[VideoSource], track: Callable[[list[Frame]], Observation]) -> Iterator[Observation]:
    if all(map(is_file, sources)):
        images = [first_frame(str(source)).image_bgr for source in sources]
        for index, arrived in _on_time(_LEAD_IN_TIMES):
            observation = track([Frame(float(_LEAD_IN_TIMES[index]), image, arrived) for image in images])
            yield observation._replace(is_lead_in=True, is_last_lead_in=index == len(_LEAD_IN_TIMES) - 1)
