"""Frames from a video file, a stream or a camera.

`read_frames` gives every frame of a file, for offline work. `LiveFrames` gives only the newest, for live work, and
`multi_camera.py` does so for several sources. `decoding.py` reads files and streams, and `webcam.py` reads cameras.
"""

import math
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from kinemime.common import clock

VIDEO_ENDINGS = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg"),
    *(".ts", ".mts", ".m2ts", ".wmv", ".flv", ".ogv", ".3gp", ".gif"),
)


@dataclass(frozen=True, eq=False)
class Frame:
    time: float  # seconds on the source's clock: from 0, strictly increasing
    image_bgr: NDArray[np.uint8]  # (height, width, 3), upright
    arrived: float  # `clock.now()` when the frame reached us

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.image_bgr.shape[1], self.image_bgr.shape[0]


class DeferredFrame(Frame):
    """A frame whose image is made when it is first read, which spares the work for those that are skipped."""

    def __init__(self, time: float, image: Callable[[], NDArray[np.uint8]]) -> None:
        vars(self).update(time=time, arrived=clock.now(), _image=cache(image))

    @property
    def image_bgr(self) -> NDArray[np.uint8]:
        return vars(self)["_image"]()


def read_frames(
    path: str | Path, *, threads: int = 1, start: float = 0.0, end: float = math.inf
) -> Generator[Frame, None, None]:
    """A video file's frames, between two times in seconds. Damage raises an `InputError` after the good frames."""
    from kinemime.pipeline.video_source.decoding import decode_file

    with closing(decode_file(Path(path), threads, start, end)) as images:
        for seconds, image in images:
            yield Frame(seconds, image, clock.now())


def read_deferred_frames(
    path: Path, *, threads: int = 1, start: float = 0.0, end: float = math.inf
) -> Generator[Frame, None, None]:
    """As `read_frames`, for a caller that looks at only some of the images."""
    from kinemime.pipeline.video_source.decoding import decode_file_deferred

    with closing(decode_file_deferred(path, threads, start, end)) as images:
        for seconds, image in images:
            yield DeferredFrame(seconds, image)


def first_frame(path: str | Path) -> Frame:
    with closing(read_frames(path)) as frames:
        return next(frames)


class LiveFrames:
    """Hands out the newest frame of a camera (its number), a stream (its URL) or a file, and drops the ones between.

    A file plays at its own speed, from the first `next`. Entering the context raises if the source cannot be opened.
    """

    def __init__(self, source: int | str | Path) -> None:
        self.dropped = 0
        self._images, self._paced = _open(source)
        self._changed = threading.Condition()
        self._newest: Frame | None = None
        self._failure: Exception | None = None
        self._ended = False
        self._has_consumer = False
        self._requested = threading.Event()
        self._stopped = threading.Event()
        self._reader = threading.Thread(target=self._read, name="frames", daemon=True)

    def __enter__(self) -> Self:
        self._first = next(self._images)
        self._reader.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._requested.set()
        self._reader.join(timeout=2)  # a stalled stream's read ends by itself, later

    def __iter__(self) -> Iterator[Frame]:
        return self

    def __next__(self) -> Frame:
        # A wait with no timeout cannot be interrupted by Ctrl-C on Windows.
        while (frame := self.poll(0.2)) is None:
            pass
        return frame

    def start(self) -> None:
        """Starts a file playing, or asks for its next frame to be decoded."""
        self._has_consumer = True
        self._requested.set()

    def poll(self, seconds: float) -> Frame | None:
        """As `next`, but None if no frame comes in that time."""
        self.start()
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._ended, seconds)
            frame = self._newest
            self._newest = None
            if frame is None and self._ended:
                raise self._failure or StopIteration
        return frame

    def _read(self) -> None:
        try:
            with closing(self._images):
                if self._paced:
                    self._requested.wait()
                started = clock.now()
                last = self._first[0]
                decode_seconds = 0.0
                self._publish(*self._first)
                decode_started = clock.now()
                for seconds, image in self._images:
                    decode_seconds = max(clock.now() - decode_started, 0.98 * decode_seconds)
                    if self._stopped.wait(started + seconds - clock.now() if self._paced else 0):
                        break
                    self._publish(seconds, image)
                    if self._paced:
                        # Decoding the next frame would slow the tracking of this one, so it waits while it can.
                        self._requested.wait(started + 2 * seconds - last - 1.5 * decode_seconds - clock.now())
                    last = seconds
                    decode_started = clock.now()
        except Exception as error:
            self._failure = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _publish(self, seconds: float, image: NDArray[np.uint8]) -> None:
        with self._changed:
            self.dropped += self._newest is not None and self._has_consumer
            self._requested.clear()
            self._newest = Frame(seconds, image, clock.now())
            self._changed.notify()


def _open(source: int | str | Path) -> tuple[Generator[tuple[float, NDArray[np.uint8]], None, None], bool]:
    """The source's timed images, and whether they come faster than their times and so must be paced."""
    if isinstance(source, int) or (isinstance(source, str) and source.isdecimal()):
        from kinemime.pipeline.video_source.webcam import capture

        return capture(int(source)), False

    from kinemime.pipeline.video_source.decoding import decode_file, decode_stream, is_recording

    if isinstance(source, str) and "://" in source:
        return decode_stream(source), is_recording(source)
    return decode_file(Path(source), threads=1), True
