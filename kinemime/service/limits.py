"""The service's limits. docs/service.md states each, and `/api/service` gives them."""

import time
from typing import NamedTuple

from pydantic import BaseModel


class Limits(BaseModel):
    upload_bytes: int = 2_000_000_000
    upload_files: int = 1000
    score_bytes: int = 100_000_000
    request_bytes: int = 1_000_000  # of any other body
    free_disk_bytes: int = 200_000_000  # that a request must leave
    requests_per_second: int = 200
    waiting_jobs: int = 1000
    undo_steps: int = 20
    undo_seconds: float = 60.0  # in which an undoable deletion can be taken back
    sockets: int = 256
    messages_per_second: int = 1000  # on one socket
    frame_bytes: int = 4_000_000
    frame_pixels: int = 1920 * 1920
    pose_bytes: int = 32_000  # and any other text message
    video_streams_per_core: int = 2
    pose_streams_per_core: int = 25
    recorded_frames: int = 54_000  # half an hour
    silence_seconds: float = 2.0  # of the client that controls a real robot, before it is stopped


LIMITS = Limits()
_BURST_SECONDS = 5


class Capacity(NamedTuple):
    """The streams that one core keeps up with."""

    video: int = LIMITS.video_streams_per_core
    poses: int = LIMITS.pose_streams_per_core


class TokenBucket:
    """A rate limit: so many a second, with bursts of a few seconds' worth."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._left = per_second * _BURST_SECONDS
        self._time = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left = min(self._left + (now - self._time) * self._rate, self._rate * _BURST_SECONDS)
        self._time = now
        if self._left < 1:
            return False
        self._left -= 1
        return True
