"""The newest frames of several live sources, on one clock. It carries on for as long as any source does."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Self

from kinemime.common.errors import InputError
from kinemime.pipeline.source_names import is_file
from kinemime.pipeline.video_source import Frame, LiveFrames

_LEADER_WAIT = 0.1  # seconds
_FOLLOWER_WAIT = 0.004  # seconds
_STALLED = 0.25  # seconds without a frame, after which another source sets the pace
_MAX_DRIFT = 0.0002  # seconds a frame by which a source's clock may fall behind ours


class MultiCameraFrames:
    """Each step has a frame, or None, for each source. Files start together; cameras are aligned by arrival time."""

    def __init__(self, sources: Sequence[int | str | Path]) -> None:
        self.notes: list[str] = []
        self._feeds = [LiveFrames(source) for source in sources]
        self._are_files = all(map(is_file, sources))
        self._running = list(range(len(sources)))
        self._clock_offsets = [math.inf] * len(sources)  # seconds by which our clock is ahead of each source's
        self._last = [-math.inf] * len(sources)
        self._started = math.nan

    @property
    def dropped(self) -> int:
        return self._feeds[0].dropped

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            for feed in self._feeds:
                stack.enter_context(feed)
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def __iter__(self) -> Iterator[list[Frame | None]]:
        self._started = time.monotonic()
        delivered = [self._started] * len(self._feeds)
        for feed in self._feeds:
            feed.start()
        while self._running:
            frames: list[Frame | None] = [None] * len(self._feeds)
            leader = min(self._running, key=lambda index: delivered[index] < max(delivered) - _STALLED)
            for index in sorted(self._running, key=lambda index: index != leader):
                if frame := self._poll(index, _LEADER_WAIT if index == leader else _FOLLOWER_WAIT):
                    frames[index] = self._on_shared_clock(index, frame)
                    delivered[index] = frame.arrived
            if any(frames):
                yield frames

    def _poll(self, index: int, seconds: float) -> Frame | None:
        try:
            return self._feeds[index].poll(seconds)
        except StopIteration:
            self._running.remove(index)
        except InputError as error:
            self._running.remove(index)
            if not self._running:
                raise
            self.notes.append(f"{error} The other cameras carried on.")
        return None

    def _on_shared_clock(self, index: int, frame: Frame) -> Frame:
        if self._are_files:
            return frame
        self._clock_offsets[index] = min(self._clock_offsets[index] + _MAX_DRIFT, frame.arrived - frame.time)
        self._last[index] = max(frame.time + self._clock_offsets[index] - self._started, self._last[index] + 1e-3, 0.0)
        return replace(frame, time=self._last[index])
