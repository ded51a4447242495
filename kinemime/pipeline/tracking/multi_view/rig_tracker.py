"""From several cameras' frames to clean poses, using only the past."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from kinemime.calibration.camera.rig import Rig, RigCamera
from kinemime.calibration.camera.synchronization import clock_offset
from kinemime.calibration.camera.view_matching import ViewMatch, cameras_for_size
from kinemime.motion.body import Pose
from kinemime.pipeline.tracking.cleaning.camera_view import View, ViewBuilder
from kinemime.pipeline.tracking.cleaning.cleaner import Body, Cleaner, warm_up_cleaning
from kinemime.pipeline.tracking.cleaning.priors import Priors, bones_of
from kinemime.pipeline.tracking.multi_view.rig_cleaning import SKELETON_JOINTS, RigCleaner
from kinemime.pipeline.tracking.multi_view.rig_offline import match_rig, rig_cameras
from kinemime.pipeline.tracking.networks.landmark_backend import LandmarkBackend
from kinemime.pipeline.tracking.networks.landmarks import COLUMNS, COUNT, Landmarks
from kinemime.pipeline.tracking.networks.roi import Region
from kinemime.pipeline.tracking.tracker import TrackedPose, tracked_pose
from kinemime.pipeline.video_source import Frame

if TYPE_CHECKING:
    from kinemime.calibration.performer.performer import Performer

_MEMORY = 4.0  # seconds of each view that are kept, to match the views by
_MOST_DELAY = 0.4  # seconds by which one camera's pictures may come later than another's
_FEWEST_FRAMES, _FIRST_PAUSE, _PAUSE = 4, 0.2, 2.0  # before the views are matched, and seconds between matchings
_PATIENCE = 1.3  # seconds for which a view may disagree, and for which its person is then passed over
_STALE = 0.12  # seconds for which a view's last frame stands in for the next


class RigTracker:
    """Poses stand on the spot, facing +x when the performer faces the first camera.

    `sources` name the views, as `track_video`'s files do. Until two views are found to fit, one camera does the work.
    """

    def __init__(
        self,
        cameras: Rig | None,
        sources: Sequence[object],
        name: str = "onnx",
        *,
        hands: bool = False,
        performer: "Performer | None" = None,
    ) -> None:
        self._given = rig_cameras(cameras, sources)
        assert cameras
        self._rig = cameras
        self._sources = sources
        self._bones = bones_of(performer)
        self._backends = [LandmarkBackend(name, 1, hands) for _ in sources]
        self._threads = ThreadPoolExecutor(len(sources))
        self.joints = self._backends[0].joints
        self._observers: dict[int, tuple[int, ViewBuilder]] = {}
        self._views: dict[int, View] = {}
        self._regions: dict[int, Region | None] = {}
        self._last_used: dict[int, float] = {}
        self._matches: dict[int, ViewMatch] = {}
        self._placed: dict[int, RigCamera] = {}
        self._cleaner: RigCleaner | None = None
        self._alone: tuple[int, Cleaner] | None = None
        self._witnesses: set[tuple[int, int]] = set()  # the views that have shown this performer, by their numbers
        self._performer = -1
        self._is_level = False
        self._now = self._fused = self._next_matching = -math.inf
        self._pause = _FIRST_PAUSE
        self._frames_alone = self._frames_seen = 0

    @property
    def notes(self) -> list[str]:
        if self._frames_seen and not self._matches:
            return [f"The views never fitted {self._rig.source}, so one camera did the work. Calibrate them again."]
        share = self._frames_alone / max(self._frames_seen, 1)
        return [f"Only one camera had the performer in {share:.0%} of the frames."] if share > 0.1 else []

    def warm_up(self) -> None:
        """Pays the first frame's extra costs now."""
        for backend in self._backends:
            warm_up_cleaning(backend.warm_up())
        view = ViewBuilder(False).observe([Landmarks(0.0, (64, 64), np.full((COUNT, COLUMNS), 32.0))])
        RigCleaner(False, self._rig.cameras[:2], True, None).clean([view, view])

    def track(self, frames: Sequence[Frame | None]) -> TrackedPose:
        """A frame from each camera that has a new one, with their times on one clock."""
        given = {index: frame for index, frame in enumerate(frames) if frame}
        self._now = max(*(frame.time for frame in given.values()), self._now + 1e-3)
        detections = self._threads.map(lambda index: self._backends[index].find(given[index]), given)
        for index, found in zip(given, list(detections), strict=True):
            if found and found.confirmed:
                self._observe(index, found)
        if self._now >= self._next_matching:
            self._match()
        fresh = [index for index in sorted(self._views) if self._views[index].time[-1] > self._now - _STALE]
        matched = [index for index in fresh if index in self._matches]
        body = None
        used = 0
        if fresh:
            self._notice_who(matched or fresh[:1])
            body, used = self._fuse(matched) if matched else (self._one_camera(fresh[0]), 1)
        if body is None:
            return TrackedPose(Pose.nobody(self._now, self.joints), np.full((len(self.joints), 2), np.nan))
        self._frames_seen = self._frames_seen + 1
        self._frames_alone = self._frames_alone + (used < 2)
        return tracked_pose(body, self._now, self.joints, self._performer)

    def _observe(self, index: int, found: Landmarks) -> None:
        if index not in self._observers or self._observers[index][0] != found.performer:
            self._observers[index] = found.performer, ViewBuilder(bidirectional=False)
            self._views.pop(index, None)
        view = self._observers[index][1].observe([found])
        if index in self._views:
            past = self._views[index]
            view = View.joined([past.rows(slice(past.time.searchsorted(found.time - _MEMORY), None)), view])
        self._views[index] = view
        self._regions[index] = found.region

    def _notice_who(self, views: list[int]) -> None:
        """It is the same performer while any camera that has had them still does."""
        witnesses = {(index, self._observers[index][0]) for index in views}
        if not witnesses & self._witnesses:
            self._performer = self._performer + 1
            self._witnesses = set()
            self._cleaner = None
            self._alone = None
        if len(views) == 1:
            self._witnesses |= witnesses
        elif not self._witnesses:
            self._witnesses = {min(witnesses)}

    def _match(self) -> None:
        """Finds which camera is which, and then keeps their delays up to date."""
        ready = {
            index: view
            for index, view in sorted(self._views.items())
            if len(view.time) >= _FEWEST_FRAMES and view.time[-1] > self._now - _STALE
        }
        if len(ready) < max(2, len(self._matches)):
            return
        self._next_matching = self._now + self._pause
        self._pause = min(2 * self._pause, _PAUSE)
        most = min(_MOST_DELAY, 0.2 * min(np.ptp(view.time) for view in ready.values()))
        if set(ready) == set(self._matches):
            self._follow_delays(most)
        else:
            order = list(ready)
            given = self._given and [self._given[index] for index in order]
            found = match_rig(self._rig, [self._sources[index] for index in order], given, list(ready.values()), most)
            if found and len(found[0]) > len(self._matches):
                self._matches = {order[row]: match for row, match in found[0].items()}
                cameras = found[1].cameras([match.camera for match in self._matches.values()])
                self._placed = dict(zip(self._matches, cameras, strict=True))
                self._is_level = found[1].is_level
                self._cleaner = None
                self._last_used = dict.fromkeys(self._matches, self._now)
        # A camera that goes on disagreeing with the first may be following a bystander.
        for index, view in list(ready.items())[1:]:
            agreed = max(self._last_used.get(index, -math.inf), view.time[0])
            if agreed < self._now - _PATIENCE and (region := self._regions[index]):
                self._backends[index].exclude_regions([(self._now + _PATIENCE, region)])
                self._next_matching = self._now + _FIRST_PAUSE
                self._pause = _FIRST_PAUSE

    def _follow_delays(self, most: float) -> None:
        (_, first, ours), *others = (
            (index, match, self._views[index].shifted(match.offset).sights()) for index, match in self._matches.items()
        )
        for index, match, theirs in others:
            offset = match.offset + clock_offset((first.camera, match.camera), ours, theirs, most)
            self._matches[index] = replace(match, offset=min(max(offset, -_MOST_DELAY), _MOST_DELAY))

    def _fuse(self, fresh: list[int]) -> tuple[Body | None, int]:
        """At the newest time that the slowest camera has reached. Also how many cameras counted."""
        self._cleaner = self._cleaner or RigCleaner(False, list(self._placed.values()), self._is_level, self._bones)
        self._fused = max(self._now + min(self._matches[index].offset for index in fresh), self._fused + 1e-3)
        time = np.array([self._fused])
        views = [self._views[index].shifted(match.offset).at(time, _STALE) for index, match in self._matches.items()]
        if not any(view.seen.any() for view in views):
            return None, 0
        found = self._cleaner.clean(views)
        used = [index for index, counts in zip(self._matches, found.used[0], strict=True) if counts]
        self._witnesses |= {(index, self._observers[index][0]) for index in used}
        self._last_used |= dict.fromkeys(used, self._now)
        if used and not found.used[0, 0]:  # the picture that is shown is still the first camera's
            found.body.image_points[:] = np.nan
            pixels = self._placed[min(self._placed)].project(found.points[0]) / views[0].sizes[0]
            found.body.image_points[0, SKELETON_JOINTS] = pixels
        return found.body, len(used)

    def _one_camera(self, index: int) -> Body:
        view = self._views[index]
        if self._alone is None or self._alone[0] != index:
            priors = Priors(bones=self._bones)
            if self._given:
                ways_up = cameras_for_size(self._rig, self._sources[index], [self._given[index]], view.size)
                priors = replace(priors, lens=ways_up[0].lens)
            self._alone = index, Cleaner(bidirectional=False, priors=priors)
        return self._alone[1].clean_view(view.rows(slice(-1, None)))
