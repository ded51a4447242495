"""Checks now and then, in a thread of its own, that live cameras are still where they are taken to be."""

import math
from collections import defaultdict, deque
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

from kinemime.calibration.camera.rig import RigCamera
from kinemime.common.geometry import Array
from kinemime.pipeline.tracking.cleaning.camera_view import View
from kinemime.pipeline.tracking.multi_view.moved_cameras import Placement, placed_anew

# All in seconds.
_HISTORY = 6.0
_FIRST_INTERVAL = 2.5  # between checks; it doubles while the views fit, and grows slowly while they do not
_LONGEST_INTERVAL = 40.0


class RigMonitor:
    def __init__(self, bones: Array | None, max_delay: float) -> None:
        self._bones = bones
        self._max_delay = max_delay
        self._thread = ThreadPoolExecutor(1)
        self._rows: dict[int, deque[View]] = defaultdict(deque)
        self._check: Future[Placement | None] | None = None
        self._checked_views: list[int] = []
        self._last_check = math.inf
        self._interval = _FIRST_INTERVAL
        self._did_fit = True

    def add(self, index: int, row: View) -> None:
        """Takes one frame of the view with this index."""
        rows = self._rows[index]
        rows.append(row)
        while rows[0].time[0] < row.time[0] - _HISTORY:
            rows.popleft()
        self._last_check = min(self._last_check, row.time[0])

    def poll(
        self, now: float, cameras: Mapping[int, RigCamera], misfit_since: float | None
    ) -> tuple[list[int], Placement] | None:
        """The views' indices and their new poses, once a check has found better ones than `cameras`. Never waits.

        `misfit_since` is when the views last fitted each other, or None if they do now.
        """
        if self._check:
            if not self._check.done():
                return None
            placement = self._check.result()
            self._check = None
            return (self._checked_views, placement) if placement else None
        fits = misfit_since is None
        if self._did_fit and not fits:
            self._interval = _FIRST_INTERVAL
        self._did_fit = fits
        since = max(now - _HISTORY, -math.inf if misfit_since is None else misfit_since)
        if now < max(self._last_check + self._interval, since + _FIRST_INTERVAL) or len(cameras) < 2:
            return None
        rows = [[row for row in self._rows[index] if row.time[0] > since] for index in cameras]
        if all(rows):
            self._last_check = now
            self._interval = min((2 if fits else 1.1) * self._interval, _LONGEST_INTERVAL)
            self._checked_views = list(cameras)
            self._check = self._thread.submit(self._place, list(cameras.values()), rows, fits)
        return None

    def _place(self, cameras: list[RigCamera], rows: list[list[View]], fits: bool) -> Placement | None:
        views = [View.joined(each).keypoints() for each in rows]
        return placed_anew(cameras, views, self._max_delay, self._bones, fits=fits)
